"""Times a new process from its start to its first answer, checks that answer, and prints a table.

Cold runs have every cache empty, the drivers' too; the model's files are in the page cache. The exit
status is 1 if an answer was wrong.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import product, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.command_line import BUILD

MODELS = ["resnet50", "bert_base", "detr", "demo", "decoder", "one_weight"]
STATES = ["cold", "warm", "compiled"]


class Start(NamedTuple):
    seconds: float
    host_megabytes: float = 0  # The most that the process held, mapped files aside.
    error: float = 0


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/start", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=MODELS, default=MODELS[:2])
    add("--devices", nargs="*", default=["default"], help="ids or `default`; with none, it only exports")
    add(
        "--states", nargs="+", choices=STATES, default=STATES, help="`compiled` is cold, from a .clinfer file"
    )
    add("--precision", choices=["f32", "f16"], default="f32")
    add("--webgpu", action="store_true", help="also time ONNX Runtime's WebGPU plugin, cold")
    add(
        "--bare", nargs="+", choices=["cuda", "opencl"], default=[], help="also time opening the device, cold"
    )
    add("--rounds", type=int, default=3, help="turns of all, of which the median counts; default: 3")
    add("--clinfer", nargs="+", type=Path, default=[BUILD / "bin/clinfer"], help="one or more programs")
    add("--folder", type=Path, default=BUILD / "bench/start", help="keeps the exported models")
    return parser.parse_args()


def export(names: list[str], folder: Path) -> None:
    missing = [name for name in names if not (folder / name / "expected.npy").exists()]
    if not missing:
        return
    # PyTorch takes seconds to import.
    from bench.command_line import usable_cores
    from bench.start_models import write_model

    workers = min(len(missing), usable_cores())
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        folders = [folder / name for name in missing]
        list(pool.map(write_model, missing, folders, repeat(usable_cores() // workers)))


def with_caches_in(folder: Path) -> dict[str, str]:
    names = [
        "CLINFER_CACHE",
        "POCL_CACHE_DIR",
        "CUDA_CACHE_PATH",
        "__GL_SHADER_DISK_CACHE_PATH",
        "XDG_CACHE_HOME",
    ]
    for name in names:
        (folder / name).mkdir(mode=0o700, exist_ok=True)
    return os.environ | {name: str(folder / name) for name in names}


def anonymous_megabytes(process: int) -> float:
    with suppress(OSError):
        if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process}/status").read_text()):
            return int(found[1]) * 1024 / 1e6
    return 0


def first_answer(command: list[object], model: Path, caches: Path) -> Start:
    """The answer counts as given when its file is written."""
    inputs = [word for file in (model / "inputs").iterdir() for word in ("-i", f"{file.stem}={file}")]
    words = [str(word) for word in (*command, *inputs, "-o", caches / "answer")]
    environment, peak, start = with_caches_in(caches), 0.0, time.time()
    with subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, anonymous_megabytes(process.pid))
            time.sleep(0.01)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, words[:3])
    files = list((caches / "answer").iterdir())
    answer = np.load(files[0] if len(files) == 1 else caches / "answer/result.npy").astype(np.float64)
    expected = np.load(model / "expected.npy")
    error = float(np.linalg.norm(answer - expected) / np.linalg.norm(expected))
    return Start(max(file.stat().st_mtime for file in files) - start, peak, error)


def peer(*arguments: object) -> Start:
    command = [sys.executable, "-m", "bench.start_peers", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as caches:
        return Start(float(subprocess.check_output(command, env=with_caches_in(Path(caches)))))


def starts_of(program: Path, model: Path, device: str, options: argparse.Namespace) -> dict[str, Start]:
    choices = ["--precision", options.precision, *([] if device == "default" else ["--device", device])]
    found = {}
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        for state in ["cold", "warm"] if "warm" in options.states else ["cold"]:
            found[state] = first_answer([program, "run", model / "model.onnx", *choices], model, Path(first))
        if "compiled" in options.states:
            file = Path(first) / "model.clinfer"
            command = [str(word) for word in (program, "compile", model / "model.onnx", "-o", file, *choices)]
            subprocess.run(command, env=with_caches_in(Path(first)), stdout=subprocess.DEVNULL, check=True)
            found["compiled"] = first_answer([program, "run", file, *choices], model, Path(second))
    return {state: found[state] for state in options.states}


def main() -> int:
    options = parse_options()
    export(options.models, options.folder)
    rows: defaultdict[tuple[str, str, str], list[Start]] = defaultdict(list)
    for _ in range(options.rounds):
        for back_end in options.bare:
            rows["", f"opening {back_end}", "cold"].append(peer(back_end))
        for name in options.models:
            if options.webgpu:
                rows[name, "WebGPU plugin", "cold"].append(peer("webgpu", options.folder / name))
            for program, device in product(options.clinfer, options.devices):
                engine = f"{program}, {device}" if len(options.clinfer) > 1 else device
                for state, start in starts_of(program, options.folder / name, device, options).items():
                    rows[name, engine, state].append(start)

    print("| Model | Engine | State | Seconds | Host memory, MB | Error |\n|---|---|---|---:|---:|---:|")
    for names, starts in rows.items():
        seconds = statistics.median(start.seconds for start in starts)
        memory, error = max(start.host_megabytes for start in starts), max(start.error for start in starts)
        print(f"| {' | '.join(names)} | {seconds:.2f} | {memory:.0f} | {error:.1e} |")
    # The decoder's reference is itself in f16.
    tolerance = {
        name: 1e-2 if options.precision == "f16" or name == "decoder" else 1e-4 for name, _, _ in rows
    }
    return int(not all(start.error < tolerance[key[0]] for key, starts in rows.items() for start in starts))


if __name__ == "__main__":
    sys.exit(main())
