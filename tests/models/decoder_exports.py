"""Pretrained decoders as the public tools export and quantise them, each made once into a folder."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import onnx

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# optimum needs an older transformers than the other tests, so the exporters are installed apart.
EXPORTERS = {
    "optimum": [
        "optimum==2.3.1",
        "optimum-onnx==0.1.0",
        "transformers==4.57.6",
        "huggingface_hub==0.36.2",
        "tokenizers==0.22.2",
        *("accelerate", "certifi", "charset_normalizer", "idna", "psutil", "requests", "urllib3"),
    ],
    "genai": ["onnxruntime-genai==0.18.0"],
}


def made_once(folder: Path, make) -> Path:
    if not folder.exists():
        unfinished = folder.with_name(f"{folder.name}.unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        make(unfinished)
        unfinished.rename(folder)
    return folder


def run_exporter(exporter: str, parent: Path, *arguments: object) -> None:
    def install(folder):
        options = ["--quiet", "--no-deps", "--target", folder]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *EXPORTERS[exporter]], check=True)

    environment = os.environ | {"PYTHONPATH": str(made_once(parent / exporter, install))}
    subprocess.run([sys.executable, *map(str, arguments)], env=environment, check=True)


def by_optimum(model: str, task: str, folder: Path) -> None:
    call = f"main_export({model!r}, {str(folder)!r}, task='{task}-with-past', do_validation=False)"
    run_exporter("optimum", folder.parent, "-c", f"from optimum.exporters.onnx import main_export; {call}")


def by_genai(precision: str, folder: Path) -> None:
    options = ["-m", SMOL, "-o", folder, "-p", precision, "-e", "cpu", "-c", folder.parent / "downloads"]
    builder = "onnxruntime_genai.models.builder"
    run_exporter("genai", folder.parent, "-m", builder, *options, "--extra_options", "hf_token=false")


def in_int8(folder: Path) -> None:
    """As transformers.js does."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    source = prepare("smol", folder.parent) / "model.onnx"
    options = {"EnableSubgraph": True, "MatMulConstBOnly": True}
    quantize_dynamic(source, folder / "model.onnx", weight_type=QuantType.QInt8, extra_options=options)


def in_four_bits(folder: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    source = onnx.load(prepare("smol", folder.parent) / "model.onnx")
    quantiser = MatMulNBitsQuantizer(source, block_size=32, is_symmetric=True)
    quantiser.process()
    onnx.save(quantiser.model.model, folder / "model.onnx")


RECIPES = {
    "smol": partial(by_optimum, SMOL, "text-generation"),
    "gpt2": partial(by_optimum, "openai-community/gpt2", "text-generation"),
    "t5": partial(by_optimum, "google/flan-t5-small", "text2text-generation"),
    "whisper": partial(by_optimum, "openai/whisper-tiny", "automatic-speech-recognition"),
    "smol-genai-fp32": partial(by_genai, "fp32"),
    "smol-genai-int4": partial(by_genai, "int4"),
    "smol-int8": in_int8,
    "smol-q4": in_four_bits,
}


def prepare(name: str, parent: Path) -> Path:
    return made_once(parent / name, RECIPES[name])
