"""Times clinfer beside its peers on the same weights and inputs, checks every output, and prints a table.

The exit status is 1 if an engine failed or gave a wrong answer.
"""

import argparse
import shlex
import sys
import tempfile
import textwrap
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench import peers, table
from bench.command_line import Clinfer, ClinferError
from bench.export import Case, export_missing, load_cases, quantise_cases, usable_cores
from bench.models import MODELS, relative_error
from bench.peers import PEERS, Peer
from bench.table import Failure, Result, Timing

BUILD = Path(__file__).resolve().parents[2] / "build"

# What the options left out mean, by the kind of device.
GPU_DEFAULTS = {"batches": [1, 64], "precisions": ["f16", "f32"], "warmup": 20, "runs": 100}
CPU_DEFAULTS = {"batches": [1], "precisions": ["f32"], "warmup": 5, "runs": 30}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive number, not {text}")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    add = parser.add_argument
    add(
        "--models",
        nargs="+",
        choices=MODELS,
        default=["resnet50", "mobilenet_v2"],
        help="default: the first two",
    )
    add("--batches", nargs="+", type=positive, help="default: 1 and 64 on a GPU, 1 on a CPU")
    add(
        "--precisions",
        nargs="+",
        choices=table.TOLERANCES,
        help="default: f16 and f32 on a GPU, f32 on a CPU",
    )
    add("--peers", nargs="*", choices=PEERS, help="default: eager and graph on NVIDIA, onnxruntime on a CPU")
    add("--warmup", type=positive, help="untimed runs; default: 20 on a GPU, 5 on a CPU")
    add("--runs", type=positive, help="timed runs; default: 100 on a GPU, 30 on a CPU")
    add("--device", help="an id from `clinfer devices`, gpu or cpu")
    add("--core", help="the matrix core that clinfer must use")
    add("--clinfer", type=Path, default=BUILD / "bin/clinfer", help="default: build/bin/clinfer")
    add("--timeout", type=positive, default=600, help="the seconds that one call of clinfer may take")
    add(
        "--folder", type=Path, default=BUILD / "bench", help="keeps the exported models; default: build/bench"
    )
    add("--export-only", action="store_true", help="write models, inputs and expected outputs; time nothing")
    return parser.parse_args()


def default_peers(device: dict[str, Any]) -> list[str]:
    if device["type"] == "cpu":
        return ["onnxruntime"]
    return ["eager", "graph"] if "NVIDIA" in device["name"] and torch.cuda.is_available() else []


def fill_defaults(options: argparse.Namespace, device: dict[str, Any]) -> None:
    defaults = CPU_DEFAULTS if device["type"] == "cpu" else GPU_DEFAULTS
    for name, value in {**defaults, "peers": default_peers(device)}.items():
        if getattr(options, name) is None:
            setattr(options, name, value)
    options.device = device["id"]
    options.floats_beside_i8 = "f32" if device["type"] == "cpu" else "f16"


def caption(options: argparse.Namespace, device: dict[str, Any]) -> str:
    peer_devices = {PEERS[name].device for name in options.peers}
    driver = device.get("driver", "unknown")
    sentences = [f"{device['name']} ({device['id']}), driver {driver}, without a tuning file."]
    if "cuda" in peer_devices:
        cudnn = torch.backends.cudnn.version()
        sentences.append(f"PyTorch {torch.__version__} with cuDNN {cudnn} on {torch.cuda.get_device_name()}.")
    if "cpu" in peer_devices:
        sentences.append(f"ONNX Runtime {version('onnxruntime')} on {usable_cores()} cores.")
    sentences.append(
        f"Times are medians of {options.runs} runs, in ms, with inputs and outputs on the device. "
        "Host to host adds clinfer's copies. The error is clinfer's relative L2 error against PyTorch in f32."
    )
    command = shlex.join(["tools/bench/run", *sys.argv[1:]])
    return f"{textwrap.fill(' '.join(sentences), width=110)}\n\n    {command}\n"


def time_clinfer(clinfer: Clinfer, case: Case, precision: str, options: argparse.Namespace) -> Timing:
    floats = options.floats_beside_i8 if precision == "i8" else precision
    with tempfile.TemporaryDirectory() as folder:
        report = clinfer.json(
            *("bench", case.onnx_file, "-i", f"{case.model.input_name}={case.input_file}", "-o", folder),
            *("--device", options.device, "--precision", floats),
            *("--warmup", options.warmup, "--runs", options.runs),
            *(("--core", options.core) if options.core else ()),
        )
        output = torch.from_numpy(np.load(Path(folder, f"{case.model.output_name}.npy")))
    error = relative_error(output, case.reference)
    return Timing(report["median_ms"], error, report["host_to_host_ms"], report["launches"])


def time_peer(peer: Peer, case: Case, precision: str, options: argparse.Namespace) -> Timing:
    milliseconds, output = peers.measure(peer, case, precision, options.warmup, options.runs)
    return Timing(milliseconds, relative_error(output, case.reference))


def attempt(label: str, case: Case, precision: str, measure: Callable[[], Timing]) -> Result:
    """One engine's failure, of whatever kind, must not cost the rest of the table."""
    try:
        result = table.checked(measure(), precision, case.rounding_error)
    except Exception as error:
        result = Failure(f"{type(error).__name__}: {error}")
    if isinstance(result, Failure):
        print(f"{label}: {result.reason}", file=sys.stderr)
    return result


def print_row(clinfer: Clinfer, case: Case, precision: str, options: argparse.Namespace) -> bool:
    """Returns whether every engine gave the right answer."""
    batch = len(case.input)
    label = f"{case.model.title}, {precision}, batch {batch}"
    ours = attempt(
        f"{label}, clinfer", case, precision, partial(time_clinfer, clinfer, case, precision, options)
    )
    theirs = [
        attempt(f"{label}, {peer.title}", case, precision, partial(time_peer, peer, case, precision, options))
        if precision in peer.precisions
        else None
        for peer in (PEERS[name] for name in options.peers)
    ]
    print(table.row(case.model.title, precision, batch, ours, theirs), flush=True)
    return not any(isinstance(result, Failure) for result in [ours, *theirs])


def main() -> int:
    options = parse_options()
    torch_device = "cuda" if torch.cuda.is_available() else "cpu"
    if options.export_only:
        export_missing(options.models, options.folder, torch_device)
        for name in options.models:
            print(load_cases(name, options.batches or [1], options.folder, torch_device)[0].onnx_file)
        return 0

    clinfer = Clinfer(options.clinfer.absolute(), options.timeout)
    try:
        device = clinfer.find_device(options.device)
    except ClinferError as error:
        print(error, file=sys.stderr)
        return 2
    fill_defaults(options, device)
    if torch_device != "cuda" and any(PEERS[name].device == "cuda" for name in options.peers):
        print("the PyTorch peers need a CUDA GPU, and PyTorch finds none", file=sys.stderr)
        return 2

    print(caption(options, device), flush=True)
    export_missing(options.models, options.folder, torch_device)
    print(table.header([PEERS[name].title for name in options.peers]), flush=True)
    passed = True
    for name in options.models:
        cases = load_cases(name, options.batches, options.folder, torch_device)
        for precision in options.precisions:
            if precision == "i8" and not MODELS[name].has_i8:
                print(f"{MODELS[name].title} has no quantised form", file=sys.stderr)
                continue
            for case in quantise_cases(cases, torch_device) if precision == "i8" else cases:
                passed &= print_row(clinfer, case, precision, options)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
