"""The classifier that tools/demo runs."""

from pathlib import Path

import numpy as np
import pytest
import torch

import fashion_mnist
from bench.models import relative_error
from bench.table import TOLERANCES

FOLDER = Path(fashion_mnist.__file__).parent
MODEL = FOLDER / "model.onnx"
STATED_ACCURACY = 0.9273


@pytest.fixture(scope="module")
def test_set():
    return fashion_mnist.load("t10k")


def test_readme_states_the_accuracy():
    assert f"{STATED_ACCURACY:.2%}" in (FOLDER / "README.md").read_text(encoding="utf-8")


def test_reaches_the_stated_accuracy(classify, test_set):
    images, classes = test_set
    answers = np.concatenate([classify(MODEL, part).argmax(1) for part in np.split(images, 4)])
    assert (answers == classes).mean() == pytest.approx(STATED_ACCURACY)


def test_samples_are_the_first_test_image_of_each_class(clinfer, classify, test_set, tmp_path):
    images, classes = test_set
    expected = classify(MODEL, [images[classes == number][0] for number in range(10)])
    for number, logits in enumerate(expected):
        clinfer("run", MODEL, "-i", FOLDER / f"images/{number}.png", "-o", tmp_path)
        assert (
            relative_error(torch.from_numpy(np.load(tmp_path / "logits.npy")[0]), logits) < TOLERANCES["f32"]
        )
