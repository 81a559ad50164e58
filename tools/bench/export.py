"""The cache folder: each model as ONNX for clinfer and as weights for PyTorch, with inputs and references."""

import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from bench.command_line import usable_cores
from bench.models import MODELS, Model, create, relative_error
from bench.quantise import quantise


@dataclass(frozen=True)
class Case:
    """A model at one batch size. The tensors are on the host."""

    model: Model
    module: nn.Module
    onnx_file: Path
    input_file: Path
    input: Tensor
    reference: Tensor
    rounding_error: float = 0  # What quantising alone costs.


def forbid_tf32() -> None:
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False


def export_onnx(module: nn.Module, example: Tensor, file: Path, **options: object) -> None:
    """The options are those of `torch.onnx.export`."""
    # The fused form of nn.MultiheadAttention has no ONNX counterpart.
    torch.backends.mha.set_fastpath_enabled(False)
    # The exporter's notices about tracing would bury the table.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (example,), str(file), verbose=False, **options)


def write_onnx(model: Model, module: nn.Module, file: Path) -> None:
    """Its batch is symbolic."""
    unfinished = file.with_suffix(f".{os.getpid()}.unfinished")
    export_onnx(
        module,
        model.random_input(batch=2, seed=0),
        unfinished,
        input_names=[model.input_name],
        output_names=[model.output_name],
        dynamic_axes={model.input_name: {0: "batch"}, model.output_name: {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    unfinished.replace(file)


def export(name: str, folder: Path, device: str, threads: int) -> None:
    """Writes NAME.pt and NAME.onnx."""
    torch.set_num_threads(threads)
    forbid_tf32()
    model = MODELS[name]
    module = create(model, device).cpu()
    torch.save(module.state_dict(), folder / f"{name}.pt")
    write_onnx(model, module, folder / f"{name}.onnx")


def export_missing(names: list[str], folder: Path, device: str) -> None:
    """Exports, in parallel, the models that `folder` lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = {
        name for name in names if not all((folder / f"{name}.{kind}").exists() for kind in ("onnx", "pt"))
    }
    if not missing:
        return
    workers = min(len(missing), usable_cores())
    threads = usable_cores() // workers
    # CUDA does not survive a fork.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(export, missing, repeat(folder), repeat(device), repeat(threads)))


def load_cases(name: str, batches: list[int], folder: Path, device: str) -> list[Case]:
    """Runs an exported model in true f32. Writes NAME_BATCH_input.npy and NAME_BATCH_output.npy."""
    forbid_tf32()
    # Searching for the fastest algorithm takes seconds, and each case runs once.
    torch.backends.cudnn.benchmark = False
    model = MODELS[name]
    module = model.construct().eval()
    module.load_state_dict(torch.load(folder / f"{name}.pt"))
    module.to(device)

    cases = []
    for batch in batches:
        values = model.random_input(batch, seed=0)
        with torch.no_grad():
            reference = module(values.to(device)).cpu()
        input_file = folder / f"{name}_{batch}_input.npy"
        np.save(input_file, values.numpy())
        np.save(folder / f"{name}_{batch}_output.npy", reference.numpy())
        cases.append(Case(model, module, folder / f"{name}.onnx", input_file, values, reference))
    return cases


def quantise_cases(cases: list[Case], device: str) -> list[Case]:
    """The same cases from NAME_i8.onnx, with the error that PyTorch gets from the same roundings."""
    model, file = cases[0].model, cases[0].onnx_file.with_stem(f"{cases[0].onnx_file.stem}_i8")
    module = quantise(cases[0].module.to(device), model.random_input(batch=16, seed=1).to(device))
    with torch.no_grad():
        errors = [relative_error(module(case.input.to(device)).cpu(), case.reference) for case in cases]
    write_onnx(model, module.cpu(), file)
    return [
        replace(case, onnx_file=file, rounding_error=error) for case, error in zip(cases, errors, strict=True)
    ]
