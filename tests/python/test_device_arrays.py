import ctypes
import threading

import numpy as np
import pytest

import clinfer
from clinfer import primitives as p


@pytest.fixture
def cuda_model(two_layers):
    model = clinfer.Model(two_layers)
    if not model.device.id.startswith("cuda"):
        pytest.skip("it needs CLINFER_DEVICE=cuda:0")
    return model


class Foreign:
    """Another library's tensor, of which only DLPack is known."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def test_results_stay_on_the_device(two_layers):
    model = clinfer.Model(two_layers)
    first = model(model.to_device([[1.0, 1.0]]))["y"]
    second = model(first)["y"]
    assert (type(second), second.shape, second.dtype) == (clinfer.DeviceArray, (1, 2), np.float32)
    assert np.asarray(second).tolist() == [[634, 924]]
    assert first.numpy().tolist() == [[22, 32]]


def test_dlpack_is_refused_on_opencl(two_layers):
    model = clinfer.Model(two_layers)
    if not model.device.id.startswith("opencl"):
        pytest.skip("the device is not one of OpenCL")
    array = model.to_device(np.ones((1, 2), np.float32))
    with pytest.raises(BufferError, match="CUDA or HIP"):
        array.__dlpack__()
    elsewhere = Foreign(array)
    elsewhere.__dlpack_device__ = lambda: (2, 1)
    with pytest.raises(clinfer.InvalidInputError, match='device="cuda:1"'):
        model(elsewhere)


def test_dlpack_in_and_out(cuda_model):
    first = cuda_model(Foreign(cuda_model.to_device(np.ones((1, 2), np.float32))))["y"]
    assert cuda_model(Foreign(first))["y"].numpy().tolist() == [[634, 924]]


def test_dlpack_waits_for_the_stream_of_the_thread_that_submits(cuda_model):
    array = cuda_model.to_device(np.ones((1, 2), np.float32))
    tensor, asked = Foreign(array), []

    def export(stream):
        asked.append((threading.current_thread(), stream))
        return array.__dlpack__()

    tensor.__dlpack__ = export
    assert cuda_model.submit(tensor).result()["y"].numpy().tolist() == [[22, 32]]
    assert asked[0] == (threading.current_thread(), 1)


def address_in(capsule):
    contents = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    return ctypes.c_void_p(contents(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")[0])


def test_dlpack_results_outlast_the_reads_of_any_stream(cuda_model):
    """The simulated driver does a stream's work as late as it may."""
    cuda = ctypes.CDLL("libcuda.so.1")
    context, stream, pinned = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.POINTER(ctypes.c_float)()
    size = ctypes.c_size_t(8)
    ordinal = int(cuda_model.device.id.split(":")[1])
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), ordinal) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuStreamCreate(ctypes.byref(stream), 1) == 0
    assert cuda.cuMemHostAlloc(ctypes.byref(pinned), size, 0) == 0
    ones, twos = (cuda_model.to_device([[value, value]]) for value in (1.0, 2.0))

    for named_stream in stream.value, None:
        capsule = cuda_model(ones)["y"].__dlpack__(stream=named_stream)
        assert cuda.cuMemcpyDtoHAsync_v2(pinned, address_in(capsule), size, stream) == 0
        del capsule
        assert cuda_model(twos)["y"].numpy().tolist() == [[44, 64]]
        assert cuda.cuStreamSynchronize(stream) == 0
        assert pinned[:2] == [22, 32]


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    return torch


def test_dlpack_results_outlast_the_reads_of_pytorch(cuda_model, torch):
    ones, twos = torch.ones(1, 2, device="cuda"), torch.full((1, 2), 2.0, device="cuda")
    side = torch.cuda.Stream()
    for _ in range(3):  # The first round's allocations wait for the device by themselves.
        result = cuda_model(ones)["y"]
        with torch.cuda.stream(side):
            shared = torch.from_dlpack(result)
            torch.cuda._sleep(500_000_000)
            late_copy = shared.clone()
        del result, shared
        assert cuda_model(twos)["y"].numpy().tolist() == [[44, 64]]
        side.synchronize()
        assert late_copy.tolist() == [[22, 32]]


@pytest.mark.usefixtures("cuda_model")
def test_dlpack_with_pytorch(torch):
    net = clinfer.Topology()
    net.add("y", p.Activation("negative"), [net.input("x", "float32", ["rows", "columns"])])
    model = clinfer.Model(net)
    for stream in torch.cuda.default_stream(), torch.cuda.Stream():
        with torch.cuda.stream(stream):
            model(torch.zeros(4096, 4096, device="cuda"))
            # These are still being computed as the model is called.
            x = torch.ones(4096, 4096, device="cuda")
            for _ in range(20):
                x = x @ x / 4096
            result = model(x + 1)["y"]
            shared = torch.from_dlpack(result)
            assert shared.is_cuda
            assert bool((shared == -2).all())
            shared[0, 0] = 5
            torch.cuda.synchronize()
            assert result.numpy()[0, 0] == 5
    with pytest.raises(clinfer.InvalidInputError, match="contiguous"):
        model(x.T)
    assert model(torch.ones(1, 1))["y"].tolist() == [[-1]]
