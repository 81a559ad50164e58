import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch

from bench.command_line import Clinfer

ROOT = Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    parser.addoption("--clinfer", type=Path, default=ROOT / "build/bin/clinfer", help="the program to test")
    parser.addoption("--zoo", type=Path, help="a folder that keeps the exported models between runs")


def pytest_configure(config):
    config.addinivalue_line("markers", "download: fetches a pretrained model")
    os.environ["CI"] = "true"  # Otherwise importing OpenVINO sends usage statistics.


@pytest.fixture
def clinfer(request):
    return Clinfer(request.config.getoption("--clinfer").absolute())


@pytest.fixture
def classify(clinfer):
    """From a model and a batch of images to the logits, through `clinfer run`."""

    def run(model, images, precision="f32"):
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/images.npy", np.asarray(images))
            clinfer("run", model, "-i", f"{folder}/images.npy", "-o", folder, "--precision", precision)
            return torch.from_numpy(np.load(f"{folder}/logits.npy"))

    return run


@pytest.fixture(scope="session")
def zoo_folder(request, tmp_path_factory):
    return request.config.getoption("--zoo") or tmp_path_factory.mktemp("zoo")


@pytest.fixture
def test_data():
    folder = os.environ.get("CLINFER_TEST_DATA")
    if not folder:
        pytest.skip("CLINFER_TEST_DATA is not set")
    return Path(folder)
