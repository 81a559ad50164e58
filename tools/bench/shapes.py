"""Feeds each model shapes that it has never seen, holds the results to ONNX Runtime's, and prints a table.

The exit status is 1 if clinfer failed or gave a wrong answer.
"""

import argparse
import json
import multiprocessing
import shutil
import statistics
import subprocess
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

from bench.command_line import BUILD, usable_cores
from bench.models import calibrate, randomise, relative_error
from bench.shape_models import SHAPE_MODELS, Call, ShapeModel
from bench.table import TOLERANCES

LEAST_COMPILE_MILLISECONDS = 100


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/shapes", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=SHAPE_MODELS, default=list(SHAPE_MODELS))
    add("--devices", nargs="*", default=[""], help="ids from `clinfer devices`; with none, it only exports")
    add("--precision", choices=["f32", "f16"], default="f32")
    add("--shapes", type=int, default=200, help="the calls after the first; default: 200")
    add("--prepared", type=int, default=5, help="how many of them to time fully prepared too; default: 5")
    add("--program", type=Path, default=BUILD / "bin/clinfer_shapes", help="built by the target of that name")
    add("--folder", type=Path, default=BUILD / "bench/shapes", help="keeps models, inputs and references")
    return parser.parse_args()


def never_seen(calls: Iterator[Call]) -> Iterator[Call]:
    seen = set()
    for call in calls:
        if (shapes := tuple(values.shape for values in call.values())) not in seen:
            seen.add(shapes)
            yield call


def export(model: ShapeModel, file: Path) -> None:
    torch.manual_seed(0)
    example = next((model.example or model.calls)(torch.Generator().manual_seed(1)))
    module = model.construct().eval()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        randomise(module)
        calibrate(module, *example.values())
        torch.onnx.export(
            module,
            tuple(example.values()),
            str(file),
            input_names=list(example),
            output_names=list(model.outputs),
            dynamic_axes=model.axes,
            opset_version=17,
            dynamo=False,
        )


def write_calls(name: str, folder: Path, calls: int, threads: int) -> None:
    """Writes model.onnx, inputs/N/NAME.npy and expected/N.npy, unless they are there."""
    model, expected = SHAPE_MODELS[name], folder / "expected"
    if expected.exists() and len(list(expected.iterdir())) == calls:
        return
    for stale in (expected, folder / "inputs"):
        shutil.rmtree(stale, ignore_errors=True)
    expected.mkdir(parents=True)
    torch.set_num_threads(threads)
    if not (folder / "model.onnx").exists():
        export(model, folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    past: dict[str, Any] = {}
    for index, call in enumerate(islice(never_seen(model.calls(torch.Generator().manual_seed(0))), calls)):
        given = {key: values.numpy() for key, values in call.items()}
        (folder / f"inputs/{index}").mkdir(parents=True)
        for key, values in given.items():
            np.save(folder / f"inputs/{index}/{key}.npy", values)
        result, *states = session.run(None, past | given)
        past = {key.replace("present", "past"): x for key, x in zip(model.outputs[1:], states, strict=True)}
        np.save(expected / f"{index}.npy", result)


def measure(name: str, device: str, options: argparse.Namespace) -> bool:
    """Prints a row, and says whether all results were right."""
    folder = options.folder / name
    found = folder / f"found {device}"
    found.mkdir(exist_ok=True)
    arguments = [folder / "model.onnx", device, options.precision, folder / "inputs", found, options.prepared]
    command = [options.program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    title = f"| {SHAPE_MODELS[name].title} | {device} |"
    if done.returncode != 0:
        print(title, f"failed with {done.returncode}: {done.stderr}", flush=True)
        return False
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    calls = [line for line in lines if "milliseconds" in line]
    error = max(
        relative_error(*(torch.from_numpy(np.load(side / file.name)) for side in (found, file.parent)))
        for file in (folder / "expected").iterdir()
    )
    # A driver may compile as well, which shows only in the time.
    seconds = [line["second"] for line in lines if "second" in line]
    reasons = [
        call["compiled"] or f"call {call['call']} took {call['milliseconds']:.0f} ms, and later {second:.0f}"
        for call, second in zip(calls[1:], seconds[1:], strict=True)
        if call["compiled"] or call["milliseconds"] > 1.5 * second + LEAST_COMPILE_MILLISECONDS
    ]
    samples = [calls[line["call"]] | line for line in lines if "prepared" in line]
    times = [[call["milliseconds"] for call in calls[1:]]]
    times += [[sample[key] for sample in samples] for key in ("milliseconds", "again", "prepared")]
    medians = " | ".join(f"{statistics.median(each):.3g}" if each else "" for each in times)
    print(title, f"{len(reasons)} | {medians} | {error:.1e} |", flush=True)
    for reason in reasons:
        print(f"{name} waited: {reason}", file=sys.stderr)
    return error <= TOLERANCES[options.precision]


def main() -> int:
    options = parse_options()
    workers = min(len(options.models), usable_cores())
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        folders = [options.folder / name for name in options.models]
        threads = usable_cores() // workers
        list(pool.map(write_calls, options.models, folders, repeat(options.shapes + 1), repeat(threads)))
    print("| Model | Device | Waits | New, all | New, sample | Again | Prepared | Largest error |")
    print("|---|---|---:|---:|---:|---:|---:|---:|")
    are_right = [measure(name, device, options) for name in options.models for device in options.devices]
    return 0 if all(are_right) else 1


if __name__ == "__main__":
    sys.exit(main())
