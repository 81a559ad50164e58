"""Writes the node cases of the installed `onnx` package, which ships only the code that makes them.

Usage: write_cases.py FOLDER

Each case becomes a folder as in ONNX's backend test data: model.onnx and test_data_set_N/{input,output}_M.pb.
A case with tolerances of its own also gets tolerances.txt, which holds the relative and the absolute one.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

USUAL_TOLERANCES = (1e-3, 1e-7)


def message_of(value: Any, kind: onnx.TypeProto) -> Any:
    """A TensorProto, a SequenceProto or an OptionalProto."""
    if kind.HasField("optional_type"):
        if value is None:
            return onnx.OptionalProto()
        content = message_of(value, kind.optional_type.elem_type)
        if isinstance(content, onnx.SequenceProto):
            return onnx.OptionalProto(elem_type=onnx.OptionalProto.SEQUENCE, sequence_value=content)
        return onnx.OptionalProto(elem_type=onnx.OptionalProto.TENSOR, tensor_value=content)
    if kind.HasField("sequence_type"):
        items = [message_of(item, kind.sequence_type.elem_type) for item in value]
        return onnx.SequenceProto(elem_type=onnx.SequenceProto.TENSOR, tensor_values=items)
    return value if isinstance(value, onnx.TensorProto) else onnx.numpy_helper.from_array(np.asarray(value))


def write_cases(root: Path) -> None:
    # Some cases overflow on purpose.
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    for case in cases:
        folder = root / case.name
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, folder / "model.onnx")
        if (case.rtol, case.atol) != USUAL_TOLERANCES:
            (folder / "tolerances.txt").write_text(f"{case.rtol} {case.atol}\n", encoding="utf-8")
        declarations = {"input": case.model.graph.input, "output": case.model.graph.output}
        for number, data_set in enumerate(case.data_sets):
            data = folder / f"test_data_set_{number}"
            data.mkdir(exist_ok=True)
            for (kind, declared), values in zip(declarations.items(), data_set, strict=True):
                for index, value in enumerate(values):
                    message = message_of(value, declared[index].type)
                    (data / f"{kind}_{index}.pb").write_bytes(message.SerializeToString())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_cases(Path(sys.argv[1]))
