"""Times a call from host arrays to host arrays at batch 1, checks its answer, and prints a table.

The engines are clinfer's own Python API, ONNX Runtime with clinfer's plugin, and ONNX Runtime with
Microsoft's WebGPU plugin. For f16, WebGPU gets the model as ONNX Runtime's own tool converts it. The exit
status is 1 if an engine failed or an answer of clinfer's was wrong.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from bench.command_line import BUILD, usable_cores
from bench.start import export
from bench.start_peers import webgpu_session
from bench.turns import in_turns

TITLES = {
    "resnet50": "ResNet-50",
    "bert_base": "BERT-base",
    "yolov4": "YOLOv4",
    "demo": "The demo's classifier",
}
TOLERANCES = {"f32": 1e-4, "f16": 1e-2}
ROUNDS = 20

Precision = Literal["f32", "f16"]
Call = Callable[[], Any]


class Timing(NamedTuple):
    milliseconds: float
    error: float


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/plugin", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=TITLES, default=list(TITLES)[:3])
    add("--precisions", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    add("--device", default="", help="clinfer's; by default $CLINFER_DEVICE, or else the best")
    add("--no-webgpu", action="store_true")
    add("--seconds", type=float, default=0.8, help="for each cell of the table; default: %(default)s")
    add("--settle", type=float, default=5, help="seconds that the plugin runs untimed; default: %(default)s")
    add("--folder", type=Path, default=BUILD / "bench/start", help="keeps the exported models")
    return parser.parse_args()


def inputs_of(folder: Path) -> dict[str, np.ndarray]:
    return {file.stem: np.load(file) for file in (folder / "inputs").iterdir()}


def times_of(call: Call, seconds: float) -> list[float]:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def measure(calls: Mapping[str, Call], folder: Path, seconds: float) -> dict[str, Timing]:
    """The calls alternate, so that a change in the clocks meets all alike. The first round warms them up."""
    rounds = [
        {name: times_of(call, seconds / ROUNDS) for name, call in calls.items()} for _ in range(ROUNDS + 1)
    ]
    expected = np.load(folder / "expected.npy").astype(np.float64)
    return {
        name: Timing(
            1e3 * statistics.median(each for times in rounds[1:] for each in times[name]),
            float(np.linalg.norm(call() - expected) / np.linalg.norm(expected)),
        )
        for name, call in calls.items()
    }


def prepare_clinfer(folder: Path, precision: Precision, options: argparse.Namespace) -> Call:
    import onnxruntime

    import clinfer.ort

    inputs = inputs_of(folder)
    model = clinfer.Model(folder / "model.onnx", device=options.device, precision=precision)
    model.prepare(inputs)
    reports = tempfile.TemporaryDirectory()
    chosen = {"device": model.device.id, "precision": precision, "report": f"{reports.name}/report.json"}
    session = onnxruntime.InferenceSession(
        folder / "model.onnx", providers=[(clinfer.ort.register(), chosen)], enable_fallback=False
    )
    output = model.outputs[0]
    calls = {"clinfer": lambda: model(inputs)[output], "plugin": lambda: session.run(None, inputs)[0]}
    # A session cannot be asked for the fastest kernels. They arrive from the background.
    calls["plugin"]()
    times_of(calls["plugin"], options.settle)

    def take_turn() -> dict[str, Timing]:
        timings = measure(calls, folder, options.seconds)
        with reports:
            report = json.loads(Path(chosen["report"]).read_text())
        if report["left"] or report["fallbacks"]:
            raise RuntimeError(f"the plugin did not run all of {folder.name}: {report}")
        return timings

    return take_turn


def prepare_webgpu(folder: Path, precision: Precision, options: argparse.Namespace) -> Call:
    file = folder / "model.onnx"
    if precision == "f16":
        import onnx
        from onnxruntime.transformers.float16 import convert_float_to_float16

        halved = convert_float_to_float16(onnx.load(file), keep_io_types=True)
        file = file.with_stem("model_f16")
        onnx.save(halved, file)
    inputs = inputs_of(folder)
    session = webgpu_session(file)
    session.run(None, inputs)
    return partial(measure, {"webgpu": lambda: session.run(None, inputs)[0]}, folder, options.seconds)


def reporting_failure(prepare: Callable[[], Call]) -> Call:
    """One engine's failure should not cost the others their figures."""

    def attempt(action: Call, otherwise: Any) -> Any:
        try:
            return action()
        except Exception:
            traceback.print_exc()
            return otherwise

    return partial(attempt, attempt(prepare, dict), {})


def row_of(name: str, precision: str, found: Mapping[str, Timing]) -> str:
    own, plugin, webgpu = (found.get(engine) for engine in ("clinfer", "plugin", "webgpu"))
    cells = [
        TITLES[name],
        precision,
        f"{own.milliseconds:.3f}" if own else "",
        f"{plugin.milliseconds:.3f}" if plugin else "",
        f"{1e3 * (plugin.milliseconds - own.milliseconds):+.0f}" if own and plugin else "",
        f"{webgpu.milliseconds:.2f}" if webgpu else "",
        f"{webgpu.milliseconds / plugin.milliseconds:.1f}" if webgpu and plugin else "",
        " / ".join(f"{each.error:.0e}" for each in (own, plugin, webgpu) if each),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    options = parse_options()
    export(options.models, options.folder)
    engines = [prepare_clinfer] if options.no_webgpu else [prepare_clinfer, prepare_webgpu]
    cases = list(product(options.models, options.precisions, engines))
    jobs = [
        partial(reporting_failure, partial(prepare, options.folder / name, precision, options))
        for name, precision, prepare in cases
    ]
    rows: dict[tuple[str, str], dict[str, Timing]] = {}
    is_sound = True
    for (name, precision, prepare), found in zip(cases, in_turns(jobs, usable_cores()), strict=True):
        rows.setdefault((name, precision), {}).update(found)
        is_right = all(each.error < TOLERANCES[precision] for each in found.values())
        is_sound &= bool(found) and (is_right or prepare is prepare_webgpu)

    print(
        "| Model | Precision | clinfer, ms | clinfer's plugin, ms | Added, µs | WebGPU plugin, ms "
        "| Times as fast | Errors |\n|---|---|---:|---:|---:|---:|---:|---|"
    )
    for (name, precision), found in rows.items():
        print(row_of(name, precision, found))
    return int(not is_sound)


if __name__ == "__main__":
    sys.exit(main())
