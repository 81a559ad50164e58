"""The networks that a model's calls run on."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TypeVar

from clinfer import _native
from clinfer.arrays import Value

_Result = TypeVar("_Result")
# It takes the stream that will read them.
InputsFor = Callable[[int], Mapping[str, Value]]


class NetworkPool:
    """A program, and a network for each call that is under way. With state, calls take turns on one."""

    def __init__(self, engine: _native.Engine, program: _native.Program, has_state: bool) -> None:
        self.engine = engine
        self.program = program
        self.notes: dict[str, None] = {}  # A set that keeps its order.
        self.idle: list[_native.Network] = []
        self._keeper = _native.Network(program) if has_state else None
        self._turn = threading.RLock()
        with _pools_lock:
            _pools.add(self)

    def run(self, inputs_for: InputsFor) -> list[Value]:
        return self._call(partial(_native.Network.run, has_state=self._keeper is not None), inputs_for)

    def prepare(self, inputs_for: InputsFor) -> None:
        self._call(_native.Network.prepare, inputs_for)

    def prepare_for_any_shape(self) -> None:
        """The last inputs stand for all. If there were none, it does nothing."""
        if self.idle or self._keeper:
            # Inputs that were refused stand for nothing.
            with contextlib.suppress(_native.InvalidInputError):
                self._call(_native.Network.prepare_for_any_shape)

    @contextlib.contextmanager
    def state(self) -> Iterator[_native.Network]:
        """The network that has the state, once no other thread uses it."""
        if self._keeper is None:
            raise _native.InvalidInputError(
                "the model has no state; keeps_past=True makes a decoder's past state"
            )
        with self._turn:
            yield self._keeper

    def _call(self, method: Callable[..., _Result], inputs_for: InputsFor | None = None) -> _Result:
        if self._keeper is not None:
            with self.state() as keeper:
                return self._call_on(keeper, method, inputs_for)
        try:
            network = self.idle.pop()
        except IndexError:
            network = _native.Network(self.program)
        try:
            return self._call_on(network, method, inputs_for)
        finally:
            self.idle.append(network)
            del network  # Or a traceback that the caller keeps would keep its buffers.

    def _call_on(
        self, network: _native.Network, method: Callable[..., _Result], inputs_for: InputsFor | None
    ) -> _Result:
        try:
            result = method(network) if inputs_for is None else method(network, inputs_for(network.stream))
            # With state, the next call has other shapes, for which no plan need exist.
            if self._keeper is None:
                self.notes.update(dict.fromkeys(network.notes()))
            return result
        finally:
            del network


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
