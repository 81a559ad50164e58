import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import clinfer
from clinfer import primitives as p


def test_every_primitive_is_known_to_the_library():
    kinds = clinfer.Primitive.__subclasses__()
    assert len(kinds) > 70
    net = clinfer.Topology()
    assert [net.add(kind.__name__, kind(), []) for kind in kinds] == [kind.__name__ for kind in kinds]


def test_attributes_arrive():
    net = clinfer.Topology()
    x = net.input("x", np.float32, [1, None, "height", 4])
    x = net.add("sums", p.Convolution(stride=np.array([2, 2])), [x, net.data("w", np.ones((1, 1, 2, 2)))])
    net.add("y", p.Activation("clamp", alpha=np.float32(12), beta=np.inf), [x])
    net.add("where", p.PoolingIndices(p.Pooling(size=(1, 2))), [x])
    results = clinfer.Model(net)(np.arange(8.0).reshape(1, 1, 2, 4))
    assert_allclose(results["y"], [[[[12, 18]]]])
    assert results["where"].item() == 1


def test_a_wrong_attribute_is_named():
    with pytest.raises(clinfer.InvalidInputError, match=r'node "y".*function.*rely.*relu'):
        clinfer.Topology().add("y", p.Activation("rely"), [])
    with pytest.raises(clinfer.InvalidInputError, match="stride"):
        clinfer.Topology().add("y", p.Convolution(stride=2), [])


def test_the_types_are_right(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        "import clinfer\n"
        "from clinfer import primitives as p\n"
        "total: int = clinfer.Model('a.onnx').memory_needs().total_bytes\n"
        "p.Activation('rely')\n"
    )
    check = [sys.executable, "-m", "mypy", "--strict", "--config-file=", f"--cache-dir={tmp_path}", program]
    report = subprocess.run(check, capture_output=True, text=True, check=False).stdout
    assert report.count("error:") == 1
    assert "program.py:4: error" in report


def test_the_stubs_list_what_the_module_has():
    stubs = ast.parse(Path(clinfer.__file__).with_name("_native.pyi").read_text())

    def compare(declarations, real):
        names = {
            getattr(each, "name", None) or each.target.id: each
            for each in declarations
            if is_declaration(each)
        }
        assert public(names) == public(vars(real))
        for name, each in names.items():
            if isinstance(each, ast.ClassDef):
                compare(each.body, getattr(real, name))

    def is_declaration(node):
        return isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AnnAssign)

    def public(names):
        return {name for name in names if not name.startswith("_")}

    compare(stubs.body, clinfer._native)
