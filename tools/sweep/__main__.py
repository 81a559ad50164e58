"""Runs public architectures with random weights through clinfer's default settings, against PyTorch.

Results are appended to a file as they come, and a run that the file has is not repeated. The exit status is 1
after a wrong answer, a crash or a hang; otherwise 3 if runs are left, or if none was right.
"""

import argparse
import math
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from itertools import product
from pathlib import Path

from bench.command_line import BUILD, Clinfer, ClinferError
from sweep import verdicts
from sweep.catalogue import ARCHITECTURES, OTHERS, PINNED, SLOW
from sweep.verdicts import FAILURES, TOLERANCES, Result, Run
from sweep.workers import supervise


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/sweep/run", description=__doc__)
    add = parser.add_argument
    add("--clinfer", type=Path, default=BUILD / "bin/clinfer", help="the program to check")
    add("--devices", nargs="+", metavar="ID", help="default: $CLINFER_DEVICE, else a GPU, else a CPU device")
    add("--precisions", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    add("--models", nargs="+", metavar="PATTERN", help="as in resnet50, timm/dla34 or 'transformers/*'")
    add("--list", action="store_true", help="only print the models' names")
    add("--seed", type=int, default=0, help="decides the weights, the shapes and the inputs")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="models at a time; default: the cores")
    add("--results", type=Path, default=BUILD / "sweep.jsonl", help="the file to go on from and add to")
    add("--retry", action="store_true", help="repeat the runs that the file has as not right")
    add("--keep", type=Path, metavar="FOLDER", help="keep the files of each model that fails here")
    add("--seconds", type=float, default=math.inf, help="stop after this long")
    add("--timeout", type=float, default=240, help="the seconds after which a run counts as a hang")
    return parser.parse_args()


def choose_models(patterns: list[str] | None, seed: int) -> list[str]:
    """The slow ones come first. The rest are mixed, so that a sweep that is cut short has seen every kind."""
    order = [*PINNED, *SLOW, *random.Random(seed).sample(OTHERS, len(OTHERS))]
    chosen = set()
    for pattern in patterns or ["*"]:
        matches = {each.name for each in order if fnmatch(each.name, pattern) or fnmatch(each.model, pattern)}
        if not matches:
            sys.exit(f"no model matches '{pattern}'; --list names them")
        chosen |= matches
    return [each.name for each in order if each.name in chosen]


def runs_of(model: str, devices: list[str], arguments: argparse.Namespace) -> list[Run]:
    cases = range(len(ARCHITECTURES[model].shapes) or 1)
    choices = product(devices, arguments.precisions, cases)
    return [Run(model, arguments.seed, case, device, precision) for device, precision, case in choices]


def share_cores(jobs: int) -> list[set[int]]:
    """clinfer starts a compiler for each core that it may use. If all jobs could use all, starting those
    would take most of the time. Neighbours overlap, so that a core has work while one of them waits."""
    cores = sorted(os.sched_getaffinity(0))
    width = len(cores) // jobs + 1
    firsts = (job * len(cores) // jobs for job in range(jobs))
    return [{cores[(first + step) % len(cores)] for step in range(width)} for first in firsts]


def sweep(clinfer: Clinfer, tasks: list[list[Run]], arguments: argparse.Namespace) -> None:
    """Each task is the runs of one model."""
    deadline = time.monotonic() + arguments.seconds
    interrupted, output = threading.Event(), threading.Lock()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupted.set())

    shares, own = share_cores(arguments.jobs), threading.local()

    def take_cores() -> None:
        own.cores = shares.pop()

    def must_stop() -> bool:
        return interrupted.is_set() or time.monotonic() > deadline

    def perform(runs: list[Run]) -> None:
        if must_stop():
            return
        has_failed = False
        with tempfile.TemporaryDirectory(prefix="clinfer-sweep-", ignore_cleanup_errors=True) as folder:
            for event in supervise(clinfer, runs, Path(folder), own.cores, must_stop):
                with output:
                    if isinstance(event, Result):
                        verdicts.append(arguments.results, event)
                        has_failed |= event.finding.verdict in FAILURES
                    print(event, flush=True)
            if has_failed and arguments.keep:
                shutil.copytree(folder, arguments.keep / runs[0].model, dirs_exist_ok=True)

    with ThreadPoolExecutor(arguments.jobs, initializer=take_cores) as pool:
        for future in [pool.submit(perform, runs) for runs in tasks]:
            if error := future.exception():
                print(f"{type(error).__name__}: {error}", file=sys.stderr)


def main() -> int:
    arguments = parse_arguments()
    models = choose_models(arguments.models, arguments.seed)
    if arguments.list:
        print("\n".join(sorted(models)))
        return 0
    clinfer = Clinfer(arguments.clinfer.absolute(), arguments.timeout)
    try:
        devices = [clinfer.find_device(wanted)["id"] for wanted in arguments.devices or [None]]
    except ClinferError as error:
        sys.exit(str(error))

    arguments.results.parent.mkdir(parents=True, exist_ok=True)
    earlier = verdicts.load(arguments.results)
    done = {
        run for run, result in earlier.items() if result.finding.verdict == "right" or not arguments.retry
    }
    wanted = [runs_of(model, devices, arguments) for model in models]
    tasks = [[run for run in runs if run not in done] for runs in wanted]
    sweep(clinfer, [runs for runs in tasks if runs], arguments)

    recorded = verdicts.load(arguments.results)
    results = [recorded[run] for runs in wanted for run in runs if run in recorded]
    left = sum(map(len, wanted)) - len(results)
    print(f"\n{len(models)} architectures, seed {arguments.seed}: {len(results)} runs done, {left} left\n")
    print(verdicts.summary(results))
    found = {result.finding.verdict for result in results}
    if found.intersection(FAILURES):
        return 1
    return 3 if left or "right" not in found else 0


if __name__ == "__main__":
    sys.exit(main())
