"""What `Model.outputs` tells."""

import json
import pickle
import weakref

import numpy as np
import onnx.parser
import pytest

import clinfer
from clinfer import Output
from clinfer import primitives as p

FLOAT, LONG = np.dtype("float32"), np.dtype("int64")

FOUND = """
<ir_version: 8, opset_import: ["": 18]>
found (float[batch, 4] x) => (int64[2, count] places, float[] doubled, int64[] again) {
  doubled = Add(x, x)
  places = NonZero(x)
  again = Neg(places)
  sum = ReduceSum<keepdims = 0>(x)
}"""


def onnx_model(**options):
    return clinfer.Model(onnx.parser.parse_model(FOUND).SerializeToString(), **options)


def test_they_are_a_list_of_names(two_layers):
    model = clinfer.Model(two_layers, outputs=["y", "hidden"])
    names = model.outputs
    assert isinstance(names, list)
    assert (names, names[0], names[-1:], "y" in names) == (["y", "hidden"], "y", ["hidden"], True)
    assert (repr(names), json.dumps(names)) == ("['y', 'hidden']", '["y", "hidden"]')
    assert pickle.loads(pickle.dumps(names)) == ["y", "hidden"]
    assert clinfer.Model(two_layers, outputs=names).outputs == names
    names.remove("y")
    assert model.outputs == ["y", "hidden"]
    was_kept = weakref.ref(model)
    del model
    assert was_kept() is None
    assert names["hidden"] == (FLOAT, ("batch", 2))
    with pytest.raises(KeyError):
        names["y"]


def test_what_a_file_declares_is_saved_and_the_rest_is_worked_out(tmp_path):
    model = onnx_model()
    expected = {
        "places": Output(LONG, (2, "count")),
        "doubled": Output(FLOAT, ("batch", 4)),
        "again": Output(LONG, None),
    }
    model.save(tmp_path / "model.clinfer")
    for each in model, clinfer.Model(tmp_path / "model.clinfer"), pickle.loads(pickle.dumps(model)):
        assert dict(each.outputs) == expected
    assert model.outputs.items() == list(expected.items())
    assert onnx_model(outputs="sum").outputs.values() == [(FLOAT, ())]


def test_only_a_size_that_never_varies_is_a_number():
    net = clinfer.Topology()
    x = net.input("x", "float32", ["batch", 3, "height", 32])
    weights = net.data("w", np.ones((8, 3, 3, 3)))
    net.add("halved", p.Convolution(stride=[2, 2]), [x, weights])
    net.add("total", p.Reorder("i64"), [net.add("sum", p.Reduce("sum", [1, 2], False), [x])])
    outputs = clinfer.Model(net).outputs
    assert outputs["halved"] == (FLOAT, ("batch", 8, "", 15))
    assert outputs["total"] == (LONG, ("batch", 32))


def test_a_slice_may_be_shorter_than_was_asked():
    text = """
    <ir_version: 8, opset_import: ["": 18]>
    front (float[length] x) => (float[] y) <int64[1] start = {0}, int64[1] end = {100}> {
      y = Slice(x, start, end)
    }
    """
    assert clinfer.Model(onnx.parser.parse_model(text).SerializeToString()).outputs["y"] == (FLOAT, ("",))
