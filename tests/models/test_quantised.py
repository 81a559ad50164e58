"""Models that ONNX Runtime and NNCF have quantised, beside those tools' own runtimes."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

import fashion_mnist
import quantised

RESNETS = [name for name in quantised.RECIPES if name.startswith("resnet50")]
CLASSIFIERS = [name for name in quantised.RECIPES if name.startswith("classifier")]


def on_its_own_runtime(model, inputs):
    if model.suffix == ".onnx":
        return onnxruntime.InferenceSession(model).run(None, inputs)[0]
    import openvino

    return openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs)[0]


@pytest.fixture
def run(clinfer):
    """From a model of one output and its inputs to that output."""

    def run_model(model, inputs, precision="f32"):
        with tempfile.TemporaryDirectory() as folder:
            arguments = []
            for name, values in inputs.items():
                np.save(f"{folder}/{name}.npy", values)
                arguments += ["-i", f"{name}={folder}/{name}.npy"]
            clinfer("run", model, *arguments, "-o", f"{folder}/results", "--precision", precision)
            (result,) = Path(folder, "results").iterdir()
            return np.load(result)

    return run_model


@pytest.fixture
def make(zoo_folder, test_data):
    return lambda name: quantised.make(name, zoo_folder, test_data / "darknet/photos")


@pytest.mark.download
@pytest.mark.parametrize("precision", ["f32", "f16"])
@pytest.mark.parametrize("name", [*RESNETS, "minilm.dynamic.onnx", "minilm.weights.xml"])
def test_is_as_close_to_the_original_as_on_its_own_runtime(make, run, name, precision):
    pair = make(name)
    original = on_its_own_runtime(pair.original, pair.inputs)
    theirs, ours = (
        np.linalg.norm(result - original) / np.linalg.norm(original)
        for result in (
            on_its_own_runtime(pair.quantised, pair.inputs),
            run(pair.quantised, pair.inputs, precision),
        )
    )
    print(f"{name} {precision}: relative error {ours:.4f}, and {theirs:.4f} on its own runtime")
    assert ours <= 1.1 * theirs


@pytest.mark.download
@pytest.mark.parametrize("name", RESNETS)
def test_resnet50_convolves_in_i8_in_at_most_62_launches(make, clinfer, name):
    steps = clinfer.json("inspect", make(name).quantised, "--shape", "image=1x3x224x224")["steps"]
    convolutions = [step for step in steps if step["problem"].startswith("convolution")]
    assert [step["compute_type"] for step in convolutions] == ["i8"] * 53
    assert len(steps) <= 62


@pytest.mark.download
def test_weights_that_alone_are_quantised_stay_bytes(make, clinfer):
    pair = make("minilm.weights.xml")
    shapes = [word for name in pair.inputs for word in ("--shape", f"{name}=1x16")]
    plan = clinfer.json("inspect", pair.quantised, *shapes)
    assert 0 < plan["weight_bytes"] < 0.27 * pair.original.stat().st_size


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier_loses_at_most_half_a_point(make, run, name):
    pair = make(name)
    images, classes = fashion_mnist.load("t10k")

    def accuracy(model):
        answers = np.concatenate([run(model, {"image": part}).argmax(1) for part in np.split(images, 4)])
        return (answers == classes).mean()

    original, ours = accuracy(pair.original), accuracy(pair.quantised)
    print(f"{name}: {ours:.2%}, and {original:.2%} in f32")
    assert ours >= original - 0.005


@pytest.mark.parametrize("per_channel", [False, True])
def test_lstm_is_as_close_to_the_original_as_on_onnx_runtime(run, tmp_path, per_channel):
    torch.manual_seed(0)
    original, file = tmp_path / "lstm.onnx", tmp_path / "quantised.onnx"
    data = torch.randn(3, 2, 12)
    torch.onnx.export(
        torch.nn.LSTM(12, 8, bidirectional=True), (data,), original, input_names=["x"], dynamo=False
    )
    model, inputs = onnx.load(original), {"x": data.numpy()}
    del model.graph.output[1:]
    onnx.save(model, original)
    quantize_dynamic(original, file, per_channel=per_channel)

    expected = on_its_own_runtime(original, inputs)
    theirs = np.linalg.norm(on_its_own_runtime(file, inputs) - expected)
    assert 0 < np.linalg.norm(run(file, inputs) - expected) <= 1.1 * theirs


def levels(generator, kind, shape):
    return generator.integers(np.iinfo(kind).min, np.iinfo(kind).max, shape, dtype=kind, endpoint=True)


LAYERS = {
    "3x3": ("QLinearConv", (2, 24, 9, 11), (40, 24, 3, 3), {"pads": [1, 1, 1, 1]}),
    "strided": ("QLinearConv", (1, 3, 33, 31), (16, 3, 7, 7), {"pads": [3, 2, 1, 0], "strides": [2, 2]}),
    "depthwise": ("QLinearConv", (1, 32, 12, 12), (32, 1, 3, 3), {"pads": [1, 1, 1, 1], "group": 32}),
    "grouped": (
        "QLinearConv",
        (1, 12, 8, 8),
        (18, 4, 3, 3),
        {"pads": [2, 2, 2, 2], "group": 3, "dilations": [2, 2]},
    ),
    "matrix": ("QLinearMatMul", (3, 17, 130), (130, 50), {}),
}
TYPES = [(np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8)]


@pytest.mark.parametrize(("layer", "types"), list(itertools.product(LAYERS, TYPES)))
def test_single_layer_is_within_one_step_of_onnx_runtime(run, tmp_path, layer, types):
    operation, data_shape, weights_shape, attributes = LAYERS[layer]
    data_type, weights_type = types
    generator = np.random.default_rng(0)
    outputs = weights_shape[0 if operation == "QLinearConv" else 1]
    depth = np.prod(weights_shape) / outputs
    constants = {
        "x_scale": np.float32(0.0213),
        "x_zero": data_type(np.iinfo(data_type).min + 117),
        # Without VNNI, ONNX Runtime's sums of two products saturate unless the weights have seven bits.
        "w": levels(generator, weights_type, weights_shape) // 2,
        "w_scale": (generator.uniform(0.5, 1.5, outputs) / 64 / np.sqrt(depth)).astype(np.float32),
        "w_zero": np.full(outputs, 61 if weights_type == np.uint8 else 0, weights_type),
        "y_scale": np.float32(0.0171),
        "y_zero": data_type(np.iinfo(data_type).min + 131),
    }
    if operation == "QLinearConv":
        constants["bias"] = generator.integers(-3000, 3000, outputs, dtype=np.int32)
    data = levels(generator, data_type, data_shape)
    element = helper.np_dtype_to_tensor_dtype(data.dtype)
    graph = helper.make_graph(
        [helper.make_node(operation, ["x", *constants], ["y"], **attributes)],
        layer,
        [helper.make_tensor_value_info("x", element, data_shape)],
        [helper.make_tensor_value_info("y", element, None)],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in constants.items()],
    )
    file = tmp_path / "layer.onnx"
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]), file)

    theirs = on_its_own_runtime(file, {"x": data}).astype(int)
    assert len(np.unique(theirs)) > 100
    assert np.abs(run(file, {"x": data}) - theirs).max() <= 1
