"""An architecture with well-scaled random weights, and random inputs for it."""

import math
import random
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn

from bench.models import calibrate, random_images, randomise
from sweep.catalogue import Architecture, Shape, Signal

VOCABULARY = 2000
PADDING = 1
PRODUCTS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d)


class FirstResult(nn.Module):
    """Makes any of the models a function from one tensor to one tensor."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, values: Tensor) -> Tensor:
        others = {}
        if not values.is_floating_point():
            others["attention_mask"] = (values != PADDING).long()
            if self.model.config.is_encoder_decoder:
                others["decoder_input_ids"] = values
        results = self.model(values, **others)
        if isinstance(results, list):
            # Of detections, only the scores do not change much where two all but tie.
            return torch.stack([each["scores"] for each in results])
        return next(iter(results.values())) if isinstance(results, Mapping) else results


def draw_shapes(architecture: Architecture, draws: random.Random) -> list[Shape]:
    """Shapes to try in turn, as not every model takes every size. A batch alone stands for its own size."""
    if architecture.shapes:
        return [architecture.shapes[0]]
    few = draws.randint(1, 3)
    if architecture.size:
        return [(few, *architecture.size)]
    batch = draws.choice((1, 1, 2, 3, 4, 5, 8))
    match architecture.signal:
        case "tokens":
            return [(batch, draws.randint(8, 200))]
        case "waveform":
            return [(few, draws.randint(8_000, 32_000))]
        case "video":
            return [(few, 3, draws.randint(4, 10), draws.randint(48, 112), draws.randint(48, 112))]
    side = 32 * draws.randint(4, 8)
    return [(batch, 3, draws.randint(96, 256), draws.randint(96, 256)), (batch, 3, side, side), (batch,)]


def own_shape(architecture: Architecture, batch: int) -> Shape:
    if architecture.library == "timm":
        return (batch, *timm.models.get_pretrained_cfg(architecture.model).input_size)
    return (batch, 3, 224, 224)


def draw_input(signal: Signal, shape: Shape, generator: torch.Generator) -> Tensor:
    batch, *size = shape
    if signal == "image":
        return random_images(batch, generator, (size[-2], size[-1]))
    if signal == "tokens":
        tokens = torch.randint(3, VOCABULARY, shape, generator=generator)
        lengths = torch.randint(size[0] // 2, size[0] + 1, (batch, 1), generator=generator)
        return tokens.masked_fill(torch.arange(size[0]) >= lengths, PADDING)
    # Each item has levels of its own along each axis, or pooling would make them all look alike.
    parts = [torch.randn(shape, generator=generator)]
    for axis, length in enumerate(size):
        sizes = [length if other == axis else 1 for other in range(len(size))]
        parts.append(torch.randn(batch, *sizes, generator=generator))
    return sum(parts) / math.sqrt(len(parts))


def construct(architecture: Architecture, shape: Shape) -> nn.Module:
    name, options = architecture.model, dict(architecture.options)
    if architecture.library == "torchvision":
        return torchvision.models.get_model(name, **options)
    if architecture.library == "timm":
        defaults = timm.models.get_pretrained_cfg(name)
        if defaults.fixed_input_size and shape[1:] != tuple(defaults.input_size):
            options["img_size"] = shape[-1] if shape[-1] == shape[-2] else shape[-2:]
        return timm.create_model(name, **options)
    if architecture.signal == "tokens":
        options |= {"vocab_size": VOCABULARY, "bos_token_id": 0, "pad_token_id": PADDING, "eos_token_id": 2}
        options["use_cache"] = False
    kind = getattr(transformers, name)
    return kind(kind.config_class(**options))


def level(layer: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> Tensor:
    """A hook that rescales a product whose values are far from 1, as they get to be without norms."""
    rms = float(output.square().mean().sqrt())
    if 0.5 < rms < 2 or not 0 < rms < math.inf:
        return output
    for parameter in layer.parameters(recurse=False):
        parameter /= rms
    return layer.forward(*inputs)


def create(architecture: Architecture, shape: Shape, generator: torch.Generator) -> nn.Module:
    """Raises if the architecture does not take this shape."""
    module = FirstResult(construct(architecture, shape)).eval()
    samples = draw_input(
        architecture.signal, (8 if architecture.signal == "image" else 2, *shape[1:]), generator
    )
    with torch.no_grad(), ExitStack() as hooks:
        randomise(module, norm_shift=1)
        for layer in module.modules():
            if isinstance(layer, PRODUCTS):
                hooks.enter_context(layer.register_forward_hook(level))
        calibrate(module, samples)
    return module
