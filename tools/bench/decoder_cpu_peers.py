"""Tokens a second of ONNX Runtime and llama.cpp on a CPU."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np

from bench.command_line import usable_cores
from bench.decoder_models import CONTEXT, EPSILON, Llama
from bench.decoder_reference import Decoder


def speed_of_onnx_runtime(decoder: Decoder, prompt: int, count: int) -> float:
    steps = decoder.steps(list(range(prompt)))
    next(steps)
    start = time.perf_counter()
    for _ in range(count):
        next(steps)
    return count / (time.perf_counter() - start)


def write_gguf(llama: Llama, kind: str, file: Path) -> None:
    """With seeded weights and no tokenizer. `kind` is F32, Q8_0 or Q4_0, and holds for every matrix."""
    import gguf

    file.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(CONTEXT)
    writer.add_block_count(llama.layers)
    writer.add_embedding_length(llama.width)
    writer.add_feed_forward_length(llama.inner_width)
    writer.add_head_count(llama.heads)
    writer.add_head_count_kv(llama.key_heads)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_vocab_size(llama.vocabulary)
    writer.add_tokenizer_model("none")
    width, inner, encoding = llama.width, llama.inner_width, gguf.GGMLQuantizationType[kind]
    in_layer = {
        "attn_q": (width, width),
        "attn_k": (llama.key_width, width),
        "attn_v": (llama.key_width, width),
        "attn_output": (width, width),
        "ffn_gate": (inner, width),
        "ffn_up": (inner, width),
        "ffn_down": (width, inner),
    }
    layers = [f"blk.{number}" for number in range(llama.layers)]
    matrices = {f"{layer}.{name}": shape for layer in layers for name, shape in in_layer.items()}
    matrices |= dict.fromkeys(["token_embd", "output"][: 2 - llama.is_tied], (llama.vocabulary, width))
    draws = np.random.default_rng(0)
    for name, shape in matrices.items():
        weights = draws.standard_normal(shape, np.float32) * shape[1] ** -0.5
        writer.add_tensor(f"{name}.weight", gguf.quantize(weights, encoding), raw_dtype=encoding)
    for name in ["output", *(f"{layer}.{part}" for layer in layers for part in ("attn", "ffn"))]:
        writer.add_tensor(f"{name}_norm.weight", np.ones(width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def speed_of_llama_cpp(llama_bench: Path, file: Path, prompt: int, count: int) -> float:
    options = {"-m": file, "-t": usable_cores(), "-d": prompt, "-p": 0, "-n": count, "-r": 1, "-o": "json"}
    command = [str(llama_bench), *(str(word) for pair in options.items() for word in pair)]
    (result,) = json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    return float(result["avg_ts"])
