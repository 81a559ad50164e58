"""Stable Diffusion 1.5's U-Net and image decoder, after Rombach and others (arXiv:2112.10752)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

LATENT_FEATURES = 4
PROMPT_TOKENS = 77
PROMPT_WIDTH = 768
STEPS = 1000
TIME_WIDTH = 1280
GROUPS = 32


def normed_convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.GroupNorm(GROUPS, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1))


def doubling(width: int) -> nn.Module:
    return nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(width, width, 3, padding=1))


def as_tokens(image: Tensor) -> Tensor:
    return image.flatten(2).transpose(1, 2)


def as_image(tokens: Tensor, like: Tensor) -> Tensor:
    return tokens.transpose(1, 2).reshape(like.shape)


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, is_timed: bool = False) -> None:
        super().__init__()
        self.first = normed_convolution(inputs, outputs)
        if is_timed:
            self.shift = nn.Sequential(nn.SiLU(), nn.Linear(TIME_WIDTH, outputs))
        self.second = normed_convolution(outputs, outputs)
        self.bypass = nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity()

    def forward(self, image: Tensor, time: Tensor | None = None) -> Tensor:
        inner = self.first(image)
        if time is not None:
            inner = inner + self.shift(time)[:, :, None, None]
        return self.bypass(image) + self.second(inner)


class Attention(nn.Module):
    def __init__(self, width: int, source_width: int, heads: int, bias: bool = False) -> None:
        super().__init__()
        self.head_shape = (heads, width // heads)
        self.query = nn.Linear(width, width, bias)
        self.key = nn.Linear(source_width, width, bias)
        self.value = nn.Linear(source_width, width, bias)
        self.join = nn.Linear(width, width)

    def forward(self, tokens: Tensor, source: Tensor) -> Tensor:
        parts = (self.query(tokens), self.key(source), self.value(source))
        heads = (part.view(part.shape[0], -1, *self.head_shape).transpose(1, 2) for part in parts)
        return self.join(functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2))


class Transformer(nn.Module):
    """The pixels attend to one another and to the prompt."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = nn.Sequential(nn.GroupNorm(GROUPS, width), nn.Conv2d(width, width, 1))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.to_pixels = Attention(width, width, heads=8)
        self.to_prompt = Attention(width, PROMPT_WIDTH, heads=8)
        self.widen = nn.Linear(width, 8 * width)
        self.narrow = nn.Linear(4 * width, width)
        self.leave = nn.Conv2d(width, width, 1)

    def forward(self, image: Tensor, prompt: Tensor) -> Tensor:
        tokens = as_tokens(self.enter(image))
        normed = self.norms[0](tokens)
        tokens = tokens + self.to_pixels(normed, normed)
        tokens = tokens + self.to_prompt(self.norms[1](tokens), prompt)
        values, gates = self.widen(self.norms[2](tokens)).chunk(2, -1)
        tokens = tokens + self.narrow(values * functional.gelu(gates))
        return image + self.leave(as_image(tokens, image))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, attends: bool) -> None:
        super().__init__()
        self.residual = Residual(inputs, outputs, is_timed=True)
        self.transformer = Transformer(outputs) if attends else None

    def forward(self, image: Tensor, time: Tensor, prompt: Tensor) -> Tensor:
        image = self.residual(image, time)
        return image if self.transformer is None else self.transformer(image, prompt)


class UNet(nn.Module):
    """One step of denoising."""

    def __init__(self, widths: tuple[int, ...] = (320, 640, 1280, 1280)) -> None:
        super().__init__()
        width = widths[0]
        self.frequencies = width // 2
        self.time = nn.Sequential(nn.Linear(width, TIME_WIDTH), nn.SiLU(), nn.Linear(TIME_WIDTH, TIME_WIDTH))
        self.enter = nn.Conv2d(LATENT_FEATURES, width, 3, padding=1)
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        deepest = len(widths) - 1
        skips = [width]
        for level, own in enumerate(widths):
            for _ in range(2):
                self.down.append(Block(width, own, attends=level < deepest))
                skips.append(width := own)
            if level < deepest:
                self.down.append(nn.Conv2d(width, width, 3, stride=2, padding=1))
                skips.append(width)
        self.middle = nn.ModuleList(Block(width, width, attends) for attends in (True, False))
        for level, own in reversed(list(enumerate(widths))):
            for _ in range(3):
                self.up.append(Block(width + skips.pop(), own, attends=level < deepest))
                width = own
            if level > 0:
                self.up.append(doubling(width))
        self.leave = normed_convolution(width, LATENT_FEATURES)

    def forward(self, latents: Tensor, step: Tensor, prompt: Tensor) -> Tensor:
        # The angles reach a thousand radians, so they are in f32 whatever the model's precision.
        exponents = torch.arange(self.frequencies, device=step.device).float() / self.frequencies
        angles = step[:, None].float() * torch.exp(-math.log(10000) * exponents)
        time = self.time(torch.cat([angles.cos(), angles.sin()], 1).to(latents.dtype))

        image = self.enter(latents)
        skips = [image]
        for layer in self.down:
            image = layer(image, time, prompt) if isinstance(layer, Block) else layer(image)
            skips.append(image)
        for layer in self.middle:
            image = layer(image, time, prompt)
        for layer in self.up:
            if isinstance(layer, Block):
                image = layer(torch.cat([image, skips.pop()], 1), time, prompt)
            else:
                image = layer(image)
        return self.leave(image)


class PixelAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(GROUPS, width)
        self.attention = Attention(width, width, heads=1, bias=True)

    def forward(self, image: Tensor) -> Tensor:
        tokens = as_tokens(self.norm(image))
        return image + as_image(self.attention(tokens, tokens), image)


def image_decoder(widths: tuple[int, ...] = (512, 512, 256, 128)) -> nn.Module:
    width = widths[0]
    layers = [
        nn.Conv2d(LATENT_FEATURES, LATENT_FEATURES, 1),
        nn.Conv2d(LATENT_FEATURES, width, 3, padding=1),
        Residual(width, width),
        PixelAttention(width),
        Residual(width, width),
    ]
    for level, own in enumerate(widths):
        if level > 0:
            layers.append(doubling(width))
        layers += [Residual(width, own), Residual(own, own), Residual(own, own)]
        width = own
    return nn.Sequential(*layers, normed_convolution(width, 3))
