"""Finding objects in images with Darknet's detectors."""

import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clinfer import _native
from clinfer.devices import claim_drivers, open_engine, warn_of_cpu
from clinfer.progress import ProgressCallback, reported_to
from clinfer.sources import StrPath


class Detection(NamedTuple):
    class_id: int
    score: float
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in the image's pixels. It may reach beyond the image."""


class Detector:
    """Resizes images as Darknet does, runs a YOLO model, and suppresses overlapping boxes. Calls from several
    threads take turns.

    Args:
        source: A Darknet .cfg file, or a .clinfer file that was made from one.
        weights: The .weights file, unless it lies beside the .cfg.
        size: The width and height of the network's input, in place of the .cfg's.

    The other arguments are those of `Model`.
    """

    def __init__(
        self,
        source: StrPath,
        *,
        weights: StrPath | None = None,
        size: tuple[int, int] | None = None,
        device: str | None = None,
        precision: Literal["f32", "f16", "bf16"] | None = None,
        tuning: StrPath | None = None,
        trusted: bool = False,
        on_progress: ProgressCallback | None = None,
    ) -> None:
        if size is None:
            contents = _native.load(source, weights, trusted, ())
        elif Path(source).suffix.lower() == ".cfg":
            contents = _native.load_darknet(source, weights, *size)
        else:
            raise _native.InvalidInputError(f"only a .cfg file takes another size, and this is {source}")
        options = contents.options
        if precision is not None:
            options.precision = precision
        if tuning is not None:
            options.add_tuning(tuning)
        self._engine = open_engine(device or "", None, options.matrix_core == "clblast")
        warn_of_cpu(self._engine, device or "", 2)
        self._on_progress = on_progress
        self._turn = threading.Lock()
        with reported_to(on_progress):
            self._native = _native.Detector(self._engine, contents, options)

    @property
    def device(self) -> _native.DeviceInfo:
        return self._engine.info

    def __call__(self, image: ArrayLike, **options: Any) -> list[Detection]:
        """The objects in one image, by falling score. `detect_batch` describes the image and the options."""
        return self.detect_batch([image], **options)[0]

    def detect_batch(
        self,
        images: Iterable[ArrayLike],
        *,
        threshold: float = 0.25,
        iou_threshold: float = 0.45,
        letterbox: bool | None = None,
        class_agnostic: bool = False,
        bgr: bool = False,
    ) -> list[list[Detection]]:
        """Runs the images, which may differ in size, as one batch.

        Args:
            images: Pillow's images, or arrays of bytes (height, width) or (height, width, channels) that are
                grey, RGB or RGBA.
            threshold: Only higher scores count.
            iou_threshold: A box that overlaps a better one by more is dropped.
            letterbox: Whether an image keeps its proportions between grey bars. By default as the model says.
            class_agnostic: Whether boxes compete across classes.
            bgr: Whether the arrays have blue first, as OpenCV's do.
        """
        pixels = [_pixels_of(image) for image in images]
        claim_drivers()
        with self._turn, reported_to(self._on_progress):
            found = self._native.detect(pixels, bgr, threshold, iou_threshold, letterbox, class_agnostic)
        return [
            [_in_pixels(each, image.shape[1], image.shape[0]) for each in detections]
            for image, detections in zip(pixels, found, strict=True)
        ]


def _pixels_of(image: Any) -> NDArray[np.uint8]:
    # The bytes of Pillow's other modes, such as a palette's indices or CMYK, would pass for colours.
    if hasattr(image, "getbands") and image.mode not in ("L", "RGB", "RGBA"):
        raise _native.InvalidInputError(
            f'the image has the mode {image.mode}; convert("RGB") gives its colours'
        )
    array = np.asarray(image)
    if array.dtype != np.uint8 or array.ndim not in (2, 3):
        raise _native.InvalidInputError(
            f"an image is uint8 (height, width) or (height, width, channels), not {array.dtype} {array.shape}"
        )
    return np.ascontiguousarray(np.atleast_3d(array))


def _in_pixels(found: _native.Detection, width: int, height: int) -> Detection:
    x, y, half_width, half_height = (
        found.cx * width,
        found.cy * height,
        found.w * width / 2,
        found.h * height / 2,
    )
    return Detection(
        found.class_id, found.score, (x - half_width, y - half_height, x + half_width, y + half_height)
    )
