"""Holds models whose shapes depend on data against ONNX Runtime, and times them with new inputs.

The peer is ONNX Runtime for a CPU device. For a GPU it is eager PyTorch in the same precision, if the model
comes from there. In f32 an output that differs makes the exit status 1.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray

from bench.command_line import BUILD, Clinfer, usable_cores
from bench.deciding_models import SUBJECTS, Inputs, Subject
from bench.export import forbid_tf32


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/bench/deciding", description=__doc__)
    add = parser.add_argument
    add("--clinfer", type=Path, default=BUILD / "bin/clinfer", help="clinfer_shapes must lie beside it")
    add("--models", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    add("--devices", nargs="+", metavar="ID", default=[None])
    add("--precisions", nargs="+", choices=("f32", "f16"), default=["f32"])
    add("--calls", type=int, default=20, help="how many to time; 0 only checks")
    add("--cache", type=Path, default=BUILD / "deciding", help="the folder for the models")
    return parser.parse_args()


def write_calls(calls: list[Inputs], folder: Path) -> None:
    for number, inputs in enumerate(calls):
        (folder / str(number)).mkdir(parents=True)
        for name, values in inputs.items():
            np.save(folder / str(number) / f"{name}.npy", values)


def distance(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    if actual.shape != expected.shape:
        return math.inf
    difference = float(np.linalg.norm(actual.astype(float) - expected))
    return difference and difference / float(np.linalg.norm(expected))


def in_one_order(outputs: Inputs) -> Inputs:
    """Detections whose scores are all but equal may come in either order."""
    if "boxes" not in outputs:
        return outputs
    order = np.lexsort((outputs["boxes"] @ np.sqrt([2, 3, 5, 7]), outputs["labels"]))
    return {name: values[order] for name, values in outputs.items()}


def share_missed(actual: Inputs, expected: Inputs) -> float:
    """Of the expected detections, those that have none of their class with sides within 5% of their size."""
    boxes = expected["boxes"][:, None]
    sizes = np.tile(boxes[..., 2:] - boxes[..., :2], 2)
    is_near = (np.abs(actual["boxes"] - boxes) <= 0.05 * sizes).all(-1)
    is_found = (is_near & (actual["labels"] == expected["labels"][:, None])).any(-1)
    return float(np.sum(~is_found)) / max(len(is_found), 1)


def error_of(clinfer: Clinfer, arguments: list[object], inputs: Path, expected: Inputs) -> float:
    """The worst among the outputs. In f16 some detections come and go, so there it is the share missed."""
    with tempfile.TemporaryDirectory() as folder:
        given = [word for file in inputs.iterdir() for word in ("-i", f"{file.stem}={file}")]
        clinfer("run", *arguments, *given, "-o", folder)
        actual = in_one_order({name: np.load(f"{folder}/{name}.npy") for name in expected})
    if "boxes" in expected and "f16" in arguments:
        return share_missed(actual, expected)
    return float(np.max([distance(actual[name], values) for name, values in in_one_order(expected).items()]))


def median_milliseconds(run: Callable[[Inputs], object], calls: list[Inputs]) -> float:
    """Of the second pass, as for clinfer."""
    times = []
    for inputs in calls * 2:
        start = time.perf_counter()
        run(inputs)
        times.append(1e3 * (time.perf_counter() - start))
    return median(times[len(calls) :])


def time_of_pytorch(subject: Subject, precision: str, calls: list[Inputs]) -> float:
    if subject.module is None or not torch.cuda.is_available():
        return math.nan
    forbid_tf32()
    kind = torch.float16 if precision == "f16" else torch.float32
    module = subject.module().to("cuda", kind)
    images = {id(inputs): torch.from_numpy(inputs["image"]).to("cuda", kind) for inputs in calls}

    def run(inputs: Inputs) -> None:
        module(images[id(inputs)])
        torch.cuda.synchronize()

    with torch.no_grad():
        return median_milliseconds(run, calls)


def time_of_clinfer(clinfer: Clinfer, model: Path, device: str, precision: str, calls: Path) -> float:
    timer = Clinfer(clinfer.program.with_name("clinfer_shapes"), clinfer.timeout_seconds)
    with tempfile.TemporaryDirectory() as outputs:
        records = map(json.loads, timer(model, device, precision, calls, outputs, 0).splitlines())
    return float(median(record["second"] for record in records if "second" in record))


def measure(name: str, folder: Path, arguments: argparse.Namespace) -> bool:
    """Prints a row for each device and precision, and says whether all in f32 are right."""
    clinfer, subject, model = (
        Clinfer(arguments.clinfer, 1800),
        SUBJECTS[name],
        arguments.cache / f"{name}.onnx",
    )
    if not model.exists():
        subject.write(folder / model.name)
        model.write_bytes((folder / model.name).read_bytes())
    calls = [subject.draw(seed) for seed in range(1, max(arguments.calls, 1) + 1)]
    write_calls(calls, folder / "calls")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = usable_cores(), 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    expected = dict(
        zip((each.name for each in session.get_outputs()), session.run(None, calls[0]), strict=True)
    )
    shape = "x".join(map(str, next(iter(expected.values())).shape))
    is_right = True
    for device in map(clinfer.find_device, arguments.devices):
        for precision in arguments.precisions:
            error = error_of(
                clinfer,
                [model, "--device", device["id"], "--precision", precision],
                folder / "calls/0",
                expected,
            )
            is_right &= precision != "f32" or error < subject.tolerance
            own = peer = math.nan
            if arguments.calls:
                own = time_of_clinfer(clinfer, model, device["id"], precision, folder / "calls")
                is_cpu = device["type"] == "cpu"
                peer = (
                    median_milliseconds(lambda inputs: session.run(None, inputs), calls)
                    if is_cpu
                    else time_of_pytorch(subject, precision, calls)
                )
            print(
                f"| {name} | {device['id']} | {precision} | {shape} | {error:.1e} | {own:.2f} | {peer:.2f} |",
                flush=True,
            )
    return is_right


def main() -> int:
    arguments = parse_arguments()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    print("| Model | Device | Precision | First output | Error | clinfer, ms | Peer, ms |")
    print("| --- | --- | --- | --- | ---: | ---: | ---: |")
    verdicts = []
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            verdicts.append(measure(name, Path(folder), arguments))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
