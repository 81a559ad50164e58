"""What clinfer's start is held against. Each runs in a process of its own, and prints its seconds.

Usage: python -m bench.start_peers webgpu FOLDER | cuda | opencl
"""

import ctypes
import sys
import time
from pathlib import Path
from typing import Any


def webgpu_session(model: Path) -> Any:
    import onnxruntime
    import onnxruntime_ep_webgpu as plugin

    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == plugin.get_ep_name()]
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_provider_for_devices(devices[:1], {})
    session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
    if plugin.get_ep_name() not in session.get_providers():
        raise RuntimeError("ONNX Runtime did not use the WebGPU plugin")
    return session


def webgpu(folder: Path) -> float:
    """To the first result of ONNX Runtime's WebGPU plugin, without Python's imports."""
    import numpy as np
    import onnxruntime  # noqa: F401
    import onnxruntime_ep_webgpu  # noqa: F401

    start = time.perf_counter()
    session = webgpu_session(folder / "model.onnx")
    session.run(None, {file.stem: np.load(file) for file in (folder / "inputs").iterdir()})
    return time.perf_counter() - start


def open_device(back_end: str) -> float:
    """To a context on the driver's first device."""
    start = time.perf_counter()
    context, platform, device = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    if back_end == "cuda":
        cuda = ctypes.CDLL("libcuda.so.1")
        failed = cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    else:
        opencl, any_type, status = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_uint64(2**32 - 1), ctypes.c_int()
        opencl.clGetPlatformIDs(1, ctypes.byref(platform), None)
        opencl.clGetDeviceIDs(platform, any_type, 1, ctypes.byref(device), None)
        opencl.clCreateContext(None, 1, ctypes.byref(device), None, None, ctypes.byref(status))
        failed = status.value
    if failed:
        sys.exit(f"{back_end} failed to open a device: error {failed}")
    return time.perf_counter() - start


if __name__ == "__main__":
    print(webgpu(Path(sys.argv[2])) if sys.argv[1] == "webgpu" else open_device(sys.argv[1]))
