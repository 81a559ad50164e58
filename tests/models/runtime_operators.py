"""Models of one node, for ONNX Runtime's own operators and those of ONNX that have few conformance cases."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch.nn import functional

RANDOM = np.random.default_rng(0)
BATCH, TOKENS, HEADS, WIDTH, PAST = 2, 5, 3, 12, 4
DEPTH = WIDTH // HEADS


@dataclass(frozen=True)
class Case:
    operator: str
    operands: list[np.ndarray | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: tuple[str, ...] = ("y",)
    # From the operands to the outputs, where ONNX Runtime cannot give them on a CPU.
    formula: Callable[..., list[Any]] | None = None
    domain: str = "com.microsoft"
    opset: int = 22
    fed: tuple[int, ...] = (0,)  # The other operands are constants.

    def inputs(self) -> dict[str, np.ndarray]:
        return {
            f"x{index}": x for index, x in enumerate(self.operands) if x is not None and index in self.fed
        }

    def model(self) -> onnx.ModelProto:
        names = ["" if x is None else f"x{index}" for index, x in enumerate(self.operands)]
        graph = helper.make_graph(
            [helper.make_node(self.operator, names, self.outputs, domain=self.domain, **self.attributes)],
            "case",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                for name, x in self.inputs().items()
            ],
            [
                helper.make_tensor_value_info(
                    name, onnx.TensorProto.INT32 if name == "lengths" else onnx.TensorProto.FLOAT, None
                )
                for name in self.outputs
                if name
            ],
            [
                numpy_helper.from_array(x, names[index])
                for index, x in enumerate(self.operands)
                if x is not None and index not in self.fed
            ],
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def expected(self) -> list[np.ndarray]:
        if self.formula is None:
            return list(
                onnxruntime.InferenceSession(self.model().SerializeToString()).run(None, self.inputs())
            )
        return [
            np.asarray(y) for y in self.formula(*(x if x is None else torch.tensor(x) for x in self.operands))
        ]


Cases = Iterator[tuple[str, Case]]


def reals(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32) / 2


def whole(end: int, *shape: int, dtype: type = np.int32) -> np.ndarray:
    return RANDOM.integers(0, end, shape).astype(dtype)


def steps(*shape: int) -> np.ndarray:
    return RANDOM.uniform(0.002, 0.006, shape).astype(np.float32)


def masks(keys: int) -> dict[str, np.ndarray | None]:
    return {
        "none": None,
        "ends": np.array([keys - 2, keys], np.int32),
        "bounds": np.array([keys - 1, keys, 0, 2], np.int32),
        "offsets": np.array([3, keys, 0, TOKENS, 2 * TOKENS, 0, keys, 2 * keys], np.int32),
        "keys": np.maximum(whole(2, BATCH, keys), np.arange(keys, dtype=np.int32) == 0),
        "pairs": np.maximum(whole(2, BATCH, TOKENS, keys), np.arange(keys, dtype=np.int32) == 0),
    }


def self_attention() -> Cases:
    layer: list[Any] = [reals(BATCH, TOKENS, 7), reals(7, 3 * WIDTH), reals(3 * WIDTH)]
    heads = {"num_heads": HEADS}
    causal = {**heads, "unidirectional": 1}
    past, fed, both = reals(2, BATCH, HEADS, PAST, DEPTH), (0, 3, 4, 5), ("y", "present")
    for name, mask in {**masks(TOKENS), "dummy": np.zeros((BATCH, 1), np.int32)}.items():
        yield f"mask_{name}", Case("Attention", [*layer, mask], heads, fed=fed)
    for name in ("none", "ends", "keys", "pairs"):
        yield (
            f"past_{name}",
            Case("Attention", [*layer, masks(PAST + TOKENS)[name], past], causal, both, fed=fed),
        )
    yield "causal", Case("Attention", [*layer, masks(TOKENS)["keys"]], causal, both, fed=fed)
    yield "one_token", Case("Attention", [reals(BATCH, 1, 7), *layer[1:], None, past], causal, both, fed=fed)
    biased = [*layer, masks(TOKENS)["keys"], None, reals(1, HEADS, TOKENS, TOKENS)]
    yield "bias", Case("Attention", biased, {**heads, "scale": 0.3, "mask_filter_value": -2.0}, fed=fed)
    uneven = {**heads, "qkv_hidden_sizes": [9, 9, 18]}
    yield "widths", Case("Attention", list(layer), uneven)

    longest = np.maximum(whole(2, BATCH, 1, 11, 11), np.arange(11, dtype=np.int32) == 0)
    twin = Case(
        "Attention", [*layer, longest[:, 0, PAST : PAST + TOKENS, : PAST + TOKENS], past], heads, both
    )
    yield (
        "mask_of_longest",
        Case("Attention", [*layer, longest, past], heads, both, lambda *_: twin.expected(), fed=fed),
    )

    data, weights = (
        whole(256, BATCH, TOKENS, 7, dtype=np.uint8),
        whole(128, 7, 3 * WIDTH, dtype=np.int8) - np.int8(64),
    )
    levels: list[Any] = [data, weights, layer[2], steps()]
    zero = np.array(120, np.uint8)
    yield (
        "ends",
        Case("QAttention", [*levels, steps(), masks(TOKENS)["ends"], zero, np.array(3, np.int8)], heads),
    )
    by_column = [*levels, steps(3 * WIDTH), None, zero, whole(9, 3 * WIDTH, dtype=np.int8), past]
    yield "past", Case("QAttention", by_column, causal, both)


def multi_head_attention() -> Cases:
    name, heads, fed = "MultiHeadAttention", {"num_heads": HEADS}, (0, 1, 2, 4, 5, 6, 7)
    causal = {**heads, "unidirectional": 1}
    query, bias = reals(BATCH, TOKENS, WIDTH), reals(3 * WIDTH)
    cross: list[Any] = [query, reals(BATCH, 7, WIDTH), reals(BATCH, 7, 2 * WIDTH), reals(4 * WIDTH)]
    for kind, mask in masks(7).items():
        if kind != "bounds":
            yield f"mask_{kind}", Case(name, [*cross, mask], heads, fed=fed)
    yield (
        "scores",
        Case(
            name,
            [*cross, masks(7)["keys"], reals(BATCH, 1, TOKENS, 7)],
            heads,
            ("y", "k", "v", "qk"),
            fed=fed,
        ),
    )
    yield "causal_one_token", Case(name, [reals(BATCH, 1, WIDTH), *cross[1:]], causal, fed=fed)
    own: list[Any] = [query, reals(BATCH, TOKENS, WIDTH), reals(BATCH, TOKENS, WIDTH), bias]
    yield "causal", Case(name, list(own), causal, fed=fed)
    past = [reals(BATCH, HEADS, PAST, DEPTH), reals(BATCH, HEADS, PAST, DEPTH)]
    yield (
        "past",
        Case(name, [*own, masks(PAST + TOKENS)["keys"], None, *past], causal, ("y", "k", "v"), fed=fed),
    )
    yield "heads_apart", Case(name, [query, *past, bias], heads, fed=fed)

    def packed(parts: list[np.ndarray]) -> np.ndarray:
        return np.stack([part.reshape(BATCH, TOKENS, HEADS, DEPTH) for part in parts], 3)

    twin = Case(name, list(own), heads)
    yield (
        "all_packed",
        Case(name, [packed(own[:3]), None, None, bias], heads, formula=lambda *_: twin.expected()),
    )
    yield (
        "two_packed",
        Case(name, [query, packed(own[1:3]), None, bias], heads, formula=lambda *_: twin.expected()),
    )


def grouped_attention() -> Cases:
    heads, groups, depth = 4, 2, 16

    def case(
        tokens: int,
        past: int,
        lengths: list[int],
        attributes: dict[str, Any],
        *more: np.ndarray | None,
        is_packed: bool = False,
    ) -> Case:
        batch = len(lengths)
        parts = [reals(batch, tokens, count * depth) for count in (heads, groups, groups)]
        caches = [reals(batch, groups, past, depth) for _ in range(2)]
        # ONNX Runtime clears what lies beyond an item's length.
        for cache in caches:
            for item, length in enumerate(lengths):
                cache[item, :, max(length - tokens, 0) :] = 0
        operands = [
            *([np.concatenate(parts, 2), None, None] if is_packed else parts),
            *(caches if past else [None, None]),
            np.array(lengths, np.int32) - 1,
            np.array(max(lengths), np.int32),
            *more,
        ]
        settings = {"num_heads": heads, "kv_num_heads": groups, **attributes}
        return Case("GroupQueryAttention", operands, settings, ("y", "keys", "values"), fed=tuple(range(6)))

    tables, rotary = (reals(12, depth // 2), reals(12, depth // 2)), {"do_rotary": 1}
    yield "prompt", case(5, 0, [5, 5], rotary, *tables, is_packed=True)
    yield "padded_prompt", case(5, 0, [3, 5], {"scale": 0.4})
    yield "prompt_in_a_buffer", case(5, 9, [5], {"local_window_size": 3})
    yield "token", case(1, 6, [7, 4], {**rotary, "rotary_interleaved": 1}, *tables)
    yield "token_in_a_buffer", case(1, 11, [3, 8], {"local_window_size": 4, "softcap": 0.5})
    yield "later_prompt", case(3, 4, [7], rotary, *tables, is_packed=True)
    yield "positions", case(1, 4, [5, 5], rotary, *tables, np.array([[9], [2]]))
    yield "first_position", case(3, 0, [3], rotary, *tables, np.array([[4, 5, 6]]))
    yield "bias", case(2, 9, [6], {}, None, None, None, reals(1, heads, 2, 6))


def rotations() -> Cases:
    name, data, ids = "RotaryEmbedding", reals(BATCH, TOKENS, WIDTH), whole(9, BATCH, TOKENS, dtype=np.int64)
    yield "ids", Case(name, [data, ids, reals(9, 2), reals(9, 2)], fed=(0, 1))
    apart = [reals(BATCH, HEADS, TOKENS, DEPTH), np.array([3]), reals(9, 2), reals(9, 2)]
    yield "offset", Case(name, list(apart), {"interleaved": 1}, fed=(0, 1))
    yield (
        "part",
        Case(name, [data, ids, reals(9, 2), reals(9, 2)], {"num_heads": 2, "rotary_embedding_dim": 4}),
    )


def normalisations() -> Cases:
    data, gain, shift, bias = reals(BATCH, TOKENS, WIDTH), reals(WIDTH), reals(WIDTH), reals(WIDTH)
    with_sum, loose = ("y", "", "", "sum"), {"epsilon": 0.1}
    yield (
        "all",
        Case("SkipLayerNormalization", [data, reals(*data.shape), gain, shift, bias], loose, with_sum),
    )
    yield "shared", Case("SkipLayerNormalization", [data, reals(TOKENS, WIDTH), gain])
    yield (
        "all",
        Case("SkipSimplifiedLayerNormalization", [data, reals(*data.shape), gain, bias], loose, with_sum),
    )
    yield "old", Case("SimplifiedLayerNormalization", [data, gain], loose, domain="", opset=11)
    yield "old", Case("LayerNormalization", [data, gain, shift], domain="", opset=11)

    words, segments = whole(9, BATCH, TOKENS), whole(2, BATCH, TOKENS)
    mask = np.array([[1, 1, 1, 0, 0], [1] * 5], np.int32)
    tables, fed = [reals(9, WIDTH), reals(8, WIDTH), reals(2, WIDTH)], (0, 1, 7, 8)
    name, outputs = "EmbedLayerNormalization", ("y", "lengths", "sum")
    yield (
        "all",
        Case(
            name, [words, segments, *tables, gain, shift, mask, whole(8, 1, TOKENS)], loose, outputs, fed=fed
        ),
    )
    yield "least", Case(name, [words, None, *tables[:2], None, gain, shift], {}, outputs[:2])
    levels = [whole(256, *x.shape, dtype=np.uint8) for x in (*tables, gain, shift)]
    parameters = [steps() for _ in levels] + [whole(256, dtype=np.uint8) for _ in levels]
    yield (
        "all",
        Case(f"Q{name}", [words, segments, *levels, mask, *parameters], {}, outputs[:2], fed=(0, 1, 7)),
    )

    def grouped(x: torch.Tensor, gamma: torch.Tensor, beta: torch.Tensor) -> torch.Tensor:
        return functional.silu(functional.group_norm(x.movedim(3, 1), 3, gamma, beta)).movedim(1, 3)

    image, swish = reals(BATCH, 3, 4, WIDTH), {"groups": 3, "activation": 1}
    yield "last", Case("GroupNorm", [image, gain, shift], swish, formula=lambda *x: [grouped(*x)])
    first = {"groups": 4, "activation": 0, "channels_last": 0}
    yield (
        "first",
        Case(
            "GroupNorm",
            [reals(BATCH, WIDTH, 3, 4), gain, shift],
            first,
            formula=lambda x, *rest: [functional.group_norm(x, 4, *rest)],
        ),
    )

    def skipped(
        x: torch.Tensor, gamma: torch.Tensor, beta: torch.Tensor, skip: torch.Tensor, b: torch.Tensor
    ) -> list[Any]:
        total = x + b + (skip[:, None, None] if skip.ndim == 2 else skip)
        return [grouped(total, gamma, beta), total]

    for skip in (reals(BATCH, WIDTH), reals(*image.shape)):
        yield (
            f"rank_{skip.ndim}",
            Case("SkipGroupNorm", [image, gain, shift, skip, bias], swish, ("y", "sum"), skipped),
        )


def activations() -> Cases:
    data, bias = reals(BATCH, TOKENS, WIDTH) * 4, reals(WIDTH)
    yield "plain", Case("Gelu", [data])
    yield "bias", Case("BiasGelu", [data, bias])
    yield "plain", Case("FastGelu", [data])
    yield "bias", Case("FastGelu", [data, bias])
    yield "plain", Case("QuickGelu", [data])
    yield "swish", Case("QuickGelu", [data], {"alpha": 1.0})
    yield (
        "plain",
        Case("BiasAdd", [data, bias, reals(*data.shape)], formula=lambda x, b, skip: [x + b + skip]),
    )
    yield (
        "plain",
        Case(
            "BiasSplitGelu",
            [data, bias],
            formula=lambda x, b: [(x + b)[..., :6] * functional.gelu((x + b)[..., 6:])],
        ),
    )
    for inner, shape in enumerate([(1, 3, 4, 5), (2, 1, 4, 5)]):
        yield (
            f"inner_{inner}",
            Case(
                "BiasSoftmax",
                [reals(2, 3, 4, 5), reals(*shape)],
                {"axis": 2, "is_inner_broadcast": inner},
                formula=lambda x, b: [(x + b).flatten(2).softmax(2).reshape(x.shape)],
            ),
        )


def products() -> Cases:
    yield (
        "transposed",
        Case("FusedMatMul", [reals(2, 4, 3), reals(5, 4)], {"transA": 1, "transB": 1, "alpha": 0.3}),
    )
    yield (
        "batches",
        Case(
            "FusedMatMul",
            [reals(4, 2, 3, 5), reals(6, 2, 3, 5)],
            {"transBatchA": 1, "transBatchB": 1, "transB": 1},
        ),
    )
    yield "plain", Case("TransposeMatMul", [reals(3, 4), reals(5, 4)], {"transB": 1})
    layer: list[Any] = [reals(3, 4) * 4, reals(4, 5), reals(5)]
    yield (
        "plain",
        Case("GemmFastGelu", layer, formula=lambda x, w, b: [functional.gelu(x @ w + b, approximate="tanh")]),
    )
    for name, parameters in {
        "Relu": {},
        "LeakyRelu": {"activation_alpha": 0.2},
        "HardSigmoid": {"activation_alpha": 0.3, "activation_beta": 0.4},
        "Selu": {"activation_alpha": 1.5, "activation_gamma": 1.2},
    }.items():
        yield name, Case("FusedGemm", layer, {"activation": name, "beta": 0.5, **parameters})

    weights, zeros = whole(128, 4, 5, dtype=np.uint8), whole(128, 5, dtype=np.uint8)
    yield "by_column", Case("DynamicQuantizeMatMul", [reals(2, 3, 4), weights, steps(5), zeros, reals(5)])
    yield (
        "least",
        Case("DynamicQuantizeMatMul", [reals(3, 4), weights.astype(np.int8) - np.int8(64), steps()]),
    )
    levels = [
        whole(256, 2, 3, 4, dtype=np.uint8),
        weights,
        steps(1),
        steps(5),
        whole(256, 1, dtype=np.uint8),
        zeros,
        reals(5),
    ]
    yield "by_column", Case("MatMulIntegerToFloat", list(levels), fed=(0, 2, 4))


def convolutions() -> Cases:
    layer: list[Any] = [reals(2, 4, 6, 5), reals(6, 2, 3, 2), reals(6)]
    window = {"group": 2, "pads": [1, 0, 1, 1], "strides": [2, 1]}
    yield (
        "residual",
        Case("FusedConv", [*layer, reals(2, 6, 3, 5)], {**window, "activation": "Relu"}, fed=(0, 3)),
    )
    for name, parameters in {"Clip": [-0.2, 0.4], "HardSigmoid": [0.3, 0.4], "LeakyRelu": [0.2]}.items():
        yield name, Case("FusedConv", layer, {**window, "activation": name, "activation_params": parameters})
    twin = Case("Conv", layer, window, domain="")
    moved = [np.moveaxis(layer[0], 1, 3), np.moveaxis(layer[1], 1, 3), layer[2]]
    yield "plain", Case("NhwcConv", moved, window, formula=lambda *_: [np.moveaxis(twin.expected()[0], 1, 3)])

    deformed = [*layer[:2], reals(2, 4 * 12, 2, 5) * 4, layer[2], reals(2, 4 * 6, 2, 5)]
    yield (
        "all",
        Case(
            "DeformConv",
            deformed,
            {**window, "dilations": [2, 1], "offset_group": 4},
            domain="",
            fed=(0, 2, 4),
        ),
    )


def standard_operators() -> Cases:
    def standard(*arguments: Any, **options: Any) -> Case:
        return Case(*arguments, domain="", **options)

    yield "window", standard("STFT", [reals(2, 70, 1), np.array(5), reals(20), np.array(20)])
    yield "two_axes", standard("STFT", [reals(2, 70), np.array(7), None, np.array(16)], {"onesided": 0})

    def spectra(signal: torch.Tensor, step: torch.Tensor, window: torch.Tensor) -> list[Any]:
        frames = torch.view_as_complex(signal).unfold(1, len(window), int(step))
        return [torch.view_as_real(torch.fft.fft(frames * window))]

    # With a complex signal and a window, ONNX Runtime departs from the specification.
    yield (
        "complex",
        standard("STFT", [reals(2, 40, 2), np.array(3), reals(8)], {"onesided": 0}, formula=spectra),
    )
    yield "old_axis", standard("DFT", [reals(2, 6, 5, 2), np.array(9)], {"inverse": 1}, opset=17)
    yield "new_axis", standard("DFT", [reals(2, 6, 5, 1)], {"onesided": 1})
    edges = [np.array(30, np.float32), np.array(7600, np.float32)]
    yield (
        "speech",
        standard("MelWeightMatrix", [np.array(80), np.array(400), np.array(16000), *edges], fed=(3,)),
    )
    yield "batches", standard("Det", [reals(2, 3, 7, 7)])
    statistics = [reals(2, 3, 4, 5), reals(3), reals(3), reals(3), reals(3)]
    yield (
        "training",
        standard(
            "BatchNormalization", statistics, {"training_mode": 1, "momentum": 0.7}, ("y", "mean", "variance")
        ),
    )


FAMILIES = (
    self_attention,
    multi_head_attention,
    grouped_attention,
    rotations,
    normalisations,
    activations,
    products,
    convolutions,
    standard_operators,
)
CASES = {f"{case.operator}-{name}": case for family in FAMILIES for name, case in family()}
