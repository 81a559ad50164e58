"""What a model takes, and how the arguments of a call become that."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from clinfer import _native
from clinfer.arrays import Value, attached, detached, is_on_device, numpy_type

_Borrow = Callable[[Any], _native.Memory]
_Tensor = TypeVar("_Tensor")


class Input(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    """A string is a symbol, which takes its value from the data."""


class Signature:
    def __init__(self, topology: _native.Topology, feedable: Sequence[str]) -> None:
        declared = topology.inputs
        self._types = {name: dtype for name, (dtype, *_) in declared.items()}
        described = {
            name: Input(numpy_type(dtype), tuple(shape)) for name, (dtype, shape, *_) in declared.items()
        }
        self.states = {name: described.pop(name) for name in topology.states if name in described}
        self.inputs = described
        self.sequences = [name for name, (*_, is_sequence, _) in declared.items() if is_sequence]
        self.optionals = [name for name, (*_, is_optional) in declared.items() if is_optional]
        self.feedable = feedable
        self.aliases = topology.aliases

    def by_name(self, inputs: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """With aliases resolved, and None for the optional inputs that are left out."""
        is_mapping = len(inputs) == 1 and isinstance(inputs[0], Mapping)
        first = inputs[0].items() if is_mapping else zip(self.inputs, inputs, strict=False)
        pairs = [(self.aliases.get(name, name), values) for name, values in (*first, *named.items())]
        given = dict.fromkeys(self.optionals) | dict(pairs)
        has_too_many = not is_mapping and len(inputs) > len(self.inputs)
        if (
            has_too_many
            or len(dict(pairs)) < len(pairs)
            or given.keys() - self.feedable != self.inputs.keys()
        ):
            received = f"{len(inputs)} arrays" if has_too_many else [name for name, _ in pairs]
            raise _native.InvalidInputError(f"the model takes {list(self.inputs)}, but was given {received}")
        return given

    def has_device_arrays(self, given: Mapping[str, Any]) -> bool:
        return any(
            any(map(is_on_device, values))
            if name in self.sequences and isinstance(values, list | tuple)
            else is_on_device(values)
            for name, values in given.items()
        )

    def values_for(self, given: Mapping[str, Any], borrow: _Borrow | None = None) -> dict[str, Value]:
        """Without `borrow`, arrays on a device are copied to the host."""

        def tensor(array: Any, dtype: str) -> _native.Memory:
            return borrow(array) if borrow and is_on_device(array) else attached(array, dtype)

        return self._converted(given, tensor)

    def copies_of(self, given: Mapping[str, Any], engine: _native.Engine) -> dict[str, Any]:
        """For a call that runs later, on another thread."""
        return self._converted(given, lambda array, dtype: detached(array, dtype, engine))

    def tensors_for(self, given: Mapping[str, Any]) -> dict[str, _native.Memory]:
        """For `verify` and `tune`."""
        found = self.values_for(given)
        for name, value in found.items():
            if isinstance(value, list):
                raise _native.UnsupportedError(f'input "{name}": verify and tune take no sequence')
        return {name: value for name, value in found.items() if isinstance(value, _native.Memory)}

    def state_for(self, name: str, values: Any) -> _native.Memory:
        if name not in self.states:
            raise _native.InvalidInputError(f'the model has no state "{name}", but has {list(self.states)}')
        return attached(values, self._types[name])

    def _converted(
        self, given: Mapping[str, Any], tensor: Callable[[Any, str], _Tensor]
    ) -> dict[str, _Tensor | list[_Tensor] | None]:
        found: dict[str, _Tensor | list[_Tensor] | None] = {}
        for name, values in given.items():
            try:
                if values is None and name in self.optionals:
                    found[name] = None
                elif name not in self.sequences:
                    found[name] = tensor(values, self._types[name])
                elif isinstance(values, list | tuple):
                    found[name] = [tensor(each, self._types[name]) for each in values]
                else:
                    raise _native.InvalidInputError(
                        f"it takes a list of arrays, not a {type(values).__name__}"
                    )
            except _native.InvalidInputError as failure:
                raise _native.InvalidInputError(f'input "{name}": {failure}') from None
        return found
