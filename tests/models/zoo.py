"""Whole models as their exporters write them, with inputs and ONNX Runtime's outputs.

Usage: PYTHONPATH=tools python tests/models/zoo.py FOLDER [NAME...]

Fills FOLDER ahead of `pytest --zoo FOLDER`, which then needs no network.
"""

import shutil
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from bench import models

Inputs = dict[str, Tensor]
SENTENCES = ["The quick brown fox jumps over the lazy dog, and then it runs home.", "A short one."]


class Selected(nn.Module):
    """A model that takes its inputs by position, and gives some of its named results."""

    def __init__(self, model: nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model = model
        self.inputs = inputs
        self.outputs = outputs

    def forward(self, *values: Tensor) -> Tensor | tuple[Tensor, ...]:
        results = self.model(**dict(zip(self.inputs, values, strict=True)))
        selected = tuple(results[name] for name in self.outputs)
        return selected if len(selected) > 1 else selected[0]


@dataclass(frozen=True)
class Export:
    module: nn.Module
    inputs: Inputs
    outputs: list[str]
    symbols: dict[int, str] = field(default_factory=dict)  # The inputs' axes that may have any size.

    def write(self, file: Path, dynamo: bool) -> None:
        if dynamo:
            shapes = tuple(dict.fromkeys(self.symbols, torch.export.Dim.DYNAMIC) for _ in self.inputs)
            options = {"dynamic_shapes": (shapes,) if isinstance(self.module, Selected) else shapes}
        else:
            options = {"dynamic_axes": dict.fromkeys(self.inputs, self.symbols), "opset_version": 17}
        torch.onnx.export(
            self.module.eval(),
            tuple(self.inputs.values()),
            str(file),
            input_names=list(self.inputs),
            output_names=self.outputs,
            dynamo=dynamo,
            verbose=False,
            **options,
        )


def images(batch: int) -> Tensor:
    return models.random_images(batch, torch.Generator().manual_seed(0))


def tokens(repository: str) -> Inputs:
    import transformers

    encoded = transformers.AutoTokenizer.from_pretrained(repository)(SENTENCES, padding=True)
    return {name: torch.tensor(encoded[name]) for name in ("input_ids", "attention_mask", "token_type_ids")}


def minilm(file: Path) -> Inputs:
    import huggingface_hub

    repository = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(huggingface_hub.hf_hub_download(repository, "onnx/model.onnx"), file)
    return tokens(repository)


def bert() -> Export:
    import transformers

    repository = "google-bert/bert-base-uncased"
    inputs, outputs = tokens(repository), ["last_hidden_state", "pooler_output"]
    model = transformers.BertModel.from_pretrained(repository)
    return Export(Selected(model, list(inputs), outputs), inputs, outputs, {0: "batch", 1: "tokens"})


def vit() -> Export:
    import transformers

    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return Export(Selected(model, ["pixel_values"], ["logits"]), {"image": images(1)}, ["logits"])


def detr() -> Export:
    import transformers

    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    image, outputs = nn.functional.interpolate(images(1), (250, 333)), ["logits", "pred_boxes"]
    return Export(Selected(model, ["pixel_values"], outputs), {"image": image}, outputs, {2: "y", 3: "x"})


def whisper_encoder() -> Export:
    import transformers

    repository, rate, outputs = "openai/whisper-tiny", 16000, ["last_hidden_state"]
    seconds = np.arange(10 * rate) / rate
    chirp = np.sin(2 * np.pi * (100 + 150 * seconds) * seconds)
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(repository)
    inputs = {"input_features": extractor(chirp, sampling_rate=rate, return_tensors="pt").input_features}
    model = transformers.WhisperModel.from_pretrained(repository).encoder
    return Export(Selected(model, list(inputs), outputs), inputs, outputs)


def with_random_weights(construct: Callable[[], nn.Module]) -> Export:
    module = models.create(models.Model("", construct), "cpu")
    return Export(module, {"image": images(2)}, ["logits"], {0: "batch"})


def classifier(name: str) -> Callable[[], Export]:
    return partial(with_random_weights, partial(models.torchvision_model, name))


def deeplab() -> Export:
    import torchvision

    def construct() -> nn.Module:
        return Selected(
            torchvision.models.segmentation.deeplabv3_resnet50(weights_backbone=None), ["x"], ["out"]
        )

    return Export(with_random_weights(construct).module, {"image": images(1)}, ["logits"])


def exported(describe: Callable[[], Export], dynamo: bool) -> Callable[[Path], Inputs]:
    def write(file: Path) -> Inputs:
        export = describe()
        # The fused form of nn.MultiheadAttention has no ONNX counterpart.
        torch.backends.mha.set_fastpath_enabled(False)
        with warnings.catch_warnings(action="ignore"):
            export.write(file, dynamo)
        return export.inputs

    return write


# Each of these writes a model to the file, and returns inputs for it.
PRETRAINED = {
    "minilm": minilm,
    "bert": exported(bert, dynamo=True),
    "vit": exported(vit, dynamo=False),
    "detr": exported(detr, dynamo=False),
    "whisper_encoder": exported(whisper_encoder, dynamo=True),
}
RANDOM = {
    "efficientnet_b0": exported(classifier("efficientnet_b0"), dynamo=False),
    "mobilenet_v3": exported(classifier("mobilenet_v3_large"), dynamo=True),
    "convnext_tiny": exported(classifier("convnext_tiny"), dynamo=True),
    "densenet121": exported(classifier("densenet121"), dynamo=False),
    "shufflenet_v2": exported(classifier("shufflenet_v2_x1_0"), dynamo=False),
    "swin_t": exported(classifier("swin_t"), dynamo=False),
    "deeplab_v3": exported(deeplab, dynamo=True),
}
WRITERS = PRETRAINED | RANDOM
CLASSIFIERS = {"vit", *RANDOM} - {"deeplab_v3"}


def prepare(name: str, zoo: Path) -> Path:
    """The model's folder, made if it is missing: model.onnx, inputs/NAME.npy and outputs/NAME.npy."""
    folder = zoo / name
    if folder.exists():
        return folder
    unfinished = folder.with_suffix(".unfinished")
    unfinished.mkdir(parents=True, exist_ok=True)
    inputs = {key: values.numpy() for key, values in WRITERS[name](unfinished / "model.onnx").items()}
    session = onnxruntime.InferenceSession(unfinished / "model.onnx", providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, session.run(names, inputs), strict=True))
    for kind, tensors in (("inputs", inputs), ("outputs", outputs)):
        (unfinished / kind).mkdir(exist_ok=True)
        for key, values in tensors.items():
            np.save(unfinished / kind / f"{key}.npy", values)
    return unfinished.replace(folder)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(WRITERS):
        sys.exit(f"{__doc__}\nThe names are {', '.join(WRITERS)}.")
    for chosen in sys.argv[2:] or WRITERS:
        print(prepare(chosen, Path(sys.argv[1])), flush=True)
