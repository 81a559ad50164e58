"""The portable wheel, on this system and on one that has nothing but Python."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
REQUIREMENTS = ROOT / "tests/python/requirements.txt"
CLASSIFY = ["run", "model.onnx", "-i", "images/1.png", "--top", "1", "--labels", "labels.txt"]
# It saves what ONNX Runtime gives, whichever provider runs it.
PROGRAM = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
images = numpy.random.default_rng(0).random((3, 1, 28, 28), "float32")
numpy.savez("images.npz", images)
numpy.save(sys.argv[1], session.run(None, {session.get_inputs()[0].name: images})[0])
"""
COMPARISON = """
import clinfer, numpy
(by_module,) = clinfer.Model("model.onnx")(numpy.load("images.npz")["arr_0"]).values()
(by_command,) = numpy.load("command.npz").values()
for found in (by_module, by_command, numpy.load("plugin.npy")):
    numpy.testing.assert_allclose(found, numpy.load("expected.npy"), rtol=1e-4, atol=1e-4)
"""


@pytest.fixture(scope="module")
def wheel(request, build, tmp_path_factory):
    if given := request.config.getoption("--wheel"):
        return given.resolve()
    folder = tmp_path_factory.mktemp("wheel")
    environment = os.environ | {"CLINFER_BUILD_DIR": str(build)}
    subprocess.check_call([ROOT / "tools/build-wheel", folder], env=environment)
    (made,) = folder.iterdir()
    return made


class System:
    """Runs commands in a root folder of its own, with none of our variables."""

    def __init__(self, root):
        self.root = root

    def call(self, *command):
        enter = 'for each in dev proc sys; do mount --rbind /$each "$0/$each"; done; exec chroot "$0" "$@"'
        inside = ["env", "--ignore-environment", "--chdir=/classifier", "HOME=/root", "PATH=/usr/bin"]
        words = ["unshare", "--mount", "sh", "-ec", enter, self.root, *inside, *command]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    def output_of(self, *command):
        result = self.call(*command)
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture(scope="module")
def bare(wheel, tmp_path_factory):
    """A minimal Debian with clinfer in the environment /plain, and clinfer[cpu] in /cpu."""
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        pytest.skip("making a system needs debootstrap, and the rights of root")
    root = tmp_path_factory.mktemp("bare")
    subprocess.check_call(["debootstrap", "--variant=minbase", "--include=python3-venv", "bookworm", root])
    for unwanted in ("OpenCL", "clblast", "fmt", "pugixml", "sodium", "stb", "exif", "zip"):
        assert list(root.glob(f"usr/lib/*/lib{unwanted}.so*")) == []
    shutil.copytree(ROOT / "tools/classifier", root / "classifier")
    download = [sys.executable, "-m", "pip", "download", "--python-version=3.11", "--only-binary=:all:"]
    subprocess.check_call([*download, "--dest", root / "wheels", f"{wheel}[cpu]", "onnxruntime"])

    system = System(root)
    for folder, packages in {"/plain": ["clinfer"], "/cpu": ["clinfer[cpu]", "onnxruntime"]}.items():
        system.output_of("python3", "-m", "venv", folder)
        system.output_of(f"{folder}/bin/pip", "install", "--no-index", "--find-links=/wheels", *packages)
    yield system
    shutil.rmtree(root)


def test_it_is_small_and_portable_and_has_the_engine_once(wheel):
    # auditwheel gives the last part only to a wheel that deserves it.
    assert wheel.name.endswith("-cp310-abi3-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size < 12_000_000
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        (engine,) = [name for name in names if b"await_earlier_launches()" in archive.read(name)]
    assert engine.startswith("clinfer/libclinfer.so.")
    assert {"clinfer/clinfer", "clinfer/clinfer-builder", "clinfer/libclinfer_ort.so"} <= set(names)


def test_each_library_that_it_brings_has_its_license(wheel):
    packages = {"libbz2": "bzip2", "libcrypto": "openssl", "libfmt": "fmt", "libpugixml": "pugixml"}
    with zipfile.ZipFile(wheel) as archive:
        files = [Path(each.filename) for each in archive.infolist() if not each.is_dir()]
    brought = {file.name.split("-")[0] for file in files if file.parts[0] == "clinfer.libs"}
    licensed = {file.parts[3].split("-")[0] for file in files if "third-party" in file.parts}
    assert brought
    assert {packages.get(name, name) for name in brought} <= licensed


def test_the_module_passes_its_tests_on_the_stable_abi(wheel, tmp_path):
    subprocess.check_call([sys.executable, "-m", "venv", tmp_path / "venv"])
    python = tmp_path / "venv/bin/python"
    subprocess.check_call([python, "-m", "pip", "install", "--quiet", "--requirement", REQUIREMENTS, wheel])
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.check_call([python, "-m", "pytest", "--quiet", ROOT / "tests/python"], env=environment)


def test_without_a_driver_it_says_what_to_install(bare):
    command = bare.call("/plain/bin/clinfer", *CLASSIFY)
    module = bare.call("/plain/bin/python", "-c", "import clinfer; print(clinfer.Model('model.onnx').device)")
    assert (command.returncode, module.returncode) == (4, 1)
    for result in (command, module):
        assert 'pip install "clinfer[cpu]"' in result.stderr


def test_a_registered_driver_needs_no_loader(bare):
    driver = "OCL_ICD_FILENAMES=/cpu/lib/libintelocl.so"
    assert "Trouser" in bare.output_of(driver, "/plain/bin/clinfer", *CLASSIFY)


def test_the_cpu_extra_serves_the_module_the_command_and_the_plugin(bare):
    bare.output_of("/cpu/bin/python", "-c", PROGRAM, "expected.npy")
    bare.output_of(
        "/cpu/bin/python", "-m", "clinfer.ort", "--report=report.json", "-c", PROGRAM, "plugin.npy"
    )
    bare.output_of("/cpu/bin/clinfer", "run", "model.onnx", "-i", "images.npz", "-o", "command.npz")
    bare.output_of("/cpu/bin/python", "-c", COMPARISON)
    (session,) = json.loads((bare.root / "classifier/report.json").read_text())
    assert (session["device"], session["left"], session["fallbacks"]) == ("opencl:0", [], [])
