"""Decoders against ONNX Runtime: public exports, and the seeded Llamas of the benchmark."""

import itertools

import pytest

import decoder_exports
from bench import decoder_reference as reference
from bench.decoder_models import LLAMAS, write_llama
from bench.decoder_stand_ins import fill, strip

TOKENS = 24


@pytest.fixture
def export(zoo_folder):
    return lambda name: decoder_exports.prepare(name, zoo_folder / "decoders")


def assert_same_tokens(clinfer, folder):
    decoder = reference.Decoder(folder)
    prompt, source = reference.task_for(folder)
    if decoder.encoders:
        decoder.encode(source)
    tokens = reference.greedy_tokens_of_clinfer(clinfer, folder, prompt, TOKENS, source, "--precision", "f32")
    assert tokens == decoder.greedy_tokens(prompt, TOKENS)


def logits_of_two_runs(clinfer, folder):
    """Pairs of actual and expected logits, for a prompt and for the next token."""
    decoder = reference.Decoder(folder)
    return [
        (reference.logits_of_clinfer(clinfer, decoder.file, inputs, "--precision", "f32"), logits)
        for inputs, logits in itertools.islice(decoder.steps(reference.task_for(folder)[0]), 2)
    ]


@pytest.mark.download
@pytest.mark.parametrize("name", [name for name in decoder_exports.RECIPES if name != "smol-int8"])
def test_an_export_gives_the_same_greedy_tokens(clinfer, export, name):
    assert_same_tokens(clinfer, export(name))


@pytest.mark.download
@pytest.mark.parametrize("name", ["smol-q4", "smol-genai-int4"])
def test_four_bits_give_the_same_logits(clinfer, export, name):
    for actual, expected in logits_of_two_runs(clinfer, export(name)):
        assert reference.error_of(actual, expected) < 1e-4


@pytest.mark.download
def test_int8_differs_by_less_than_quantising_costs(clinfer, export):
    """A last bit can move an activation to another level, and the later layers then round differently."""
    floats = reference.Decoder(export("smol"))
    _, exact = next(floats.steps(reference.task_for(export("smol"))[0]))
    runs = logits_of_two_runs(clinfer, export("smol-int8"))
    cost = reference.error_of(runs[0][1], exact)
    for actual, expected in runs:
        assert reference.error_of(actual, expected) < cost


@pytest.mark.parametrize("bits", [16, 4])
def test_a_seeded_llama_gives_the_same_logits_within_f16(clinfer, tmp_path, bits):
    write_llama(LLAMAS["tiny"], bits, tmp_path)
    for actual, expected in logits_of_two_runs(clinfer, tmp_path):
        assert reference.error_of(actual, expected) < 5e-3


@pytest.mark.download
def test_a_stand_in_is_small_and_runs(clinfer, export, tmp_path):
    strip(export("t5"), tmp_path / "t5.zip")
    assert (tmp_path / "t5.zip").stat().st_size < 1e6
    fill(tmp_path / "t5.zip", tmp_path / "filled")
    assert_same_tokens(clinfer, tmp_path / "filled")
