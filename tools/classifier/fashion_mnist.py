"""Reads Fashion-MNIST as Debian's dataset-fashion-mnist installs it."""

import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FOLDER = Path("/usr/share/datasets/fashion-mnist")
SIZE = 28


def _read(file: Path, header_bytes: int) -> NDArray[np.uint8]:
    return np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=header_bytes)


def load(part: str, folder: Path = FOLDER) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The images of "train" or "t10k", as count x 1 x 28 x 28 values from 0 to 1, and their classes."""
    pixels = _read(folder / f"{part}-images-idx3-ubyte.gz", header_bytes=16)
    classes = _read(folder / f"{part}-labels-idx1-ubyte.gz", header_bytes=8)
    return (pixels.reshape(-1, 1, SIZE, SIZE) / 255).astype(np.float32), classes.astype(np.int64)
