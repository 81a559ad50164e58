"""The benchmark, whose table is worth only as much as its check."""

import math
import os
import subprocess
import sys

import pytest
import torch

from bench import models, rows, table


def test_times_the_right_answer_and_refuses_a_wrong_one(clinfer, tmp_path, pytestconfig):
    def bench():
        command = [
            pytestconfig.rootpath / "tools/bench/run",
            "--clinfer",
            clinfer.program,
            "--folder",
            tmp_path,
        ]
        command += [
            "--models",
            "resnet18",
            "--batches",
            "1",
            "--precisions",
            "i8",
            "f32",
            "--runs",
            "2",
            "--peers",
        ]
        return subprocess.run(
            command, env={**os.environ, "PYTHON": sys.executable}, capture_output=True, text=True
        )

    right = bench()
    assert right.returncode == 0, right.stderr
    assert right.stdout.splitlines()[-2].startswith("| ResNet-18 | i8 | 1 | ")
    assert right.stdout.splitlines()[-1].startswith("| ResNet-18 | f32 | 1 | ")

    weights = torch.load(tmp_path / "resnet18.pt")
    weights["layer3.0.bn1.bias"] += 0.1
    torch.save(weights, tmp_path / "resnet18.pt")
    wrong = bench()
    assert wrong.returncode == 1
    assert wrong.stdout.splitlines()[-1].startswith("| ResNet-18 | f32 | 1 | failed |")
    assert "not under 1.0e-04" in wrong.stderr


def test_nan_fails_the_check():
    assert isinstance(table.checked(table.Timing(milliseconds=1, error=math.nan), "f16"), table.Failure)


def test_ratio_is_to_the_fastest_peer_that_was_right():
    ours = table.Timing(milliseconds=0.5, error=2e-3, host_to_host_milliseconds=0.75, launches=56)
    peers = [table.Timing(250.4, 0), table.Timing(2, 0), table.Failure("wrong"), None]
    expected = "| Net | f16 | 64 | 0.500 | 250 | 2.00 | failed |  | 0.25 | 0.750 | 56 | 2.0e-03 |"
    assert table.line(table.Row("Net", "f16", 64, [ours], peers)) == expected


def test_a_peer_that_copies_is_compared_from_host_to_host():
    ours = [table.Timing(1, 1e-6, 2, 5, floor_milliseconds=0.25), table.Timing(3, 2e-6, 4, 5)]
    expected = "| Net | f32 | 1 | 1.00 | 3.00 | 8.00 | 0.25 | 0.50 | 0.250 | 4.0 | 2.00 | 5 | 2.0e-06 |"
    assert table.line(table.Row("Net", "f32", 1, ours, [table.Timing(8, 0, 8)])) == expected


def test_one_wrong_round_is_not_hidden_by_right_ones():
    slow, fast, wrong = table.Timing(2, 0), table.Timing(1, 0), table.Failure("wrong")
    assert table.best_of([slow, fast]) == fast
    assert table.best_of([slow, wrong, fast]) == wrong


def test_the_floor_takes_each_steps_longer_need():
    steps = [{"bytes": 6e9, "operations": 1e9}, {"bytes": 1e6, "operations": 1.5e12}]
    assert rows.floor_of(steps, terabytes=3, teraflops=750) == pytest.approx(4)


def test_yolov4_has_the_published_size():
    module = models.MODELS["yolov4"].construct()
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in module.modules()) == 110
    assert sum(parameter.numel() for parameter in module.parameters()) == 64_363_101


def test_default_weights_are_refused():
    model = models.MODELS["mobilenet_v2"]
    with torch.no_grad(), pytest.raises(ValueError, match="has an RMS of"):
        models.verify(model.construct().eval(), model.random_input(batch=2, seed=0))
