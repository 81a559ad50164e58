#!/usr/bin/env python3
"""Exports a pretrained timm classifier to ONNX, with its labels.

    pip install timm onnx
    tools/export_timm.py resnet50.a1_in1k resnet50.onnx

The batch is symbolic. The script ends by printing the `clinfer run` command that prepares an image as the
model expects.
"""

import argparse
import shlex
from pathlib import Path

import timm
import torch


def class_labels(model: torch.nn.Module) -> list[str] | None:
    """The name of each class, or None if they are not ImageNet's."""
    subset = timm.data.infer_imagenet_subset(model)
    if subset is None:
        return None
    classes = timm.data.ImageNetInfo(subset)
    return [classes.index_to_description(index) for index in range(classes.num_classes())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", help="timm's name for the model, as in resnet50.a1_in1k")
    parser.add_argument("output", type=Path, help="the ONNX file; the labels go beside it, as .labels")
    arguments = parser.parse_args()
    output: Path = arguments.output

    model = timm.create_model(arguments.name.removeprefix("timm/"), pretrained=True).eval()
    config = timm.data.resolve_model_data_config(model)
    output.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model,
        (torch.zeros(1, *config["input_size"]),),
        output,
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )

    command = ["clinfer", "run", str(output), "-i", "photo.jpg", "--top", "5"]
    if labels := class_labels(model):
        labels_file = output.with_suffix(".labels")
        labels_file.write_text("".join(f"{label}\n" for label in labels), encoding="utf-8")
        command += ["--labels", str(labels_file)]
    crop = config["input_size"][-1]
    command += ["--resize", str(int(crop / config["crop_pct"])), "--crop", str(crop)]
    command += ["--filter", config["interpolation"]]
    for option in ("mean", "std"):
        command += [f"--{option}", ",".join(map(str, config[option]))]
    print(shlex.join(command))


if __name__ == "__main__":
    main()
