"""The sweep, which is worth only as much as its verdicts."""

import math
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest
import timm
import torchvision
import transformers

from sweep import verdicts
from sweep.catalogue import ARCHITECTURES

MODEL = "resnet18"


@dataclass
class Witness:
    f32: float = 1e-6
    f16: float = 1e-3
    exported: float | None = 1e-6

    def rounding_error(self, precision):
        return getattr(self, precision)

    def export_error(self):
        return self.exported


@pytest.mark.parametrize(
    ("error", "precision", "flaw", "witness", "verdict", "bound"),
    [
        (9e-5, "f32", "", None, "right", None),
        (9e-3, "f16", "", None, "right", None),
        (2e-4, "f32", "", Witness(), "wrong", None),
        (2e-2, "f16", "", Witness(), "wrong", None),
        (math.nan, "f16", "", Witness(f16=1), "wrong", 3),
        (2e-2, "f16", "", Witness(f16=1e-2), "right", 3e-2),
        (4e-2, "f16", "", Witness(f16=1e-2), "wrong", 3e-2),
        (0.2, "f16", "", Witness(f16=0.2), "uninformative", 0.6),
        (1e-6, "f32", "it ignores its input", None, "uninformative", None),
        (0.5, "f32", "it ignores its input", Witness(), "wrong", None),
        (0.5, "f32", "", Witness(exported=0.5), "not exportable", None),
        (0.5, "f32", "", Witness(exported=1e-3), "wrong", None),
        (0.5, "f32", "", Witness(exported=None), "wrong", None),
    ],
)
def test_an_error_is_judged(error, precision, flaw, witness, verdict, bound):
    finding = verdicts.judge_error(error, precision, flaw, witness)
    assert (finding.verdict, finding.measured_bound) == (verdict, pytest.approx(bound))


@pytest.mark.parametrize(
    ("status", "exported", "verdict"),
    [(3, 0, "refused"), (2, None, "not exportable"), (2, 0, "crash"), (4, None, "crash"), (-11, 0, "crash")],
)
def test_a_failure_is_judged(status, exported, verdict):
    assert verdicts.judge_failure(status, "", Witness(exported=exported)).verdict == verdict


def test_the_libraries_have_every_architecture():
    names = {
        "timm": timm.list_models(),
        "torchvision": torchvision.models.list_models(),
        "transformers": dir(transformers),
    }
    assert len(ARCHITECTURES) >= 175
    assert [each.name for each in ARCHITECTURES.values() if each.model not in names[each.library]] == []


@pytest.fixture
def sweep(tmp_path, pytestconfig):
    def run(program, *options):
        command = [pytestconfig.rootpath / "tools/sweep/run", "--clinfer", program, "--models", MODEL]
        command += ["--results", tmp_path / "results.jsonl", *options]
        environment = {**os.environ, "PYTHON": sys.executable}
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        results = verdicts.load(tmp_path / "results.jsonl").values()
        return process.returncode, [result.finding.verdict for result in results]

    return run


def test_a_hang_and_a_crash_fail_the_sweep_and_are_repeated_only_on_request(sweep, clinfer, tmp_path):
    faulty = tmp_path / "faulty"
    faults = 'case "$*" in *"--precision f32"*) exec sleep 100 ;; *"--precision f16"*) exit 4 ;; esac'
    faulty.write_text(f'#!/bin/sh\n{faults}\nexec "{clinfer.program}" "$@"\n')
    faulty.chmod(0o755)
    assert sweep(faulty, "--timeout", "10", "--keep", tmp_path / "kept") == (1, ["hang", "crash"])
    assert (tmp_path / "kept/torchvision" / MODEL / "model.onnx").exists()
    assert sweep(clinfer.program) == (1, ["hang", "crash"])
    assert sweep(clinfer.program, "--retry") == (0, ["right", "right"])
