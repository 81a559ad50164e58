"""ONNX Runtime on a folder as optimum or onnxruntime-genai writes it: the reference, and a peer on CPUs."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from bench.command_line import Clinfer, usable_cores
from bench.decoder_stand_ins import model_files

Tensors = dict[str, NDArray[Any]]
PAST = "past_key_values"
TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def open_session(file: Path, is_exact: bool) -> onnxruntime.InferenceSession:
    """An exact one does not let MatMulNBits round its input to 8 bits."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = usable_cores(), 3
    if not is_exact:
        return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    model = onnx.load(file, load_external_data=False)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(file.parent))
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


class Decoder:
    def __init__(self, folder: Path, is_exact: bool = True) -> None:
        *self.encoders, self.file = model_files(folder)
        self.session = open_session(self.file, is_exact)
        self.inputs = {each.name: each for each in self.session.get_inputs()}
        self.outputs = [each.name for each in self.session.get_outputs()]
        self.encoded: Tensors = {}

    def encode(self, source: NDArray[Any]) -> None:
        """The source is tokens, or the features of a sound."""
        session = open_session(self.encoders[0], is_exact=False)
        mask = np.ones(source.shape, np.int64)
        first, *others = session.get_inputs()
        given = {first.name: source.astype(TYPES.get(first.type, np.int64))} | {
            each.name: mask for each in others
        }
        self.encoded = {"encoder_hidden_states": session.run(None, given)[0], "encoder_attention_mask": mask}

    def empty_past(self) -> Tensors:
        def depth(declared: int | str) -> int:
            if isinstance(declared, int):
                return declared
            settings = json.loads(self.file.with_name("genai_config.json").read_text())
            return int(settings["model"]["decoder"]["head_size"])

        return {
            name: np.zeros((1, each.shape[1], 0, depth(each.shape[3])), TYPES[each.type])
            for name, each in self.inputs.items()
            if name.startswith(PAST)
        }

    def inputs_for(self, tokens: list[int], past: Tensors, length: int) -> Tensors:
        """`length` is the past's."""
        positions = np.arange(length, length + len(tokens))
        known = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, length + len(tokens)), np.int64),
            "position_ids": positions[None],
            "cache_position": positions,
            "use_cache_branch": np.array([length > 0]),
        }
        return {name: value for name, value in (known | past | self.encoded).items() if name in self.inputs}

    def steps(self, prompt: list[int]) -> Iterator[tuple[Tensors, NDArray[Any]]]:
        """The inputs and the logits of each run of a greedy search."""
        tokens, past, length = prompt, self.empty_past(), 0
        while True:
            inputs = self.inputs_for(tokens, past, length)
            outputs = dict(zip(self.outputs, self.session.run(None, inputs), strict=True))
            yield inputs, outputs["logits"]
            for name in past:
                # A merged decoder gives the encoder's keys and values only once.
                if length == 0 or ".encoder." not in name:
                    past[name] = outputs[name.replace(PAST, "present")]
            tokens, length = [likeliest(outputs["logits"])], length + len(tokens)

    def greedy_tokens(self, prompt: list[int], count: int) -> list[int]:
        return [likeliest(logits) for _, (_, logits) in zip(range(count), self.steps(prompt), strict=False)]


def likeliest(logits: NDArray[Any]) -> int:
    return int(logits[0, -1].argmax())


def listed(tokens: Any) -> str:
    return ",".join(map(str, tokens))


def greedy_tokens_of_clinfer(
    clinfer: Clinfer, folder: Path, prompt: list[int], count: int, source: NDArray[Any], *options: object
) -> list[int]:
    """`source` is for any encoder."""
    *encoders, decoder = model_files(folder)
    arguments = ["generate", decoder, "--ids", listed(prompt), "--max-tokens", count, *options]
    with tempfile.TemporaryDirectory() as scratch:
        if encoders and source.dtype == np.int64:
            arguments += ["--encoder", encoders[0], "--encoder-ids", listed(source[0])]
        elif encoders:
            np.save(f"{scratch}/source.npy", source)
            arguments += ["--encoder", encoders[0], "--encoder-input", f"{scratch}/source.npy"]
        return list(clinfer.json(*arguments)["tokens"][0])


def logits_of_clinfer(clinfer: Clinfer, model: Path, inputs: Tensors, *options: object) -> NDArray[Any]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, values in inputs.items():
            np.save(f"{scratch}/{name}.npy", values)
        given = [word for name in inputs for word in ("-i", f"{name}={scratch}/{name}.npy")]
        clinfer("run", model, *given, "-o", scratch, *options)
        return np.load(f"{scratch}/logits.npy")


def error_of(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    return float(np.linalg.norm(actual.astype(float) - expected) / np.linalg.norm(expected.astype(float)))


def task_for(folder: Path) -> tuple[list[int], NDArray[Any]]:
    """A seeded prompt, and the source for any encoder."""
    draws = np.random.default_rng(0)
    tokens = draws.integers(100, 1000, (1, 12))
    if len(model_files(folder)) == 1:
        return tokens[0].tolist(), tokens
    settings = json.loads((folder / "config.json").read_text())
    start = [settings["decoder_start_token_id"]]
    if "num_mel_bins" not in settings:
        return start, tokens
    return start, draws.normal(0, 0.5, (1, settings["num_mel_bins"], 3000)).astype(np.float32)
