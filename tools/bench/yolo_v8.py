"""The shapes of YOLOv8s, up to its heads' raw outputs."""

import torch
from torch import Tensor, nn

CLASSES = 80
# A distribution over 16 distances for each side of a box.
BOX_FEATURES = 4 * 16


def layer(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs), nn.SiLU()
    )


class Partial(nn.Module):
    """Half of the features go through the blocks, and every block's result is kept."""

    def __init__(self, inputs: int, width: int, blocks: int = 1, adds: bool = False) -> None:
        super().__init__()
        self.half_width = half = width // 2
        self.adds = adds
        self.enter = layer(inputs, width, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(layer(half, half, 3), layer(half, half, 3)) for _ in range(blocks)
        )
        self.join = layer((2 + blocks) * half, width, 1)

    def forward(self, image: Tensor) -> Tensor:
        parts = list(self.enter(image).split([self.half_width] * 2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]) if self.adds else block(parts[-1]))
        return self.join(torch.cat(parts, 1))


def stage(width: int, blocks: int) -> nn.Module:
    return nn.Sequential(layer(width // 2, width, 3, stride=2), Partial(width, width, blocks, adds=True))


class Pools(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = layer(width, width // 2, 1)
        self.join = layer(2 * width, width, 1)

    def forward(self, image: Tensor) -> Tensor:
        parts = [self.enter(image)]
        for _ in range(3):
            parts.append(nn.functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.join(torch.cat(parts, 1))


class Head(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(layer(inputs, width, 3), layer(width, width, 3), nn.Conv2d(width, outputs, 1))
            for width, outputs in ((64, BOX_FEATURES), (128, CLASSES))
        )

    def forward(self, image: Tensor) -> Tensor:
        return torch.cat([branch(image) for branch in self.branches], 1).flatten(2)


class YoloV8(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.to_fine = nn.Sequential(layer(3, 32, 3, stride=2), stage(64, 1), stage(128, 2))
        self.to_middle = stage(256, 2)
        self.to_coarse = nn.Sequential(stage(512, 1), Pools(512))
        self.enlarge = nn.Upsample(scale_factor=2)
        self.down = nn.ModuleList([Partial(768, 256), Partial(384, 128)])
        self.halve = nn.ModuleList(layer(width, width, 3, stride=2) for width in (128, 256))
        self.up = nn.ModuleList([Partial(384, 256), Partial(768, 512)])
        self.heads = nn.ModuleList(map(Head, (128, 256, 512)))

    def forward(self, image: Tensor) -> Tensor:
        fine = self.to_fine(image)
        middle = self.to_middle(fine)
        coarse = self.to_coarse(middle)
        middle = self.down[0](torch.cat([self.enlarge(coarse), middle], 1))
        fine = self.down[1](torch.cat([self.enlarge(middle), fine], 1))
        middle = self.up[0](torch.cat([self.halve[0](fine), middle], 1))
        coarse = self.up[1](torch.cat([self.halve[1](middle), coarse], 1))
        scales = zip(self.heads, (fine, middle, coarse), strict=True)
        return torch.cat([head(scale) for head, scale in scales], 2)
