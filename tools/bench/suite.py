"""The suite: which models stand for what people deploy, and at which batch sizes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Member:
    family: str
    batches: tuple[int, ...]
    # Nobody may profile it or fit a kernel, a pass or a cost model to it. One that has been so used loses the
    # mark, and a new model of its family takes its place.
    is_held_out: bool = False


SUITE = {
    "resnet50": Member("classification", (1, 64)),
    "mobilenet_v2": Member("classification", (64,)),
    "swin_t": Member("classification", (16,)),
    "efficientnet_v2_s": Member("classification", (16,), is_held_out=True),
    "yolov4": Member("detection", (16,)),
    "yolov8s": Member("detection", (1,), is_held_out=True),
    "deeplabv3": Member("segmentation", (1,)),
    "segformer_b2": Member("segmentation", (4,), is_held_out=True),
    "edsr": Member("super-resolution", (1,)),
    "real_esrgan": Member("super-resolution", (1,), is_held_out=True),
    # Guidance runs each step with the prompt and without it.
    "sd_unet": Member("diffusion", (2,)),
    "sd_decoder": Member("diffusion", (1,)),
    "r3d_18": Member("video", (2,)),
    "s3d": Member("video", (4,), is_held_out=True),
    "whisper_small": Member("speech", (1,)),
    "fast_conformer": Member("speech", (8,)),
    "hubert_base": Member("speech", (8,), is_held_out=True),
    "hifi_gan": Member("vocoder", (1,)),
    "vocos": Member("vocoder", (16,)),
    "dac_decoder": Member("vocoder", (1,), is_held_out=True),
    "bert_base": Member("text", (1, 64)),
    "modernbert_base": Member("text", (1,)),
    "mpnet_base": Member("text", (32,), is_held_out=True),
}

PARTS = ["fitted", "held-out", *dict.fromkeys(member.family for member in SUITE.values()), *SUITE]


def is_held_out(name: str) -> bool:
    return name in SUITE and SUITE[name].is_held_out


def select(parts: list[str]) -> list[tuple[str, int]]:
    """The names and batch sizes in any of the parts, or all of them if no part is given."""
    return [
        (name, batch)
        for name, member in SUITE.items()
        if not parts or {name, member.family, "held-out" if member.is_held_out else "fitted"} & set(parts)
        for batch in member.batches
    ]
