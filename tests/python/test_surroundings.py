"""Where disk or memory is short. tests/cli has more."""

import os
import subprocess
import sys
import tempfile

import pytest

import clinfer

START = """
import os, resource, numpy, clinfer
from clinfer import primitives as p
net = clinfer.Topology()
net.add("y", p.Eltwise("sum"), [net.input(name, "float32", [None, None]) for name in "ab"])
model = clinfer.Model(net, device="cpu")
print(model([[1]], [[2]])["y"].item())
"""


def run(program, launcher=(), **variables):
    if all(device.is_gpu for device in clinfer.list_devices()):
        pytest.skip("there is no CPU device")
    unwanted = {"XDG_CACHE_HOME", "POCL_CACHE_DIR", "CLINFER_CACHE"}
    environment = {name: value for name, value in os.environ.items() if name not in unwanted} | variables
    command = [*launcher, sys.executable, "-c", START + program]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_missing_home_folder_is_no_obstacle(tmp_path):
    assert run("", HOME="/dev/null/home", CLINFER_CACHE=str(tmp_path)) == "3.0\n"


FILLS_THE_DISK = """
with open(os.environ["HOME"] + "/ballast", "wb", buffering=0) as ballast:
    ballast.write(bytes(100 << 20))
net.add("z", p.Activation("tanh"), ["y"])
try:
    clinfer.Model(net, device="cpu")([[1]], [[2]])
except clinfer.DeviceError as error:
    print(error)
"""


def test_a_disk_that_fills_up_later_is_named(tmp_path):
    script = 'mount -t tmpfs -o size=80m none "$0" && exec "$@"'
    launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(tmp_path)]
    if subprocess.run([*launcher, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this user may not mount")
    assert "PoCL cannot build kernels in" in run(FILLS_THE_DISK, launcher, HOME=str(tmp_path))


ASKS_TOO_MUCH = """
with open("/proc/self/statm") as sizes:
    limit = int(sizes.read().split()[0]) * resource.getpagesize() + (800 << 20)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
# The larger result does not fit on the device, and the smaller not on its way to NumPy.
for rows in 1 << 15, 7 << 10:
    try:
        model(numpy.ones((rows, 1)), numpy.ones((1, 1 << 14)))
    except clinfer.OutOfMemoryError as error:
        print("the host has too little memory" in str(error))
print(model([[3]], [[4]])["y"].item())
"""


def test_the_hosts_memory_running_out_is_an_error_that_passes():
    assert run(ASKS_TOO_MUCH).split() == ["3.0", "True", "True", "7.0"]


def test_a_model_from_memory_needs_no_temporary_folder(two_layers, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/dev/null")
    model = clinfer.Model(two_layers)
    assert model([[1, 1]])["y"].tolist() == [[22, 32]]
    assert model.verify([[1, 1]])
