"""Building a model by hand."""

import dataclasses
import json
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from clinfer import _native
from clinfer.arrays import copied, type_name


@dataclasses.dataclass(frozen=True)
class Primitive:
    """An operation and its attributes. `clinfer.primitives` has them all."""

    _name: ClassVar[str]


def _as_json(value: Any) -> Any:
    if isinstance(value, Primitive):
        return {field.name: _as_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_as_json(item) for item in value]
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value


class Topology:
    """Named inputs, constants and primitives. The methods that add a node return its name."""

    def __init__(self) -> None:
        self._native = _native.Topology()

    def input(
        self,
        name: str,
        dtype: DTypeLike,
        shape: Sequence[int | str | None],
        *,
        sequence: bool = False,
        optional: bool = False,
    ) -> str:
        """A string in `shape` is a symbol, which takes its value from the data. None matches any size.

        A sequence is a list of such arrays, or of any if `shape` is empty. An optional input may be None.
        """
        sizes = ["" if size is None else size for size in shape]
        return self._native.input(name, type_name(dtype), sizes, sequence, optional)

    def data(self, name: str, values: ArrayLike, dtype: DTypeLike | None = None) -> str:
        """A constant, copied now. Without `dtype`, NumPy's default of float64 becomes float32."""
        try:
            return self._native.data(name, copied(values, dtype, None))
        except _native.InvalidInputError as failure:
            raise _native.InvalidInputError(f'constant "{name}": {failure}') from None

    def add(self, name: str, primitive: Primitive, inputs: Sequence[str] = ()) -> str:
        return self._native.add(name, json.dumps({primitive._name: _as_json(primitive)}), inputs)

    def output(self, name: str) -> None:
        """Makes a node an output. If none is marked, the outputs are the primitives that no other reads."""
        self._native.output(name)

    def alias(self, alias: str, name: str) -> None:
        """Gives a node a further name, by which it can be fed or asked for as an output."""
        self._native.alias(alias, name)

    def state(self, name: str, next_value: str) -> None:
        """Makes an input state: the model keeps it, and after each call it has the value of that node."""
        self._native.state(name, next_value)

    def __getstate__(self) -> bytes:
        return _native.Package(self._native).serialize()

    def __setstate__(self, saved: bytes) -> None:
        self._native = _native.deserialize(saved).topology
