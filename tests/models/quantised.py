"""Models as ONNX Runtime and NNCF quantise them, each beside its original and with inputs to judge it on.

Usage: PYTHONPATH=tools:tools/classifier python tests/models/quantised.py FOLDER PHOTOS [NAME...]

Fills FOLDER ahead of `pytest --zoo FOLDER`.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from PIL import Image
from torchvision import transforms

import export_timm
import fashion_mnist
import zoo

Inputs = dict[str, np.ndarray]


@dataclass(frozen=True)
class Original:
    write: Callable[[Path], object]
    # From the folder of photos, the samples to calibrate with and the inputs to judge on.
    data: Callable[[Path], tuple[list[Inputs], Inputs]]


def write_resnet50(file: Path) -> None:
    subprocess.run([sys.executable, export_timm.__file__, "resnet50.a1_in1k", file], check=True)


def crops_of_photos(photos: Path) -> tuple[list[Inputs], Inputs]:
    prepare = transforms.Compose(
        [
            transforms.RandomResizedCrop(224, scale=(0.3, 1)),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    torch.manual_seed(0)
    pictures = [Image.open(file).convert("RGB") for file in sorted(photos.iterdir())]
    crops = np.stack([prepare(pictures[index % len(pictures)]).numpy() for index in range(60)])
    return [{"image": crop[None]} for crop in crops[:30]], {"image": crops[30:]}


def garments(_photos: Path) -> tuple[list[Inputs], Inputs]:
    samples = np.split(fashion_mnist.load("train")[0][:1000], 100)
    return [{"image": sample} for sample in samples], {"image": fashion_mnist.load("t10k")[0]}


def sentences(_photos: Path) -> tuple[list[Inputs], Inputs]:
    return [], {name: values.numpy() for name, values in zoo.tokens("Xenova/all-MiniLM-L6-v2").items()}


CLASSIFIER = Path(fashion_mnist.__file__).parent / "model.onnx"
ORIGINALS = {
    "resnet50": Original(write_resnet50, crops_of_photos),
    "classifier": Original(partial(shutil.copyfile, CLASSIFIER), garments),
    "minilm": Original(zoo.minilm, sentences),
}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, samples: list[Inputs]) -> None:
        self.remaining = iter(samples)

    def get_next(self) -> Inputs | None:
        return next(self.remaining, None)


def statically(source: Path, target: Path, samples: list[Inputs], **options: object) -> None:
    quantization.quantize_static(source, target, Samples(samples), **options)


def dynamically(source: Path, target: Path, _samples: list[Inputs]) -> None:
    quantization.quantize_dynamic(source, target)


def by_nncf(source: Path, target: Path, samples: list[Inputs]) -> None:
    import nncf
    import openvino

    if target.suffix == ".onnx":
        onnx.save(nncf.quantize(onnx.load(source), nncf.Dataset(samples)), target)
    else:
        openvino.save_model(nncf.quantize(openvino.convert_model(source), nncf.Dataset(samples)), target)


def weights_by_nncf(source: Path, target: Path, _samples: list[Inputs]) -> None:
    import nncf
    import openvino

    openvino.save_model(nncf.compress_weights(openvino.convert_model(source)), target)


per_channel = partial(statically, per_channel=True)
as_operators = partial(statically, quant_format=QuantFormat.QOperator, activation_type=QuantType.QUInt8)

# By the quantised file's name, which begins with the original's.
RECIPES = {
    "resnet50.defaults.onnx": statically,
    "resnet50.per_channel.onnx": per_channel,
    "resnet50.operators.onnx": partial(as_operators, per_channel=True),
    "resnet50.nncf.xml": by_nncf,
    "resnet50.nncf.onnx": by_nncf,
    "minilm.dynamic.onnx": dynamically,
    "minilm.weights.xml": weights_by_nncf,
    "classifier.per_channel.onnx": per_channel,
    "classifier.operators.onnx": as_operators,
    "classifier.dynamic.onnx": dynamically,
    "classifier.nncf.xml": by_nncf,
}


@dataclass(frozen=True)
class Pair:
    original: Path
    quantised: Path
    inputs: Inputs


def make(name: str, folder: Path, photos: Path) -> Pair:
    """Writes what `folder` lacks."""
    family = name.partition(".")[0]
    folder = folder / "quantised"
    folder.mkdir(parents=True, exist_ok=True)
    original, quantised = folder / f"{family}.onnx", folder / name
    samples, inputs = ORIGINALS[family].data(photos)
    if not original.exists():
        ORIGINALS[family].write(original)
    if not quantised.exists():
        RECIPES[name](original, quantised, samples)
    return Pair(original, quantised, inputs)


if __name__ == "__main__":
    os.environ["CI"] = "true"  # Otherwise importing OpenVINO sends usage statistics.
    for each in sys.argv[3:] or RECIPES:
        print(make(each, Path(sys.argv[1]), Path(sys.argv[2])).quantised, flush=True)
