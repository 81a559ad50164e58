"""Quantising a convolutional network as ONNX Runtime does, with PyTorch alone.

Activations are u8 with a zero point, and weights i8 with a scale for each output.
"""

import copy

import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.optimization import fuse
from torch.nn.utils import parametrize


class RoundedActivations(nn.Module):
    """Takes its range from the first tensor that it sees."""

    def __init__(self) -> None:
        super().__init__()
        self.coding: tuple[float, int] | None = None

    def forward(self, values: Tensor) -> Tensor:
        if self.coding is None:
            low, high = min(float(values.min()), 0), max(float(values.max()), 0)
            self.coding = (high - low) / 255, round(-255 * low / (high - low))
        return torch.fake_quantize_per_tensor_affine(values, *self.coding, 0, 255)


class RoundedWeights(nn.Module):
    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.scales = nn.Buffer(weights.flatten(1).abs().amax(1) / 127)
        self.zero_points = nn.Buffer(torch.zeros_like(self.scales, dtype=torch.int32))

    def forward(self, weights: Tensor) -> Tensor:
        return torch.fake_quantize_per_channel_affine(weights, self.scales, self.zero_points, 0, -128, 127)


def quantise(module: nn.Module, samples: Tensor) -> nn.Module:
    """A copy that rounds every weight, and every tensor that is not about to be rectified."""
    result = fx.symbolic_trace(fuse(copy.deepcopy(module)))
    layers = dict(result.named_modules())

    def is_rectifier(node: fx.Node) -> bool:
        return isinstance(layers.get(str(node.target)), nn.ReLU | nn.ReLU6)

    for node in list(result.graph.nodes):
        readers = list(node.users)
        if all(is_rectifier(reader) or reader.op == "output" for reader in readers):
            continue
        result.add_module(f"{node.name}_rounded", RoundedActivations())
        with result.graph.inserting_after(node):
            rounded = result.graph.call_module(f"{node.name}_rounded", (node,))
        for reader in readers:
            reader.replace_input_with(node, rounded)
    result.recompile()

    with torch.no_grad():
        for layer in layers.values():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                parametrize.register_parametrization(layer, "weight", RoundedWeights(layer.weight))
        result(samples)
    return result
