"""clinfer as an execution provider of ONNX Runtime.

    import clinfer.ort
    session = onnxruntime.InferenceSession("model.onnx", providers=[clinfer.ort.register()])

`python -m clinfer.ort program.py` does the same for every session of a program that stays as it is.
"""

import threading
from pathlib import Path

from clinfer import _native
from clinfer.devices import configure_drivers

__all__ = ["get_ep_name", "get_ep_names", "get_library_path", "register"]

_registering = threading.Lock()


def get_library_path() -> str:
    """The plugin, for `onnxruntime.register_execution_provider_library`."""
    library = Path(_native.__file__).with_name("libclinfer_ort.so")
    if not library.exists():
        raise _native.UnsupportedError(
            "this build of clinfer has no plugin for ONNX Runtime, whose headers were missing"
        )
    return str(library)


def get_ep_name() -> str:
    return "ClinferExecutionProvider"


def get_ep_names() -> list[str]:
    """The second keeps tensors on the device, for I/O binding."""
    return [get_ep_name(), "ClinferIoBindingExecutionProvider"]


def register() -> str:
    """Makes the provider known to ONNX Runtime, unless it is already, and gives its name. A session uses it
    only if it is asked to."""
    import onnxruntime

    require_release(onnxruntime.__version__, "1.24", "the plugin")
    with _registering:
        if all(device.ep_name != get_ep_name() for device in onnxruntime.get_ep_devices()):
            configure_drivers()
            onnxruntime.register_execution_provider_library(get_ep_name(), get_library_path())
    return get_ep_name()


def require_release(installed: str, oldest: str, user: str) -> None:
    def numbers(version: str) -> list[int]:
        return [int(part) for part in version.split(".")[:3] if part.isdigit()]

    if numbers(installed) < numbers(oldest):
        raise _native.UnsupportedError(
            f"{user} needs ONNX Runtime {oldest} or later, and this is {installed}"
        )
