"""The examples that need a pretrained model or Ray. CTest runs the others."""

import os
import subprocess
import sys
import wave
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import transformers
from PIL import Image

import decoder_exports
import zoo

ROOT = Path(__file__).resolve().parents[2]


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, timeout=600, **options)


def test_detect_objects(clinfer, test_data):
    model, names, photo = "models/yolo-fastest-1.1.cfg", "names/coco.names", "photos/astronaut.png"
    found = output_of(
        clinfer.program.with_name("detect_objects"), model, names, photo, cwd=test_data / "darknet"
    )
    assert found.startswith("person 85% at ")


@pytest.mark.download
def test_embed_sentences(clinfer, zoo_folder):
    model = zoo.prepare("minilm", zoo_folder) / "model.onnx"
    vocabulary = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "vocab.txt")
    sentences = [
        "A man is playing a guitar.",
        "Someone strums an instrument.",
        "The stock market fell today.",
    ]
    lines = output_of(
        clinfer.program.with_name("embed_sentences"), model, vocabulary, *sentences
    ).splitlines()
    near, far = (float(line.split()[0]) for line in lines)
    assert near > 0.3
    assert abs(far) < 0.15


@pytest.mark.download
def test_speak_sentence_and_transcribe_speech(clinfer, zoo_folder, tmp_path):
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice, _ = (huggingface_hub.hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json"))
    phonemes = "ðə wˈɛðəɹ ɪz vˈɛɹi nˈaɪs tədˈeɪ."  # noqa: RUF001
    output_of(clinfer.program.with_name("speak_sentence"), voice, phonemes, tmp_path / "speech.wav")
    with wave.open(str(tmp_path / "speech.wav")) as file:
        assert (file.getnchannels(), file.getsampwidth(), file.getframerate()) == (1, 2, 22050)
        sound = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
    resampled = np.interp(np.arange(0, len(sound), 22050 / 16000), np.arange(len(sound)), sound)
    processor = transformers.WhisperProcessor.from_pretrained("openai/whisper-tiny")
    listener = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    heard = listener.generate(**processor(resampled, sampling_rate=16000, return_tensors="pt"), language="en")
    assert "weather is very nice today" in processor.batch_decode(heard, skip_special_tokens=True)[0].lower()
    whisper = decoder_exports.prepare("whisper", zoo_folder / "decoders")
    written = output_of(clinfer.program.with_name("transcribe_speech"), whisper, tmp_path / "speech.wav")
    assert "weather is very nice today" in written.lower()


def test_ray_batch(clinfer, classify, tmp_path):
    classifier = ROOT / "tools/classifier"
    photos = np.float32([Image.open(classifier / f"images/{label}.png") for label in range(10)]) / 255
    images = np.tile(photos[:, None], (15, 1, 1, 1))
    np.save(tmp_path / "images.npy", images)
    environment = os.environ | {
        "PYTHONPATH": str(clinfer.program.parents[1] / "python"),
        "RAY_ADDRESS": "local",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    example = [
        sys.executable,
        ROOT / "docs/examples/ray_batch.py",
        classifier / "model.onnx",
        tmp_path / "images.npy",
    ]
    answers = output_of(*example, env=environment).splitlines()[-1].split()
    assert list(map(int, answers)) == classify(classifier / "model.onnx", images, "f16").argmax(1).tolist()
