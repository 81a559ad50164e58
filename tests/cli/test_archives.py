"""The command line's .npz files, against NumPy's own reading and writing."""

import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

A = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
B = np.array([10, 20, 30], np.float32)


@pytest.fixture(autouse=True)
def _beside_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model('(float[n, 3] a, float[3] "past/b") => (float[n, 3] "out/é") { "out/é" = Sub(a, "past/b") }')


def write_model(text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> net {text}'), "net.onnx")


def call(*arguments):
    command = [os.environ["CLINFER_PROGRAM"], "run", "net.onnx", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def outputs_for(*arguments):
    result = call(*arguments, "-o", "new/out.npz")
    assert result.returncode == 0, result.stderr
    with np.load("new/out.npz") as arrays:
        return {name: values.tolist() for name, values in arrays.items()}


def expect_refusal(cause, *arguments):
    result = call(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("save", "options", "method"),
    [(np.savez, [], zipfile.ZIP_STORED), (np.savez_compressed, ["--compress"], zipfile.ZIP_DEFLATED)],
)
def test_arrays_go_by_name(save, options, method):
    save("in.npz", **{"past/b": B.astype(">f8"), "a": np.asfortranarray(A)})
    assert outputs_for("-i", "in.npz", *options) == {"out/é": (A - B).tolist()}
    with zipfile.ZipFile("new/out.npz") as written:
        assert [each.compress_type for each in written.infolist()] == [method]


def test_zip64(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1)
        np.savez_compressed("in.npz", A, B)
    assert b"PK\x06\x06" in Path("in.npz").read_bytes()
    assert outputs_for("-i", "in.npz") == {"out/é": (A - B).tolist()}


def test_one_array_of_an_archive():
    np.savez("data.npz", labels=B, **{"photo.png": A})
    np.savez("only.npz", anything=B)
    assert outputs_for("-i", "a=data.npz/photo.png", "-i", "past/b=only.npz") == {"out/é": (A - B).tolist()}


def test_sequences_and_fed_constants():
    write_model(
        "(seq(float[1]) s, float[1] c) => (seq(float[1]) t) <float[1] c = {0}> { t = SequenceInsert(s, c) }"
    )
    np.savez("in.npz", c=[11.0], **{f"s@{place}": [float(place)] for place in reversed(range(11))})
    assert outputs_for("-i", "in.npz") == {f"t@{place}": [place] for place in range(12)}


def test_an_absent_output_leaves_an_empty_archive():
    write_model("(optional(float[1]) x) => (optional(float[1]) y) { y = Identity(x) }")
    assert outputs_for() == {}


def test_wrong_arrays_are_refused():
    np.savez("in.npz", a=A, b=B)
    expect_refusal('the model has no input "b"; its inputs are "a", "past/b"', "-i", "in.npz")
    expect_refusal("it holds 2 arrays; choose one as in in.npz/ARRAY", "-i", "a=in.npz")
    expect_refusal("in.npz/c: the archive has no such array", "-i", "a=in.npz/c")
    expect_refusal('in.npz/b: it holds f32 3, but the input "a" is', "-i", "a=in.npz/b")
    np.savez("objects.npz", a=np.array([{}]))
    expect_refusal("objects.npz/a: the array has the type", "-i", "objects.npz")


def test_damaged_archives_are_refused():
    expect_refusal("in.npz: cannot read the archive: No such file", "-i", "in.npz")
    np.savez("in.npz", A, B)
    whole = Path("in.npz").read_bytes()
    Path("in.npz").write_bytes(whole[:-30])
    expect_refusal("in.npz: cannot read the archive: ", "-i", "in.npz")
    Path("in.npz").write_bytes(whole.replace(B.tobytes(), (B + 1).tobytes()))
    expect_refusal("in.npz/arr_1: cannot read the archive: CRC error", "-i", "in.npz")
    with zipfile.ZipFile("in.npz", "w") as archive:
        archive.writestr("notes.txt", "")
    expect_refusal('it holds "notes.txt", which is not a .npy file', "-i", "in.npz")


def test_wrong_destinations_are_refused():
    np.savez("in.npz", A, B)
    before = Path("in.npz").read_bytes()
    expect_refusal("-o would overwrite in.npz", "-i", "in.npz", "-o", "./in.npz")
    expect_refusal("--compress needs a .npz file", "-i", "in.npz", "-o", "results", "--compress")
    assert Path("in.npz").read_bytes() == before
