"""Times clinfer beside its peers on the same weights and inputs, checks every output, and prints a table.

The exit status is 1 if an engine failed or gave a wrong answer.
"""

import argparse
import shlex
import sys
import textwrap
from functools import partial
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import torch

from bench import table
from bench.command_line import BUILD, Clinfer, ClinferError, usable_cores
from bench.export import export_missing, load_cases
from bench.models import MODELS
from bench.peers import PEERS
from bench.rows import prepare_rows
from bench.turns import in_turns

# What the options left out mean, by the kind of device.
GPU_DEFAULTS = {"batches": [1, 64], "precisions": ["f16", "f32"], "warmup": 20, "runs": 100, "rounds": 1}
CPU_DEFAULTS = {"batches": [1], "precisions": ["f32"], "warmup": 5, "runs": 30, "rounds": 5}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive number, not {text}")
    return int(text)


def model_and_batch(text: str) -> tuple[str, int | None]:
    name, _, batch = text.partition(":")
    if name not in MODELS:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(MODELS)}, not {name}")
    return name, positive(batch) if batch else None


def cases_of(models: list[tuple[str, int | None]], batches: list[int]) -> list[tuple[str, int]]:
    return [(name, batch) for name, own in models for batch in ([own] if own else batches)]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    add = parser.add_argument
    add(
        "--models",
        nargs="+",
        type=model_and_batch,
        default=[("resnet50", None), ("mobilenet_v2", None)],
        metavar="NAME[:BATCH]",
        help=f"of {', '.join(MODELS)}; default: the first two",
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
    add(
        "--jobs", type=positive, default=usable_cores(), help="cases that prepare at once; default: the cores"
    )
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


def fill_defaults(options: argparse.Namespace, devices: list[dict[str, Any]]) -> None:
    device = devices[0]
    defaults = CPU_DEFAULTS if device["type"] == "cpu" else GPU_DEFAULTS
    for name, value in {**defaults, "peers": default_peers(device)}.items():
        if getattr(options, name) is None:
            setattr(options, name, value)
    options.device = [each["id"] for each in devices]
    options.floats_beside_i8 = "f32" if device["type"] == "cpu" else "f16"


def caption(options: argparse.Namespace, devices: list[dict[str, Any]]) -> str:
    sentences = [
        f"{device['name']} ({device['id']}), driver {device.get('driver', 'unknown')}." for device in devices
    ]
    sentences.append(f"No tuning file; {usable_cores()} cores.")
    modules = dict.fromkeys(PEERS[name].module for name in options.peers)
    sentences += [
        f"{package} {version(package)}."
        for module in modules
        for package in packages_distributions().get(module, [])
    ]
    if any(PEERS[name].device == "cuda" for name in options.peers):
        sentences.append(f"cuDNN {torch.backends.cudnn.version()} on {torch.cuda.get_device_name()}.")
    sentences.append(
        f"Times are in ms, the best of {options.rounds} medians of {options.runs} runs, "
        "or of fewer for a slow peer. "
        "Inputs and outputs are on the device, but peers on OpenCL are timed and compared from host to host. "
        "The error is clinfer's relative L2 error against PyTorch in f32."
    )
    command = shlex.join(["tools/bench/run", *sys.argv[1:]])
    return f"{textwrap.fill(' '.join(sentences), width=110)}\n\n    {command}\n"


def main() -> int:
    options = parse_options()
    torch_device = options.torch_device = "cuda" if torch.cuda.is_available() else "cpu"
    names = list(dict.fromkeys(name for name, _ in options.models))
    if options.export_only:
        export_missing(names, options.folder, torch_device)
        for name, batch in cases_of(options.models, options.batches or [1]):
            print(load_cases(name, [batch], options.folder, torch_device)[0].onnx_file)
        return 0

    clinfer = Clinfer(options.clinfer.absolute(), options.timeout)
    try:
        devices = [clinfer.find_device(wanted) for wanted in options.device]
    except ClinferError as error:
        print(error, file=sys.stderr)
        return 2
    fill_defaults(options, devices)
    if torch_device != "cuda" and any(PEERS[name].device == "cuda" for name in options.peers):
        print("the PyTorch peers need a CUDA GPU, and PyTorch finds none", file=sys.stderr)
        return 2

    print(caption(options, devices), flush=True)
    export_missing(names, options.folder, torch_device)
    titles = [PEERS[name].title for name in options.peers]
    print(table.header(options.device, titles, options.floor is not None), flush=True)
    for name in names:
        if "i8" in options.precisions and not MODELS[name].has_i8:
            print(f"{MODELS[name].title} has no quantised form", file=sys.stderr)
    passed = True
    cases = cases_of(options.models, options.batches)
    for rows in in_turns(
        [partial(prepare_rows, name, batch, options) for name, batch in cases], options.jobs
    ):
        for row in rows:
            print(table.line(row), flush=True)
            passed &= row.is_right
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
