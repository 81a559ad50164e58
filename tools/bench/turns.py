"""Jobs that prepare side by side, each in a process of its own, and then have the machine in turns."""

import contextlib
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import TypeVar

T = TypeVar("T")
# Prepares, and returns what is to be done in its turn.
Job = Callable[[], Callable[[], T]]


def serve(job: Job[T], parent: Connection) -> None:
    work = job()
    with contextlib.suppress(EOFError, BrokenPipeError):
        parent.send("ready")
        parent.recv()
        parent.send(work())
        # Letting go of a GPU would disturb the next job, so this waits until the parent hangs up.
        parent.recv()


def in_turns(jobs: Sequence[Job[T]], at_once: int) -> Iterator[T]:
    """Raises EOFError if a job's process dies."""
    # CUDA does not survive a fork.
    context = multiprocessing.get_context("spawn")
    for first in range(0, len(jobs), at_once):
        workers = []
        try:
            for job in jobs[first : first + at_once]:
                ours, theirs = context.Pipe()
                process = context.Process(target=serve, args=(job, theirs))
                process.start()
                theirs.close()
                workers.append((process, ours))
            for _, pipe in workers:
                pipe.recv()
            for _, pipe in workers:
                pipe.send("go")
                yield pipe.recv()
        finally:
            for _, pipe in workers:
                pipe.close()
            for process, _ in workers:
                process.join()
