"""The calls of a model that run while their caller goes on."""

import concurrent.futures
import threading
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_this_thread = threading.local()


class BackgroundCalls:
    """Two run at a time, so that one's copies overlap the other's kernels. With state, one does, in order."""

    def __init__(self, has_state: bool) -> None:
        self._workers = concurrent.futures.ThreadPoolExecutor(1 if has_state else 2, "clinfer")
        self._unfinished: set[concurrent.futures.Future[Any]] = set()

    def submit(self, call: Callable[[], _Result]) -> concurrent.futures.Future[_Result]:
        future = self._workers.submit(self._run, call)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def wait(self) -> None:
        """For the calls so far. A future's callback runs between two, and cannot wait for the next."""
        if getattr(_this_thread, "serves", None) != id(self):
            concurrent.futures.wait(self._unfinished.copy())

    def _run(self, call: Callable[[], _Result]) -> _Result:
        _this_thread.serves = id(self)
        return call()
