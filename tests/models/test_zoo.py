"""Whole models against ONNX Runtime."""

import numpy as np
import pytest
import torch

import zoo
from bench.models import relative_error

NAMES = [*zoo.RANDOM, *(pytest.param(name, marks=pytest.mark.download) for name in zoo.PRETRAINED)]


@pytest.fixture
def run(clinfer, zoo_folder, tmp_path):
    """From a model's name and a precision to pairs of actual and expected outputs."""

    def outputs(name, precision):
        folder = zoo.prepare(name, zoo_folder)
        inputs = [word for file in (folder / "inputs").iterdir() for word in ("-i", f"{file.stem}={file}")]
        clinfer("run", folder / "model.onnx", *inputs, "-o", tmp_path, "--precision", precision)
        files = [(tmp_path / file.name, file) for file in (folder / "outputs").iterdir()]
        assert files
        return [[torch.from_numpy(np.load(file)) for file in pair] for pair in files]

    return outputs


@pytest.mark.parametrize("name", NAMES)
def test_f32_gives_the_same_outputs(run, name):
    for actual, expected in run(name, "f32"):
        assert relative_error(actual, expected) < 1e-4


@pytest.mark.parametrize("name", NAMES)
def test_f16_keeps_the_direction_or_the_top_answer(run, name):
    for actual, expected in run(name, "f16"):
        assert actual.shape == expected.shape
        cosine = torch.cosine_similarity(actual.double().flatten(), expected.double().flatten(), dim=0)
        assert cosine >= 0.999 or (
            name in zoo.CLASSIFIERS and torch.equal(actual.argmax(1), expected.argmax(1))
        )


@pytest.mark.download
def test_attention_is_one_launch_before_opset_13(clinfer, zoo_folder):
    plan = clinfer.json(
        "inspect", zoo.prepare("minilm", zoo_folder) / "model.onnx", "--shape", "input_ids=1x16"
    )
    assert sum(step["kernel"].startswith("attention") for step in plan["steps"]) == 6
