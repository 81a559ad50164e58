"""YOLOv4, as Bochkovskiy, Wang and Liao describe it (arXiv:2004.10934), up to its heads' raw outputs."""

import torch
from torch import Tensor, nn

# Three anchors, each with a box, an objectness and COCO's classes.
HEAD_FEATURES = 3 * (4 + 1 + 80)


def layer(inputs: int, outputs: int, size: int, stride: int = 1, mish: bool = False) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.Mish() if mish else nn.LeakyReLU(0.1),
    )


def alternating(inputs: int, width: int, count: int) -> nn.Module:
    """Layers of 1x1 to `width` features and of 3x3 to twice as many, in turns."""
    rest = [
        layer(width, 2 * width, 3) if index % 2 else layer(2 * width, width, 1) for index in range(1, count)
    ]
    return nn.Sequential(layer(inputs, width, 1), *rest)


class Stage(nn.Module):
    """Halves the image, and sends only part of its features through the residual blocks."""

    def __init__(self, inputs: int, width: int, blocks: int) -> None:
        super().__init__()
        part = width if blocks == 1 else inputs
        self.halve = layer(inputs, width, 3, stride=2, mish=True)
        self.bypass = layer(width, part, 1, mish=True)
        self.enter = layer(width, part, 1, mish=True)
        self.blocks = nn.ModuleList(
            nn.Sequential(layer(part, inputs, 1, mish=True), layer(inputs, part, 3, mish=True))
            for _ in range(blocks)
        )
        self.leave = layer(part, part, 1, mish=True)
        self.join = layer(2 * part, width, 1, mish=True)

    def forward(self, image: Tensor) -> Tensor:
        halved = self.halve(image)
        inner = self.enter(halved)
        for block in self.blocks:
            inner = inner + block(inner)
        return self.join(torch.cat([self.leave(inner), self.bypass(halved)], 1))


class Meeting(nn.Module):
    """Where two scales of the pyramid meet."""

    def __init__(self, own: nn.Module, other: nn.Module, width: int) -> None:
        super().__init__()
        self.own = own
        self.other = other
        self.mix = alternating(2 * width, width, 5)

    def forward(self, own: Tensor, other: Tensor) -> Tensor:
        return self.mix(torch.cat([self.own(own), self.other(other)], 1))


def from_coarser(width: int) -> Meeting:
    enlarge = nn.Sequential(layer(2 * width, width, 1), nn.Upsample(scale_factor=2))
    return Meeting(layer(2 * width, width, 1), enlarge, width)


def from_finer(width: int) -> Meeting:
    return Meeting(nn.Identity(), layer(width // 2, width, 3, stride=2), width)


class YoloV4(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.to_fine = nn.Sequential(
            layer(3, 32, 3, mish=True), Stage(32, 64, 1), Stage(64, 128, 2), Stage(128, 256, 8)
        )
        self.to_middle = Stage(256, 512, 8)
        self.to_coarse = nn.Sequential(Stage(512, 1024, 4), alternating(1024, 512, 3))
        self.pools = nn.ModuleList(nn.MaxPool2d(size, 1, size // 2) for size in (13, 9, 5))
        self.after_pools = alternating(2048, 512, 3)
        self.down = nn.ModuleList([from_coarser(256), from_coarser(128)])
        self.up = nn.ModuleList([from_finer(256), from_finer(512)])
        self.heads = nn.ModuleList(
            nn.Sequential(layer(width, 2 * width, 3), nn.Conv2d(2 * width, HEAD_FEATURES, 1))
            for width in (128, 256, 512)
        )

    def forward(self, image: Tensor) -> Tensor:
        fine = self.to_fine(image)
        middle = self.to_middle(fine)
        coarse = self.to_coarse(middle)
        coarse = self.after_pools(torch.cat([*(pool(coarse) for pool in self.pools), coarse], 1))
        middle = self.down[0](middle, coarse)
        fine = self.down[1](fine, middle)
        middle = self.up[0](middle, fine)
        coarse = self.up[1](coarse, middle)
        scales = zip(self.heads, (fine, middle, coarse), strict=True)
        return torch.cat([head(scale).flatten(2) for head, scale in scales], 2)
