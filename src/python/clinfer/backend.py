"""clinfer as an `onnx.backend`. It needs the onnx package.

A device is one of `Model`'s, in any case of letters; "CUDA" alone is the first.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from clinfer import _native
from clinfer.devices import open_engine
from clinfer.model import Model


def _device_id(device: str) -> str:
    return {"cuda": "cuda:0", "cpu:0": "cpu"}.get(device.lower(), device.lower())


def _as_declared(result: Any, element_type: int) -> Any:
    if element_type == onnx.TensorProto.BFLOAT16 and isinstance(result, np.ndarray):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(element_type)
        return result.astype(dtype) if dtype.name == "bfloat16" else result
    return result


def _is_sequence(values: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(each, np.ndarray) for each in values)


def _declaration(name: str, values: Any) -> onnx.ValueInfoProto:
    if _is_sequence(values):
        element_type = onnx.helper.np_dtype_to_tensor_dtype(values[0].dtype)
        return onnx.helper.make_tensor_sequence_value_info(name, element_type, None)
    return onnx.helper.make_tensor_value_info(
        name, onnx.helper.np_dtype_to_tensor_dtype(values.dtype), values.shape
    )


class PreparedModel(base.BackendRep):
    def __init__(self, model: Model, outputs: Sequence[onnx.ValueInfoProto]) -> None:
        self.model = model
        # A graph may list one twice.
        self._outputs = [(output.name, output.type.tensor_type.elem_type) for output in outputs]
        self._results = base.namedtupledict("Outputs", [output.name for output in outputs])

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Takes a list, a mapping or one array. The results can be indexed by place or by name."""
        results = self.model(*inputs) if isinstance(inputs, list | tuple) else self.model(inputs)
        outputs: tuple[Any, ...] = self._results(
            *(_as_declared(results[name], kind) for name, kind in self._outputs)
        )
        return outputs


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "", **options: Any) -> PreparedModel:
        """Passes on the options that `Model` takes. ONNX's test runner adds others."""
        known = {
            name: options[name]
            for name in ("precision", "keep_in_f32", "matrix_core", "tuning", "memory_limit")
            if name in options
        }
        loaded = Model(model.SerializeToString(), device=_device_id(device), **known)
        return PreparedModel(loaded, model.graph.output)

    @classmethod
    def run_model(
        cls, model: onnx.ModelProto, inputs: Any, device: str = "", **options: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **options).run(inputs)

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "", outputs_info: Any = None, **options: Any
    ) -> tuple[Any, ...]:
        del outputs_info  # The library works out shapes and types for itself.
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {
            name: values if _is_sequence(values) else np.asarray(values) for name, values in inputs.items()
        }
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [_declaration(name, values) for name, values in arrays.items()],
            [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = onnx.helper.make_opsetid(
            node.domain, options.get("opset_version", onnx.defs.onnx_opset_version())
        )
        return cls.run_model(onnx.helper.make_model(graph, opset_imports=[opset]), arrays, device, **options)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        try:
            open_engine(_device_id(device), None, needs_opencl=False)
        except _native.DeviceError:
            return False
        return True


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
