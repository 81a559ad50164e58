"""The networks that a model's calls run on."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import TypeVar

from clinfer import _native
from clinfer.arrays import Value

_Result = TypeVar("_Result")
# It takes the stream that will read them.
_InputsFor = Callable[[int], Mapping[str, Value]]


class NetworkPool:
    """A program, and a network for each call that is under way."""

    def __init__(self, engine: _native.Engine, program: _native.Program) -> None:
        self.engine = engine
        self.program = program
        self.notes: dict[str, None] = {}  # A set that keeps its order.
        self.idle: list[_native.Network] = []
        with _pools_lock:
            _pools.add(self)

    def run(self, inputs_for: _InputsFor) -> list[Value]:
        return self._call(_native.Network.run, inputs_for)

    def prepare(self, inputs_for: _InputsFor) -> None:
        self._call(_native.Network.prepare, inputs_for)

    def prepare_for_any_shape(self) -> None:
        """The last inputs stand for all. If there were none, it does nothing."""
        if self.idle:
            # Inputs that were refused stand for nothing.
            with contextlib.suppress(_native.InvalidInputError):
                self._call(_native.Network.prepare_for_any_shape)

    def _call(self, method: Callable[..., _Result], inputs_for: _InputsFor | None = None) -> _Result:
        try:
            network = self.idle.pop()
        except IndexError:
            network = _native.Network(self.program)
        try:
            result = method(network) if inputs_for is None else method(network, inputs_for(network.stream))
            self.notes.update(dict.fromkeys(network.notes()))
            return result
        finally:
            self.idle.append(network)
            del network  # Or a traceback that the caller keeps would keep its buffers.


_pools: weakref.WeakSet[NetworkPool] = weakref.WeakSet()
_pools_lock = threading.Lock()


def with_room(engine: _native.Engine, action: Callable[[], _Result]) -> _Result:
    """If `action` runs out of memory, frees the buffers of the engine's idle networks and tries once more."""
    try:
        return action()
    except _native.OutOfMemoryError:
        with _pools_lock:
            pools = [pool for pool in _pools if pool.engine is engine]
        for pool in pools:
            pool.idle.clear()
    return action()
