"""The cache folder: each model as ONNX for clinfer and as weights for PyTorch, with inputs and references."""

import os
import tempfile
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from bench.models import MODELS, Model, create, relative_error
from bench.quantise import quantise


@dataclass(frozen=True)
class Case:
    """A model at one batch size. It reads its files as they are needed, and its tensors are on the host."""

    name: str
    batch: int
    folder: Path
    is_quantised: bool = False

    @property
    def model(self) -> Model:
        return MODELS[self.name]

    @property
    def onnx_file(self) -> Path:
        return onnx_file(self.folder, f"{self.name}_i8" if self.is_quantised else self.name)

    @property
    def input_file(self) -> Path:
        return self.folder / f"{self.name}_{self.batch}_inputs.npz"

    @property
    def reference_file(self) -> Path:
        return self.folder / f"{self.name}_{self.batch}_output.npy"

    @property
    def quantised_reference_file(self) -> Path:
        return self.folder / f"{self.name}_i8_{self.batch}_output.npy"

    @cached_property
    def module(self) -> nn.Module:
        return load_module(self.name, self.folder)

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        with np.load(self.input_file) as inputs:
            return dict(inputs)

    @property
    def inputs(self) -> dict[str, Tensor]:
        return {name: torch.from_numpy(values) for name, values in self.arrays.items()}

    @cached_property
    def reference(self) -> Tensor:
        return torch.from_numpy(np.load(self.reference_file))

    @cached_property
    def rounding_error(self) -> float:
        """What quantising alone costs."""
        if not self.is_quantised:
            return 0
        return relative_error(torch.from_numpy(np.load(self.quantised_reference_file)), self.reference)


def onnx_file(folder: Path, name: str) -> Path:
    """Each has a folder, because the weights of a model over 2 GB lie beside it in files of their own."""
    return folder / name / "model.onnx"


def forbid_tf32() -> None:
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False


def export_onnx(
    module: nn.Module, example: Tensor | tuple[Tensor, ...], file: Path, **options: object
) -> None:
    """The options are those of `torch.onnx.export`."""
    # The fused form of nn.MultiheadAttention has no ONNX counterpart.
    torch.backends.mha.set_fastpath_enabled(False)
    inputs = example if isinstance(example, tuple) else (example,)
    # The exporter's notices about tracing would bury the table.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, inputs, str(file), verbose=False, **options)


def fix_sizes(file: Path, sizes: dict[int, int]) -> None:
    """Sets those of the first input, by axis."""
    import onnx

    model = onnx.load(file, load_external_data=False)
    for axis, size in sizes.items():
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_value = size
    file.write_bytes(model.SerializeToString())


def write_onnx(model: Model, module: nn.Module, file: Path) -> None:
    """Only its batch is symbolic. Tracing runs the model on the CPU, so it is given the small sample."""
    samples = model.random_inputs(batch=2, seed=0, is_sample=True)
    pairs = zip(samples[model.input_name].shape, model.random_input(batch=2, seed=0).shape, strict=True)
    larger = {axis: full for axis, (small, full) in enumerate(pairs) if small != full}
    axes = {name: {0: "batch"} for name in [*samples, model.output_name]}
    axes[model.input_name] |= {axis: f"size_{axis}" for axis in larger}
    file.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as unfinished, torch.no_grad():
        export_onnx(
            module,
            tuple(samples.values()),
            Path(unfinished, file.name),
            input_names=list(samples),
            output_names=[model.output_name],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
        if larger:
            fix_sizes(Path(unfinished, file.name), larger)
        # The model's own file comes last, as it shows that all are there.
        for part in sorted(Path(unfinished).iterdir(), key=lambda part: part.name == file.name):
            part.replace(file.with_name(part.name))


def load_module(name: str, folder: Path) -> nn.Module:
    module = MODELS[name].construct().eval()
    module.load_state_dict(torch.load(folder / f"{name}.pt", mmap=True), assign=True)
    return module


def run_in_f32(module: nn.Module, inputs: dict[str, Tensor], device: str) -> np.ndarray:
    with torch.no_grad():
        return module.to(device)(*(values.to(device) for values in inputs.values())).cpu().numpy()


def write_references(name: str, batches: list[int], folder: Path, device: str) -> None:
    """Writes NAME.pt if it is missing, and then each batch's inputs, with its output in true f32."""
    forbid_tf32()
    folder.mkdir(parents=True, exist_ok=True)
    weights = folder / f"{name}.pt"
    if weights.exists():
        module = load_module(name, folder)
    else:
        module = create(MODELS[name], device)
        onnx_file(folder, name).unlink(missing_ok=True)
        unfinished = weights.with_suffix(f".{os.getpid()}.unfinished")
        torch.save({key: values.cpu() for key, values in module.state_dict().items()}, unfinished)
        unfinished.replace(weights)
    for case in (Case(name, batch, folder) for batch in batches):
        inputs = case.model.random_inputs(case.batch, seed=0)
        np.savez(case.input_file, **{key: values.numpy() for key, values in inputs.items()})
        np.save(case.reference_file, run_in_f32(module, inputs, device))


def write_missing_onnx(name: str, folder: Path) -> None:
    if not onnx_file(folder, name).exists():
        write_onnx(MODELS[name], load_module(name, folder), onnx_file(folder, name))


def write_quantised(name: str, batches: list[int], folder: Path, device: str) -> None:
    """Writes the model in i8, and the outputs that PyTorch gets from the same roundings."""
    forbid_tf32()
    model = MODELS[name]
    module = quantise(load_module(name, folder).to(device), model.random_input(batch=16, seed=1).to(device))
    for case in (Case(name, batch, folder) for batch in batches):
        np.save(case.quantised_reference_file, run_in_f32(module, case.inputs, device))
    write_onnx(model, module.cpu(), onnx_file(folder, f"{name}_i8"))


def export_case(name: str, batch: int, folder: Path) -> Case:
    """Writes all the files of one case, on the CPU."""
    write_references(name, [batch], folder, "cpu")
    write_missing_onnx(name, folder)
    return Case(name, batch, folder)
