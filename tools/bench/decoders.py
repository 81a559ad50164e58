"""Checks and times models that generate tokens. Words after -- are options of `clinfer generate`."""

import argparse
import itertools
import math
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from bench import decoder_cpu_peers as cpu_peers
from bench import decoder_reference as reference
from bench.command_line import BUILD, Clinfer
from bench.decoder_models import LLAMAS, Llama, write_llama
from bench.decoder_stand_ins import fill, model_files, strip

SAMPLING = {"temperature": 0.8, "top_k": 50, "top_p": 0.9}
SAMPLING_OPTIONS = [
    word for name, value in SAMPLING.items() for word in (f"--{name.replace('_', '-')}", value)
]
WHISPER_PROMPT = [50258, 50259, 50359, 50363]  # Transcribe English without timestamps.
WHISPER_TOKENS = 100
# In GB/s, by a part of the device's name.
NOMINAL_BANDWIDTHS = {"H100 80GB HBM3": 3350, "H200": 4800}
MODELS = {
    f"{name}-{form}": (llama, bits)
    for name, llama in LLAMAS.items()
    for form, bits in [("f16", 16), ("q4", 4)]
}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def model_folder(name: str, given: argparse.Namespace) -> Path:
    folder: Path = given.cache / (f"{name}-pruned" if given.prune_head else name)
    if not (folder / "model.onnx").exists():
        write_llama(*MODELS[name], folder, given.prune_head)
    return folder


def write_models(given: argparse.Namespace) -> None:
    """Writes Llamas with seeded weights, and prints their folders."""
    for name in given.models:
        print(model_folder(name, given))


def generate(given: argparse.Namespace, model: Path, device: str | None, *options: object) -> Any:
    place = ["--device", device] if device else []
    warm = ["--warmup", 1, "--runs", given.runs]
    return given.clinfer.json("generate", model, *place, *warm, *options, *given.options)


def gigabytes_a_second(llama: Llama, bits: int, given: argparse.Namespace, speed: float) -> float:
    """A token reads each weight of the products and the whole cache once."""
    cache = llama.cache_bytes(given.prompts[0] + given.tokens / 2)
    return speed * (llama.weight_bytes_of_a_token(bits) + cache) / 1e9


def share_of_nominal(gigabytes: float, device_name: str) -> str:
    shares = [gigabytes / peak for name, peak in NOMINAL_BANDWIDTHS.items() if name in device_name]
    return f"{shares[0]:.0%}" if shares else "unknown"


def time_llamas(given: argparse.Namespace) -> None:
    """Times Llamas in f16: the tokens after the first prompt, sampling included, and each prompt."""
    prompts = [f"Prompt of {length}, ms" for length in given.prompts]
    print_head("Model", "Device", "Tokens/s", "GB/s", "Of nominal", *prompts, "Peak MiB", "Of file and cache")
    for name, device in itertools.product(given.models, given.devices):
        llama, bits = MODELS[name]
        folder = model_folder(name, given)
        run = partial(generate, given, folder / "model.onnx", device, "--precision", "f16", *SAMPLING_OPTIONS)
        first = run("--random-ids", given.prompts[0], "--max-tokens", given.tokens + 1)
        others = [run("--random-ids", length, "--max-tokens", 1) for length in given.prompts[1:]]
        gigabytes = gigabytes_a_second(llama, bits, given, first["tokens_per_s"])
        files = sum(file.stat().st_size for file in folder.glob("model.onnx*"))
        least = files + llama.cache_bytes(given.prompts[0] + given.tokens)
        print_row(
            name,
            first["device"],
            f"{first['tokens_per_s']:.0f}",
            f"{gigabytes:.0f}",
            share_of_nominal(gigabytes, first["device_name"]),
            *(f"{each['prompt_ms']:.2f}" for each in [first, *others]),
            f"{first['peak_device_bytes'] / 2**20:.0f}",
            f"{first['peak_device_bytes'] / least:.1%}",
        )


def time_whisper(given: argparse.Namespace) -> None:
    """Times a Whisper in f16, from the features of 30 s of sound to 100 tokens."""
    encoder, decoder = model_files(given.folder)
    task = ["--encoder", encoder, "--ids", reference.listed(WHISPER_PROMPT), "--max-tokens", WHISPER_TOKENS]
    print_head("Model", "Device", "Whole, ms", "Encoder, ms", "Tokens/s")
    for device in given.devices:
        result = generate(given, decoder, device, "--precision", "f16", *task)
        figures = (f"{result[name]:.1f}" for name in ("total_ms", "encoder_ms", "tokens_per_s"))
        print_row(given.folder.name, result["device"], *figures)


def time_peers(given: argparse.Namespace) -> None:
    """Times PyTorch on the same tasks. It compiles first, and then says "ready"."""
    from bench import decoder_peers as peers

    readings: dict[int, peers.Work] = {}
    ways: dict[str, peers.Work] = {}
    if given.llama:
        sampling = peers.Sampling(SAMPLING["temperature"], int(SAMPLING["top_k"]), SAMPLING["top_p"])
        readings, ways = peers.llama_jobs(LLAMAS[given.llama], sampling, given.prompts, given.tokens)
    whisper = given.whisper and peers.whisper_job(given.whisper, WHISPER_PROMPT, WHISPER_TOKENS)
    print("ready", flush=True)
    while given.wait_for and not given.wait_for.exists():
        time.sleep(0.2)
    print_head("Task", "PyTorch")
    for name, work in ways.items():
        speed = given.tokens / peers.seconds_of(work, given.runs)
        gigabytes = gigabytes_a_second(LLAMAS[given.llama], 16, given, speed)
        share = share_of_nominal(gigabytes, peers.device_name())
        print_row(f"{given.llama}-f16, {name}", f"{speed:.0f} tokens/s, {share} of nominal")
    tasks = {f"{given.llama}-f16, prompt of {length}": work for length, work in readings.items()}
    for name, work in (tasks | ({given.whisper.name: whisper} if whisper else {})).items():
        print_row(name, f"{1e3 * peers.seconds_of(work, given.runs):.2f} ms")


def time_on_cpu(given: argparse.Namespace) -> None:
    """Times greedy tokens of clinfer, ONNX Runtime and llama.cpp in turns, and gives the medians."""
    print_head("Model", "clinfer, tokens/s", "ONNX Runtime", "llama.cpp", "Its weights")
    task = ["--random-ids", given.prompt, "--max-tokens", given.tokens + 1, "--precision", "f32"]

    def speed_of_clinfer(model: Path, *_: int) -> float:
        return float(generate(given, model, "cpu", *task)["tokens_per_s"])

    for subject in given.subjects:
        folder, _, kind = subject.partition("=")
        decoder = reference.Decoder(Path(folder), is_exact=given.exact)
        engines: list[Callable[[int, int], float]] = [
            partial(speed_of_clinfer, decoder.file),
            partial(cpu_peers.speed_of_onnx_runtime, decoder),
            lambda _, __: math.nan,
        ]
        if kind:
            file = given.cache / f"{given.shape}-{kind}.gguf"
            if not file.exists():
                cpu_peers.write_gguf(LLAMAS[given.shape], kind, file)
            engines[-1] = partial(cpu_peers.speed_of_llama_cpp, given.llama_bench, file)
        turns = [[engine(given.prompt, given.tokens) for engine in engines] for _ in range(given.turns)]
        print_row(Path(folder).name, *(f"{median(each):.0f}" for each in zip(*turns, strict=True)), kind)


def check(given: argparse.Namespace) -> None:
    """Holds clinfer in f32 against ONNX Runtime. The exit status is 1 if they differ."""
    print_head("Model", "Device", "Against ONNX Runtime")
    verdicts = []
    for folder in given.folders:
        decoder = reference.Decoder(folder)
        prompt, source = reference.task_for(folder)
        if decoder.encoders:
            decoder.encode(source)
        steps = list(itertools.islice(decoder.steps(prompt), given.tokens if given.logits is None else 2))
        expected = [reference.likeliest(logits) for _, logits in steps]
        for device in given.devices:
            options = ["--precision", "f32", *(["--device", device] if device else []), *given.options]
            if given.logits is None:
                tokens = reference.greedy_tokens_of_clinfer(
                    given.clinfer, folder, prompt, given.tokens, source, *options
                )
                verdicts.append(tokens == expected)
                same = f"the same {len(tokens)} tokens, of {len(set(tokens))} kinds"
                finding = same if verdicts[-1] else f"{tokens} in place of {expected}"
            else:
                errors = [
                    reference.error_of(
                        reference.logits_of_clinfer(given.clinfer, decoder.file, inputs, *options), logits
                    )
                    for inputs, logits in steps
                ]
                verdicts.append(all(error <= given.logits for error in errors))
                finding = "logits differ by {:.1e} for a prompt, and {:.1e} for a token".format(*errors)
            print_row(folder.name, device or "default", finding)
    sys.exit(0 if all(verdicts) else 1)


def strip_export(given: argparse.Namespace) -> None:
    """Packs an export without its large weights into a small ZIP file."""
    strip(given.folder, given.archive)


def fill_export(given: argparse.Namespace) -> None:
    """Unpacks such a file, with seeded weights."""
    fill(given.archive, given.folder)


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/bench/decoders", description=__doc__)
    commands = parser.add_subparsers(required=True)
    arguments: dict[str, dict[str, Any]] = {
        "models": {"nargs": "+", "choices": MODELS},
        "folder": {"type": Path},
        "folders": {"type": Path, "nargs": "+"},
        "archive": {"type": Path},
        "subjects": {
            "nargs": "+",
            "metavar": "FOLDER[=KIND]",
            "help": "KIND is llama.cpp's: F32, Q8_0 or Q4_0",
        },
        "--clinfer": {"type": lambda path: Clinfer(Path(path)), "default": Clinfer(BUILD / "bin/clinfer")},
        "--devices": {"nargs": "+", "metavar": "ID", "default": [None]},
        "--cache": {"type": Path, "default": BUILD / "decoders", "help": "the folder for the models"},
        "--prune-head": {
            "action": "store_true",
            "help": "the file asks for the last position's logits alone",
        },
        "--prompts": {"type": int, "nargs": "+", "default": [512, 4096]},
        "--prompt": {"type": int, "default": 32},
        "--tokens": {"type": int, "default": 256},
        "--runs": {"type": int, "default": 3, "help": "after one that warms up"},
        "--turns": {"type": int, "default": 3},
        "--llama": {"choices": LLAMAS},
        "--whisper": {"type": Path, "metavar": "FOLDER"},
        "--wait-for": {"type": Path, "metavar": "FILE", "help": "time nothing until it exists"},
        "--shape": {"choices": LLAMAS, "default": "135m", "help": "of the model for llama.cpp"},
        "--llama-bench": {"type": Path, "default": Path("llama-bench")},
        "--exact": {"action": "store_true", "help": "ONNX Runtime's MatMulNBits may not round its input"},
        "--logits": {"type": float, "metavar": "TOLERANCE", "help": "compare logits, and not greedy tokens"},
    }

    def add(name: str, action: Callable[[argparse.Namespace], None], wanted: str, **defaults: int) -> None:
        command = commands.add_parser(name, help=action.__doc__, description=action.__doc__)
        for argument in wanted.split():
            command.add_argument(argument, **arguments[argument])
        command.set_defaults(action=action, **defaults)

    add("write", write_models, "models --cache --prune-head")
    add("llama", time_llamas, "models --clinfer --devices --cache --prune-head --prompts --tokens --runs")
    add("whisper", time_whisper, "folder --clinfer --devices --runs")
    add("peers", time_peers, "--llama --whisper --prompts --tokens --runs --wait-for")
    on_cpu = "subjects --clinfer --cache --prompt --tokens --turns --shape --llama-bench --exact"
    add("cpu", time_on_cpu, on_cpu, tokens=128, runs=1)
    add("check", check, "folders --clinfer --devices --tokens --logits", tokens=32)
    add("strip", strip_export, "folder archive")
    add("fill", fill_export, "archive folder")
    end = words.index("--") if "--" in words else len(words)
    given = parser.parse_args(words[:end])
    given.options = words[end + 1 :]
    return given


if __name__ == "__main__":
    parsed = parse_arguments(sys.argv[1:])
    parsed.action(parsed)
