import signal
from pathlib import Path

import numpy as np
import pytest

import clinfer
from clinfer import primitives as p


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore:found no GPU")
    # A shell's background job ignores SIGINT, under which the tests of Ctrl-C would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def classifier():
    return Path(__file__).parents[2] / "tools/classifier/model.onnx"


@pytest.fixture
def images():
    return np.random.default_rng(0).random((3, 1, 28, 28), np.float32)


@pytest.fixture
def two_layers():
    """y = relu(x @ W) @ W with W = (1 2; 3 4). It takes (1 1) to (22 32)."""
    net = clinfer.Topology()
    weights = net.data("w", [[1.0, 2.0], [3.0, 4.0]])
    x = net.add("hidden", p.Gemm(), [net.input("x", "float32", ["batch", 2]), weights])
    net.add("y", p.Gemm(), [net.add("act", p.Activation("relu"), [x]), weights])
    return net
