import pickle

import pytest

import clinfer
from clinfer import primitives as p

DOUBLE = "kernel void twice(global const float* x, global float* y) { y[0] = 2 * x[0]; }"


@pytest.fixture
def become(monkeypatch, tmp_path):
    """Takes on another user's key."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "maker"))
    return lambda user: monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / user))


@pytest.fixture
def with_source():
    net = clinfer.Topology()
    net.add("y", p.Custom(source=DOUBLE, entry_point="twice"), [net.input("x", "float32", [1])])
    if not clinfer.Model(net).device.id.startswith("opencl"):
        pytest.skip("custom kernels need OpenCL")
    return net


def notes_after_a_call(model):
    assert model([[1, 1]])["y"].tolist() == [[22, 32]]
    return model.notes


def test_a_strangers_kernels_are_built_again_with_a_note(two_layers, become, tmp_path):
    file = tmp_path / "net.clinfer"
    made = clinfer.Model(two_layers)
    assert made.notes == notes_after_a_call(made) == []
    made.save(file)
    pickled = pickle.dumps(made)
    assert notes_after_a_call(clinfer.Model(file)) == []
    become("stranger")
    (note,) = notes_after_a_call(clinfer.Model(file))
    assert "the kernels are built again" in note
    assert notes_after_a_call(clinfer.Model(file, trusted=True)) == []
    assert notes_after_a_call(pickle.loads(pickled)) == []


def test_a_strangers_source_runs_only_if_trusted(with_source, become, tmp_path):
    file = tmp_path / "net.clinfer"
    clinfer.Model(with_source).save(file)
    assert clinfer.Model(file)([3])["y"].tolist() == [6]
    become("stranger")
    with pytest.raises(clinfer.InvalidInputError, match="trusted"):
        clinfer.Model(file)
    model = clinfer.Model(file, trusted=True)
    assert model([3])["y"].tolist() == [6]
    assert model.memory_needs().tensor_bytes == 8  # It reads the file again.


def test_ones_own_source_needs_no_key(with_source, become):
    become("/dev/null")
    model = clinfer.Model(pickle.loads(pickle.dumps(with_source)))
    assert model([3])["y"].tolist() == [6]
    assert pickle.loads(pickle.dumps(model))([4])["y"].tolist() == [8]
    assert model.tune([3], seconds=1).default_milliseconds > 0
