"""The engines that clinfer is compared with, each set up as its own users would for speed."""

import contextlib
import copy
import fcntl
import itertools
import logging
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from bench import opencl_peers
from bench.command_line import usable_cores
from bench.export import Case, forbid_tf32
from bench.models import BATCH_NORMS

TYPES = {"f32": torch.float32, "f16": torch.float16}
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
PATIENCE_SECONDS = 8
# With one core, max-autotune would finish no model in a short run.
AUTOTUNING_CORES = 4
# A fifth of the defaults, since all jobs queue to time their candidates.
CANDIDATE_TIMING = {"memory_warmup_iters": 20, "benchmark_iters": 20, "max_benchmark_duration": 5}

# Computes the output, and may return before the device has finished.
Inference = Callable[[], Tensor]


@dataclass(frozen=True)
class Peer:
    title: str
    device: str  # cuda, cpu or opencl.
    # Others use the device meanwhile, so a search for fast kernels must wait for the first inference.
    prepare: Callable[[Case, str], Inference]
    # A company shares a process, and so cuDNN's search. That of "clinfer" alternates with it.
    company: str
    module: str = "torch"
    precisions: tuple[str, ...] = ("f32", "f16")
    # Its search is too long for a turn, so cuDNN's must be made in a turn before it.
    runs_as_it_prepares: bool = False

    @property
    def is_host_to_host(self) -> bool:
        return self.device == "opencl"


def fold_batch_norms(module: nn.Module) -> None:
    """Folds each batch norm into the convolution declared just before it."""
    for parent in list(module.modules()):
        for (first_name, first), (second_name, second) in itertools.pairwise(list(parent.named_children())):
            if isinstance(first, CONVOLUTIONS) and isinstance(second, BATCH_NORMS):
                setattr(parent, first_name, nn.utils.fuse_conv_bn_eval(first, second))
                setattr(parent, second_name, nn.Identity())


def on_gpu(case: Case, precision: str) -> tuple[nn.Module, list[Tensor]]:
    forbid_tf32()
    torch.backends.cudnn.benchmark = True
    # This loads cuDNN and cuBLAS, which would otherwise take up a turn.
    ones = torch.ones(8, 8, 8, 8, device="cuda", dtype=TYPES[precision])
    nn.functional.linear(nn.functional.conv2d(ones, ones, padding=4).mean((2, 3)), ones[0, 0], ones[0, 0, 0])
    module = copy.deepcopy(case.module)
    fold_batch_norms(module)
    module.to("cuda", TYPES[precision])
    inputs = [
        values.to("cuda", TYPES[precision] if values.is_floating_point() else values.dtype)
        for values in case.inputs.values()
    ]
    if precision == "f16" and (order := CHANNELS_LAST.get(inputs[0].ndim)):
        module.to(memory_format=order)
        inputs[0] = inputs[0].contiguous(memory_format=order)
    return module, inputs


def let_cudnn_search(module: nn.Module, inputs: list[Tensor]) -> None:
    module(*inputs)
    torch.cuda.synchronize()


class CudaGraph:
    """One inference, recorded when it is first called for. The graph refers to the module and inputs."""

    def __init__(self, module: nn.Module, inputs: list[Tensor]) -> None:
        self._module = module
        self._inputs = inputs
        self._graph: torch.cuda.CUDAGraph | None = None

    def _record(self) -> torch.cuda.CUDAGraph:
        # Compilation and cuDNN's search must be over before the capture, and on a stream of their own.
        side_stream = torch.cuda.Stream()
        side_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side_stream):
            for _ in range(3):
                self._module(*self._inputs)
        torch.cuda.synchronize()
        recorded = torch.cuda.CUDAGraph()
        with torch.cuda.graph(recorded):
            self._output = self._module(*self._inputs)
        return recorded

    def __call__(self) -> Tensor:
        self._graph = self._graph or self._record()
        self._graph.replay()
        return self._output


def eager(case: Case, precision: str) -> Inference:
    module, inputs = on_gpu(case, precision)
    return lambda: module(*inputs)


def graph(case: Case, precision: str) -> Inference:
    return CudaGraph(*on_gpu(case, precision))


class TooEarlyError(Exception):
    pass


def compile_without_running(module: nn.Module, inputs: list[Tensor]) -> nn.Module:
    """torch.compile with frozen weights. Its kernels will tune themselves in their first run."""
    from torch._inductor import config
    from torch._inductor.compile_fx import compile_fx

    config.freezing = True
    # The cores are shared out between cases.
    config.compile_threads = 1
    may_run = False

    def backend(traced: torch.fx.GraphModule, examples: list[Tensor]) -> Callable[..., object]:
        run = compile_fx(traced, examples)

        def run_if_allowed(*arguments: Tensor) -> object:
            if not may_run:
                raise TooEarlyError
            return run(*arguments)

        return run_if_allowed

    result = torch.compile(module, backend=backend, dynamic=False)
    with contextlib.suppress(TooEarlyError):
        result(*inputs)
    may_run = True
    return result


def compiled(case: Case, precision: str) -> Inference:
    module, inputs = on_gpu(case, precision)
    return CudaGraph(compile_without_running(module, inputs), inputs)


@contextlib.contextmanager
def timing_lock(case: Case) -> Iterator[None]:
    """Whoever times something holds it. To suspend a job would not stop the kernels that it has queued."""
    with (case.folder / "timing.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def autotuned(case: Case, precision: str) -> Inference:
    """Jobs compile their candidates side by side, but only one at a time measures a candidate."""
    from torch._inductor import config
    from torch._inductor.runtime.benchmarking import benchmarker
    from torch._inductor.runtime.compile_tasks import _set_triton_ptxas_path

    # Its workers take PyTorch's ptxas. With Triton's own, this process would compile each candidate again.
    _set_triton_ptxas_path()
    config.freezing = True
    config.compile_threads = min(2 * AUTOTUNING_CORES, usable_cores())
    # The time for which the job is suspended counts too.
    config.precompilation_timeout_seconds = 3600
    # It would list the candidates for every product, and each one that does not fit the GPU.
    config.autotune_num_choices_displayed = 0
    config.max_autotune_report_choices_stats = False
    logging.getLogger("torch._inductor.select_algorithm").setLevel(logging.CRITICAL)
    time_candidate = benchmarker.benchmark_gpu

    def time_alone(candidate: Callable[[], object], **options: Any) -> Any:
        # A first call may compile, or time candidates of its own, and must not hold the lock meanwhile.
        candidate()
        torch.cuda.synchronize()
        with timing_lock(case):
            return time_candidate(candidate, **CANDIDATE_TIMING | options)

    module, inputs = on_gpu(case, precision)
    result = torch.compile(module, mode="max-autotune-no-cudagraphs", dynamic=False)
    with mock.patch.object(benchmarker, "benchmark_gpu", time_alone):
        result(*inputs)
    return CudaGraph(result, inputs)


def onnx_runtime(case: Case, _precision: str) -> Inference:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name("batch", case.batch)
    # Left alone it takes every core of the machine, and pins its threads as clinfer does.
    if usable_cores() != os.cpu_count():
        options.intra_op_num_threads = usable_cores()
    engine = onnxruntime.InferenceSession(case.onnx_file, options, providers=["CPUExecutionProvider"])
    inputs = case.arrays
    return lambda: torch.from_numpy(engine.run(None, inputs)[0])


PEERS = {
    "eager": Peer("PyTorch, eager", "cuda", eager, "pytorch"),
    "graph": Peer("PyTorch, CUDA graph", "cuda", graph, "pytorch"),
    "compile": Peer("`torch.compile`, CUDA graph", "cuda", compiled, "pytorch"),
    "onnxruntime": Peer("ONNX Runtime", "cpu", onnx_runtime, "clinfer", "onnxruntime", ("f32",)),
    "openvino": Peer("OpenVINO", "opencl", opencl_peers.openvino_gpu, "openvino", "openvino", ("f32",)),
    "tinygrad": Peer("tinygrad", "opencl", opencl_peers.tinygrad_opencl, "tinygrad", "tinygrad", ("f32",)),
    "opencv": Peer("OpenCV", "opencl", opencl_peers.opencv_opencl, "opencv", "cv2", ("f32",)),
    "autotune": Peer("`max-autotune`, CUDA graph", "cuda", autotuned, "autotune", runs_as_it_prepares=True),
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
