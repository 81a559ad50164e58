"""Voices, and detectors with their post-processing inside, each with inputs that differ from call to call."""

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import torchvision
from numpy.typing import NDArray
from torch import Tensor, nn

from bench.export import export_onnx
from bench.models import calibrate, random_images, randomise

Inputs = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Subject:
    write: Callable[[Path], None]
    draw: Callable[[int], Inputs]  # From a seed.
    module: Callable[[], nn.Module] | None = None  # For PyTorch's time.
    tolerance: float = 1e-3


def download(repository: str, name: str, file: Path) -> None:
    import huggingface_hub

    shutil.copyfile(huggingface_hub.hf_hub_download(repository, name), file)


def write_kokoro(file: Path) -> None:
    download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", file)


def leave_out_phases(file: Path) -> None:
    """Kokoro takes the phases of spectra that are all rounding noise, so its samples depend on rounding."""
    model = onnx.load(file)
    (join,) = (node for node in model.graph.node if node.name.endswith("generator/Concat_3"))
    join.input[1] = join.input[0]
    onnx.save(model, file)


def write_kokoro_without_phases(file: Path) -> None:
    write_kokoro(file)
    leave_out_phases(file)


def phonemes_for_piper(seed: int) -> Inputs:
    """It wants a 0 after each, and 1 and 2 around all. The scales of its noise are 0, so that runs repeat."""
    draws = np.random.default_rng(seed)
    sounds = draws.integers(14, 40, draws.integers(30, 60))
    ids = np.concatenate([[1, 0], np.stack([sounds, 0 * sounds], 1).ravel(), [2]])
    return {
        "input": ids[None],
        "input_lengths": np.array([ids.size]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def phonemes_for_kokoro(seed: int) -> Inputs:
    draws = np.random.default_rng(seed)
    ids = np.pad(draws.integers(43, 68, draws.integers(10, 20)), 1)
    return {
        "input_ids": ids[None],
        "style": draws.normal(0, 0.15, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }


def photo(size: tuple[int, int], seed: int) -> Tensor:
    return (random_images(1, torch.Generator().manual_seed(seed), size)[0] / 4 + 0.5).clamp(0, 1)


def spread_out(
    spreads: dict[str, float], path: str, layer: Any, inputs: tuple[Tensor, ...], output: Tensor
) -> Tensor:
    """A hook that gives a layer's first outputs a mean of 0 and its spread. Saturated scores would tie."""
    if path not in spreads or output.numel() == 0:
        return output
    factor = spreads.pop(path) / float(output.std())
    layer.weight *= factor
    layer.bias.copy_((layer.bias - output.mean()) * factor)
    return layer.forward(*inputs)


def detector(name: str, size: tuple[int, int], **options: object) -> nn.Module:
    """Its weights are seeded, and scaled so that as few boxes pass its thresholds as in a trained one."""
    torch.manual_seed(0)
    module = torchvision.models.get_model(name, weights_backbone=None, **options).eval()
    spreads = {
        "rpn.head.cls_logits": 1,
        "rpn.head.bbox_pred": 0.3,
        "roi_heads.box_predictor.cls_score": 1,
        "roi_heads.box_predictor.bbox_pred": 1,
        "roi_heads.mask_predictor.mask_fcn_logits": 2,
    }
    with torch.no_grad():
        randomise(module, norm_shift=1)
        hooks = [
            layer.register_forward_hook(partial(spread_out, spreads, path))
            for path, layer in module.named_modules()
            if path in spreads
        ]
        calibrate(module, [photo(size, seed) for seed in range(100, 104)])
    for hook in hooks:
        hook.remove()
    return module


def detecting(name: str, size: tuple[int, int], **options: object) -> Subject:
    create = partial(detector, name, size, **options)

    def write(file: Path) -> None:
        module = create()
        with torch.no_grad():
            outputs = list(module([photo(size, 0)])[0])
        export_onnx(
            module,
            photo(size, 0)[None],
            file,
            input_names=["image"],
            output_names=outputs,
            opset_version=17,
            dynamo=False,
        )

    return Subject(write, lambda seed: {"image": photo(size, seed)[None].numpy()}, create)


SMALL = {"min_size": 192, "max_size": 256, "rpn_post_nms_top_n_test": 50, "box_detections_per_img": 10}
SUBJECTS = {
    "piper": Subject(
        partial(download, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
        phonemes_for_piper,
    ),
    # This one must only have the right length and be finite. The next takes sines of thousands of radians.
    "kokoro": Subject(write_kokoro, phonemes_for_kokoro, tolerance=math.inf),
    "kokoro_without_phases": Subject(write_kokoro_without_phases, phonemes_for_kokoro, tolerance=1e-2),
    "ssdlite": detecting("ssdlite320_mobilenet_v3_large", (320, 320)),
    "ssdlite_none": detecting("ssdlite320_mobilenet_v3_large", (320, 320), score_thresh=1),
    "faster_rcnn": detecting("fasterrcnn_resnet50_fpn", (800, 1066)),
    "faster_rcnn_small": detecting("fasterrcnn_resnet50_fpn", (192, 256), **SMALL),
    "faster_rcnn_none": detecting("fasterrcnn_resnet50_fpn", (192, 256), **SMALL, box_score_thresh=1),
    "mask_rcnn_small": detecting("maskrcnn_resnet50_fpn", (192, 256), **SMALL),
    "mask_rcnn_none": detecting("maskrcnn_resnet50_fpn", (192, 256), **SMALL, box_score_thresh=1),
}
