"""What a model gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, SupportsIndex, overload

import numpy as np

from clinfer import _native
from clinfer.arrays import numpy_type
from clinfer.sources import FileSource, Snapshot


class Output(NamedTuple):
    """None stands for what only a run can tell."""

    dtype: np.dtype[Any] | None
    shape: tuple[int | str, ...] | None
    """A string is a size that varies. It is empty if that size has no name."""


class Outputs(list[str]):
    """The names of a model's outputs. Like `Model.inputs`, it also gives a type and a shape for each name."""

    # Code that copies a list, such as `dataclasses.asdict`, passes the names alone.
    def __init__(
        self, names: Iterable[str], describe: Callable[[Sequence[str]], dict[str, Output]] = lambda _: {}
    ) -> None:
        super().__init__(names)
        self._describe = describe

    @overload
    def __getitem__(self, key: SupportsIndex) -> str: ...
    @overload
    def __getitem__(self, key: slice) -> list[str]: ...
    @overload
    def __getitem__(self, key: str) -> Output: ...
    def __getitem__(self, key: SupportsIndex | slice | str) -> str | list[str] | Output:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self:
            raise KeyError(key)
        return self._describe(self)[key]

    def keys(self) -> list[str]:
        return list(self)

    def values(self) -> list[Output]:
        return list(self._describe(self).values())

    def items(self) -> list[tuple[str, Output]]:
        return list(self._describe(self).items())

    def __reduce__(self) -> tuple[type[list[str]], tuple[list[str]]]:
        """The names travel alone, without the model behind them."""
        return list, (list(self),)


class OutputLayouts:
    """What the file declares, and otherwise what the library works out once someone asks. It keeps nothing of
    the device alive, as a program may hold the names long after the model."""

    def __init__(self, source: FileSource | Snapshot, declared: Mapping[str, _native.OutputLayout]) -> None:
        self._source = source
        self._declared = {name: _output_of(layout) for name, layout in declared.items()}
        self._known = {
            name: each
            for name, each in self._declared.items()
            if each.dtype is not None and each.shape is not None
        }

    def describe(self, names: Sequence[str]) -> dict[str, Output]:
        if missing := [name for name in names if name not in self._known]:
            for name, layout in self._source.read().topology.infer_outputs(missing).items():
                inferred, declared = _output_of(layout), self._declared.get(name, Output(None, None))
                self._known[name] = declared if inferred.shape is None else inferred
        return {name: self._known[name] for name in names}


def _output_of(layout: _native.OutputLayout) -> Output:
    return Output(
        None if layout.dtype is None else numpy_type(layout.dtype),
        None if layout.shape is None else tuple(layout.shape),
    )
