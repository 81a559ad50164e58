"""The pretrained ResNet-50, exported as the README says."""

import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import timm

import export_timm
from bench.models import MODELS, relative_error
from bench.table import TOLERANCES

pytestmark = pytest.mark.download

NAME = "resnet50.a1_in1k"
BATCH_OF_ONE = ("--shape", "image=1x3x224x224")


@dataclass(frozen=True)
class Exported:
    file: Path
    suggested_command: list[str]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    file = tmp_path_factory.mktemp("resnet50") / "resnet50.onnx"
    printed = subprocess.check_output([sys.executable, export_timm.__file__, NAME, file], text=True)
    return Exported(file, shlex.split(printed.splitlines()[-1]))


@pytest.fixture(scope="module")
def pytorch():
    return timm.create_model(NAME, pretrained=True).eval().requires_grad_(False)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_gives_pytorchs_logits(classify, exported, pytorch, precision, batch):
    images = MODELS["resnet50"].random_input(batch, seed=0)
    assert relative_error(classify(exported.file, images, precision), pytorch(images)) < TOLERANCES[precision]


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_names_the_cat(test_data, clinfer, exported, precision):
    photo = test_data / "darknet/photos/chelsea.png"
    arguments = [photo if word == "photo.jpg" else word for word in exported.suggested_command[1:]]
    classes = clinfer(*arguments, "--precision", precision).splitlines()
    assert len(classes) == 5
    assert any(cat in classes[0] for cat in ("tabby cat", "tiger cat", "Egyptian cat"))


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_takes_at_most_60_launches(clinfer, exported, precision):
    plan = clinfer.json("inspect", exported.file, *BATCH_OF_ONE, "--precision", precision)
    assert 0 < len(plan["steps"]) <= 60


def test_needs_an_arena_of_at_most_9_mb(clinfer, exported):
    plan = clinfer.json("inspect", exported.file, *BATCH_OF_ONE)
    assert 0 < plan["arena_bytes"] <= 9_000_000
