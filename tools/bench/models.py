"""The benchmark's models, with random weights under which a wrong result shows.

A framework's default weights would make the output check empty: MobileNetV2's logits come out near 1e-9,
and ConvNeXt's layer scale of 1e-6 hides every block.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor, nn

from bench import diffusion, library_models, super_resolution, vocos
from bench.library_models import VOCABULARY, Bert, torchvision_model
from bench.yolo import YoloV4
from bench.yolo_v8 import YoloV8

IMAGE_SIZE = 224
TOKENS = 128
TIME_STEPS = 200
RECURRENT_WIDTH = 256

RMS_RANGE = (0.01, 100.0)
# The outputs for two inputs must differ by ten times the error that f16 is allowed.
LEAST_INPUT_EFFECT = 0.1

BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
# What the libraries call a parameter that multiplies a branch or a feature.
SCALE_NAME = re.compile(r"(layer_?scale|scale|gain|alpha|gamma|lambda|temperature|ls)(_?\d|_parameter)?")

# From a batch size to random values.
Draw = Callable[[int, torch.Generator], Tensor]


def random_images(batch: int, generator: torch.Generator, size: int | tuple[int, int] = IMAGE_SIZE) -> Tensor:
    """Noise at several scales. Global pooling would make all images of plain noise look alike."""
    cells = ((1, 1), (4, 4), (16, 16), (size, size) if isinstance(size, int) else size)
    octaves = (torch.randn(batch, 3, *counts, generator=generator) for counts in cells)
    enlarged = [nn.functional.interpolate(octave, size) for octave in octaves]
    return torch.stack(enlarged).sum(0) / math.sqrt(len(cells))


def images(size: int | tuple[int, int]) -> Draw:
    return partial(random_images, size=size)


def clips(frames: int, size: int) -> Draw:
    """Each has a scene of its own, behind what changes from frame to frame."""

    def draw(batch: int, generator: torch.Generator) -> Tensor:
        scene, *changes = (random_images(batch, generator, size) for _ in range(frames + 1))
        return (scene[:, :, None] + torch.stack(changes, 2)) / math.sqrt(2)

    return draw


def noise(*shape: int) -> Draw:
    return lambda batch, generator: torch.randn(batch, *shape, generator=generator)


def integers(limit: int, *shape: int) -> Draw:
    return lambda batch, generator: torch.randint(limit, (batch, *shape), generator=generator)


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
    draw_input: Draw = random_images
    input_name: str = "image"
    output_name: str = "logits"
    # A smaller input, on which it is calibrated and traced.
    draw_sample: Draw | None = None
    # The inputs after the first, by name.
    conditions: Mapping[str, Draw] = field(default_factory=dict)
    has_i8: bool = False
    # Centred on the ReLU's kink, a deep random network is chaotic: rounding to f16 alone would exceed the
    # tolerance. The deeper it is, the further off its batch norms must put it.
    norm_shift: float = 0.5
    # Factors for the parameters whose names match, where a long chain of sums would grow or become chaotic.
    gains: Mapping[str, float] = field(default_factory=dict)

    def random_input(self, batch: int, seed: int) -> Tensor:
        return self.random_inputs(batch, seed)[self.input_name]

    def random_inputs(self, batch: int, seed: int, is_sample: bool = False) -> dict[str, Tensor]:
        first = self.draw_sample if is_sample and self.draw_sample else self.draw_input
        generator = torch.Generator().manual_seed(seed)
        draws = {self.input_name: first, **self.conditions}
        return {name: draw(batch, generator) for name, draw in draws.items()}


def _vision(title: str, name: str, has_i8: bool = False) -> Model:
    return Model(title, partial(torchvision_model, name), has_i8=has_i8)


def _text(
    title: str, construct: Callable[[], nn.Module], tokens: int = TOKENS, sample: int = TOKENS
) -> Model:
    return Model(
        f"{title}, {tokens:,} tokens",
        construct,
        integers(VOCABULARY, tokens),
        "input_ids",
        "hidden",
        draw_sample=integers(VOCABULARY, sample),
    )


MODELS = {
    "resnet50": _vision("ResNet-50", "resnet50", has_i8=True),
    "mobilenet_v2": _vision("MobileNetV2", "mobilenet_v2", has_i8=True),
    "resnet18": _vision("ResNet-18", "resnet18", has_i8=True),
    "efficientnet_b0": _vision("EfficientNet-B0", "efficientnet_b0"),
    "efficientnet_v2_s": Model(
        "EfficientNetV2-S, 384 pixels", partial(torchvision_model, "efficientnet_v2_s"), images(384)
    ),
    "convnext_tiny": _vision("ConvNeXt-T", "convnext_tiny"),
    "vit_b_16": _vision("ViT-B/16", "vit_b_16"),
    "swin_t": _vision("Swin-T", "swin_t"),
    "yolov4": Model("YOLOv4, 416 pixels", YoloV4, images(416), output_name="heads", norm_shift=1),
    "yolov8s": Model("YOLOv8s, 640 pixels", YoloV8, images(640), output_name="heads", norm_shift=1),
    "deeplabv3": Model(
        "DeepLabV3, 520 pixels", library_models.deeplabv3, images(520), draw_sample=images(160), norm_shift=1
    ),
    "segformer_b2": Model(
        "SegFormer-B2, 512 pixels", library_models.segformer_b2, images(512), draw_sample=images(128)
    ),
    "edsr": Model(
        "EDSR, from 480x270",
        super_resolution.edsr,
        images((270, 480)),
        output_name="enlarged",
        draw_sample=images(48),
    ),
    "real_esrgan": Model(
        "Real-ESRGAN, from 256 pixels",
        super_resolution.real_esrgan,
        images(256),
        output_name="enlarged",
        draw_sample=images(32),
        gains={r"0\..*": 0.1},
    ),
    "sd_unet": Model(
        "Stable Diffusion's U-Net, 512 pixels",
        diffusion.UNet,
        noise(diffusion.LATENT_FEATURES, 64, 64),
        "latents",
        "noise",
        draw_sample=noise(diffusion.LATENT_FEATURES, 16, 16),
        conditions={
            "step": integers(diffusion.STEPS),
            "prompt": noise(diffusion.PROMPT_TOKENS, diffusion.PROMPT_WIDTH),
        },
    ),
    "sd_decoder": Model(
        "Stable Diffusion's decoder, 512 pixels",
        diffusion.image_decoder,
        noise(diffusion.LATENT_FEATURES, 64, 64),
        "latents",
        "image",
        draw_sample=noise(diffusion.LATENT_FEATURES, 8, 8),
    ),
    "r3d_18": Model(
        "R3D-18, 16 frames of 112 pixels",
        partial(torchvision_model, "r3d_18"),
        clips(16, 112),
        "clip",
        draw_sample=clips(16, 48),
    ),
    "s3d": Model(
        "S3D, 16 frames of 224 pixels",
        partial(torchvision_model, "s3d"),
        clips(16, 224),
        "clip",
        norm_shift=1,
    ),
    "whisper_small": Model(
        "Whisper-small's encoder, 30 s",
        library_models.whisper_small_encoder,
        noise(80, 3000),
        "mel",
        "hidden",
    ),
    "fast_conformer": Model(
        "FastConformer-L, 20 s",
        library_models.fast_conformer,
        noise(2000, 80),
        "mel",
        "hidden",
        draw_sample=noise(200, 80),
        gains={r".*\.(linear2|o_proj|pointwise_conv2)\.weight": 0.5},
    ),
    "hubert_base": Model(
        "HuBERT-base, 10 s",
        library_models.hubert_base,
        noise(160_000),
        "sound",
        "hidden",
        draw_sample=noise(16_000),
    ),
    "hifi_gan": Model(
        "HiFi-GAN V1, 800 frames",
        library_models.hifi_gan,
        noise(800, 80),
        "mel",
        "waveform",
        draw_sample=noise(16, 80),
    ),
    "vocos": Model("Vocos, 800 frames", vocos.Vocos, noise(vocos.MEL_BANDS, 800), "mel", "spectrum"),
    "dac_decoder": Model(
        "Descript Audio Codec's decoder, 5 s",
        library_models.dac_decoder,
        noise(1024, 430),
        "latents",
        "waveform",
        draw_sample=noise(1024, 8),
        gains={r".*\.res_unit\d\.conv2\.weight": 0.3},
    ),
    "bert_base": _text("BERT-base", partial(Bert, layers=12, width=768)),
    "minilm": _text("MiniLM-L6", partial(Bert, layers=6, width=384)),
    "mpnet_base": _text("MPNet-base", library_models.MpNet, tokens=384),
    "modernbert_base": _text("ModernBERT-base", library_models.ModernBert, tokens=8192, sample=256),
    "lstm": Model(
        f"BiLSTM, 2 layers, {TIME_STEPS} steps", Lstm, noise(TIME_STEPS, RECURRENT_WIDTH), "series", "hidden"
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


def verify(
    module: nn.Module,
    pair: Tensor,
    kinds: tuple[type[nn.Module], ...] = (nn.Module,),
    conditions: Sequence[Tensor] = (),
) -> None:
    """Raises unless these kinds of layer give values of a sound size, and the result follows the input."""

    def check_size(name: str, _layer: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor):
            rms = float(output.square().mean().sqrt())
            if not RMS_RANGE[0] < rms < RMS_RANGE[1]:
                raise ValueError(f"layer '{name}' has an RMS of {rms:.3g}, outside {RMS_RANGE}")

    with ExitStack() as hooks:
        for name, layer in module.named_modules():
            # Dropout changes nothing, and may be handed attention's small probabilities.
            if isinstance(layer, kinds) and not isinstance(layer, nn.Dropout):
                hooks.enter_context(layer.register_forward_hook(partial(check_size, name)))
        first, second = module(pair, *conditions)
    effect = relative_error(first, second)
    if not effect > LEAST_INPUT_EFFECT:
        raise ValueError(f"the outputs for two inputs differ by {effect:.3g}, under {LEAST_INPUT_EFFECT}")


def create(model: Model, device: str) -> nn.Module:
    """The model with meaningful random weights, the same on every device but for rounding."""

    def samples(batch: int, seed: int) -> list[Tensor]:
        return [values.to(device) for values in model.random_inputs(batch, seed, is_sample=True).values()]

    module = model.construct().eval()
    torch.manual_seed(0)
    with torch.no_grad():
        randomise(module, model.norm_shift)
        for name, parameter in module.named_parameters():
            for pattern, gain in model.gains.items():
                if re.fullmatch(pattern, name):
                    parameter *= gain
        module.to(device)
        if any(isinstance(layer, BATCH_NORMS) for layer in module.modules()):
            calibrate(module, *samples(batch=16, seed=1))
        pair, *conditions = samples(batch=2, seed=2)
        verify(module, pair, conditions=conditions)
    return module
