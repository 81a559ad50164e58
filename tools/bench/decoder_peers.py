"""PyTorch as the peer, with static caches, torch.compile and CUDA graphs: a Llama, and Whisper."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.decoder_models import EPSILON, ROTARY_BASE, Llama

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
TYPE = torch.float16 if DEVICE == "cuda" else torch.float32
Work = Callable[[], object]
# From queries, keys and values, each (1, heads, positions, depth), a layer's cache, and the positions.
Attention = Callable[[Tensor, Tensor, Tensor, list[Tensor], Tensor], Tensor]


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_k: int
    top_p: float


def device_name() -> str:
    return str(torch.cuda.get_device_name()) if DEVICE == "cuda" else DEVICE


def seconds_of(work: Work, repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def recorded(work: Work) -> Work:
    """As a CUDA graph. The runs before that compile it."""
    for _ in range(2):
        work()
    if DEVICE != "cuda":
        return work
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    replay: Work = graph.replay
    return replay


def attend_to_prompt(queries: Tensor, keys: Tensor, values: Tensor, _: list[Tensor], __: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(queries, keys, values, is_causal=True, enable_gqa=True)


def attend_in_one_kernel(queries: Tensor, _: Tensor, __: Tensor, cache: list[Tensor], at: Tensor) -> Tensor:
    """The heads of a group pass for queries of one head, so the cache is not repeated."""
    keys, values = cache
    seen = torch.arange(keys.shape[2], device=DEVICE) <= at
    grouped = queries.reshape(1, keys.shape[1], -1, keys.shape[3])
    attended = functional.scaled_dot_product_attention(grouped, keys, values, seen.view(1, 1, 1, -1))
    return attended.reshape(queries.shape)


def attend_by_products(queries: Tensor, _: Tensor, __: Tensor, cache: list[Tensor], at: Tensor) -> Tensor:
    keys, values = cache
    seen = torch.arange(keys.shape[2], device=DEVICE) <= at
    scores = queries.reshape(1, keys.shape[1], -1, keys.shape[3]) @ keys.mT
    weights = torch.where(seen, scores.float() * keys.shape[3] ** -0.5, -torch.inf).softmax(-1)
    return (weights.to(TYPE) @ values).reshape(queries.shape)


def normalised(vectors: Tensor, weight: Tensor) -> Tensor:
    wide = vectors.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + EPSILON)).to(TYPE) * weight


def rotated(heads: Tensor, rotations: Tensor) -> Tensor:
    cosines, sines = rotations.unbind(1)
    return (heads * cosines + heads.unflatten(-1, (2, -1)).flip(-2).flatten(-2) * sines).to(TYPE)


def run_layer(
    addends: list[Tensor], layer: list[Tensor], rotations: Tensor, positions: Tensor, attend: Attention
) -> list[Tensor]:
    """The residual stream comes and goes as two addends, so that their sum fuses with the next norm."""
    first_norm, packed, output, second_norm, gate, up, down, *cache = layer
    stream = addends[0] + addends[1]
    _, key_heads, _, depth = cache[0].shape
    heads = functional.linear(normalised(stream, first_norm), packed).unflatten(-1, (-1, depth))
    queries, keys, values = heads.transpose(1, 2).tensor_split([-2 * key_heads, -key_heads], 1)
    queries, keys = rotated(queries, rotations[positions]), rotated(keys, rotations[positions])
    cache[0][:, :, positions], cache[1][:, :, positions] = keys, values
    attended = attend(queries, keys, values, cache, positions).transpose(1, 2).flatten(2)
    stream = stream + functional.linear(attended, output)
    vectors = normalised(stream, second_norm)
    gated = functional.silu(functional.linear(vectors, gate)) * functional.linear(vectors, up)
    return [stream, functional.linear(gated, down)]


def draw_token(addends: list[Tensor], norm: Tensor, head: Tensor, sampling: Sampling) -> Tensor:
    logits = functional.linear(normalised(addends[0][:, -1] + addends[1][:, -1], norm), head)
    best, tokens = logits.topk(sampling.top_k)
    shares = (best.float() / sampling.temperature).softmax(-1)
    shares = torch.where(shares.cumsum(-1) - shares < sampling.top_p, shares, 0)
    return tokens.gather(-1, (shares / torch.empty_like(shares).exponential_()).argmax(-1, keepdim=True))


class CompiledLlama:
    """All layers share one compiled function, which gives the same kernels in a fraction of the time."""

    def __init__(self, llama: Llama, sampling: Sampling) -> None:
        def matrix(rows: int, depth: int) -> Tensor:
            return torch.randn(rows, depth, device=DEVICE, dtype=TYPE) * depth**-0.5

        self.llama, self.sampling = llama, sampling
        width, inner = llama.width, llama.inner_width
        self.norm = torch.ones(width, device=DEVICE, dtype=TYPE)
        self.head = matrix(llama.vocabulary, width)
        self.table = self.head if llama.is_tied else matrix(llama.vocabulary, width)
        self.layers = [
            [
                *(self.norm.clone(), matrix(width + 2 * llama.key_width, width), matrix(width, width)),
                *(self.norm.clone(), matrix(inner, width), matrix(inner, width), matrix(width, inner)),
            ]
            for _ in range(llama.layers)
        ]

    def forward(self, capacity: int, attend: Attention, is_tuned: bool) -> Callable[[Tensor, Tensor], Tensor]:
        """From tokens and their positions to the next token. Tuning turns products by a vector into sums."""
        depth = self.llama.head_width
        shape = (1, self.llama.key_heads, capacity, depth)
        layers = [[*each, self.norm.new_zeros(shape), self.norm.new_zeros(shape)] for each in self.layers]
        angles = torch.outer(torch.arange(capacity), ROTARY_BASE ** -torch.arange(0, 1, 2 / depth))
        halves = [angles.cos(), angles.cos(), -angles.sin(), angles.sin()]
        rotations = torch.cat(halves, 1).view(capacity, 2, depth).to(DEVICE)
        options = {"coordinate_descent_tuning": is_tuned}
        layer, draw = (
            torch.compile(each, fullgraph=True, dynamic=False, options=options)
            for each in (run_layer, draw_token)
        )

        def run(tokens: Tensor, positions: Tensor) -> Tensor:
            embedded = functional.embedding(tokens, self.table)
            addends = [embedded, torch.zeros_like(embedded)]
            for weights in layers:
                addends = layer(addends, weights, rotations, positions, attend)
            return draw(addends, self.norm, self.head, self.sampling)

        return run

    def reading(self, length: int) -> Work:
        forward = self.forward(length, attend_to_prompt, is_tuned=False)
        tokens = torch.randint(self.llama.vocabulary, (1, length), device=DEVICE)
        positions = torch.arange(length, device=DEVICE)
        return keeping(recorded(lambda: forward(tokens, positions)), forward, tokens, positions)

    def generating(self, past: int, count: int, attend: Attention, is_tuned: bool) -> Work:
        """The host never waits for a token."""
        forward = self.forward(past + count, attend, is_tuned)
        token = torch.zeros((1, 1), dtype=torch.int64, device=DEVICE)
        position = torch.zeros(1, dtype=torch.int64, device=DEVICE)

        def advance() -> None:
            token.copy_(forward(token, position))
            position.add_(1)

        step = recorded(advance)

        def generate() -> None:
            position.fill_(past)
            for _ in range(count):
                step()

        return keeping(generate, advance)


def keeping(work: Work, *owners: object) -> Work:
    """A CUDA graph does not keep the tensors that it uses alive."""
    return lambda: (work(), owners)


def llama_jobs(
    llama: Llama, sampling: Sampling, prompts: list[int], count: int
) -> tuple[dict[int, Work], dict[str, Work]]:
    """Reading each prompt, and each way to generate after the first."""
    torch.set_grad_enabled(False)
    torch._dynamo.config.recompile_limit = 64
    model = CompiledLlama(llama, sampling)
    ways = {
        "cuBLAS, attention by products": (attend_by_products, False),
        "tuned, attention by products": (attend_by_products, True),
        "tuned, fused attention": (attend_in_one_kernel, True),
    }
    return (
        {length: model.reading(length) for length in prompts},
        {name: model.generating(prompts[0], count, *way) for name, way in ways.items()},
    )


def whisper_job(folder: Path, prompt: list[int], count: int) -> Work:
    """With a static cache, `generate` compiles the decoder's step and replays it as a CUDA graph."""
    import transformers

    transformers.logging.set_verbosity_error()
    configuration = transformers.WhisperConfig.from_pretrained(folder)
    with torch.device(DEVICE):
        model = transformers.WhisperForConditionalGeneration(configuration).to(TYPE).eval()
    sound = torch.randn(1, configuration.num_mel_bins, 3000, device=DEVICE, dtype=TYPE)
    options: dict[str, Any] = {
        "decoder_input_ids": torch.tensor([prompt], device=DEVICE),
        "cache_implementation": "static",
        "min_new_tokens": count,
        "max_new_tokens": count,
    }

    def transcribe() -> None:
        # Whisper's own `generate` would go on to look for timestamps in tokens that mean nothing.
        tokens = transformers.GenerationMixin.generate(model, sound, **options)
        if tokens.shape[1] != len(prompt) + count:
            raise RuntimeError(f"transformers gave {tokens.shape[1] - len(prompt)} tokens, not {count}")

    graphs_before = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    for _ in range(3):
        transcribe()
    if DEVICE == "cuda" and torch._dynamo.utils.counters["stats"]["unique_graphs"] == graphs_before:
        raise RuntimeError("transformers did not compile Whisper")
    return transcribe
