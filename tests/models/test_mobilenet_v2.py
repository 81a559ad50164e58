"""MobileNetV2 with the benchmark's random weights."""

import pytest

from bench.export import export_missing, load_cases
from bench.models import relative_error
from bench.table import TOLERANCES


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mobilenet_v2")
    export_missing(["mobilenet_v2"], folder, "cpu")
    return folder


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_gives_pytorchs_logits(classify, folder, precision, batch):
    (case,) = load_cases("mobilenet_v2", [batch], folder, "cpu")
    assert (
        relative_error(classify(case.onnx_file, case.input, precision), case.reference)
        < TOLERANCES[precision]
    )
