"""Times clinfer beside its peers on the same weights and inputs, checks every output, and prints a table.

The exit status is 1 if an engine failed or gave a wrong answer, or if the run was cut short.
"""

import argparse
import shlex
import signal
import sys
import textwrap
import time
from contextlib import closing
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import torch

from bench import jobs, journal, suite, summary, table
from bench.command_line import BUILD, Clinfer, ClinferError, usable_cores
from bench.export import onnx_file
from bench.models import MODELS
from bench.peers import PEERS
from bench.rows import Cell, wants_profile
from bench.table import Failure, NotRun, Result, Row, Timing
from bench.turns import run_jobs

# What the options left out mean, by the kind of device.
GPU_DEFAULTS = {
    "batches": [1, 64],
    "precisions": ["f16", "f32"],
    "warmup": 20,
    "runs": 100,
    "rounds": 1,
    "timeout": 120,
}
CPU_DEFAULTS = {"batches": [1], "precisions": ["f32"], "warmup": 5, "runs": 30, "rounds": 5, "timeout": 1800}
GPU_SUITE_DEFAULTS = {"precisions": ["f16"], "warmup": 10, "runs": 50}

# By the cell and the engine.
Results = dict[tuple[Cell, str], Result]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive number, not {text}")
    return int(text)


def model_and_batch(text: str) -> tuple[str, int | None]:
    name, _, batch = text.partition(":")
    if name not in MODELS:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(MODELS)}, not {name}")
    return name, positive(batch) if batch else None


def cells_of(options: argparse.Namespace) -> list[Cell]:
    cells = []
    for name, own in options.models if options.suite is None else suite.select(options.suite):
        precisions = [each for each in options.precisions if each != "i8" or MODELS[name].has_i8]
        if precisions != options.precisions:
            print(f"{MODELS[name].title} has no quantised form", file=sys.stderr)
        cells += [
            Cell(name, batch, each) for batch in ([own] if own else options.batches) for each in precisions
        ]
    return list(dict.fromkeys(cells))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    add = parser.add_argument
    subjects = parser.add_mutually_exclusive_group()
    subjects.add_argument(
        "--models",
        nargs="+",
        type=model_and_batch,
        default=[("resnet50", None), ("mobilenet_v2", None)],
        metavar="NAME[:BATCH]",
        help=f"of {', '.join(MODELS)}; default: the first two",
    )
    subjects.add_argument(
        "--suite",
        nargs="*",
        choices=suite.PARTS,
        metavar="PART",
        help=f"the suite, with its own batches and its means; or parts, of {', '.join(suite.PARTS)}",
    )
    add("--batches", nargs="+", type=positive, help="default: 1 and 64 on a GPU, 1 on a CPU")
    add(
        "--precisions",
        nargs="+",
        choices=table.TOLERANCES,
        help="default: f16 and f32 on a GPU (f16 for the suite), f32 on a CPU",
    )
    add(
        "--peers",
        nargs="*",
        choices=PEERS,
        help="default: eager and graph on NVIDIA (for the suite also compile and autotune), "
        "onnxruntime on a CPU",
    )
    add("--warmup", type=positive, help="untimed runs; default: 20 on a GPU (10 for the suite), 5 on a CPU")
    add("--runs", type=positive, help="timed runs; default: 100 on a GPU (50 for the suite), 30 on a CPU")
    add(
        "--device",
        nargs="+",
        default=[None],
        help="ids from `clinfer devices`, gpu or cpu; a column for each",
    )
    add(
        "--rounds",
        type=positive,
        help="turns of each engine, of which the best counts; default: 1, 5 on a CPU",
    )
    add("--floor", nargs=2, type=float, metavar=("TB/S", "TFLOP/S"), help="the rates of an ideal device")
    add("--jobs", type=positive, default=usable_cores(), help="the cores on which to prepare; default: all")
    add("--core", help="the matrix core that clinfer must use")
    add("--clinfer", type=Path, default=BUILD / "bin/clinfer", help="default: build/bin/clinfer")
    add(
        "--timeout",
        type=positive,
        help="the seconds for one turn at timing, and a tenth of those for preparing it; "
        "default: 120 on a GPU, 1800 on a CPU",
    )
    add("--seconds", type=positive, help="stop after this long, and report what has been measured")
    add(
        "--results",
        type=Path,
        metavar="FILE",
        help="add each measurement to this file, and repeat none that it has for the same card and version",
    )
    add(
        "--again",
        nargs="+",
        default=[],
        choices=["clinfer", *PEERS, "failed"],
        help="repeat these, whatever the file has",
    )
    add("--saved-peers", action="store_true", help="time no peer, but take the times that the file has")
    add("--profile", action="store_true", help="profile the first device, but not on held-out models")
    add(
        "--folder", type=Path, default=BUILD / "bench", help="keeps the exported models; default: build/bench"
    )
    add("--export-only", action="store_true", help="write models, inputs and expected outputs; time nothing")
    options = parser.parse_args()
    if (options.again or options.saved_peers) and not options.results:
        parser.error("--again and --saved-peers need --results")
    return options


def default_peers(device: dict[str, Any], is_suite: bool) -> list[str]:
    if device["type"] == "cpu":
        return ["onnxruntime"]
    if "NVIDIA" not in device["name"] or not torch.cuda.is_available():
        return []
    return ["eager", "graph", "compile", "autotune"] if is_suite else ["eager", "graph"]


def fill_defaults(options: argparse.Namespace, devices: list[dict[str, Any]]) -> None:
    device, is_suite = devices[0], options.suite is not None
    defaults = (
        CPU_DEFAULTS if device["type"] == "cpu" else GPU_DEFAULTS | (GPU_SUITE_DEFAULTS if is_suite else {})
    )
    for name, value in {**defaults, "peers": default_peers(device, is_suite)}.items():
        if getattr(options, name) is None:
            setattr(options, name, value)
    options.device = list(dict.fromkeys(each["id"] for each in devices))
    options.peers = list(dict.fromkeys(options.peers))
    options.floats_beside_i8 = "f32" if device["type"] == "cpu" else "f16"


@cache
def version_of(module: str) -> str:
    return ", ".join(f"{package} {version(package)}" for package in packages_distributions().get(module, []))


def keys_of(
    cells: list[Cell], options: argparse.Namespace, devices: list[dict[str, Any]]
) -> dict[tuple[Cell, str], journal.Key]:
    """Every measurement that the table has a place for, with what it is saved under."""

    def card_of(device: dict[str, Any]) -> str:
        return f"{device['name']}, {usable_cores()} cores" if device["type"] == "cpu" else str(device["name"])

    build = journal.digest_of_build(options.clinfer) + (f", core {options.core}" if options.core else "")
    build += f", floor {options.floor}" if options.floor else ""
    engines = {device["id"]: (card_of(device), build) for device in devices}
    for name in options.peers:
        card = torch.cuda.get_device_name() if PEERS[name].device == "cuda" else card_of(devices[0])
        engines[name] = card, version_of(PEERS[name].module)
    return {
        (cell, engine): journal.Key(
            card, engine, release, MODELS[cell.name].title, cell.precision, cell.batch
        )
        for cell in cells
        for engine, (card, release) in engines.items()
        if engine not in PEERS or cell.precision in PEERS[engine].precisions
    }


def read_back(keys: dict[tuple[Cell, str], journal.Key], options: argparse.Namespace) -> Results:
    def will_do(cell: Cell, engine: str, result: Result) -> bool:
        if (engine if engine in PEERS else "clinfer") in options.again:
            return False
        if isinstance(result, Failure):
            return "failed" not in options.again
        return bool(result.profile) or not wants_profile(cell.name, engine, options)

    saved = journal.read(options.results) if options.results else {}
    return {place: saved[key] for place, key in keys.items() if key in saved and will_do(*place, saved[key])}


def announce(moment: str, cell: Cell, engine: str, result: Result) -> None:
    found = f"{table.time_cell(result.milliseconds)} ms" if isinstance(result, Timing) else result.reason
    print(f"{moment}: {cell.name}:{cell.batch}, {cell.precision}, {engine}: {found}", file=sys.stderr)


def measure_the_rest(
    keys: dict[tuple[Cell, str], journal.Key], results: Results, options: argparse.Namespace
) -> bool:
    """Adds to `results`. Returns whether it came to the end."""
    wanted: jobs.Wanted = {}
    for cell, engine in keys:
        if (cell, engine) not in results and not (options.saved_peers and engine in PEERS):
            wanted.setdefault(cell, []).append(engine)
    for number in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    start = time.monotonic()
    try:
        signal.alarm(options.seconds or 0)
        with closing(jobs.measure(wanted, options)) as measurements:
            for cell, engine, result in measurements:
                results[cell, engine] = result
                if options.results:
                    journal.append(options.results, keys[cell, engine], result)
                announce(f"{time.monotonic() - start:.0f} s", cell, engine, result)
    except KeyboardInterrupt:
        print(f"stopped with {len(keys) - len(results)} measurements still to make", file=sys.stderr)
        return False
    finally:
        signal.alarm(0)
    return True


def row_of(cell: Cell, results: Results, options: argparse.Namespace) -> Row:
    return Row(
        MODELS[cell.name].title,
        cell.precision,
        cell.batch,
        [results.get((cell, device), NotRun()) for device in options.device],
        [
            results.get((cell, name), NotRun()) if cell.precision in PEERS[name].precisions else None
            for name in options.peers
        ],
        suite.is_held_out(cell.name),
    )


def export_only(options: argparse.Namespace) -> int:
    options.batches, options.precisions = options.batches or [1], ["f32"]
    cells = cells_of(options)
    exports = jobs.Exports(cells, options)
    names = {exports.of(cell, needs_onnx=True): cell.name for cell in cells}
    failures = dict(run_jobs(exports.jobs, options.jobs))
    for job, name in names.items():
        if job in failures:
            print(f"{name}: {failures[job].reason}", file=sys.stderr)
        else:
            print(onnx_file(options.folder, name))
    return 1 if failures else 0


def caption(options: argparse.Namespace, devices: list[dict[str, Any]], saved: int) -> str:
    sentences = [
        f"{device['name']} ({device['id']}), driver {device.get('driver', 'unknown')}." for device in devices
    ]
    sentences.append(f"No tuning file; {usable_cores()} cores.")
    modules = dict.fromkeys(PEERS[name].module for name in options.peers)
    sentences += [f"{version_of(module)}." for module in modules if version_of(module)]
    if any(PEERS[name].device == "cuda" for name in options.peers):
        sentences.append(f"cuDNN {torch.backends.cudnn.version()} on {torch.cuda.get_device_name()}.")
    sentences.append(
        f"Times are in ms, the best of {options.rounds} medians of {options.runs} runs, "
        "or of fewer for a slow peer. "
        "Inputs and outputs are on the device, but peers on OpenCL are timed and compared from host to host. "
        "The error is clinfer's relative L2 error against PyTorch in f32."
    )
    if saved:
        sentences.append(f"{saved} of the measurements are from earlier runs.")
    command = shlex.join(["tools/bench/run", *sys.argv[1:]])
    return f"{textwrap.fill(' '.join(sentences), width=110)}\n\n    {command}\n"


def main() -> int:
    options = parse_options()
    torch_device = options.torch_device = "cuda" if torch.cuda.is_available() else "cpu"
    if options.export_only:
        return export_only(options)

    clinfer = Clinfer(options.clinfer.absolute())
    try:
        devices = [clinfer.find_device(wanted) for wanted in options.device]
    except ClinferError as error:
        print(error, file=sys.stderr)
        return 2
    fill_defaults(options, devices)
    if torch_device != "cuda" and any(PEERS[name].device == "cuda" for name in options.peers):
        print("the PyTorch peers need a CUDA GPU, and PyTorch finds none", file=sys.stderr)
        return 2

    if options.results:
        try:
            options.results.touch()
        except OSError as error:
            print(f"cannot write the results: {error}", file=sys.stderr)
            return 2

    cells = cells_of(options)
    keys = keys_of(cells, options, devices)
    results = read_back(keys, options)
    for (cell, engine), result in results.items():
        if isinstance(result, Failure):
            announce("earlier", cell, engine, result)
    heading = caption(options, devices, saved=len(results))
    is_finished = measure_the_rest(keys, results, options)

    rows = [row_of(cell, results, options) for cell in cells]
    titles = [PEERS[name].title for name in options.peers]
    print(heading, table.header(options.device, titles, options.floor is not None), sep="\n")
    print(*map(table.line, rows), sep="\n")
    if options.profile:
        print(f"\n{summary.profiles(rows)}")
    if options.suite is not None:
        print(f"\n{summary.means(rows, options.device)}")
    return 0 if is_finished and all(row.is_right for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
