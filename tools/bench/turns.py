"""Jobs that prepare side by side, each in a process of its own, and have the machine to themselves in turns.

During a turn all other jobs are suspended, so a time is disturbed neither on the GPU nor on the host.
"""

import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, TypeVar

from bench.table import Failure

T = TypeVar("T")

# CUDA does not survive a fork, so jobs are forked from a process that has only imported.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["torch"])
# Preparing may take this many times as long as a turn.
PREPARATION_FACTOR = 10


@dataclass(frozen=True, eq=False)
class Job:
    # Prepares, and yields whatever must be done in a turn.
    work: Callable[[], Iterable[Callable[[], object]] | None]
    after: "Job | None" = None
    cores: int = 1


def serve(work: Callable[[], Iterable[Callable[[], object]] | None], parent: Connection) -> None:
    """Sends "turn" and then its result, for each turn, and at last None or a `Failure`."""
    os.setpgid(0, 0)  # An interrupt at the terminal is for the parent alone.
    try:
        parent.recv()
    except EOFError:
        return  # The parent was interrupted before it knew of this process, so it could not end it.
    outcome = None
    try:
        for turn in work() or ():
            parent.send("turn")
            parent.recv()
            parent.send(turn())
    except Exception as error:
        traceback.print_exc()
        outcome = Failure.of(error)
    sys.stdout.flush()
    parent.send(outcome)
    # Letting go of a GPU could disturb a turn, so the parent chooses the moment.
    parent.recv()


def signal_with_descendants(ancestors: Iterable[int | None], number: signal.Signals) -> None:
    """A process group would miss those that make one of their own, as clinfer's builders do."""
    children: dict[int, list[int]] = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            parent = int(file.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(file.parent.name))
    processes = [process for process in ancestors if process]
    for process in processes:
        processes += children.get(process, [])
        with suppress(ProcessLookupError):
            os.kill(process, number)


class Worker:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.pipe, far_end = CONTEXT.Pipe()
        self.process = CONTEXT.Process(target=serve, args=(job.work, far_end))
        self.process.start()
        far_end.close()
        self.prepared_seconds = 0.0

    def release(self) -> None:
        with suppress(ConnectionError):
            self.pipe.send("go")

    def receive(self, seconds: float | None = None) -> Any:
        try:
            return self.pipe.recv() if self.pipe.poll(seconds) else Failure(f"its turn took over {seconds} s")
        except (EOFError, ConnectionError):
            self.process.join()
            return Failure(f"its process ended with the status {self.process.exitcode}")

    def take_turn(self, everyone: Sequence["Worker"], seconds: float | None) -> Any:
        others = [worker.process.pid for worker in everyone if worker is not self]
        self.prepared_seconds = 0
        try:
            signal_with_descendants(others, signal.SIGSTOP)
            self.release()
            return self.receive(seconds)
        finally:
            signal_with_descendants(others, signal.SIGCONT)


def end(workers: Sequence[Worker]) -> None:
    signal_with_descendants((each.process.pid for each in workers if each.process.is_alive()), signal.SIGKILL)
    for worker in workers:
        worker.process.join()
        worker.pipe.close()


def run_jobs(
    jobs: Sequence[Job], cores: int, turn_seconds: float | None = None
) -> Generator[tuple[Job, Any], None, None]:
    """Yields the result of each turn, and a `Failure` for a job that fails or that follows one which did.

    Earlier jobs start first. Closing the generator ends those that are running.
    """
    waiting = list(jobs)
    running: list[Worker] = []
    outcomes: dict[Job | None, Failure | None] = {None: None}
    try:
        while waiting or running:
            for job in [job for job in waiting if job.after in outcomes]:
                if failure := outcomes[job.after]:
                    waiting.remove(job)
                    outcomes[job] = failure
                    yield job, failure
                elif not running or sum(each.job.cores for each in running) + job.cores <= cores:
                    waiting.remove(job)
                    running.append(Worker(job))
                    running[-1].release()
            if not running:
                continue

            start = time.monotonic()
            ready = wait([worker.pipe for worker in running], timeout=1)
            for worker in running:
                worker.prepared_seconds += time.monotonic() - start
            for worker in list(running):
                if worker.pipe in ready:
                    message = worker.receive()
                elif turn_seconds and worker.prepared_seconds > PREPARATION_FACTOR * turn_seconds:
                    message = Failure(f"it prepared for over {PREPARATION_FACTOR * turn_seconds} s")
                else:
                    continue
                if message == "turn":
                    message = worker.take_turn(running, turn_seconds)
                    if not isinstance(message, Failure):
                        yield worker.job, message
                        continue
                end([worker])
                running.remove(worker)
                outcomes[worker.job] = message
                if message:
                    yield worker.job, message
    finally:
        end(running)


def one_turn(prepare: Callable[[], Callable[[], object]]) -> list[Callable[[], object]]:
    return [prepare()]


def in_turns(preparations: Sequence[Callable[[], Callable[[], T]]], at_once: int) -> Iterator[T]:
    """For jobs that each return what to do in their one turn: the results, in order. Raises if one fails."""
    jobs = [Job(partial(one_turn, prepare)) for prepare in preparations]
    with closing(run_jobs(jobs, at_once)) as events:
        results = dict(events)
    for job in jobs:
        if isinstance(results[job], Failure):
            raise RuntimeError(results[job].reason)
        yield results[job]
