"""Models whose inputs change in shape from call to call, and the calls that the benchmark makes of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from bench.library_models import VOCABULARY, FirstOutput, torchvision_model
from bench.models import random_images

Call = dict[str, Tensor]
Axes = dict[str, dict[int, str]]

_TEXT = {0: "batch", 1: "length"}


def detr() -> nn.Module:
    import transformers

    backbone = transformers.ResNetConfig(out_features=["stage4"])
    config = transformers.DetrConfig(backbone_config=backbone, num_labels=91)
    return FirstOutput(transformers.DetrForObjectDetection(config), "pixel_values")


def wav2vec2() -> nn.Module:
    import transformers

    return FirstOutput(transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config()), "input_values")


def minilm() -> nn.Module:
    import transformers

    config = transformers.BertConfig(num_hidden_layers=6, hidden_size=384, intermediate_size=1536)
    return FirstOutput(transformers.BertModel(config, add_pooling_layer=False), "input_ids", "attention_mask")


class UNet(nn.Module):
    """It takes images of any size, as each enlarged map is padded to that of its skip connection."""

    WIDTHS = (32, 64, 128, 256, 512)

    def __init__(self) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Module:
            layers: list[nn.Module] = []
            for width in (inputs, outputs):
                layers += [nn.Conv2d(width, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
            return nn.Sequential(*layers)

        self.down = nn.ModuleList(map(block, (3, *self.WIDTHS), self.WIDTHS))
        narrower = self.WIDTHS[-2::-1]
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in narrower)
        self.up = nn.ModuleList(block(2 * width, width) for width in narrower)
        self.classes = nn.Conv2d(self.WIDTHS[0], 4, 1)

    def forward(self, image: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2) if skips else image))
        x = skips.pop()
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x, skip = enlarge(x), skips.pop()
            x = nn.functional.pad(x, (0, skip.shape[3] - x.shape[3], 0, skip.shape[2] - x.shape[2]))
            x = block(torch.cat([skip, x], 1))
        result: Tensor = self.classes(x)
        return result


class Llama(nn.Module):
    """A decoder that takes its past keys and values, and gives them on, longer."""

    def __init__(self, **sizes: Any) -> None:
        import transformers

        super().__init__()
        self.model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes))

    def forward(self, tokens: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        import transformers

        cache: Any = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(tokens, mask, positions, cache, use_cache=True).logits
        return logits, *(state for layer in cache.layers for state in (layer.keys, layer.values))


def states_of(layers: int) -> tuple[str, ...]:
    return tuple(f"{layer}.{kind}" for layer in range(layers) for kind in ("key", "value"))


def decoder_axes(states: tuple[str, ...]) -> Axes:
    text = {"tokens": _TEXT, "mask": {0: "batch", 1: "total"}, "positions": _TEXT}
    return text | {f"past.{name}": {0: "batch", 2: "past"} for name in states}


_SMOLLM2_STATES = states_of(30)


def smollm2() -> nn.Module:
    return Llama(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
    )


def _between(low: int, high: int, generator: torch.Generator) -> int:
    return int(torch.randint(low, high + 1, (), generator=generator))


def images(most_batch: int, low: int, high: int) -> Callable[[torch.Generator], Iterator[Call]]:
    def calls(generator: torch.Generator) -> Iterator[Call]:
        while True:
            size = (_between(low, high, generator), _between(low, high, generator))
            yield {"image": random_images(_between(1, most_batch, generator), generator, size)}

    return calls


def clips(generator: torch.Generator) -> Iterator[Call]:
    while True:
        yield {"samples": torch.randn(1, _between(8000, 48000, generator), generator=generator)}


def sentences(generator: torch.Generator) -> Iterator[Call]:
    while True:
        batch, length = _between(1, 8, generator), _between(4, 128, generator)
        lengths = torch.randint(2, length + 1, (batch, 1), generator=generator)
        yield {
            "tokens": torch.randint(VOCABULARY, (batch, length), generator=generator),
            "mask": (torch.arange(length) < lengths).long(),
        }


def decoding(generator: torch.Generator, prompt: int = 12, past: int = 0) -> Iterator[Call]:
    """A prompt, and then one token at a time. Only the first call has its past."""
    for total in count(past + prompt):
        is_first = total == past + prompt
        new = prompt if is_first else 1
        call = {
            "tokens": torch.randint(VOCABULARY, (1, new), generator=generator),
            "mask": torch.ones(1, total, dtype=torch.long),
            "positions": torch.arange(total - new, total)[None],
        }
        states = _SMOLLM2_STATES if is_first else ()
        yield call | {f"past.{name}": torch.randn(1, 3, past, 64, generator=generator) for name in states}


@dataclass(frozen=True)
class ShapeModel:
    title: str
    construct: Callable[[], nn.Module]
    calls: Callable[[torch.Generator], Iterator[Call]]
    axes: Axes
    outputs: tuple[str, ...] = ("result",)
    # What the exporter traces, where the first call would take a path of its own.
    example: Callable[[torch.Generator], Iterator[Call]] | None = None


_IMAGE: Axes = {"image": {0: "batch", 2: "height", 3: "width"}}

SHAPE_MODELS = {
    "resnet50": ShapeModel("ResNet-50", lambda: torchvision_model("resnet50"), images(4, 96, 288), _IMAGE),
    "detr": ShapeModel("DETR", detr, images(1, 192, 400), _IMAGE),
    "wav2vec2": ShapeModel("wav2vec2-base", wav2vec2, clips, {"samples": _TEXT}),
    "unet": ShapeModel("U-Net", UNet, images(1, 64, 224), _IMAGE),
    "minilm": ShapeModel("MiniLM-L6", minilm, sentences, {"tokens": _TEXT, "mask": _TEXT}),
    "smollm2": ShapeModel(
        "SmolLM2-135M",
        smollm2,
        decoding,
        decoder_axes(_SMOLLM2_STATES),
        ("logits", *(f"present.{name}" for name in _SMOLLM2_STATES)),
        lambda generator: decoding(generator, prompt=3, past=5),
    ),
}
