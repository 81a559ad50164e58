"""IR files that OpenVINO writes, against the results of its CPU plugin."""

import itertools
import re
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset1 as opset1
import openvino.opset4 as opset4
import openvino.opset13 as op
import openvino.opset14 as opset14
import openvino.opset16 as opset16
import pytest
import torch
from openvino.utils.node_factory import NodeFactory

import zoo
from bench import export, models
from bench.table import TOLERANCES


def reference(model, inputs):
    compiled = ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return list(compiled(inputs).values())


class Operands:
    """Random data as "constant", "static" or "dynamic" operands. Constants fold without kernels."""

    def __init__(self, kind):
        self.kind = kind
        self.random = np.random.default_rng(0)
        self.parameters = []
        self.values = []

    def of(self, values):
        if self.kind == "constant":
            return op.constant(values)
        shape = [-1] * values.ndim if self.kind == "dynamic" else values.shape
        self.parameters.append(op.parameter(shape, values.dtype, f"input{len(self.parameters)}"))
        self.values.append(values)
        return self.parameters[-1]

    def array(self, *shape, low=-2.0, high=2.0):
        """Values that compression to f16 keeps."""
        return self.random.uniform(low, high, shape).astype(np.float16).astype(np.float32)

    def __call__(self, *shape, **bounds):
        return self.of(self.array(*shape, **bounds))


def ints(*values):
    return np.array(values, np.int64)


def create(opset, kind, inputs, **attributes):
    nodes = [each if isinstance(each, ov.Node) else op.constant(each) for each in inputs]
    return NodeFactory(f"opset{opset}").create(kind, nodes, attributes)


def elementwise(data):
    x, y, unit, large = data(2, 3, 5), data(3, 1), data(7, low=-0.9, high=0.9), data(3, 5, low=1.1, high=4)
    for name in [
        "abs",
        "asinh",
        "atan",
        "ceiling",
        "cos",
        "cosh",
        "erf",
        "exp",
        "floor",
        "hsigmoid",
        "hswish",
    ]:
        yield getattr(op, name)(x)
    for name in [
        "mish",
        "negative",
        "relu",
        "sigmoid",
        "sign",
        "sin",
        "sinh",
        "softplus",
        "softsign",
        "tanh",
    ]:
        yield getattr(op, name)(x)
    yield from (op.acos(unit), op.asin(unit), op.atanh(unit), op.tan(unit))
    yield from (op.acosh(large), op.log(large), op.sqrt(large), op.power(large, y))
    for name in ["add", "subtract", "multiply", "divide", "maximum", "minimum", "squared_difference"]:
        yield getattr(op, name)(x, y)
    a, b = data.of(np.int32([-7, 7, -6, 5, 2])), data.of(np.int32([2, -2, 3, 3, 2]))
    for name in ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "mod", "floor_mod"]:
        yield getattr(op, name)(a, b)
    yield from (op.bitwise_and(a, b), op.bitwise_or(a, b), op.bitwise_xor(a, b), op.bitwise_not(a))
    p, q = op.less(x, y), op.less(x, np.float32(0))
    yield from (op.logical_and(p, q), op.logical_or(p, q), op.logical_xor(p, q), op.logical_not(p))
    yield from (op.select(p, x, y), op.convert(x, "i32"), op.convert_like(a, x), op.is_nan(op.sqrt(x)))
    halves = data.of(np.float32([-2.5, -1.5, -0.5, 0.4, 0.5, 1.5, 2.5, 2.6]))
    yield from (op.round(halves, mode) for mode in ["half_to_even", "half_away_from_zero"])
    yield from (op.clamp(x, -0.5, 1), op.clamp(a, -2.5, 5.5), op.elu(x, 0.7))
    yield from (op.gelu(x, "erf"), op.gelu(x, "tanh"), op.swish(x), op.swish(x, np.float32(1.7)))
    yield op.selu(x, np.float32([0.3]), np.float32([0.6]))
    yield op.hard_sigmoid(x, np.float32(0.3), np.float32(0.6))
    yield from (op.prelu(x, data.array(*shape)) for shape in [(3,), (1,), (3, 1)])
    yield op.prelu(data(2, 3, 3), data.array(3))
    yield from (op.add(each, data.array(1, 1, 5)) for each in [x, large])


def shapes(data):
    x = data(2, 4, 3, 6)
    yield from (op.shape_of(x), op.shape_of(x, "i32"), op.reshape(x, ints(0, -1, 2), True))
    yield from (op.range(1, 8, 3, "i32"), opset1.range(np.float32(1), np.float32(-1), np.float32(-0.5)))
    thin = op.unsqueeze(x, ints(0, -1))
    yield from (thin, op.squeeze(thin, ints(0, -1)), op.squeeze(thin, ints(0)), op.squeeze(x, ints(1)))
    yield from (op.transpose(x, ints(2, 0, 3, 1)), op.transpose(x, ints()), op.concat([x, x], -2))
    yield from (op.split(x, -1, 3), op.variadic_split(x, 3, ints(1, -1, 2)))
    yield op.slice(x, ints(-1, 1), ints(-100, 3), ints(-2, 1), ints(3, 1))
    yield op.slice(x, ints(1), ints(2), ints(1))
    # The masks are those of the beginnings, the ends, new axes, single indices and the ellipsis.
    for strides, masks in [
        (ints(1, 2, -1, 2), "0100 0010 0000 0000 0000"),
        (ints(1, 1, -1, -1), "0010 0001 0000 0000 0000"),
        (ints(1, 1, 1, 1), "0000 0000 0000 1010 0000"),
        (ints(1, 1, 1, 1), "0000 0000 0010 0000 0000"),
        (ints(1, 1, 1, 2), "0000 0000 0010 1000 0100"),
    ]:
        flags = [[int(digit) for digit in mask] for mask in masks.split()]
        yield op.strided_slice(x, ints(1, 0, -1, 1), ints(2, 3, 0, 5), strides, *flags)
    column = data(3, 1)
    yield op.broadcast(column, ints(2, 3, 4))
    yield op.broadcast(column, ints(2, 1, 4), broadcast_spec="BIDIRECTIONAL")
    yield op.broadcast(data(3), ints(2, 3, 4), ints(1), "EXPLICIT")
    yield from (op.tile(column, repeats) for repeats in [ints(2), ints(2, 3), ints(2, 1, 2)])
    for mode in ["edge", "reflect", "symmetric"]:
        yield op.pad(x, ints(0, 0, 2, 1), ints(0, 0, 1, 3), mode)
    yield op.pad(x, ints(0, 1, -1, 1), ints(0, 0, 1, -2), "constant", np.float32(3))
    yield op.pad(data(3, 4), ints(2, -1), ints(-1, 3), "reflect")
    yield from (
        op.roll(x, ints(1, -8), ints(1, -1)),
        op.shuffle_channels(x, 1, 2),
        op.shuffle_channels(x, -1, 3),
    )
    for mode in ["blocks_first", "depth_first"]:
        yield from (
            op.depth_to_space(data(1, 8, 2, 3), mode, 2),
            op.space_to_depth(data(1, 2, 4, 6), mode, 2),
        )
    yield from (op.gather(x, ints(-1, 0, 2), 3), op.gather(x, np.int32(1), -2))
    table, places = data(3, 4), np.int64([[2, 0], [1, 3], [0, 1]])
    yield from (op.gather_elements(table, places, 1), op.gather_nd(table, places))
    yield op.scatter_update(table, ints(2, 0), data(2, 4), np.int64(0))
    yield op.scatter_nd_update(table, places, data(3))
    yield from (op.scatter_elements_update(table, places, data(3, 2), 1, mode) for mode in ["none", "sum"])
    yield op.one_hot(data.of(ints(2, 0, 7)), 3, np.float32(5), np.float32(-1), 0)


def layers(data):
    x = data(2, 4, 7, 10)
    for mode in ["explicit", "valid", "same_upper", "same_lower"]:
        window = {"strides": [2, 3], "pads_begin": [1, 0], "pads_end": [0, 1], "auto_pad": mode}
        yield op.convolution(x, data.array(5, 4, 3, 2), dilations=[1, 2], **window)
        yield op.group_convolution(x, data.array(2, 3, 2, 2, 3), dilations=[2, 1], **window)
        yield op.convolution_backprop_data(x, data.array(4, 3, 3, 4), **window)
        yield op.group_convolution_backprop_data(
            x, data.array(2, 2, 3, 3, 4), output_padding=[1, 0], **window
        )
        for rounding in ["floor", "ceil", "ceil_torch"]:
            pool = {"kernel_shape": [3, 4], "rounding_type": rounding, **window}
            yield opset14.max_pool(x, dilations=[1, 1], **pool)
            yield from (opset14.avg_pool(x, exclude_pad=each, **pool) for each in [False, True])
    for rounding in ["ceil", "ceil_torch"]:
        yield opset14.avg_pool(x, [2, 2], [0, 0], [0, 0], [2, 3], exclude_pad=False, rounding_type=rounding)
    for mode in ["same_upper", "same_lower"]:
        yield op.convolution_backprop_data(x, data.array(4, 3, 3, 4), [2, 3], ints(14, 28), auto_pad=mode)
    yield from (op.adaptive_avg_pool(x, sizes) for sizes in [ints(1, 1), ints(3, 4), ints(9, 5)])
    yield from (op.matmul(x, data(5, 10), False, True), op.matmul(x, data(7), True, False))
    yield op.einsum([x, data(10, 3)], "abcd,de->aec")
    query, key, value = data(2, 3, 4, 8), data(2, 3, 6, 8), data(2, 3, 6, 8)
    attend = op.scaled_dot_product_attention
    yield from (attend(query, key, value), attend(query, query, query, causal=True))
    yield attend(query, key, value, data(4, 6), data(low=0.2, high=0.4))
    yield attend(query, key, value, data.of(np.tri(4, 6, 1, dtype=bool)))
    yield attend(query, key, value, np.float32(0), np.float32(0.5))
    yield from (op.softmax(x, -2), opset1.softmax(x, 1), op.log_softmax(x, 1))
    yield op.batch_norm_inference(x, *(data.array(4, low=0.5) for _ in range(4)), 0.1)
    yield op.group_normalization(x, data.array(4), data.array(4), 2, 0.1)
    yield from (op.mvn(x, ints(2, 3), True, 0.1, mode) for mode in ["inside_sqrt", "outside_sqrt"])
    yield op.mvn(x, ints(-1), False, 0.1, "inside_sqrt")
    space = op.range(2, op.squeeze(op.shape_of(op.shape_of(x)), ints(0)), 1, "i64")
    yield from (op.mvn(x, space, True, 0.1, mode) for mode in ["inside_sqrt", "outside_sqrt"])
    yield from (opset4.mvn(x, across, True, 0.1) for across in [False, True])
    yield from (op.normalize_l2(x, ints(1), 4.0, mode) for mode in ["add", "max"])
    yield from (op.lrn(x, axes, 0.5, 0.75, 2.0, 3) for axes in [ints(1), ints(2, 3)])
    for name in ["l1", "l2", "max", "mean", "min", "prod", "sum"]:
        yield getattr(op, f"reduce_{name}")(x, ints(1, -2), name < "min")
    yield from (op.reduce_sum(x, ints()), op.reduce_mean(x, np.int32(1)))
    yield from (
        each(op.less(x, np.float32(0)), ints(1)) for each in [op.reduce_logical_and, op.reduce_logical_or]
    )
    yield from (op.topk(x, 3, -1, "max", "value"), op.topk(x, 2, 1, "min", "index", "i64"))
    yield from (op.cum_sum(x, 2), op.cum_sum(x, -1, True, True))


def sampling(data):
    x, axes = data(1, 2, 6, 9), ints(2, 3)
    places = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    for mode, place in itertools.product(["linear", "linear_onnx", "cubic"], places):
        yield op.interpolate(x, ints(11, 4), mode, "sizes", coordinate_transformation_mode=place, axes=axes)
    for rounding, place in itertools.product(["round_prefer_floor", "floor", "ceil", "simple"], places[::2]):
        options = {"coordinate_transformation_mode": place, "nearest_mode": rounding, "axes": axes}
        yield op.interpolate(x, np.float32([2, 0.75]), "nearest", "scales", **options)
    yield op.interpolate(x, np.float32([1.125, 2]), "linear_onnx", "scales", axes=axes)
    yield op.interpolate(x, np.float32([0.333333, 1.888888]), "linear_onnx", "scales", axes=axes)
    kinds = {"mode": "nearest", "shape_calculation_mode": "scales", "pads_begin": [0], "pads_end": [0]}
    yield create(4, "Interpolate", [x, ints(12, 18), np.float32([2, 2]), axes], **kinds)
    for mode, aligned in [("nearest", False), ("linear", False), ("linear", True)]:
        yield opset1.interpolate(x, ints(11, 4), {"axes": [2, 3], "mode": mode, "align_corners": aligned})
    for mode, padding in [("bilinear", "zeros"), ("nearest", "border"), ("bicubic", "reflection")]:
        yield op.grid_sample(
            x, data(1, 3, 4, 2), {"mode": mode, "padding_mode": padding, "align_corners": False}
        )
    regions = data.of(np.float32([[1, 2, 9, 8], [0, 0, 15, 5]]))
    for mode in ["asymmetric", "half_pixel_for_nn"]:
        yield op.roi_align(x, regions, np.int32([0, 0]), 2, 3, 2, 0.5, "avg", mode)
    yield op.roi_pooling(x, data.of(np.float32([[0, 1, 2, 9, 8], [0, 0, 0, 15, 5]])), [2, 3], 0.5, "max")
    large = np.float32([[0, -30, -21, 70, 55], [-1, 0, 0, 9, 9]])
    yield op.roi_align(x, data.of(large[:, 1:]), np.int32([0, 0]), 2, 3, 0, 0.5, "avg")
    yield op.roi_pooling(x, data.of(large), [2, 3], 0.5, "max")
    for mode in ["nearest", "linear_onnx"]:
        options = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "ceil"}
        yield op.interpolate(x, np.float32([1, 1, 1, 2]), mode, "scales", **options)


def detection(data):
    sizes = [ints(3, 4), ints(60, 100)]
    boxes = {"min_size": [10.0, 20.0], "max_size": [30.0, 50.0], "aspect_ratio": [3.0, 2.0], "offset": 0.3}
    yield create(1, "PriorBox", sizes, step=0.0, flip=False, clip=True, **boxes)
    priors = create(8, "PriorBox", sizes, step=20.0, flip=True, variance=[0.1, 0.1, 0.2, 0.2], **boxes)
    yield priors
    clusters = {"width": [10.0, 40.0], "height": [30.0, 15.0], "offset": 0.3}
    yield create(1, "PriorBoxClustered", sizes, clip=True, variance=[0.1, 0.1, 0.2, 0.2], **clusters)
    yield create(1, "PriorBoxClustered", sizes, clip=False, step_w=16.0, step_h=12.0, **clusters)
    # The number of classes must follow from the shapes in the file.
    confidences = op.reshape(data(2, 144, 3, low=0, high=1), ints(-1, 144 * 3), False)
    inputs = [data(2, 144 * 4), confidences, op.unsqueeze(priors, ints(0))]
    limits = {"keep_top_k": [20], "top_k": 30, "nms_threshold": 0.4, "normalized": True}
    code = "caffe.PriorBoxParameter.CENTER_SIZE"
    yield create(8, "DetectionOutput", inputs, code_type=code, confidence_threshold=0.1, **limits)
    yield create(
        1, "DetectionOutput", inputs, num_classes=3, confidence_threshold=0.96, clip_after_nms=True, **limits
    )
    features = data(2, 16, 3, 4)
    yield op.region_yolo(features, 4, 3, 6, False, [0, 1], 1, 3)
    yield op.region_yolo(features, 4, 3, 2, True, [], 1, 3)
    corners = op.cum_sum(data(1, 30, 4, low=0.1, high=1), 2)
    scores = data(1, 2, 30, low=0, high=1)
    bounds = [np.int64(2), np.float32(0.5), np.float32(0.1)]
    for is_sorted in [False, True]:
        yield op.non_max_suppression(corners, scores, *bounds, sort_result_descending=is_sorted)
    yield op.reorg_yolo(data(2, 8, 4, 6), [2])
    extremes = data.of(np.float32([1, np.inf, -np.inf, np.nan]))
    yield from (op.is_inf(extremes, {"detect_negative": both}) for both in [False, True])
    for mode in ["normalize", "ignore_negative"]:
        yield opset16.one_hot(data.of(np.int32([1, -1])), 3, np.float32(2), np.float32(1), -1, mode)
    yield op.strided_slice(features, ints(0, 3), ints(2, 4), ints(1, 1), [0, 1], [0, 0], [0, 0], [0, 1])


def selections(data):
    x = data.of(np.float32([[[0, 2, 0], [2, 0, 0]], [[0, 2, 0], [1, 0, 3]]]))
    yield from (op.non_zero(x), op.non_zero(op.greater(x, np.float32(5)), "i32"))
    yield op.non_zero(data.of(np.array(3, np.float32)))
    yield from (op.unique(x, sorted=is_sorted) for is_sorted in [False, True])
    rows = data.of(np.int32([[3, 1], [2, 9], [3, 1], [2, 0]]))
    yield op.unique(rows, np.int64(0), True, "i32", "i32")
    corners = op.cum_sum(data(2, 30, 4, low=0.1, high=1), 2)
    scores = data.of(data.random.permutation(120).reshape(2, 2, 30).astype(np.float32) / 128)
    for least, is_sorted in itertools.product([0.6, 2], [False, True]):
        bounds = [np.int64(100), np.float32(0.3), np.float32(least)]
        yield op.non_max_suppression(corners, scores, *bounds, sort_result_descending=is_sorted)
    blocks = [ints(1, 1, 2, 3), ints(0, 0, 1, 2), ints(0, 0, 0, 3)]
    yield op.space_to_batch(data(2, 3, 5, 4), *blocks)
    yield op.batch_to_space(data(12, 3, 2, 4), *blocks)
    regions = data.of(np.float32([[0, 1.4, 2.5, 13.2, 9], [1, -4, 0, 30, 7.6], [1, 6, 6, 6, 6]]))
    yield op.psroi_pooling(data(2, 18, 6, 8), regions, 2, 3, 0.5, 1, 1, "average")
    anchors = {
        "base_size": 16,
        "feat_stride": 16,
        "min_size": 1,
        "ratio": [0.5, 1.0, 2.0],
        "scale": [2.0, 4.0],
    }
    distinct = data.of(data.random.permutation(480).reshape(2, 12, 4, 5).astype(np.float32) / 512)
    inputs = [distinct, data(2, 24, 4, 5, low=-0.3, high=0.3), np.float32([64, 80, 1])]
    for most in [5, 40]:
        yield create(1, "Proposal", inputs, pre_nms_topn=50, post_nms_topn=most, nms_thresh=0.5, **anchors)


def doubling(x, count, limit):
    """Adds the index to twice x while the sum stays below the limit, and lists the values."""
    index, value = op.parameter([], np.int64), op.parameter([2, 3], np.float32)
    doubled = op.add(op.add(value, value), op.convert(index, "f32"))
    goes_on = op.less(op.reduce_sum(doubled, ints(0, 1)), np.float32(limit))
    body = ov.Model([goes_on, doubled, op.reshape(doubled, ints(1, 6), False)], [index, value])
    _, carried, row = (each.output(0) for each in body.get_results())
    loop = op.loop(op.constant(np.int64(count)), op.constant(np.array(True)))
    loop.set_function(body)
    loop.set_special_body_ports([0, 0])
    loop.set_merged_input(value, x.output(0), carried)
    results = [loop.get_iter_value(carried, -1), loop.get_iter_value(row, -1)]
    results.append(loop.get_concatenated_slices(row, 0, 1, 1, -1, 0))
    loop.validate_and_infer_types()
    return results


def running_sums(x, first, start, stride, end):
    part, total = (op.parameter([2, abs(stride)], np.float32) for _ in range(2))
    body = ov.Model([op.add(op.multiply(total, np.float32(0.5)), part)], [part, total])
    result = body.get_results()[0].output(0)
    steps = op.tensor_iterator()
    steps.set_function(body)
    steps.set_sliced_input(part, x.output(0), start, stride, abs(stride), end, 1)
    steps.set_merged_input(total, first.output(0), result)
    return [
        steps.get_iter_value(result, -1),
        steps.get_concatenated_slices(result, start, stride, abs(stride), end, 1),
    ]


def choice(condition, x):
    one, other = (op.parameter([2, 3], np.float32) for _ in range(2))
    bodies = [ov.Model([op.relu(one)], [one]), ov.Model([op.concat([other, other], 0)], [other])]
    branch = op.if_op(condition.output(0))
    branch.set_then_body(bodies[0])
    branch.set_else_body(bodies[1])
    branch.set_input(x.output(0), one, other)
    return branch.set_output(*(body.get_results()[0] for body in bodies))


def control(data):
    x = data(2, 3, low=0.5, high=1)
    yield from (*doubling(x, 3, 1e9), *doubling(x, -1, 200))
    yield from running_sums(data(2, 6), data(2, 1), 0, 1, -1)
    yield from running_sums(data(2, 6), data(2, 2), -1, -2, 0)
    for limit in [0, 100]:
        yield choice(op.greater(op.reduce_sum(x, ints(0, 1)), np.float32(limit)), x)


def build(family, kind):
    data = Operands(kind)
    outputs = [
        each for item in family(data) for each in (item.outputs() if isinstance(item, ov.Node) else [item])
    ]
    for index, output in enumerate(outputs):
        output.get_tensor().set_names({f"{index}_{output.get_node().get_type_name()}"})
    return ov.Model(outputs, data.parameters), data.values


def input_options(inputs, folder):
    for index, values in enumerate(inputs):
        np.save(folder / f"input{index}.npy", values)
        yield from ("-i", folder / f"input{index}.npy")


def run(clinfer, model, inputs):
    folder = model.parent
    report = clinfer.json("run", model, *input_options(inputs, folder), "-o", folder / "outputs")
    return {output["name"]: np.load(output["file"]) for output in report["outputs"]}


@pytest.mark.parametrize(
    ("kind", "compressed"), [("constant", False), ("constant", True), ("dynamic", False)]
)
@pytest.mark.parametrize("family", [elementwise, shapes, layers, sampling, detection, selections, control])
def test_operations_give_the_same_results(clinfer, family, kind, compressed, tmp_path):
    static, values = build(family, "static")
    ov.save_model(static, tmp_path / "static.xml", compressed)
    model, inputs = build(family, kind)
    ov.save_model(model, tmp_path / "model.xml", compressed)
    outputs = run(clinfer, tmp_path / "model.xml", inputs)
    wrong = []
    for (name, actual), expected in zip(
        outputs.items(), reference(tmp_path / "static.xml", values), strict=True
    ):
        is_alike = (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if not is_alike or not np.allclose(actual, expected, rtol=1e-4, atol=1e-5):
            wrong.append(name)
    assert wrong == []


def test_no_later_version_of_an_operation_is_left_out():
    """A file's opset stands for the newest listed version, so one that is missing would pass for another."""
    root = Path(__file__).resolve().parents[2]
    header = (root / "src/import/openvino/operations.hpp").read_text()
    newest = int(re.search(r"newest_opset = (\d+)", header)[1])
    tables = Path(ov.__file__).parent / "include/openvino/opsets"
    versions = {
        opset: dict(
            re.findall(r"reg\((\w+), ov::op::(v\d+)", (tables / f"opset{opset}_tbl.hpp").read_text().lower())
        )
        for opset in range(1, newest + 1)
    }
    listed = re.findall(
        r"(\w+)-([\d/]+)[,.]\s",
        (root / "docs/openvino.md").read_text().split("## Operations")[1].lower().split("any other")[0],
    )
    assert len(listed) > 100
    for name, numbers in listed:
        opsets = [int(number) for number in numbers.split("/")]
        for opset in range(opsets[0] + 1, newest + 1):
            assert opset in opsets or versions[opset].get(name) == versions[opset - 1].get(name), (
                name,
                opset,
            )


def error_of(clinfer, model, inputs):
    (actual,) = run(clinfer, model, inputs).values()
    (expected,) = reference(model, inputs)
    return models.relative_error(torch.from_numpy(actual), torch.from_numpy(expected))


def expect_the_launches_of(onnx_file, clinfer, model, inputs):
    options = list(input_options(inputs, model.parent))
    # Gather-8 checks the indices that arrive with a run, in two small launches.
    checks = 2 * sum(each.dtype.kind == "i" for each in map(np.asarray, inputs))
    for precision in ("f32", "f16"):
        own, wanted = (
            clinfer.json("inspect", file, *options, "--precision", precision)["launches"]
            for file in (model, onnx_file)
        )
        assert 0 < own <= wanted + 2 + checks


@pytest.fixture(scope="module", params=["resnet50", "mobilenet_v2", "vit_b_16", "minilm"])
def case(request, tmp_path_factory):
    return export.export_case(request.param, 1, tmp_path_factory.mktemp(request.param))


def test_a_pytorch_model_with_compressed_weights_and_dynamic_dimensions(clinfer, case, tmp_path):
    model = ov.convert_model(case.module, example_input=case.model.random_input(batch=2, seed=3))
    assert model.input().partial_shape.is_dynamic
    ov.save_model(model, tmp_path / "model.xml", compress_to_fp16=True)
    assert error_of(clinfer, tmp_path / "model.xml", list(case.arrays.values())) < 1e-4
    expect_the_launches_of(case.onnx_file, clinfer, tmp_path / "model.xml", list(case.arrays.values()))


def test_an_onnx_model_in_version_10(clinfer, case, tmp_path):
    model = ov.convert_model(case.onnx_file, input=[list(values.shape) for values in case.arrays.values()])
    ov.serialize(model, tmp_path / "model.xml", version="IR_V10")
    assert error_of(clinfer, tmp_path / "model.xml", list(case.arrays.values())) < 1e-4
    expect_the_launches_of(case.onnx_file, clinfer, tmp_path / "model.xml", list(case.arrays.values()))


def test_a_model_that_is_f16_throughout(clinfer, tmp_path):
    """Version 10 had no compressed weights, and changed the type of every tensor instead."""
    source = models.MODELS["mobilenet_v2"]
    example = source.random_input(batch=1, seed=0).half()
    model = ov.convert_model(models.create(source, "cpu").half(), example_input=example)
    assert model.output().element_type == ov.Type.f16
    ov.serialize(model, tmp_path / "model.xml", version="IR_V10")
    assert error_of(clinfer, tmp_path / "model.xml", [example.numpy()]) < TOLERANCES["f16"]


@pytest.mark.download
def test_the_pretrained_minilm_with_padded_sentences(clinfer, zoo_folder, tmp_path):
    folder = zoo.prepare("minilm", zoo_folder)
    model = ov.convert_model(folder / "model.onnx")
    ov.save_model(model, tmp_path / "model.xml")
    inputs = [np.load(folder / "inputs" / f"{each.any_name}.npy") for each in model.inputs]
    assert error_of(clinfer, tmp_path / "model.xml", inputs) < 1e-4
    expect_the_launches_of(folder / "model.onnx", clinfer, tmp_path / "model.xml", inputs)
