"""Llama models with seeded weights, in the nodes that onnxruntime-genai's builder writes for a GPU."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

BLOCK = 32
CONTEXT = 16384
EPSILON = 1e-5
ROTARY_BASE = 500000
# Weights repeat after so many. It is a prime beyond any vocabulary, so no two rows are alike.
PERIOD = 262147
MICROSOFT = "com.microsoft"


@dataclass(frozen=True)
class Llama:
    layers: int
    width: int
    heads: int
    key_heads: int
    inner_width: int
    vocabulary: int
    is_tied: bool  # Whether the last product's weights are the table of embeddings too.

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def key_width(self) -> int:
        return self.key_heads * self.head_width

    def weight_bytes_of_a_token(self, bits: int) -> float:
        layer = self.width * (2 * self.width + 2 * self.key_width + 3 * self.inner_width)
        weights = self.layers * layer + self.width * self.vocabulary
        return weights * (2 if bits == 16 else bits / 8 + 2 / BLOCK)

    def cache_bytes(self, length: float) -> float:
        """In f16."""
        return length * self.layers * 2 * self.key_width * 2


LLAMAS = {
    "tiny": Llama(2, 256, 4, 2, 512, 1000, is_tied=True),
    "135m": Llama(30, 576, 9, 3, 1536, 49152, is_tied=True),
    "1b": Llama(16, 2048, 32, 8, 8192, 128256, is_tied=True),
    "8b": Llama(32, 4096, 32, 8, 14336, 128256, is_tied=False),
}


def write_outside(tensor: TensorProto, period: NDArray[Any], count: int, file: BinaryIO) -> None:
    """Appends `count` values that repeat `period` to a file, and makes them the tensor's data."""
    file.write(bytes(-file.tell() % 4096))
    start = file.tell()
    for first in range(0, count, period.size):
        file.write(period[: count - first].data)
    tensor.data_location = TensorProto.EXTERNAL
    place = {"location": Path(file.name).name, "offset": start, "length": file.tell() - start}
    for key, value in place.items():
        tensor.external_data.add(key=key, value=str(value))


@cache
def normal_weights(spread: float) -> NDArray[Any]:
    return np.random.default_rng(1).normal(0, spread, PERIOD).astype(np.float16)


@cache
def pairs_of_codes() -> NDArray[Any]:
    """They are even about the zero point, 8, with a spread of 4.3."""
    low, high = np.random.default_rng(2).integers(1, 16, (2, PERIOD), np.uint8)
    return low | high << 4


class Writer:
    """A graph in the making, whose large weights go straight to a file."""

    def __init__(self, bits: int, weights: BinaryIO) -> None:
        self.bits, self.weights = bits, weights
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.draws = np.random.default_rng(0)

    def node(self, kind: str, name: str, inputs: Sequence[str], **attributes: Any) -> str:
        outputs = attributes.pop("outputs", [f"{name}/output_0"])
        self.nodes.append(helper.make_node(kind, inputs, outputs, name, **attributes))
        return str(outputs[0])

    def integers(self, values: int | list[int]) -> str:
        name = f"/model/constants/INT64/{values}"
        if all(name not in node.output for node in self.nodes):
            value = numpy_helper.from_array(np.array(values, np.int64))
            self.node("Constant", f"{name}/node", [], outputs=[name], value=value)
        return name

    def table(self, name: str, values: NDArray[Any]) -> str:
        self.initializers.append(numpy_helper.from_array(values.astype(np.float16), name))
        return name

    def seeded(self, name: str, shape: Sequence[int], period: NDArray[Any]) -> str:
        tensor = TensorProto(name=name, dims=shape, data_type=helper.np_dtype_to_tensor_dtype(period.dtype))
        write_outside(tensor, np.roll(period, self.draws.integers(PERIOD)), math.prod(shape), self.weights)
        self.initializers.append(tensor)
        return name

    def matrix(self, name: str, depth: int, width: int, gain: float) -> list[str]:
        """Weights that multiply a vector's spread by `gain`: one tensor, or codes and scales."""
        spread = gain / math.sqrt(depth)
        if self.bits == 16:
            return [self.seeded(f"{name}.MatMul.weight", [depth, width], normal_weights(spread))]
        blocks = [width, depth // BLOCK]
        return [
            self.seeded(f"{name}.MatMul.weight_Q4", [*blocks, BLOCK // 2], pairs_of_codes()),
            self.seeded(f"{name}.MatMul.weight_scales", blocks, normal_weights(spread / 4.3)),
        ]

    def multiply(self, name: str, inputs: list[str], depth: int, width: int, **options: Any) -> str:
        if self.bits == 16:
            return self.node("MatMul", f"{name}/MatMul", inputs, **options)
        options |= {"domain": MICROSOFT, "K": depth, "N": width, "bits": self.bits, "block_size": BLOCK}
        return self.node("MatMulNBits", f"{name}/MatMul", inputs, **options)

    def project(self, name: str, vector: str, depth: int, width: int, gain: float = 1) -> str:
        matrix = self.matrix(name[1:].replace("/", "."), depth, width, gain)
        return self.multiply(name, [vector, *matrix], depth, width)

    def normalise(self, name: str, addends: list[str], width: int, is_last: bool = False) -> tuple[str, str]:
        """The norm of a sum, and that sum."""
        weight = self.table(f"{name[1:].replace('/', '.')}.weight", self.draws.uniform(0.8, 1.2, width))
        inputs = [*addends, weight]
        if len(addends) == 1:
            options = {"epsilon": EPSILON, "axis": -1, "stash_type": 1}
            return self.node("SimplifiedLayerNormalization", name, inputs, **options), addends[0]
        outputs = [f"{name}/output_0", "", "", f"{name}/output_3"]
        kept = outputs[:1] if is_last else outputs
        kind = "SkipSimplifiedLayerNormalization"
        return self.node(kind, name, inputs, outputs=kept, domain=MICROSOFT, epsilon=EPSILON), outputs[3]


def write_lengths(graph: Writer) -> list[str]:
    """Each item's length less one, and the longest."""
    name = "/model/attn_mask_reformat/attn_mask_subgraph"
    one = graph.integers([1])
    lengths = graph.node("ReduceSum", f"{name}/ReduceSum", ["attention_mask", one], keepdims=0)
    last = graph.node("Sub", f"{name}/Sub", [lengths, one])
    shape = graph.node("Shape", f"{name}/Shape", ["attention_mask"])
    total = graph.node("Gather", f"{name}/Gather", [shape, graph.integers(1)], axis=0)
    return [graph.node("Cast", f"{each}/Cast", [each], to=TensorProto.INT32) for each in (last, total)]


def write_embedding(graph: Writer, llama: Llama, head: list[str]) -> str:
    name = "/model/embed_tokens"
    if not llama.is_tied:
        shape = [llama.vocabulary, llama.width]
        table = graph.seeded("model.embed_tokens.weight", shape, normal_weights(0.05))
    elif graph.bits == 16:
        table = graph.node("Transpose", f"{name}/Transpose", head, perm=[1, 0])
    else:
        rows = graph.integers([llama.vocabulary, llama.width // 2])
        inputs = [graph.node("Reshape", f"{name}/Reshape", [head[0], rows]), "input_ids", head[1]]
        options = {"bits": graph.bits, "block_size": BLOCK, "gather_axis": 0, "quantize_axis": 1}
        return graph.node("GatherBlockQuantized", f"{name}/Gather", inputs, domain=MICROSOFT, **options)
    return graph.node("Gather", f"{name}/Gather", [table, "input_ids"])


def write_layer(graph: Writer, llama: Llama, number: int, addends: list[str], shared: list[str]) -> list[str]:
    """The residual stream comes and goes as addends, because the next norm adds them."""
    name, width, inner = f"/model/layers.{number}", llama.width, llama.inner_width
    vector, stream = graph.normalise(f"{name}/input_layernorm", addends, width)
    packed = graph.project(f"{name}/attn/qkv_proj", vector, width, width + 2 * llama.key_width, gain=1.5)
    heads = graph.node(
        "GroupQueryAttention",
        f"{name}/attn/GroupQueryAttention",
        [packed, "", "", f"past_key_values.{number}.key", f"past_key_values.{number}.value", *shared],
        outputs=[f"{name}/attn/output_0", f"present.{number}.key", f"present.{number}.value"],
        domain=MICROSOFT,
        num_heads=llama.heads,
        kv_num_heads=llama.key_heads,
        scale=llama.head_width**-0.5,
        local_window_size=-1,
        softcap=0.0,
        do_rotary=1,
        rotary_interleaved=0,
    )
    attended = graph.project(f"{name}/attn/o_proj", heads, width, width, gain=0.3)
    vector, stream = graph.normalise(f"{name}/post_attention_layernorm", [stream, attended], width)
    gate, up = (graph.project(f"{name}/mlp/{each}_proj", vector, width, inner) for each in ("gate", "up"))
    sigmoid = graph.node("Sigmoid", f"{name}/mlp/act_fn/Sigmoid", [gate])
    swish = graph.node("Mul", f"{name}/mlp/act_fn/Mul", [gate, sigmoid])
    gated = graph.node("Mul", f"{name}/mlp/Mul", [swish, up])
    return [stream, graph.project(f"{name}/mlp/down_proj", gated, inner, width)]


def write_nodes(graph: Writer, llama: Llama, prunes_head: bool) -> None:
    angles = np.outer(np.arange(CONTEXT), ROTARY_BASE ** -np.arange(0, 1, 2 / llama.head_width))
    rotations = [graph.table("cos_cache", np.cos(angles)), graph.table("sin_cache", np.sin(angles))]
    shared = [*write_lengths(graph), *rotations, "", "", ""]
    head = graph.matrix("lm_head", llama.width, llama.vocabulary, gain=2)
    addends = [write_embedding(graph, llama, head)]
    for number in range(llama.layers):
        addends = write_layer(graph, llama, number, addends, shared)
    vector, _ = graph.normalise("/model/final_norm_layernorm", addends, llama.width, is_last=True)
    if prunes_head:
        last = graph.node("Gather", "/lm_head/prune/Gather", [vector, graph.integers(-1)], axis=1)
        vector = graph.node("Unsqueeze", "/lm_head/prune/Unsqueeze", [last, graph.integers([1])])
    graph.multiply("/lm_head", [vector, *head], llama.width, llama.vocabulary, outputs=["logits"])


def caches(llama: Llama, prefix: str, length: str) -> list[onnx.ValueInfoProto]:
    shape = ["batch_size", llama.key_heads, length, "kv_cache_dim"]
    return [
        helper.make_tensor_value_info(f"{prefix}.{number}.{kind}", TensorProto.FLOAT16, shape)
        for kind in ("key", "value")
        for number in range(llama.layers)
    ]


def configuration(llama: Llama) -> dict[str, Any]:
    decoder = {
        "filename": "model.onnx",
        "head_size": llama.head_width,
        "hidden_size": llama.width,
        "num_attention_heads": llama.heads,
        "num_hidden_layers": llama.layers,
        "num_key_value_heads": llama.key_heads,
    }
    model = {"type": "llama", "context_length": CONTEXT, "vocab_size": llama.vocabulary, "decoder": decoder}
    return {"model": model}


def write_llama(llama: Llama, bits: int, folder: Path, prunes_head: bool = False) -> None:
    """`bits` is 16 or 4. A pruned head gives logits for the last position alone."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "model.onnx.data").open("wb") as weights:
        graph = Writer(bits, weights)
        write_nodes(graph, llama, prunes_head)
    declare = helper.make_tensor_value_info
    inputs = [
        declare("input_ids", TensorProto.INT64, ["batch_size", "sequence_length"]),
        declare("attention_mask", TensorProto.INT64, ["batch_size", "total_sequence_length"]),
        *caches(llama, "past_key_values", "past_sequence_length"),
    ]
    logits = ["batch_size", 1 if prunes_head else "sequence_length", llama.vocabulary]
    outputs = [
        declare("logits", TensorProto.FLOAT16, logits),
        *caches(llama, "present", "total_sequence_length"),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "main_graph", inputs, outputs, graph.initializers),
        ir_version=10,
        opset_imports=[helper.make_opsetid("", 22), helper.make_opsetid(MICROSOFT, 1)],
    )
    (folder / "genai_config.json").write_text(json.dumps(configuration(llama), indent=2))
    onnx.save(model, folder / "model.onnx")
