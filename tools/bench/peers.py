"""The engines that clinfer is compared with, each set up as its own users would for speed."""

import contextlib
import copy
import itertools
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from bench import opencl_peers
from bench.command_line import usable_cores
from bench.export import Case

TYPES = {"f32": torch.float32, "f16": torch.float16}
PATIENCE_SECONDS = 8

# Computes the output, and may return before the device has finished.
Inference = Callable[[], Tensor]


@dataclass(frozen=True)
class Peer:
    title: str
    device: str  # cuda, cpu or opencl.
    # Others use the device meanwhile, so a search for fast kernels must wait for the first inference.
    prepare: Callable[[Case, str], Inference]
    module: str = "torch"
    precisions: tuple[str, ...] = ("f32", "f16")

    @property
    def is_host_to_host(self) -> bool:
        return self.device == "opencl"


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
    """One inference, recorded when it is first called for. The graph refers to the module and the input."""

    def __init__(self, module: nn.Module, values: Tensor) -> None:
        self._module = module
        self._values = values
        self._graph: torch.cuda.CUDAGraph | None = None

    def _record(self) -> torch.cuda.CUDAGraph:
        # Compilation and cuDNN's search must be over before the capture, and on a stream of their own.
        side_stream = torch.cuda.Stream()
        side_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side_stream):
            for _ in range(3):
                self._module(self._values)
        torch.cuda.synchronize()
        recorded = torch.cuda.CUDAGraph()
        with torch.cuda.graph(recorded):
            self._output = self._module(self._values)
        return recorded

    def __call__(self) -> Tensor:
        self._graph = self._graph or self._record()
        self._graph.replay()
        return self._output


def eager(case: Case, precision: str) -> Inference:
    module, values = on_gpu(case, precision)
    return lambda: module(values)


def graph(case: Case, precision: str) -> Inference:
    return CudaGraph(*on_gpu(case, precision))


class TooEarlyError(Exception):
    pass


def compile_without_running(module: nn.Module, values: Tensor) -> nn.Module:
    """torch.compile with frozen weights. Its kernels will tune themselves in their first run."""
    from torch._inductor import config
    from torch._inductor.compile_fx import compile_fx

    config.freezing = True
    # The cores are shared out between cases.
    config.compile_threads = 1
    may_run = False

    def backend(traced: torch.fx.GraphModule, inputs: list[Tensor]) -> Callable[..., object]:
        run = compile_fx(traced, inputs)

        def run_if_allowed(*arguments: Tensor) -> object:
            if not may_run:
                raise TooEarlyError
            return run(*arguments)

        return run_if_allowed

    result = torch.compile(module, backend=backend, dynamic=False)
    with contextlib.suppress(TooEarlyError):
        result(values)
    may_run = True
    return result


def compiled(case: Case, precision: str) -> Inference:
    module, values = on_gpu(case, precision)
    return CudaGraph(compile_without_running(module, values), values)


def onnx_runtime(case: Case, _precision: str) -> Inference:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name("batch", len(case.input))
    # Left alone it takes every core of the machine, and pins its threads as clinfer does.
    if usable_cores() != os.cpu_count():
        options.intra_op_num_threads = usable_cores()
    engine = onnxruntime.InferenceSession(case.onnx_file, options, providers=["CPUExecutionProvider"])
    inputs = {case.model.input_name: case.input.numpy()}
    return lambda: torch.from_numpy(engine.run(None, inputs)[0])


PEERS = {
    "eager": Peer("PyTorch, eager", "cuda", eager),
    "graph": Peer("PyTorch, CUDA graph", "cuda", graph),
    "compile": Peer("`torch.compile`, CUDA graph", "cuda", compiled),
    "onnxruntime": Peer("ONNX Runtime", "cpu", onnx_runtime, "onnxruntime", ("f32",)),
    "openvino": Peer("OpenVINO", "opencl", opencl_peers.openvino_gpu, "openvino", ("f32",)),
    "tinygrad": Peer("tinygrad", "opencl", opencl_peers.tinygrad_opencl, "tinygrad", ("f32",)),
    "opencv": Peer("OpenCV", "opencl", opencl_peers.opencv_opencl, "cv2", ("f32",)),
}


def measure(peer: Peer, infer: Inference, warmup: int, runs: int) -> tuple[float, Tensor]:
    """The median milliseconds from the start of one inference to its completion, and the last output."""
    finish = torch.cuda.synchronize if peer.device == "cuda" else lambda: None

    def timed() -> tuple[float, Tensor]:
        start = time.perf_counter()
        output = infer()
        finish()
        return time.perf_counter() - start, output

    timed()
    # An engine that takes seconds gets fewer runs.
    share = min(1, PATIENCE_SECONDS / (timed()[0] * (warmup + runs)))
    for _ in range(int(share * warmup)):
        timed()
    seconds = [timed()[0] for _ in range(max(int(share * runs), 3) - 1)]
    last, output = timed()
    return 1000 * statistics.median([*seconds, last]), output.cpu()
