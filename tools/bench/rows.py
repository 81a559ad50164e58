"""Measuring a row of the table: one model at one batch size and precision, on some of the engines."""

import json
import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench import peers, table
from bench.command_line import Clinfer, ClinferError
from bench.export import Case
from bench.models import relative_error
from bench.peers import PEERS, Peer
from bench.suite import is_held_out
from bench.table import Failure, Result, Step, Timing

Measurement = Callable[[], Timing]
# By the engine: a peer's name, or the id of clinfer's device.
Results = dict[str, Result]

# `run_jobs` keeps the real limit, as it alone knows how long a job was suspended.
NO_LIMIT_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Cell:
    name: str
    batch: int
    precision: str


def floor_of(steps: list[dict[str, Any]], terabytes: float, teraflops: float) -> float:
    """The milliseconds if each step took only as long as its bytes or its operations need."""
    return (
        sum(max(float(step["bytes"]) / terabytes, float(step["operations"]) / teraflops) for step in steps)
        / 1e9
    )


def wants_profile(name: str, device: str, options: Namespace) -> bool:
    return bool(options.profile) and device == options.device[0] and not is_held_out(name)


def prepare_clinfer(device: str, case: Case, precision: str, options: Namespace) -> Measurement:
    def call(command: str, *arguments: object) -> Any:
        ended = Clinfer(options.clinfer.absolute(), NO_LIMIT_SECONDS).attempt(
            *(command, case.onnx_file, "--json", "--device", device, "-i", case.input_file),
            *("--precision", options.floats_beside_i8 if precision == "i8" else precision),
            *(("--core", options.core) if options.core else ()),
            *arguments,
        )
        if ended.returncode != 0:
            raise ClinferError(f"status {ended.returncode}: {ended.stderr.strip()}")
        sys.stderr.write(ended.stderr)
        return json.loads(ended.stdout)

    # This also leaves the kernels in the cache.
    steps = call("inspect")["steps"]
    profile = ["--profile"] if wants_profile(case.name, device, options) else []

    def measure() -> Timing:
        with tempfile.TemporaryDirectory() as folder:
            report = call("bench", "-o", folder, "--warmup", options.warmup, "--runs", options.runs, *profile)
            output = torch.from_numpy(np.load(Path(folder, f"{case.model.output_name}.npy")))
        return Timing(
            report["median_ms"],
            relative_error(output, case.reference),
            report["host_to_host_ms"],
            report["launches"],
            floor_of(steps, *options.floor) if options.floor else None,
            tuple(
                Step(step["kernel"], step["problem"], step["median_ms"], step["operations"], step["bytes"])
                for step in report.get("profile", [])
            ),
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


def attempt(engine: str, case: Case, precision: str, options: Namespace) -> Callable[[], Result]:
    """One engine's failure, of whatever kind, must not cost the others' results."""
    prepare = partial(prepare_peer, PEERS[engine]) if engine in PEERS else partial(prepare_clinfer, engine)
    try:
        measure = prepare(case, precision, options)
    except Exception as error:
        failure = Failure.of(error)
        return lambda: failure

    def finish() -> Result:
        try:
            return table.checked(measure(), precision, case.rounding_error)
        except Exception as error:
            return Failure.of(error)

    return finish


def alternate(measurements: dict[str, Callable[[], Result]], rounds: int) -> Results:
    found = [{engine: measure() for engine, measure in measurements.items()} for _ in range(rounds)]
    return {engine: table.best_of([each[engine] for each in found]) for engine in measurements}


def turns_of(cell: Cell, engines: list[str], options: Namespace) -> Iterator[Callable[[], Results | None]]:
    """The work of one job. Engines that need not alternate get a turn each, and so report sooner."""
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    # In a shared cache, a suspended job could hold a lock that the job in turn needs.
    cache = options.folder.absolute() / "compiled" / f"{cell.name}_{cell.batch}_{cell.precision}_{engines[0]}"
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
    case = Case(cell.name, cell.batch, options.folder, is_quantised=cell.precision == "i8")
    if any(PEERS[engine].runs_as_it_prepares for engine in engines if engine in PEERS):
        search = partial(peers.let_cudnn_search, *peers.on_gpu(case, cell.precision))
        with peers.timing_lock(case):
            yield search
        del search
    for heat in [engines] if options.rounds > 1 else [[engine] for engine in engines]:
        measurements = {engine: attempt(engine, case, cell.precision, options) for engine in heat}
        with peers.timing_lock(case):
            yield partial(alternate, measurements, options.rounds)
