"""MobileNetV2 with the benchmark's random weights."""

import pytest

from bench.export import export_case
from bench.models import relative_error
from bench.table import TOLERANCES


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mobilenet_v2")


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_gives_pytorchs_logits(classify, folder, precision, batch):
    case = export_case("mobilenet_v2", batch, folder)
    assert (
        relative_error(classify(case.onnx_file, case.inputs["image"], precision), case.reference)
        < TOLERANCES[precision]
    )
