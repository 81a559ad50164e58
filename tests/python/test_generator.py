import json
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import tokenizers

import clinfer
from clinfer import primitives as p

WORDS = ["<end>", "<user>", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]

# Its likeliest token is the sum of all so far, modulo 11. Each of the others has a logit that is 1 lower.
SUMS = """
<ir_version: 8, opset_import: ["": 18]>
sums (int64[batch, tokens] input_ids, float[batch, 1, past, 1] past_0)
  => (float[batch, tokens, 11] logits, float[batch, 1, total, 1] present_0)
  <int64[2] axes = {1, 3}, int64[2] inner = {2, 3}, int64 size = {11}, float[2] levels = {0, 1}> {
  numbers = Cast<to = 1>(input_ids)
  entries = Unsqueeze(numbers, axes)
  present_0 = Concat<axis = 2>(past_0, entries)
  total = ReduceSum<keepdims = 0>(present_0, inner)
  whole = Cast<to = 7>(total)
  token = Mod(whole, size)
  logits = OneHot(token, size, levels)
}"""


def running_sums(prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(sum(tokens) % 11)
    return tokens[len(prompt) :]


@pytest.fixture
def folder(tmp_path):
    onnx.save(onnx.parser.parse_model(SUMS), tmp_path / "model.onnx")
    (tmp_path / "config.json").write_text(json.dumps({"max_position_embeddings": 12, "eos_token_id": 5}))
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [0], "temperature": 9}))
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: id for id, word in enumerate(WORDS)}))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    return tmp_path


def stream(*arguments):
    command = [sys.executable, "-m", "clinfer.generate", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def test_a_folder_gives_the_defaults(folder):
    model = clinfer.Generator(folder)
    assert model.generate(np.array([2, 3])) == running_sums([2, 3], 11)  # Until the context is full.
    assert model.generate([5, 6]) == [0]
    assert model.generate([5, 6], stop_tokens=[], max_tokens=3) == [0, 0, 0]
    assert model.generate_batch([[1], [4, 4, 4]], max_tokens=4) == [[1, 2, 4, 8], [1, 2, 4, 8]]
    with pytest.raises(clinfer.InvalidInputError, match="13 tokens, but the model's context holds 12"):
        model.generate([1] * 13)
    for prompt in ([11], [-1], [2**70], "text", [1.5]):
        with pytest.raises(clinfer.InvalidInputError, match="token id"):
            model.generate(prompt)


def test_genai_settings_and_what_is_not_applied(folder):
    (folder / "model.onnx").rename(folder / "other.onnx")
    search = {"do_sample": True, "top_k": 0, "repetition_penalty": 1.2}
    genai = {"model": {"context_length": 40, "eos_token_id": [], "decoder": {"filename": "other.onnx"}}}
    (folder / "genai_config.json").write_text(json.dumps(genai | {"search": search}))
    with pytest.warns(RuntimeWarning, match="repetition_penalty will not be applied"):
        model = clinfer.Generator(folder, suppressed_tokens=[3])
    drawn = model.generate([1], seed=5)
    assert len(drawn) == 40
    assert 3 not in drawn
    assert drawn == model.generate([1], seed=5) != model.generate([1])
    assert model.generate([1], max_tokens=4, top_k=1) == [1, 2, 4, 8]


def test_callbacks_stop_raise_and_take_turns(folder):
    model = clinfer.Generator(folder / "model.onnx")
    assert model.generate([1], on_token=lambda token: token != 4) == [1, 2, 4]
    assert model.generate([1], on_token=lambda _: 0, max_tokens=2) == [1, 2]
    with pytest.raises(ZeroDivisionError):
        model.generate([1], on_token=lambda token: token / 0)
    with pytest.raises(KeyboardInterrupt):
        model.generate([1], on_token=lambda _: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(clinfer.InvalidInputError, match="its own generator"):
        model.generate([1], on_token=lambda token: model.generate([token]))
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda first: model.generate([first], max_tokens=20), range(6)))
    assert answers == [running_sums([first], 20) for first in range(6)]


def test_text_goes_through_the_chat_template(folder):
    template = "{{ bos_token }}{% for each in messages %} {{ each.content }}{% endfor %}"
    config = {"bos_token": {"content": "<user>"}, "chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    assert stream(folder, "two", "--max-tokens", 2).stdout.split() == ["three", "six"]
    assert stream(folder, "two", "--max-tokens", 2, "--raw").stdout.split() == ["two", "four"]
    assert stream(folder, "two", "--system", "eight").stdout == "\n"
    (folder / "chat_template.jinja").write_text("{{ raise_exception('only in the morning') }}")
    refused = stream(folder, "two")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "only in the morning" in refused.stderr


def test_a_tokenizer_may_start_with_a_byte_order_mark(folder):
    file = folder / "tokenizer.json"
    file.write_text(file.read_text(), "utf-8-sig")
    assert stream(folder, "two", "--max-tokens", 2, "--raw").stdout.split() == ["two", "four"]


def test_a_prompt_that_needs_choices_has_no_default(folder):
    settings = {"decoder_start_token_id": 1, "forced_decoder_ids": [[1, None], [2, 5]]}
    (folder / "generation_config.json").write_text(json.dumps(settings))
    with pytest.raises(clinfer.InvalidInputError, match="yours to choose"):
        _ = clinfer.Generator(folder).start_tokens


def test_text_streams_from_a_tokenizer_that_falls_back_on_bytes():
    from tokenizers import Tokenizer, decoders, models

    from clinfer.generate import _text_stream

    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)} | {"the": 256}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], byte_fallback=True))
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    text_of = _text_stream(tokenizer, list("สวัสดี".encode()))
    assert "".join(map(text_of, [*"ครับ".encode(), 256])) == "ครับthe"
    assert "".join(map(text_of, [0x0A, 0xE2, 256])).endswith("\N{REPLACEMENT CHARACTER}the")


def test_bad_folders(folder):
    (folder / "config.json").write_text('{"max_position_embeddings": "many"}')
    with pytest.raises(clinfer.InvalidInputError, match="has the wrong type"):
        clinfer.Generator(folder)
    (folder / "config.json").write_text("{")
    with pytest.raises(clinfer.InvalidInputError, match=r"config\.json"):
        clinfer.Generator(folder)
    missing = stream(folder / "elsewhere", "two")
    assert missing.returncode == 2
    assert "has no decoder_model_merged.onnx or model.onnx" in missing.stderr


def test_a_model_keeps_its_past(folder):
    model = clinfer.Model(folder / "model.onnx", keeps_past=True)
    assert (list(model.inputs), model.outputs, list(model.states)) == (["input_ids"], ["logits"], ["past_0"])

    def total(which, ids):
        return which(ids)["logits"].argmax(-1).ravel().tolist()

    model.reserve_state(16)
    assert total(model, [[1, 2], [3, 4]]) == [3, 7]
    assert total(model, [[1], [1]]) == [4, 8]
    assert total(pickle.loads(pickle.dumps(model)), [[5]]) == [5]
    assert model.state_length == 3
    assert model.profile([[1], [1]], runs=2).steps
    assert model.state_length == 3
    model.trim_state(2)
    model.reorder_state([1, 1, 0])
    assert model.get_state("past_0").reshape(3, 2).tolist() == [[3, 4], [3, 4], [1, 2]]
    model.set_state("past_0", np.full((1, 1, 2, 1), 4.0))
    assert total(model, [[1]]) == [9]
    model.reset_state()
    assert total(model, [[1]]) == [1]


def test_threads_take_turns_on_one_state(two_layers):
    net = clinfer.Topology()
    count = net.add("next", p.Eltwise(), [net.input("count", "float32", [1]), net.input("x", "float32", [1])])
    net.output(net.add("y", p.Activation("abs"), [count]))
    net.state("count", count)
    model = clinfer.Model(net)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: model([1.0])["y"].item(), range(40))) == list(range(1, 41))
    with pytest.raises(clinfer.InvalidInputError, match="has no state"):
        clinfer.Model(two_layers).reset_state()
    with pytest.raises(clinfer.InvalidInputError, match="no input is a past"):
        clinfer.Model(two_layers, keeps_past=True)
