"""Times loading and planning for graphs of 5,000 and of 50,000 nodes: python3 -m bench.scaling in tools/.

Each graph has few distinct kernels, which the first run leaves in the cache.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.command_line import Clinfer

WIDTH = 16


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.generator = np.random.default_rng(0)

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, values: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def layer(self, source: str) -> str:
        weights = self.generator.standard_normal((WIDTH, WIDTH), np.float32)
        return self.add("MatMul", source, self.constant(weights))

    def save(self, outputs: list[str], file: Path) -> None:
        inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [2, WIDTH])]
        ends = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "scaling", inputs, ends, self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), file)


def chain(graph: Graph, count: int) -> list[str]:
    last = "x"
    for _ in range(count // 2):
        last = graph.add("Neg", graph.add("Tanh", last))
    return [last]


def residual(graph: Graph, count: int) -> list[str]:
    last = "x"
    for _ in range(count // 3):
        last = graph.add("Add", last, graph.add("Tanh", graph.layer(last)))
    return [last]


def wide(graph: Graph, count: int) -> list[str]:
    """All the branches' results are alive at once."""
    last, *others = [graph.add("Softmax", graph.layer("x")) for _ in range(count // 3)]
    for other in others:
        last = graph.add("Max", last, other)
    return [last]


def unrolled(graph: Graph, count: int) -> list[str]:
    """A sequence that is joined, and then read again piece by piece."""
    joined = graph.add("Concat", *[graph.layer("x") for _ in range(count // 4)], axis=0)
    last = "x"
    for step in range(count // 4):
        piece = graph.add("Slice", joined, graph.constant([2 * step]), graph.constant([2 * step + 2]))
        last = graph.add("Add", graph.layer(last), piece)
    return [last]


def outputs(graph: Graph, count: int) -> list[str]:
    return [graph.add("Tanh", graph.layer("x")) for _ in range(count // 2)]


SHAPES: list[Callable[[Graph, int], list[str]]] = [chain, residual, wide, unrolled, outputs]


def milliseconds(clinfer: Clinfer, file: Path) -> float:
    report = clinfer.json("bench", file, "--runs", 1, "--warmup", 0)
    return float(report["load_ms"] + report["build_ms"])


def mean_times(clinfer: Clinfer, files: list[Path]) -> list[float]:
    """They take turns. The least time would favour the short run, which can fit into a quiet moment."""
    milliseconds(clinfer, files[0])
    rounds = [[milliseconds(clinfer, file) for file in files] for _ in range(4)]
    return [fmean(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clinfer", type=Path, default=Path(__file__).parents[2] / "build/bin/clinfer")
    clinfer = Clinfer(parser.parse_args().clinfer)
    print("| Graph | 5,000 nodes | 50,000 nodes | Ratio |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        files = {count: Path(folder) / f"{count}.onnx" for count in (5_000, 50_000)}
        for shape in SHAPES:
            for count, file in files.items():
                graph = Graph()
                graph.save(shape(graph, count), file)
            small, large = mean_times(clinfer, list(files.values()))
            print(f"| {shape.__name__} | {small:.0f} | {large:.0f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
