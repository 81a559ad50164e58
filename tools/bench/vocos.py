"""The vocoder Vocos, as Siuzdak describes it (arXiv:2306.00814), up to the spectrum's logarithm and phase."""

import torch
from torch import Tensor, nn

MEL_BANDS = 100
WIDTH = 512
FRAME_SAMPLES = 1024


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.along_time = nn.Conv1d(WIDTH, WIDTH, 7, padding=3, groups=WIDTH)
        self.mix = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH), nn.GELU(), nn.Linear(3 * WIDTH, WIDTH)
        )
        self.scale = nn.Parameter(torch.ones(WIDTH))

    def forward(self, frames: Tensor) -> Tensor:
        return frames + (self.scale * self.mix(self.along_time(frames).transpose(1, 2))).transpose(1, 2)


class Vocos(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Conv1d(MEL_BANDS, WIDTH, 7, padding=3)
        self.norm = nn.LayerNorm(WIDTH)
        self.blocks = nn.Sequential(*(Block() for _ in range(8)))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, FRAME_SAMPLES + 2))

    def forward(self, mel: Tensor) -> Tensor:
        frames = self.norm(self.enter(mel).transpose(1, 2)).transpose(1, 2)
        return self.head(self.blocks(frames).transpose(1, 2))
