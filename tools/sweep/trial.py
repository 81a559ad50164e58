"""One architecture from its construction to the verdicts. This runs in a worker."""

import filecmp
import random
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from bench.command_line import Clinfer
from bench.export import export_onnx
from bench.models import verify
from sweep import networks
from sweep.catalogue import ARCHITECTURES, Architecture, Shape
from sweep.reference import Reference
from sweep.verdicts import Finding, Result, Run, judge_error, judge_failure

# Of the runs, this share is repeated after `prepare`, which builds all kernels once more.
PREPARED_SHARE = 0.25


class ExportError(Exception):
    pass


@dataclass(frozen=True)
class Exported:
    module: nn.Module
    inputs: list[Tensor]  # One for each case.
    exporter: str
    flaw: str  # Why agreeing on this network would prove little, if it would.


def write(module: nn.Module, inputs: list[Tensor], file: Path, architecture: Architecture) -> None:
    dynamo = architecture.dynamo
    options: dict[str, object] = {"input_names": ["input"], "output_names": ["output"], "dynamo": dynamo}
    if not dynamo:
        sizes = enumerate(zip(*(values.shape for values in inputs), strict=True))
        axes = [axis for axis, lengths in sizes if architecture.is_all_symbolic or len(set(lengths)) > 1]
        symbols = {axis: f"size{axis}" for axis in (0, *axes)}
        options |= {"dynamic_axes": {"input": symbols}, "opset_version": 17}
    export_onnx(module, inputs[0], file, **options)


def find_flaw(module: nn.Module, pair: Tensor) -> str:
    try:
        verify(module, pair, networks.PRODUCTS)
    except ValueError as error:
        return str(error)
    return ""


def prepare_at(architecture: Architecture, shape: Shape, seed: int, file: Path) -> Exported:
    generator = torch.manual_seed(seed)
    module = networks.create(architecture, shape, generator)
    shapes = architecture.shapes or [shape]
    inputs = [networks.draw_input(architecture.signal, each, generator) for each in shapes]
    flaw = find_flaw(module, networks.draw_input(architecture.signal, (2, *shape[1:]), generator))
    write(module, inputs, file, architecture)
    return Exported(module, inputs, "dynamo" if architecture.dynamo else "tracing", flaw)


def prepare(architecture: Architecture, seed: int, file: Path) -> Exported:
    """Exports it at the first of its random shapes that works, and as a last resort through dynamo."""
    draws = random.Random(f"{architecture.name} {seed}")
    attempts = [(architecture, shape) for shape in networks.draw_shapes(architecture, draws)]
    if not architecture.dynamo and not architecture.shapes:
        attempts.append((replace(architecture, dynamo=True), attempts[-1][1]))
        # Not every model can be traced like this, and users bring both kinds.
        if draws.random() < 0.6:
            attempts.insert(0, (replace(architecture, is_all_symbolic=True), attempts[0][1]))
    problems = []
    for variant, shape in attempts:
        try:
            whole = shape if len(shape) > 1 else networks.own_shape(architecture, shape[0])
            return prepare_at(variant, whole, draws.getrandbits(32), file)
        except Exception as error:  # The libraries refuse a size or an operator with errors of every kind.
            problems.append(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
    raise ExportError("; ".join(dict.fromkeys(problems)))


def check(clinfer: Clinfer, run: Run, exported: Exported, reference: Reference) -> Result:
    folder = reference.onnx_file.parent
    input_file = folder / f"input{run.case}.npy"
    outputs = folder / f"{run.device.replace(':', '')}_{run.precision}_{run.case}"
    np.save(input_file, reference.values.numpy())
    np.save(folder / f"expected{run.case}.npy", reference.expected.numpy())
    options = [reference.onnx_file, "-i", input_file, "--device", run.device, "--precision", run.precision]
    is_prepared = random.Random(str(run)).random() < PREPARED_SHARE
    start, message = time.monotonic(), ""
    try:
        process = clinfer.attempt("run", *options, "-o", outputs)
        # A first answer may come from an interim plan, and `bench` waits for the fastest.
        if process.returncode == 0 and is_prepared:
            process = clinfer.attempt(
                "bench", *options, "-o", outputs / "prepared", "--runs", 1, "--warmup", 0
            )
    except subprocess.TimeoutExpired as expiry:
        finding, seconds = Finding("hang", f"no result after {expiry.timeout:.0f} s"), expiry.timeout
    else:
        seconds, message = time.monotonic() - start, process.stderr.strip()
        if process.returncode != 0:
            finding = judge_failure(process.returncode, message, reference)
        elif is_prepared and not filecmp.cmp(outputs / "output.npy", outputs / "prepared/output.npy", False):
            finding = Finding("wrong", "the first answer and a prepared one differ in their bits")
        else:
            error = reference.error_of(torch.from_numpy(np.load(outputs / "output.npy")))
            finding = judge_error(error, run.precision, exported.flaw, reference)
    return Result(run, finding, list(reference.values.shape), exported.exporter, message, round(seconds, 1))


def try_model(clinfer: Clinfer, runs: list[Run], folder: Path) -> Iterator[Run | Result]:
    """Yields each run as it starts, and then its result. The runs share their model and seed."""
    torch.set_grad_enabled(False)
    file = folder / "model.onnx"
    try:
        exported = prepare(ARCHITECTURES[runs[0].model], runs[0].seed, file)
    except ExportError as error:
        yield from (Result(run, Finding("not exportable", str(error))) for run in runs)
        return
    cases = {run.case for run in runs}
    references = {case: Reference(exported.module, exported.inputs[case], file) for case in cases}
    for run in runs:
        yield run
        yield check(clinfer, run, exported, references[run.case])
