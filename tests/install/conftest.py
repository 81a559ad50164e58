from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default=Path("build"), help="a folder in which clinfer is built")
    parser.addoption("--wheel", type=Path, help="a portable wheel to test, in place of building one")


@pytest.fixture(scope="session")
def build(request):
    return request.config.getoption("--build").resolve()
