"""Networks that enlarge an image four times."""

import torch
from torch import Tensor, nn

WIDTH = 64


def convolution(inputs: int = WIDTH, outputs: int = WIDTH) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def rectified(inputs: int = WIDTH, outputs: int = WIDTH) -> nn.Module:
    return nn.Sequential(convolution(inputs, outputs), nn.LeakyReLU(0.2))


class Bypassed(nn.Module):
    def __init__(self, *layers: nn.Module, share: float = 1) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.share = share

    def forward(self, image: Tensor) -> Tensor:
        change = self.layers(image)
        return image + (change if self.share == 1 else self.share * change)


def edsr() -> nn.Module:
    """The baseline of Lim and others (arXiv:1707.02921)."""
    blocks = (Bypassed(convolution(), nn.ReLU(), convolution()) for _ in range(16))
    doublings = (nn.Sequential(convolution(outputs=4 * WIDTH), nn.PixelShuffle(2)) for _ in range(2))
    return nn.Sequential(convolution(3), Bypassed(*blocks, convolution()), *doublings, convolution(outputs=3))


class Dense(nn.Module):
    """Each layer reads the results of all before it."""

    GROWTH = 32

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(rectified(WIDTH + index * self.GROWTH, self.GROWTH) for index in range(4))
        self.join = convolution(WIDTH + 4 * self.GROWTH)

    def forward(self, image: Tensor) -> Tensor:
        parts = [image, self.layers[0](image)]
        for layer in self.layers[1:]:
            parts.append(layer(torch.cat(parts, 1)))
        return image + 0.2 * self.join(torch.cat(parts, 1))


def real_esrgan() -> nn.Module:
    """The generator of Wang and others (arXiv:2107.10833)."""
    blocks = (Bypassed(Dense(), Dense(), Dense(), share=0.2) for _ in range(23))
    doublings = (nn.Sequential(nn.Upsample(scale_factor=2), rectified()) for _ in range(2))
    return nn.Sequential(
        convolution(3), Bypassed(*blocks, convolution()), *doublings, rectified(), convolution(outputs=3)
    )
