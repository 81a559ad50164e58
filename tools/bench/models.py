"""The benchmark's models, with random weights under which a wrong result shows.

A framework's default weights would make the output check empty: MobileNetV2's logits come out near 1e-9,
and ConvNeXt's layer scale of 1e-6 hides every block.
"""

import math
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from bench.yolo import YoloV4

IMAGE_SIZE = 224
TOKENS = 128
VOCABULARY = 30522
TIME_STEPS = 200
RECURRENT_WIDTH = 256

RMS_RANGE = (0.01, 100.0)
# The outputs for two inputs must differ by ten times the error that f16 is allowed.
LEAST_INPUT_EFFECT = 0.1

BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
# What the libraries call a parameter that multiplies a branch or a feature.
SCALE_NAME = re.compile(r"(layer_?scale|scale|gain|gamma|lambda|temperature|ls)(_?\d|_parameter)?")


def random_images(batch: int, generator: torch.Generator, size: int | tuple[int, int] = IMAGE_SIZE) -> Tensor:
    """Noise at several scales. Global pooling would make all images of plain noise look alike."""
    cells = ((1, 1), (4, 4), (16, 16), (size, size) if isinstance(size, int) else size)
    octaves = (torch.randn(batch, 3, *counts, generator=generator) for counts in cells)
    enlarged = [nn.functional.interpolate(octave, size) for octave in octaves]
    return torch.stack(enlarged).sum(0) / math.sqrt(len(cells))


def random_tokens(batch: int, generator: torch.Generator) -> Tensor:
    return torch.randint(VOCABULARY, (batch, TOKENS), generator=generator)


def random_series(batch: int, generator: torch.Generator) -> Tensor:
    return torch.randn(batch, TIME_STEPS, RECURRENT_WIDTH, generator=generator)


# torchvision and transformers take seconds to import, so each is imported only for its own models.
def torchvision_model(name: str) -> nn.Module:
    import torchvision

    return torchvision.models.get_model(name)


class Bert(nn.Module):
    """From token ids, without padding, to the last hidden state."""

    def __init__(self, layers: int, width: int) -> None:
        import transformers

        super().__init__()
        config = transformers.BertConfig(
            vocab_size=VOCABULARY, num_hidden_layers=layers, hidden_size=width, intermediate_size=4 * width
        )
        model = transformers.BertModel(config, add_pooling_layer=False)
        self.embeddings = model.embeddings
        self.encoder = model.encoder

    def forward(self, input_ids: Tensor) -> Tensor:
        return self.encoder(self.embeddings(input_ids)).last_hidden_state


class Lstm(nn.Module):
    """Two bidirectional layers. On a GPU, PyTorch hands them to cuDNN whole."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.LSTM(RECURRENT_WIDTH, RECURRENT_WIDTH, 2, batch_first=True, bidirectional=True)

    def forward(self, series: Tensor) -> Tensor:
        return self.layers(series)[0]


@dataclass(frozen=True)
class Model:
    title: str
    construct: Callable[[], nn.Module]
    draw_input: Callable[[int, torch.Generator], Tensor] = random_images
    input_name: str = "image"
    output_name: str = "logits"
    has_i8: bool = False
    # Centred on the ReLU's kink, a deep random network is chaotic: rounding to f16 alone would exceed the
    # tolerance. The deeper it is, the further off its batch norms must put it.
    norm_shift: float = 0.5

    def random_input(self, batch: int, seed: int) -> Tensor:
        return self.draw_input(batch, torch.Generator().manual_seed(seed))


def _vision(title: str, name: str, has_i8: bool = False) -> Model:
    return Model(title, partial(torchvision_model, name), has_i8=has_i8)


def _text(title: str, layers: int, width: int) -> Model:
    return Model(
        f"{title}, {TOKENS} tokens", partial(Bert, layers, width), random_tokens, "input_ids", "hidden"
    )


MODELS = {
    "resnet50": _vision("ResNet-50", "resnet50", has_i8=True),
    "mobilenet_v2": _vision("MobileNetV2", "mobilenet_v2", has_i8=True),
    "resnet18": _vision("ResNet-18", "resnet18", has_i8=True),
    "efficientnet_b0": _vision("EfficientNet-B0", "efficientnet_b0"),
    "convnext_tiny": _vision("ConvNeXt-T", "convnext_tiny"),
    "vit_b_16": _vision("ViT-B/16", "vit_b_16"),
    "bert_base": _text("BERT-base", layers=12, width=768),
    "minilm": _text("MiniLM-L6", layers=6, width=384),
    "lstm": Model(f"BiLSTM, 2 layers, {TIME_STEPS} steps", Lstm, random_series, "series", "hidden"),
    "yolov4": Model(
        "YOLOv4, 416 pixels", YoloV4, partial(random_images, size=416), output_name="heads", norm_shift=1
    ),
}


def randomise(module: nn.Module, norm_shift: float = 0.5) -> None:
    """Draws every parameter anew, at a scale that keeps activations near 1."""
    for layer in module.modules():
        for name, parameter in layer.named_parameters(recurse=False):
            if SCALE_NAME.fullmatch(name) or (name == "weight" and parameter.ndim == 1):
                parameter.uniform_(0.75, 1.25)
            elif isinstance(layer, BATCH_NORMS):
                parameter.normal_(norm_shift, 0.25)
            elif name.endswith("weight") or name.startswith(("weight_ih", "weight_hh")):
                parameter.normal_(0, 1 / math.sqrt(parameter[0].numel()))
            else:
                parameter.normal_(0, 0.1)


def calibrate(module: nn.Module, *inputs: Tensor) -> None:
    """Runs the module once, and sets each batch norm's statistics to those of what reaches it."""
    norms = [layer for layer in module.modules() if isinstance(layer, BATCH_NORMS)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    module(*inputs)
    module.eval()


def relative_error(actual: Tensor, expected: Tensor) -> float:
    """The L2 norm of the difference, over that of `expected`."""
    if actual.shape != expected.shape:
        raise ValueError(f"the output's shape is {tuple(actual.shape)}, not {tuple(expected.shape)}")
    return float((actual.double() - expected.double()).norm() / expected.double().norm())


def verify(module: nn.Module, pair: Tensor, kinds: tuple[type[nn.Module], ...] = (nn.Module,)) -> None:
    """Raises unless these kinds of layer give values of a sound size, and the result follows the input."""

    def check_size(name: str, _layer: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor):
            rms = float(output.square().mean().sqrt())
            if not RMS_RANGE[0] < rms < RMS_RANGE[1]:
                raise ValueError(f"layer '{name}' has an RMS of {rms:.3g}, outside {RMS_RANGE}")

    with ExitStack() as hooks:
        for name, layer in module.named_modules():
            if isinstance(layer, kinds):
                hooks.enter_context(layer.register_forward_hook(partial(check_size, name)))
        first, second = module(pair)
    effect = relative_error(first, second)
    if not effect > LEAST_INPUT_EFFECT:
        raise ValueError(f"the outputs for two inputs differ by {effect:.3g}, under {LEAST_INPUT_EFFECT}")


def create(model: Model, device: str) -> nn.Module:
    """The model with meaningful random weights, the same on every device but for rounding."""
    module = model.construct().eval()
    torch.manual_seed(0)
    with torch.no_grad():
        randomise(module, model.norm_shift)
        module.to(device)
        calibrate(module, model.random_input(batch=16, seed=1).to(device))
        verify(module, model.random_input(batch=2, seed=2).to(device))
    return module
