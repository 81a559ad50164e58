"""Exports without their large weights, for a machine that cannot download them.

Of each large tensor a sample travels, and the stand-in's values are drawn from that.
"""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto

from bench.decoder_models import PERIOD, write_outside

LARGE = 4096  # Elements.
SAMPLE = 256
# The types of weights, and words of their sizes. Booleans and wide integers are masks and positions.
WORDS = {TensorProto.FLOAT: "u4", TensorProto.FLOAT16: "u2", TensorProto.INT8: "u1", TensorProto.UINT8: "u1"}


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def large_weights(model: onnx.ModelProto) -> Iterator[tuple[TensorProto, NDArray[Any]]]:
    for graph in graphs_in(model.graph):
        for tensor in graph.initializer:
            if tensor.data_type in WORDS and math.prod(tensor.dims) > LARGE and tensor.HasField("raw_data"):
                yield tensor, np.frombuffer(tensor.raw_data, WORDS[tensor.data_type])


def model_files(folder: Path) -> list[Path]:
    """Any encoder, and then the decoder."""
    if (folder / "model.onnx").exists():
        return [folder / "model.onnx"]
    return [folder / "encoder_model.onnx", folder / "decoder_model_merged.onnx"]


def strip(folder: Path, archive: Path) -> None:
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for file in folder.glob("*config.json"):
            packed.write(file, file.name)
        for file in model_files(folder):
            model = onnx.load(file)
            for tensor, words in large_weights(model):
                tensor.raw_data = np.random.default_rng(0).choice(words, SAMPLE).tobytes()
            packed.writestr(file.name, model.SerializeToString())


def fill(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(folder)
    draws = np.random.default_rng(0)
    for file in model_files(folder):
        model = onnx.load(file)
        with file.with_suffix(".onnx.data").open("wb") as weights:
            for tensor, sample in large_weights(model):
                count = math.prod(tensor.dims)
                period = draws.choice(sample, min(count, PERIOD))
                tensor.ClearField("raw_data")
                write_outside(tensor, period, count, weights)
        onnx.save(model, file)
