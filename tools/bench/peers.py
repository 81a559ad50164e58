"""The engines that clinfer is compared with, each set up as its own users would for speed."""

import copy
import itertools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from bench.export import Case, usable_cores

TYPES = {"f32": torch.float32, "f16": torch.float16}

# Computes the output, and may return before the device has finished.
Inference = Callable[[], Tensor]


@dataclass(frozen=True)
class Peer:
    title: str
    device: str  # In PyTorch's words.
    prepare: Callable[[Case, str], Inference]
    precisions: tuple[str, ...] = ("f32", "f16")


def fold_batch_norms(module: nn.Module) -> None:
    """Folds each batch norm into the convolution declared just before it."""
    for parent in list(module.modules()):
        for (first_name, first), (second_name, second) in itertools.pairwise(list(parent.named_children())):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                setattr(parent, first_name, nn.utils.fuse_conv_bn_eval(first, second))
                setattr(parent, second_name, nn.Identity())


def on_gpu(case: Case, precision: str) -> tuple[nn.Module, Tensor]:
    torch.backends.cudnn.benchmark = True
    module = copy.deepcopy(case.module)
    fold_batch_norms(module)
    module.to("cuda", TYPES[precision])
    values = case.input.to("cuda")
    if values.is_floating_point():
        values = values.to(TYPES[precision])
    if precision == "f16" and values.ndim == 4:
        module.to(memory_format=torch.channels_last)
        values = values.contiguous(memory_format=torch.channels_last)
    return module, values


class CudaGraph:
    """One inference, recorded. It holds the module and the input, whose addresses the graph refers to."""

    def __init__(self, module: nn.Module, values: Tensor) -> None:
        self._module = module
        self._values = values
        # Compilation and cuDNN's search must be over before the capture, and on a stream of their own.
        side_stream = torch.cuda.Stream()
        side_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side_stream):
            for _ in range(3):
                module(values)
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._output = module(values)

    def __call__(self) -> Tensor:
        self._graph.replay()
        return self._output


def eager(case: Case, precision: str) -> Inference:
    module, values = on_gpu(case, precision)
    return lambda: module(values)


def graph(case: Case, precision: str) -> Inference:
    return CudaGraph(*on_gpu(case, precision))


def compiled(case: Case, precision: str) -> Inference:
    from torch._inductor import config

    config.freezing = True
    # After a few recompilations of one function, torch.compile would fall back to eager mode.
    torch.compiler.reset()
    module, values = on_gpu(case, precision)
    return CudaGraph(torch.compile(module, dynamic=False), values)


def onnx_runtime(case: Case, _precision: str) -> Inference:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    engine = onnxruntime.InferenceSession(case.onnx_file, options, providers=["CPUExecutionProvider"])
    inputs = {case.model.input_name: case.input.numpy()}
    return lambda: torch.from_numpy(engine.run(None, inputs)[0])


PEERS = {
    "eager": Peer("PyTorch, eager", "cuda", eager),
    "graph": Peer("PyTorch, CUDA graph", "cuda", graph),
    "compile": Peer("`torch.compile`, CUDA graph", "cuda", compiled),
    "onnxruntime": Peer("ONNX Runtime", "cpu", onnx_runtime, precisions=("f32",)),
}


def measure(peer: Peer, case: Case, precision: str, warmup: int, runs: int) -> tuple[float, Tensor]:
    """The median milliseconds from the start of one inference to its completion, and the last output."""
    finish = torch.cuda.synchronize if peer.device == "cuda" else lambda: None
    seconds = []
    with torch.no_grad():
        infer = peer.prepare(case, precision)
        for _ in range(warmup + runs):
            start = time.perf_counter()
            output = infer()
            finish()
            seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds[warmup:]), output.cpu()
