"""Arrays on their way to and from a device."""

import array as stdlib_array
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clinfer import _native
from clinfer.devices import claim_drivers

# DLPack's numbers for the devices whose buffers are addresses.
_DLPACK_TYPES = {"cuda": 2, "hip": 10}
_BUFFERS = (bytes, bytearray, memoryview, stdlib_array.array)

# A tensor, a sequence, or nothing.
Value: TypeAlias = _native.Memory | list[_native.Memory] | None


def type_name(dtype: DTypeLike) -> str:
    return dtype if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype).name


def numpy_type(name: str) -> np.dtype[Any]:
    """NumPy has no bfloat16, so that appears as float32."""
    return np.dtype("float32" if name == "bfloat16" else name)


def _dlpack_device(engine: _native.Engine) -> tuple[int, int] | None:
    back_end, ordinal = engine.info.id.split(":")
    return (_DLPACK_TYPES[back_end], int(ordinal)) if back_end in _DLPACK_TYPES else None


class DeviceArray:
    """A tensor that stays on a device. On CUDA and HIP, `torch.from_dlpack` takes it without a copy."""

    def __init__(self, memory: _native.Memory, engine: _native.Engine) -> None:
        self._memory = memory
        self._engine = engine

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._memory.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_type(self._memory.dtype)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        claim_drivers()
        return self._memory.to_numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on a device reaches NumPy only as a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        if (device := _dlpack_device(self._engine)) is None:
            raise BufferError(f"DLPack needs a CUDA or HIP device, and this is {self._engine.info.id}")
        return device

    def __dlpack__(self, **options: Any) -> Any:
        # The values are ready, and the memory is not used again until every stream has finished with it.
        options.pop("stream", None)
        return self._memory.share(self._engine, *self.__dlpack_device__()).__dlpack__(**options)

    def __repr__(self) -> str:
        return f"<DeviceArray {self._memory.dtype} {self.shape} on {self._engine.info.id}>"


def is_on_device(values: Any) -> bool:
    return isinstance(values, DeviceArray) or (
        hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] in _DLPACK_TYPES.values()
    )


def to_arrays(result: Value, engine: _native.Engine | None) -> Any:
    """They stay on the engine, if one is given."""
    if isinstance(result, _native.Memory):
        return result.to_numpy() if engine is None else DeviceArray(result, engine)
    return None if result is None else [to_arrays(each, engine) for each in result]


def _as_array(values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array  # As ml_dtypes has it.


def copied(values: Any, dtype: DTypeLike | None, engine: _native.Engine | None) -> _native.Memory:
    """Without a type it keeps the array's own, but NumPy's default of float64 becomes float32."""
    if dtype is None:
        values = np.asarray(values)
        if values.dtype.kind not in "fiub" and values.dtype.name != "bfloat16":
            raise _native.InvalidInputError(f"the data is {values.dtype}, and not numbers")
        dtype = "float32" if values.dtype.name == "float64" else values.dtype
    name = type_name(dtype)
    return _native.Memory.copy(_converted(values, numpy_type(name)), engine, name)


def attached(values: Any, name: str) -> _native.Memory:
    """Host memory of the type of that name, which is the array's own where it can be."""
    if name == "bfloat16":
        return copied(values, name, None)
    return _native.Memory.attach(_converted(values, np.dtype(name)))


def detached(values: Any, name: str, engine: _native.Engine) -> Any:
    """What another thread may read later. Host data is copied, in the type of that name."""
    if not is_on_device(values):
        return _converted(values, numpy_type(name)).copy()
    # Another library knows only the current stream of the thread that asks it. The default stream, which a
    # new thread has, is made to wait for this thread's. DLPack calls it 1 on CUDA and 0 on HIP.
    borrowed(values, engine, 1 if engine.info.id.startswith("cuda:") else 0)
    return values


def _typed_parts(values: Any) -> Iterator[NDArray[Any]]:
    """All in the data that has a type of its own, such as arrays, tensors, images and buffers."""
    if isinstance(values, int | float):
        return
    if not isinstance(values, Sequence) or isinstance(values, _BUFFERS):
        yield _as_array(values)
    elif not set(map(type, values)) <= {int, float}:
        for item in values:
            yield from _typed_parts(item)


def _converted(values: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Row-major and aligned. Floats may change their width, and so may integers that fit."""
    array = _as_array(values)
    if dtype == np.uint64 and array.dtype.kind == "f" and isinstance(values, Sequence):
        # NumPy makes floats of a list whose integers lie on both sides of 2**63.
        exact = np.asarray(values, object)
        if all(isinstance(each, int) and each >= 0 for each in exact.flat):
            array = exact.astype(dtype)
    kinds = {"f": "fiu", "i": "iu", "u": "iu"}.get(dtype.kind, "b")
    if array.dtype.kind not in kinds and array.size > 0:
        raise _native.InvalidInputError(f"it takes {dtype}, but the data is {array.dtype}")
    # Integers for floats are often an image that has not been scaled, unless they are Python's own.
    for part in _typed_parts(values) if dtype.kind == "f" else ():
        if part.dtype.kind != "f" and part.size > 0:
            raise _native.InvalidInputError(f"it takes {dtype}, but the data is {part.dtype}")
    result = np.require(array, dtype, "CA")
    if dtype.kind != "f" and array.dtype != dtype and not np.array_equal(array, result):
        raise _native.InvalidInputError(f"it takes {dtype}, which cannot hold all of the data")
    return result


def borrowed(values: Any, engine: _native.Engine, stream: int) -> _native.Memory:
    """The memory of a tensor on a device. The work on `stream` waits until it has been written."""
    if isinstance(values, DeviceArray):
        return values._memory
    device_type, ordinal = values.__dlpack_device__()
    if (device_type, ordinal) != _dlpack_device(engine):
        owner = next(f"{name}:{ordinal}" for name, number in _DLPACK_TYPES.items() if number == device_type)
        raise _native.InvalidInputError(
            f'the tensor is on {owner}, but the model is on {engine.info.id}; make it with device="{owner}"'
        )
    return _native.Memory.adopt(engine, values.__dlpack__(stream=stream))
