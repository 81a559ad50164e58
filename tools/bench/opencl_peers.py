"""Other engines on OpenCL, in f32 and from host to host. Each takes the first device that it finds."""

import os
from collections.abc import Callable

import torch
from torch import Tensor

from bench.export import Case


def after_first_runs(infer: Callable[[], Tensor], count: int = 1) -> Callable[[], Tensor]:
    """These engines build their kernels as they first run."""
    for _ in range(count):
        infer()
    return infer


def openvino_gpu(case: Case, _precision: str) -> Callable[[], Tensor]:
    import openvino

    core = openvino.Core()
    model = core.read_model(case.onnx_file)
    model.reshape({name: list(values.shape) for name, values in case.arrays.items()})
    request = core.compile_model(model, "GPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
    return after_first_runs(lambda: torch.from_numpy(request.infer(case.arrays)[0]))


def tinygrad_opencl(case: Case, _precision: str) -> Callable[[], Tensor]:
    os.environ["DEV"] = "CL"
    import tinygrad
    from tinygrad.nn.onnx import OnnxRunner

    runner = OnnxRunner(case.onnx_file)
    run = tinygrad.TinyJit(lambda **inputs: runner(inputs)[case.model.output_name].realize())

    def infer() -> Tensor:
        inputs = {name: tinygrad.Tensor(values).realize() for name, values in case.arrays.items()}
        return torch.from_numpy(run(**inputs).numpy())

    # Its second run is the one that it records.
    return after_first_runs(infer, 2)


def opencv_opencl(case: Case, _precision: str) -> Callable[[], Tensor]:
    # Without these it quietly uses the CPU on any GPU but Intel's, and so does OpenCV 5's newer engine.
    os.environ |= {"OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES": "1", "OPENCV_FORCE_DNN_ENGINE": "1"}
    import cv2

    if not cv2.ocl.useOpenCL():
        raise RuntimeError("OpenCV finds no OpenCL GPU")
    network = cv2.dnn.readNetFromONNX(str(case.onnx_file))
    network.setPreferableTarget(cv2.dnn.DNN_TARGET_OPENCL)

    def infer() -> Tensor:
        for name, values in case.arrays.items():
            network.setInput(values, name)
        return torch.from_numpy(network.forward())

    return after_first_runs(infer)
