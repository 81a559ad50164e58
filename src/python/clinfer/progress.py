"""Telling the caller how far long work has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple


class Progress(NamedTuple):
    stage: Literal["weights", "kernels"]
    done: int
    """Bytes of weights on the device, or kernels built. A stage ends with `done == total`."""
    total: int


ProgressCallback = Callable[[Progress], object]


class _Bar:
    """It appears on a terminal, once the work has lasted long enough to be noticed."""

    _WIDTH = 24
    _PATIENCE = 0.3

    def __init__(self) -> None:
        self._start: float | None = None
        self._is_drawn = False

    def __call__(self, now: Progress) -> None:
        self._start = self._start or time.monotonic()
        if now.done == now.total:
            self.clear()
        elif time.monotonic() - self._start > self._PATIENCE and sys.stderr and sys.stderr.isatty():
            filled = "#" * (self._WIDTH * now.done // now.total)
            text = (
                f"building kernels: {now.done} of {now.total}"
                if now.stage == "kernels"
                else f"loading weights: {now.done // 10**6} of {now.total // 10**6} MB"
            )
            print(f"\r[{filled:<{self._WIDTH}}] {text}\x1b[K", end="", file=sys.stderr, flush=True)
            self._is_drawn = True

    def clear(self) -> None:
        if self._is_drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._is_drawn = False


_listener: ContextVar[ProgressCallback | None] = ContextVar("listener", default=None)


@contextmanager
def reported_to(callback: ProgressCallback | None) -> Iterator[None]:
    """For this thread's calls of the library. Without a callback, there is a bar."""
    bar = _Bar()
    before = _listener.set(bar if callback is None else callback)
    try:
        yield
    finally:
        _listener.reset(before)
        bar.clear()


def report(stage: Literal["weights", "kernels"], done: int, total: int) -> None:
    """The native module calls this."""
    if (listener := _listener.get()) is not None:
        listener(Progress(stage, done, total))
