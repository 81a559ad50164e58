"""Each way of installing, followed by a run in an empty folder. Those that clone take the last commit."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "docs/examples"
MODEL, LABELS, PHOTO = (
    ROOT / "tools/classifier" / name for name in ("model.onnx", "labels.txt", "images/1.png")
)
EXAMPLE_OUTPUT = "0 9 0 7 0 in 1 launch\n"
# test_wheel.py has an optimised build.
UNOPTIMISED = "--config-settings=cmake.build-type=None"


def run(*command, **variables):
    inherited = {
        name: value for name, value in os.environ.items() if name not in {"PYTHONPATH", "LD_LIBRARY_PATH"}
    }
    environment = inherited | {name: str(value) for name, value in variables.items()}
    return subprocess.check_output(list(map(str, command)), text=True, env=environment)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """It has been moved since it was installed."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", build, "--strip", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


def library_of(prefix):
    (link,) = prefix.rglob("libclinfer.so")
    return link.resolve()


def check_command_line(prefix):
    program = prefix / "bin/clinfer"
    assert str(prefix) in next(line for line in run("ldd", program).splitlines() if "libclinfer" in line)
    assert "Trouser" in run(program, "run", MODEL, "-i", PHOTO, "--top", 1, "--labels", LABELS)


def compile_project(source, *options):
    run("cmake", "-S", source, "-B", "build", "-G", "Ninja", *options)
    run("cmake", "--build", "build", "--parallel", os.cpu_count())


def check_python(*installed):
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--quiet", *installed)
    program = f"""
import clinfer, clinfer.ort, clinfer.primitives, numpy, pathlib
assert pathlib.Path(clinfer.ort.get_library_path()).exists()
assert pathlib.Path(clinfer.__file__).with_name("py.typed").exists()
(logits,) = clinfer.Model({str(MODEL)!r})(numpy.zeros((3, 1, 28, 28))).values()
net = clinfer.Topology()
net.add("y", clinfer.primitives.Activation("relu"), [net.input("x", "f4", [2])])
print(logits.shape, clinfer.Model(net)([-1, 2])["y"])
"""
    assert run("venv/bin/python", "-c", program) == "(3, 10) [0. 2.]\n"
    assert "Trouser" in run("venv/bin/clinfer", "run", MODEL, "-i", PHOTO, "--top", 1, "--labels", LABELS)


def test_cmake_install(prefix):
    check_command_line(prefix)
    assert library_of(prefix).with_name("libclinfer_ort.so").exists()


def test_the_library_is_small_and_versioned_and_shows_only_its_own_names(prefix):
    library = library_of(prefix)
    assert library.stat().st_size <= 8_000_000
    assert re.search(r"SONAME +libclinfer\.so\.\d", run("objdump", "-p", library))
    # The standard library's templates are weak symbols, which every C++ library shows.
    symbols = run("nm", "--dynamic", "--demangle", "--no-recurse-limit", "--defined-only", library)
    functions = re.findall(r" T (.*)", symbols)
    assert functions
    assert [name for name in functions if not name.startswith(("clinfer::", "clinfer_"))] == []


def test_find_package(prefix):
    compile_project(next(prefix.rglob("docs/examples")), f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run("build/classify_photo", MODEL, LABELS, PHOTO) == "Trouser\n"


def test_pkg_config_and_the_library_with_no_file_beside_it(prefix):
    library = library_of(prefix)
    flags = run("pkg-config", "--cflags", "--libs", "clinfer", PKG_CONFIG_PATH=library.parent / "pkgconfig")
    run("c++", "-std=c++20", EXAMPLES / "build_network.cpp", "-o", "example", *shlex.split(flags))
    shutil.copyfile(library, library.stem)
    assert run("./example", LD_LIBRARY_PATH=Path.cwd()) == EXAMPLE_OUTPUT


def test_a_program_in_c_with_no_cxx_compiler_enabled(prefix):
    Path("CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C)
find_package(clinfer REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)
add_executable(example {EXAMPLES}/classify_in_c.c)
target_compile_options(example PRIVATE -std=c99 -pedantic-errors)
target_link_libraries(example PRIVATE clinfer::clinfer PkgConfig::stb)
""")
    compile_project(".", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run("build/example", MODEL, PHOTO).endswith("class 1\n")


def test_archive(build):
    run("cpack", "--config", build / "CPackConfig.cmake", "-G", "TGZ")
    (archive,) = Path().glob("*.tar.gz")
    run("tar", "xf", archive)
    check_command_line(Path(archive.name.removesuffix(".tar.gz")).resolve())


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="this is not Debian or Ubuntu")
def test_debian_package(build):
    run("cpack", "--config", build / "CPackConfig.cmake", "-G", "DEB")
    (package,) = Path().glob("*.deb")
    assert "opencl" in run("dpkg-deb", "--field", package, "Recommends")
    run("dpkg-deb", "--extract", package, "root")
    check_command_line(Path("root/usr").resolve())


def test_fetch_content_without_the_optional_back_ends(clone):
    Path("CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)
include(FetchContent)
FetchContent_Declare(clinfer GIT_REPOSITORY {clone.as_uri()} GIT_TAG HEAD)
FetchContent_MakeAvailable(clinfer)
add_executable(example {EXAMPLES}/build_network.cpp)
target_link_libraries(example PRIVATE clinfer::clinfer)
""")
    compile_project(".", "-DCLINFER_WITH_CUDA=OFF", "-DCLINFER_WITH_HIP=OFF")
    assert run("build/example") == EXAMPLE_OUTPUT


def test_pip_from_a_clone(clone):
    check_python(UNOPTIMISED, clone)


def test_pip_from_a_git_url(clone):
    check_python(UNOPTIMISED, f"git+{clone.as_uri()}")
