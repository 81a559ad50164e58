"""Neural-network inference on any vendor's GPU.

import clinfer
model = clinfer.Model("resnet50.onnx", precision="f16")
logits = model(images)["logits"]
"""

from clinfer import _native
from clinfer._native import (
    DeviceError,
    DeviceInfo,
    Error,
    InternalError,
    InvalidInputError,
    OutOfMemoryError,
    UnsupportedError,
)
from clinfer.arrays import DeviceArray
from clinfer.detector import Detection, Detector
from clinfer.devices import list_devices
from clinfer.generator import Generator
from clinfer.inputs import Input
from clinfer.model import Model
from clinfer.outputs import Output, Outputs
from clinfer.profiles import Profile, Step
from clinfer.progress import Progress
from clinfer.reports import MemoryNeeds, TuneResult, VerifyResult
from clinfer.topology import Primitive, Topology

__version__ = _native.version
__all__ = [
    "Detection",
    "Detector",
    "DeviceArray",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "Generator",
    "Input",
    "InternalError",
    "InvalidInputError",
    "MemoryNeeds",
    "Model",
    "OutOfMemoryError",
    "Output",
    "Outputs",
    "Primitive",
    "Profile",
    "Progress",
    "Step",
    "Topology",
    "TuneResult",
    "UnsupportedError",
    "VerifyResult",
    "list_devices",
]
