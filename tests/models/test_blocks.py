"""Weights in blocks, beside ONNX Runtime and OpenVINO. They must stay as small as they are in the file."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

ROWS, DEPTH = 96, 1000
FLOATS = np.random.default_rng(0).standard_normal((2, 20, DEPTH)).astype(np.float32)
INDICES = np.array([[0, -1, 17], [95, -96, 17]])


@pytest.fixture
def check(clinfer, tmp_path):
    """Runs a model and its saved copy. That, and the device's weights, must be about as small as the file."""

    def check_model(model, data, expected, tolerance=1e-5):
        np.save(tmp_path / "x.npy", data)
        saved = tmp_path / "saved.clinfer"
        clinfer("compile", model, "-o", saved)
        size = model.with_suffix(".bin" if model.suffix == ".xml" else ".onnx").stat().st_size
        with safe_open(saved, "numpy") as arrays:
            constants = [name for name in list(arrays.keys()) if name.startswith("constant.")]
            assert 0 < sum(arrays.get_tensor(name).nbytes for name in constants) < 1.1 * size
        for source in (model, saved):
            clinfer("run", source, "-i", tmp_path / "x.npy", "-o", tmp_path / "results")
            (result,) = (tmp_path / "results").iterdir()
            np.testing.assert_allclose(
                np.load(result), expected, atol=tolerance * np.abs(expected).max(), strict=True
            )
        plan = clinfer.json("inspect", model)
        assert plan["weight_bytes"] < 1.1 * size

    return check_model


@pytest.fixture
def check_onnx(check, tmp_path):
    def check_nodes(nodes, constants, data):
        given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(data.dtype), data.shape)
        result = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
        tensors = [numpy_helper.from_array(values, name) for name, values in constants.items()]
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(nodes, "blocks", [given], [result], tensors)
        model = tmp_path / "model.onnx"
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), model)
        options = onnxruntime.SessionOptions()
        # Its optimiser would round the activations to 8 bits.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        check(model, data, onnxruntime.InferenceSession(model, options).run(None, {"x": data})[0])

    return check_nodes


def scales_of(shape):
    return np.random.default_rng(1).uniform(-0.1, 0.1, shape).astype(np.float32)


def levels_of(shape, code, seed):
    bits = 4 if code in (TensorProto.INT4, TensorProto.UINT4) else 8
    lowest = -(2 ** (bits - 1)) if code in (TensorProto.INT4, TensorProto.INT8) else 0
    levels = np.random.default_rng(seed).integers(lowest, lowest + 2**bits, shape)
    return levels.astype(helper.tensor_dtype_to_np_dtype(code))


@pytest.mark.parametrize(
    ("bits", "block", "zero_points"),
    [
        (4, 32, None),
        (4, 16, "packed"),
        (4, 128, "floats"),
        (8, 64, "packed"),
        (2, 128, None),
        (2, 64, "packed"),
    ],
)
def test_matmul_n_bits(check_onnx, bits, block, zero_points):
    blocks = -(-DEPTH // block)
    constants = {
        "b": levels_of((ROWS, blocks, block * bits // 8), TensorProto.UINT8, 2),
        "scales": scales_of(ROWS * blocks),
        "bias": scales_of(ROWS),
    }
    if zero_points == "packed":
        constants["zero"] = levels_of((ROWS, -(-blocks * bits // 8)), TensorProto.UINT8, 3)
    if zero_points == "floats":
        constants["zero"] = 8 + 50 * scales_of((ROWS, blocks))
    inputs = ["x", "b", "scales", "zero" if zero_points else "", "", "bias"]
    attributes = {"K": DEPTH, "N": ROWS, "bits": bits, "block_size": block}
    node = helper.make_node("MatMulNBits", inputs, ["y"], domain="com.microsoft", **attributes)
    check_onnx([node], constants, FLOATS)


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(
    ("code", "bits"),
    [(TensorProto.UINT8, 4), (TensorProto.UINT8, 8), (TensorProto.INT4, 4), (TensorProto.UINT4, 4)],
)
def test_gather_block_quantized(check_onnx, code, bits, has_zero_points):
    in_element = 8 // bits if code == TensorProto.UINT8 else 1
    constants = {"table": levels_of((ROWS, DEPTH // in_element), code, 2), "scales": scales_of((ROWS, 16))}
    if has_zero_points:
        constants["zero"] = levels_of((ROWS, 16 // in_element), code, 3)
    inputs = ["table", "x", *list(constants)[1:]]
    node = helper.make_node(
        "GatherBlockQuantized", inputs, ["y"], domain="com.microsoft", bits=bits, block_size=64
    )
    check_onnx([node], constants, INDICES)


@pytest.mark.parametrize("reader", ["MatMul", "Gemm", "Gather"])
@pytest.mark.parametrize(
    ("code", "block", "has_zero_points"),
    [
        (TensorProto.INT4, 64, False),
        (TensorProto.UINT4, 64, True),
        (TensorProto.INT8, 32, True),
        (TensorProto.UINT8, 128, False),
        (TensorProto.INT4, 0, True),
    ],
)
def test_dequantize_linear(check_onnx, reader, code, block, has_zero_points):
    order = -1 if reader == "MatMul" else 1
    blocks = (ROWS, -(-DEPTH // block))[::order] if block else (ROWS,)
    constants = {"levels": levels_of((ROWS, DEPTH)[::order], code, 2), "scales": scales_of(blocks)}
    if has_zero_points:
        constants["zero"] = levels_of(blocks, code, 3)
    axis = int((reader == "MatMul") == (block == 0))
    weights = helper.make_node("DequantizeLinear", list(constants), ["w"], axis=axis, block_size=block)
    node, data = {
        "MatMul": (helper.make_node("MatMul", ["x", "w"], ["y"]), FLOATS),
        "Gemm": (helper.make_node("Gemm", ["x", "w"], ["y"], transB=1), FLOATS[0]),
        "Gather": (helper.make_node("Gather", ["w", "x"], ["y"]), INDICES),
    }[reader]
    check_onnx([weights, node], constants, data)


@pytest.mark.parametrize(("mode", "group"), [("int4_sym", 64), ("int4_asym", 128), ("int4_asym", -1)])
def test_nncf(check, tmp_path, mode, group):
    import nncf
    import openvino
    from openvino import opset13

    def weights(*shape):
        return opset13.constant(np.random.default_rng(shape).standard_normal(shape).astype(np.float32))

    indices = opset13.parameter(INDICES.shape, np.int64, name="x")
    hidden = opset13.gather(weights(ROWS, 512), indices, opset13.constant(0))
    hidden = opset13.matmul(hidden, weights(1024, 512), False, True)
    original = openvino.Model([opset13.matmul(hidden, weights(1024, 80), False, False)], [indices])
    settings = {"mode": nncf.CompressWeightsMode(mode), "group_size": group, "all_layers": True}
    model = tmp_path / "model.xml"
    openvino.save_model(nncf.compress_weights(original, **settings), model)
    exactly = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    # The model rounds its weights to f16, which neither runtime does.
    check(model, INDICES, openvino.compile_model(model, "CPU", exactly)([INDICES])[0], tolerance=1e-3)
