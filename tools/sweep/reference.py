"""PyTorch's answer for one input, and how far rounding or the exporter can move it."""

import copy
import math
from contextlib import suppress
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor, nn

from bench.models import relative_error


def through_f16(values: object) -> object:
    """clinfer keeps in f32 what f16 cannot hold."""
    if isinstance(values, Tensor) and values.is_floating_point():
        rounded = values.half().to(values.dtype)
        return torch.where(rounded.isfinite(), rounded, values)
    return values


def run_rounded(module: nn.Module, values: Tensor) -> Tensor:
    """With the input, the weights and each layer's output rounded to f16."""
    module = copy.deepcopy(module)
    for parameter in module.parameters():
        parameter.copy_(through_f16(parameter))
    for layer in module.modules():
        layer.register_forward_hook(lambda _layer, _inputs, output: through_f16(output))
    return module(through_f16(values))


def run_in_f64(module: nn.Module, values: Tensor) -> Tensor:
    return copy.deepcopy(module).double()(values.double() if values.is_floating_point() else values)


class Reference:
    def __init__(self, module: nn.Module, values: Tensor, onnx_file: Path) -> None:
        self.module = module
        self.values = values
        self.onnx_file = onnx_file
        self.expected = module(values)
        self.rounding_errors: dict[str, float] = {}

    def error_of(self, actual: Tensor) -> float:
        return relative_error(actual, self.expected) if actual.shape == self.expected.shape else math.inf

    def rounding_error(self, precision: str) -> float:
        if precision not in self.rounding_errors:
            self.rounding_errors[precision] = 0
            # Some models insist on f32 in places. They are held to the plain tolerance.
            with suppress(RuntimeError):
                run = run_rounded if precision == "f16" else run_in_f64
                self.rounding_errors[precision] = self.error_of(run(self.module, self.values))
        return self.rounding_errors[precision]

    def export_error(self) -> float | None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            session = onnxruntime.InferenceSession(self.onnx_file, options, ["CPUExecutionProvider"])
            (actual,) = session.run(["output"], {"input": self.values.numpy()})
        except Exception:  # Its errors share no other base.
            return None
        return self.error_of(torch.from_numpy(actual))
