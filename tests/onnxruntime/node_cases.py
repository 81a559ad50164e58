"""Takes ONNX's node cases through ONNX Runtime, with clinfer's plugin and without it.

The exit status is 1 if a case passes without the plugin but not with it, or if none passes on clinfer.
"""

import argparse
import ctypes
import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

# The cases are written for the newest opset, which ONNX Runtime otherwise refuses until it has all of it.
os.environ["ALLOW_RELEASED_ONNX_OPSET_ONLY"] = "0"

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

import clinfer.ort

FAILED = "FAIL with the plugin alone"
WHOLLY = "pass wholly on clinfer"
FALLS_BACK = "pass after a fallback at run time"


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="as tests/conformance/write_cases.py fills it")
    add("--names", nargs="+", metavar="PATTERN", default=["*"], help="as in 'test_conv*'")
    add(
        "--each-operator",
        action="store_true",
        help="for each operator, one case that passes without the plugin",
    )
    add("--sample", type=int, metavar="COUNT", help="so many of them, at random")
    add("--seed", type=int, default=0, help="of both choices")
    add("--processes", type=int, default=len(os.sched_getaffinity(0)))
    add("--seconds", type=int, default=300, help="after which a case has failed")
    add("--verbose", action="store_true", help="say what was left to ONNX Runtime, and why")
    return parser.parse_args()


def read_value(file, kind):
    if kind.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(file.read_bytes()))
    if kind.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(file.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(file))


def is_foreign_to_numpy(value):
    """Such as bfloat16 and int4, which pass through ONNX Runtime's Python API only as bytes."""
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ != "numpy"


def to_ort_value(array):
    tensor = numpy_helper.from_array(array)
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(array.shape, tensor.data_type)
    ctypes.memmove(value.data_ptr(), tensor.raw_data, len(tensor.raw_data))
    return value


def from_ort_value(value):
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return numpy_helper.to_array(
        onnx.TensorProto(dims=value.shape(), data_type=value.element_type(), raw_data=data)
    )


def compare(actual, expected, tolerances):
    """As ONNX's own runner does."""
    if isinstance(expected, list):
        assert len(actual) == len(expected), f"{len(actual)} tensors, not {len(expected)}"
        for pair in zip(actual, expected, strict=True):
            compare(*pair, tolerances)
    elif expected is None:
        assert actual is None, "an absent value is present"
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
            f"{actual.dtype} {actual.shape}"
        )
        if is_foreign_to_numpy(expected):
            relative = max(tolerances[0], 2**-6) if expected.dtype.name == "bfloat16" else tolerances[0]
            np.testing.assert_allclose(actual.astype(float), expected.astype(float), relative, tolerances[1])
        elif expected.dtype.kind in "fc":
            np.testing.assert_allclose(actual, expected, *tolerances)
        else:
            np.testing.assert_array_equal(actual, expected)


def check(case, options):
    graph = onnx.load(case / "model.onnx").graph
    session = onnxruntime.InferenceSession(case / "model.onnx", options, enable_fallback=False)
    own = case / "tolerances.txt"
    tolerances = [float(word) for word in own.read_text().split()] if own.exists() else [1e-3, 1e-7]
    for data in case.glob("test_data_set_*"):
        inputs = {
            each.name: read_value(data / f"input_{n}.pb", each.type) for n, each in enumerate(graph.input)
        }
        expected = [read_value(data / f"output_{n}.pb", each.type) for n, each in enumerate(graph.output)]
        if any(map(is_foreign_to_numpy, [*inputs.values(), *expected])):
            values = {name: to_ort_value(array) for name, array in inputs.items()}
            actual = [from_ort_value(each) for each in session.run_with_ort_values(None, values)]
        else:
            actual = session.run(None, inputs)
        compare(actual, expected, tolerances)


def attempt(case, with_plugin, seconds):
    """Gives the failure or None, and the plugin's report. It runs in a worker, which the alarm kills."""
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    signal.alarm(seconds)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        try:
            if with_plugin:
                name = clinfer.ort.register()
                devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == name]
                options.add_provider_for_devices(devices, {"min_nodes": "0", "report": str(report)})
            check(case, options)
        except Exception as failure:
            return " ".join(str(failure).split())[:400] or repr(failure), {}
        finally:
            signal.alarm(0)
        return None, json.loads(report.read_text()) if report.exists() else {}


class Workers:
    """A process for each thread, so that a crash is charged to its case and costs no other."""

    def __init__(self, seconds):
        self._seconds = seconds
        self._own = threading.local()

    def attempt(self, case, with_plugin):
        if not hasattr(self._own, "process"):
            self._own.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self._own.process.submit(attempt, case, with_plugin, self._seconds).result()
        except BrokenExecutor:
            del self._own.process
            return "the process crashed, or ran out of time", {}

    def judge(self, candidates):
        """The first of these cases that passes without the plugin, how it fares with it, and why."""
        case = next((each for each in candidates if self.attempt(each, False)[0] is None), None)
        if case is None:
            return candidates[0], "fail without the plugin", ""
        failure, report = self.attempt(case, True)
        if failure is not None:
            return case, FAILED, failure
        if report.get("fallbacks"):
            return case, FALLS_BACK, report["fallbacks"][0]
        reasons = "; ".join(
            sorted({f"{node['operator']}: {node['reason']}" for node in report.get("left", [])})
        )
        if not report.get("claimed"):
            return case, "pass on ONNX Runtime alone", reasons
        return case, "pass partly on clinfer" if reasons else WHOLLY, reasons


def choose_cases(options):
    """Lists of cases, of each of which one is to be judged."""
    cases = sorted({case for pattern in options.names for case in options.folder.glob(pattern)})
    chance = random.Random(options.seed)
    chance.shuffle(cases)
    groups = {}
    for case in cases:
        if not options.each_operator:
            groups[case] = [case]
        elif "_expanded" not in case.name:
            groups.setdefault(onnx.load(case / "model.onnx").graph.node[-1].op_type, []).append(case)
    return list(groups.values())[: options.sample]


def main():
    options = parse_options()
    verdicts = Counter()
    with ThreadPoolExecutor(options.processes) as threads:
        for case, verdict, detail in threads.map(Workers(options.seconds).judge, choose_cases(options)):
            verdicts[verdict] += 1
            if verdict in (FAILED, FALLS_BACK) or (options.verbose and detail):
                print(f"{case.name}: {verdict}: {detail}", flush=True)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"ONNX Runtime {onnxruntime.__version__}, {verdicts.total()} cases: {counts}")
    return int(verdicts[FAILED] > 0 or verdicts[WHOLLY] == 0)


if __name__ == "__main__":
    sys.exit(main())
