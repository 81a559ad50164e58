#!/usr/bin/env python3
"""Trains the demo's classifier, and writes model.onnx and the sample images beside this script."""

import argparse
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor, nn

import fashion_mnist

HERE = Path(__file__).resolve().parent
BATCH = 64


def convolution(inputs: int, outputs: int, size: int, groups: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


class SeparableResidual(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.depthwise = convolution(features, features, 3, groups=features)
        self.pointwise = convolution(features, features, 1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.pointwise(torch.relu(self.depthwise(x))))


def network() -> nn.Module:
    return nn.Sequential(
        *(convolution(1, 16, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(convolution(16, 32, 3), nn.ReLU(), SeparableResidual(32), nn.MaxPool2d(2)),
        *(convolution(32, 64, 3), nn.ReLU(), SeparableResidual(64), nn.AvgPool2d(3, stride=2)),
        *(nn.Flatten(), nn.Linear(64 * 3 * 3, 10)),
    )


def train(model: nn.Module, images: Tensor, classes: Tensor, epochs: int) -> None:
    steps = len(images) // BATCH
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.005, total_steps=epochs * steps)
    model.to(memory_format=torch.channels_last).train()
    for epoch in range(epochs):
        total_loss = 0.0
        for chosen in torch.randperm(len(images))[: steps * BATCH].split(BATCH):
            loss = nn.functional.cross_entropy(model(images[chosen]), classes[chosen])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total_loss += loss.item()
        print(f"epoch {epoch + 1}: loss {total_loss / steps:.4f}", flush=True)
    model.to(memory_format=torch.contiguous_format).eval()


def accuracy(model: nn.Module, images: Tensor, classes: Tensor) -> float:
    with torch.no_grad():
        answers = torch.cat([model(part).argmax(1) for part in images.split(BATCH)])
    return float((answers == classes).double().mean())


def export(model: nn.Module, example: Tensor) -> None:
    torch.onnx.export(
        model,
        (example,),
        str(HERE / "model.onnx"),
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
        # The batch norms stay in the file, for clinfer to fold.
        do_constant_folding=False,
    )


def write_samples(images: Tensor, classes: Tensor) -> None:
    """Writes the first image of each class as images/CLASS.png, whether the model gets it right or not."""
    (HERE / "images").mkdir(exist_ok=True)
    for number in classes.unique().tolist():
        pixels = (images[classes == number][0, 0] * 255).round().byte()
        Image.fromarray(pixels.numpy()).save(HERE / "images" / f"{number}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=fashion_mnist.FOLDER, help="the folder of the idx files")
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = network()
    images, classes = map(torch.from_numpy, fashion_mnist.load("train", options.data))
    train(model, images, classes, options.epochs)

    images, classes = map(torch.from_numpy, fashion_mnist.load("t10k", options.data))
    print(f"test accuracy: {accuracy(model, images, classes):.2%}")
    export(model, images[:1])
    write_samples(images, classes)


if __name__ == "__main__":
    main()
