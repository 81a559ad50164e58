"""Opening devices, once in each process."""

import functools
import os
import warnings

from clinfer import _native


def configure_drivers() -> None:
    # PoCL then compiles each kernel once, where it would twice. clinfer's kernels are as fast either way.
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")


@functools.cache
def _process_of_drivers() -> int:
    configure_drivers()
    return os.getpid()


def claim_drivers() -> None:
    """Comes before any use of a device. A driver's threads do not survive a fork, so its calls would hang."""
    if _process_of_drivers() != os.getpid():
        raise _native.DeviceError(
            "this process was forked from one that had used or listed devices; start workers before that, "
            'or with multiprocessing.get_context("spawn")'
        )


def list_devices() -> list[_native.DeviceInfo]:
    """The devices of every back end. `Model` takes their ids."""
    claim_drivers()
    return _native.list_devices()


@functools.cache
def shared_engine(device: str, fastest: bool) -> _native.Engine:
    claim_drivers()
    return _native.Engine(device, None, fastest)


def open_engine(device: str, memory_limit: int | None, needs_opencl: bool) -> _native.Engine:
    """Models share an engine and its kernels, unless one has a limit of its own."""
    claim_drivers()
    if memory_limit is not None:
        return _native.Engine(device, memory_limit, not needs_opencl)
    engine = shared_engine(device, True)
    return shared_engine(device, False) if needs_opencl and engine.info.id.startswith("cuda:") else engine


def warn_of_cpu(engine: _native.Engine, device: str, stacklevel: int) -> None:
    """Warns if nobody asked for the CPU that was opened. `stacklevel` counts from the caller."""
    if not (engine.info.is_gpu or device or os.environ.get("CLINFER_DEVICE")):
        warnings.warn(
            f"found no GPU; using the CPU device {engine.info.id} ({engine.info.name}). "
            'Pass device="cpu" if that is what you want.',
            RuntimeWarning,
            stacklevel=stacklevel + 1,
        )
