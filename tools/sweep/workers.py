"""Gives each model a process of its own, so that nothing it does can stop the others."""

import multiprocessing
import os
import signal
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from bench.command_line import Clinfer
from sweep.verdicts import Finding, Result, Run

# For exporting, or for judging a result.
PYTORCH_SECONDS = 300

# The workers are forked from one process, which alone pays for the imports.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["sweep.trial", "transformers.modeling_utils", "onnx", "onnxscript"])


def work(clinfer: Clinfer, runs: list[Run], folder: Path, cores: set[int], pipe: Connection) -> None:
    os.setsid()  # Ending the group then ends clinfer too.
    os.sched_setaffinity(0, cores)
    with (folder / "log.txt").open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    try:
        from sweep.trial import try_model

        for event in try_model(clinfer, runs, folder):
            pipe.send(event)
    except Exception as error:
        traceback.print_exc()
        pipe.send(f"{type(error).__name__}: {error}")


def supervise(
    clinfer: Clinfer, runs: list[Run], folder: Path, cores: set[int], must_stop: Callable[[], bool]
) -> Iterator[Result | str]:
    """Yields the results as they come, and a notice of a run that is cut short."""
    pipe, far_end = CONTEXT.Pipe(duplex=False)
    worker = CONTEXT.Process(target=work, args=(clinfer, runs, folder, cores, far_end), daemon=True)
    worker.start()
    far_end.close()
    left, current, since = list(runs), None, time.monotonic()
    try:
        while left:
            waited = time.monotonic() - since
            is_late = waited > clinfer.timeout_seconds + PYTORCH_SECONDS
            if must_stop():
                if current:
                    yield f"stopped after {waited:.0f} s  {current.model}  {current.device}"
                return
            if not is_late and not pipe.poll(0.5):
                continue
            event = "it is stuck" if is_late else receive(pipe)
            since = time.monotonic()
            if isinstance(event, Run):
                current = event
            elif isinstance(event, Result):
                left.remove(event.run)
                current = None
                yield event
            elif current:
                # It may have been judging a wrong answer, so this must not pass.
                yield Result(current, Finding("hang" if is_late else "crash", f"the worker failed: {event}"))
                return
            else:
                yield from (
                    Result(run, Finding("not exportable", f"the worker failed: {event}")) for run in left
                )
                return
    finally:
        if worker.pid is not None:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
        worker.kill()
        worker.join(5)
        pipe.close()


def receive(pipe: Connection) -> object:
    try:
        return pipe.recv()
    except EOFError:
        return "it died"
