"""Programs from PyPI, which know nothing of clinfer, give their usual results under the launcher."""

import json
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageFont

PROGRAMS = Path(__file__).with_name("programs")
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def python(*words):
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stderr
    return done


def launch(folder, models, *words):
    """Each of these models must have had nearly all its nodes on clinfer."""
    report = folder / "report.json"
    print(python("-m", "clinfer.ort", "--report", report, *words).stderr)
    sessions = json.loads(report.read_text())
    for model in models:
        (session,) = [each for each in sessions if model in each["model"]]
        assert session["claimed"] > 0
        assert len(session["left"]) <= session["claimed"] // 20
        assert session["fallbacks"] == []


def both_ways(folder, models, program, argument):
    python(PROGRAMS / program, argument, folder / "usual.npz")
    launch(folder, models, PROGRAMS / program, argument, folder / "launched.npz")
    return np.load(folder / "launched.npz"), np.load(folder / "usual.npz")


def relative_error(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def samples_of(file):
    with wave.open(str(file)) as sound:
        return np.frombuffer(sound.readframes(sound.getnframes()), np.int16) / 2**15, sound.getframerate()


@pytest.fixture(scope="module")
def speak():
    """Piper's command line, without the noise that would make each run another."""
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    voice = hf_hub_download("rhasspy/piper-voices", VOICE)
    options = ["-m", voice, "--noise-scale", 0, "--noise-w-scale", 0]
    return lambda file: ["-m", "piper", *options, "-f", file, "--", "Good morning. It is a fine day."]


@pytest.fixture(scope="module")
def speech(speak, tmp_path_factory):
    file = tmp_path_factory.mktemp("speech") / "usual.wav"
    python(*speak(file))
    return samples_of(file)


def test_rapidocr(tmp_path):
    lines = ["Platform 9 is closed", "Trains leave at 14:30"]
    image = Image.new("RGB", (360, 360), "white")
    ImageDraw.Draw(image).text((20, 100), "\n".join(lines), "black", ImageFont.load_default(30), spacing=50)
    image.save(tmp_path / "sign.png")
    launched, usual = both_ways(tmp_path, ["_det", "_cls", "_rec"], "read_text.py", tmp_path / "sign.png")
    assert launched["texts"].tolist() == usual["texts"].tolist() == lines
    assert_allclose(launched["boxes"], usual["boxes"], atol=1)
    assert_allclose(launched["scores"], usual["scores"], atol=1e-3)


def test_piper(speak, speech, tmp_path):
    launch(tmp_path, ["ljspeech"], *speak(tmp_path / "launched.wav"))
    assert relative_error(samples_of(tmp_path / "launched.wav")[0], speech[0]) < 1e-3


def test_silero_vad(speech, tmp_path):
    samples, rate = speech
    resampled = np.interp(np.arange(0, len(samples), rate / 16000), np.arange(len(samples)), samples)
    np.save(tmp_path / "samples.npy", np.pad(resampled, 16000).astype(np.float32))
    launched, usual = both_ways(tmp_path, ["silero_vad"], "find_speech.py", tmp_path / "samples.npy")
    assert 15000 < usual["spans"].min() < usual["spans"].max() < len(resampled) + 20000
    assert_array_equal(launched["spans"], usual["spans"])
    assert_allclose(launched["probabilities"], usual["probabilities"], atol=1e-4)


def test_optimum_embeds(tmp_path):
    launched, usual = both_ways(tmp_path, ["MiniLM"], "embed.py", "Xenova/all-MiniLM-L6-v2")
    for batch in "arr_0", "arr_1":
        assert relative_error(launched[batch], usual[batch]) < 1e-4


def test_optimum_generates(tmp_path):
    folder = tmp_path / "distilgpt2"
    task = "text-generation-with-past"
    python("-m", "optimum.exporters.onnx", "--model", "distilbert/distilgpt2", "--task", task, folder)
    launched, usual = both_ways(tmp_path, ["distilgpt2"], "continue_text.py", folder)
    assert_array_equal(launched["tokens"], usual["tokens"])
    assert relative_error(launched["logits"], usual["logits"]) < 1e-4
