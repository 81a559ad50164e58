import numpy as np
import onnx.backend.test
import onnx.helper
import onnx.parser
import pytest
from numpy.testing import assert_array_equal

import clinfer
from clinfer import backend


def test_a_model_is_prepared_and_run(classifier, images):
    prepared = backend.prepare(onnx.load(classifier))
    ((name, expected),) = clinfer.Model(classifier)(images).items()
    assert_array_equal(prepared.run([images])[0], expected)
    assert_array_equal(prepared.run(images)[name], expected)


def test_a_node_is_run():
    node = onnx.helper.make_node("Split", ["x"], ["left", "right"], num_outputs=2)
    left, right = backend.run_node(node, [np.arange(4, dtype=np.int32)])
    assert (left.tolist(), right.tolist(), left.dtype) == ([0, 1], [2, 3], np.int32)


def test_an_output_may_be_listed_twice():
    graph = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y, float[1] z, float[1] y) '
        "{ y = Neg(x) z = Abs(x) }"
    )
    assert [each.item() for each in backend.run_model(graph, [np.ones(1, np.float32)])] == [-1, 1, -1]


def test_devices_are_asked_for_by_onnxs_names():
    assert backend.supports_device("CPU") == any(not device.is_gpu for device in clinfer.list_devices())
    assert backend.supports_device("CPU:0") == backend.supports_device("CPU")
    assert not backend.supports_device("CUDA:99")


@pytest.mark.filterwarnings("ignore")
def test_onnxs_own_runner_drives_it():
    if not backend.supports_device("CPU"):
        pytest.skip("there is no CPU device")
    cases = onnx.backend.test.BackendTest(backend).test_cases["OnnxBackendNodeModelTest"]
    for name in "relu", "top_k", "reshape_one_dim", "cast_FLOAT_to_FLOAT16":
        getattr(cases(), f"test_{name}_cpu")()
