"""What the files in an exported model's folder say."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clinfer._native import InvalidInputError

_DECODERS = ("decoder_model_merged.onnx", "model.onnx", "openvino_decoder_model.xml", "openvino_model.xml")
# Settings that would change the tokens, with the values at which they do not.
_IGNORED = {
    "num_beams": 1,
    "repetition_penalty": 1,
    "no_repeat_ngram_size": 0,
    "min_p": 0,
    "bad_words_ids": [],
}


@dataclass
class Export:
    decoder: Path
    encoder: Path | None = None
    context_length: int | None = None
    start_tokens: list[int] = field(default_factory=list)
    """The prompt of a decoder that follows an encoder."""
    forces_tokens: bool = False
    """Whether the caller must choose further ones, as for Whisper."""
    stop_tokens: list[int] = field(default_factory=list)
    suppressed_tokens: list[int] = field(default_factory=list)
    suppressed_first_tokens: list[int] = field(default_factory=list)
    temperature: float = 0
    top_k: int = 0
    top_p: float = 1
    ignored: list[str] = field(default_factory=list)
    """The settings that a generator does not apply."""


def read_json(file: Path) -> dict[str, Any]:
    """Without its nulls. It is empty if there is no such file."""
    try:
        contents = json.loads(file.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as failure:
        raise InvalidInputError(f"{file}: {failure}") from None
    if not isinstance(contents, dict):
        raise InvalidInputError(f"{file} holds no JSON object")
    return {name: value for name, value in contents.items() if value is not None}


def _find_decoder(folder: Path, names: tuple[str, ...]) -> Path:
    for name in names:
        for file in (folder / name, folder / "onnx" / name):
            if file.is_file():
                return file
    raise InvalidInputError(f"{folder} has no {' or '.join(names)}")


def _encoder_beside(decoder: Path) -> Path | None:
    for part in ("decoder_model_merged", "decoder_model"):
        if part in decoder.name:
            encoder = decoder.with_name(decoder.name.replace(part, "encoder_model"))
            return encoder if encoder.is_file() else None
    return None


def _ids(settings: dict[str, Any], *names: str) -> list[int]:
    values = [settings.get(name, []) for name in names]
    return [int(each) for value in values for each in (value if isinstance(value, list) else [value])]


def read_export(folder: Path, decoder_name: str | None = None) -> Export:
    """For a folder as optimum, optimum-intel or onnxruntime-genai writes it."""
    config, generation, genai = (
        read_json(folder / f"{name}.json") for name in ("config", "generation_config", "genai_config")
    )
    try:
        model = genai.get("model", {})
        settings = config | config.get("text_config", {}) | generation | model | genai.get("search", {})
        decoder_name = decoder_name or model.get("decoder", {}).get("filename")
        decoder = _find_decoder(folder, (decoder_name,) if decoder_name else _DECODERS)
        return _export_of(decoder, settings)
    except InvalidInputError:
        raise
    except (AttributeError, TypeError, ValueError) as failure:
        raise InvalidInputError(
            f"a setting in the JSON files of {folder} has the wrong type: {failure}"
        ) from None


def _export_of(decoder: Path, settings: dict[str, Any]) -> Export:
    found = Export(decoder, _encoder_beside(decoder))
    limits = ["context_length", "max_target_positions", "max_position_embeddings"]
    # T5 has this too, but its positions are relative.
    limits += [] if found.encoder else ["n_positions"]
    found.context_length = next((int(settings[name]) for name in limits if name in settings), None)
    found.start_tokens = _ids(settings, "decoder_start_token_id", "forced_bos_token_id")
    found.forces_tokens = bool(settings.get("forced_decoder_ids"))
    found.stop_tokens = _ids(settings, "eos_token_id")
    found.suppressed_tokens = _ids(settings, "suppress_tokens")
    found.suppressed_first_tokens = _ids(settings, "begin_suppress_tokens")
    if settings.get("do_sample"):
        # These defaults are the exporters'.
        found.temperature = float(settings.get("temperature", 1))
        found.top_k = int(settings.get("top_k", 50))
        found.top_p = float(settings.get("top_p", 1))
    found.ignored = [name for name, neutral in _IGNORED.items() if settings.get(name, neutral) != neutral]
    return found
