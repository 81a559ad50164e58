"""One model at one batch size, on every engine."""

import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench import peers, table
from bench.command_line import Clinfer
from bench.export import Case, load_cases, quantise_cases
from bench.models import MODELS, relative_error
from bench.peers import PEERS, Peer
from bench.table import Failure, Result, Row, Timing

Measurement = Callable[[], Timing]


def floor_of(steps: list[dict[str, Any]], terabytes: float, teraflops: float) -> float:
    """The milliseconds if each step took only as long as its bytes or its operations need."""
    return (
        sum(max(float(step["bytes"]) / terabytes, float(step["operations"]) / teraflops) for step in steps)
        / 1e9
    )


def prepare_clinfer(device: str, case: Case, precision: str, options: Namespace) -> Measurement:
    clinfer = Clinfer(options.clinfer.absolute(), options.timeout)
    model = (
        *(case.onnx_file, "--device", device),
        *("--precision", options.floats_beside_i8 if precision == "i8" else precision),
        *(("--core", options.core) if options.core else ()),
    )
    # This also leaves the kernels in the cache.
    steps = clinfer.json("inspect", *model, "--shape", "x".join(map(str, case.input.shape)))["steps"]

    def measure() -> Timing:
        with tempfile.TemporaryDirectory() as folder:
            report = clinfer.json(
                "bench",
                *model,
                "-i",
                case.input_file,
                "-o",
                folder,
                "--warmup",
                options.warmup,
                "--runs",
                options.runs,
            )
            output = torch.from_numpy(np.load(Path(folder, f"{case.model.output_name}.npy")))
        return Timing(
            report["median_ms"],
            relative_error(output, case.reference),
            report["host_to_host_ms"],
            report["launches"],
            floor_of(steps, *options.floor) if options.floor else None,
        )

    return measure


def prepare_peer(peer: Peer, case: Case, precision: str, options: Namespace) -> Measurement:
    # Where its pages happen to lie moves a CPU engine's time, so like clinfer it starts anew in each round.
    kept = None if peer.device == "cpu" else peer.prepare(case, precision)

    def measure() -> Timing:
        infer = kept or peer.prepare(case, precision)
        milliseconds, output = peers.measure(peer, infer, options.warmup, options.runs)
        error = relative_error(output, case.reference)
        return Timing(milliseconds, error, milliseconds if peer.is_host_to_host else None)

    return measure


def attempt(
    title: str,
    prepare: Callable[[Case, str, Namespace], Measurement],
    case: Case,
    precision: str,
    options: Namespace,
) -> Callable[[], Result]:
    """One engine's failure, of whatever kind, must not cost the rest of the table."""

    def reported(result: Result) -> Result:
        if isinstance(result, Failure):
            label = f"{case.model.title}, {precision}, batch {len(case.input)}, {title}"
            print(f"{label}: {result.reason}", file=sys.stderr)
        return result

    try:
        measure = prepare(case, precision, options)
    except Exception as error:
        return partial(reported, Failure.of(error))

    def finish() -> Result:
        try:
            return reported(table.checked(measure(), precision, case.rounding_error))
        except Exception as error:
            return reported(Failure.of(error))

    return finish


def prepare_row(case: Case, precision: str, options: Namespace) -> Callable[[], Row]:
    given = (case, precision, options)
    ours = [attempt(device, partial(prepare_clinfer, device), *given) for device in options.device]
    theirs = [
        attempt(peer.title, partial(prepare_peer, peer), *given) if precision in peer.precisions else None
        for peer in (PEERS[name] for name in options.peers)
    ]

    def measure_all() -> Row:
        results: dict[Callable[[], Result], list[Result]] = {
            measure: [] for measure in [*ours, *theirs] if measure
        }
        for _ in range(options.rounds):
            for measure, found in results.items():
                found.append(measure())
        return Row(
            case.model.title,
            precision,
            len(case.input),
            [table.best_of(results[measure]) for measure in ours],
            [table.best_of(results[measure]) if measure else None for measure in theirs],
        )

    return measure_all


def prepare_rows(name: str, batch: int, options: Namespace) -> Callable[[], list[Row]]:
    torch.set_grad_enabled(False)
    cases = load_cases(name, [batch], options.folder, options.torch_device)
    rows = [
        prepare_row(
            (quantise_cases(cases, options.torch_device) if precision == "i8" else cases)[0],
            precision,
            options,
        )
        for precision in options.precisions
        if precision != "i8" or MODELS[name].has_i8
    ]
    return lambda: [measure() for measure in rows]
