"""The benchmark, whose table is worth only as much as its check."""

import json
import math
import os
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
import torch

from bench import journal, library_models, models, rows, suite, summary, table, turns


@pytest.fixture
def bench(clinfer, tmp_path, pytestconfig):
    def run(*arguments):
        script = pytestconfig.rootpath / "tools/bench/run"
        command = [script, "--clinfer", clinfer.program, "--folder", tmp_path, *arguments]
        environment = {**os.environ, "PYTHON": sys.executable}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def test_times_the_right_answer_and_refuses_a_wrong_one(bench, tmp_path):
    arguments = [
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
    right = bench(*arguments)
    assert right.returncode == 0, right.stderr
    assert right.stdout.splitlines()[-2].startswith("| ResNet-18 | i8 | 1 | ")
    assert right.stdout.splitlines()[-1].startswith("| ResNet-18 | f32 | 1 | ")

    weights = torch.load(tmp_path / "resnet18.pt")
    weights["layer3.0.bn1.bias"] += 0.1
    torch.save(weights, tmp_path / "resnet18.pt")
    wrong = bench(*arguments)
    assert wrong.returncode == 1
    assert wrong.stdout.splitlines()[-1].startswith("| ResNet-18 | f32 | 1 | failed |")
    assert "not under 1.0e-04" in wrong.stderr


def test_measures_only_what_the_file_lacks(bench, tmp_path):
    file = tmp_path / "results.jsonl"
    arguments = ["--models", "lstm:1", "--device", "cpu", "--runs", "2", "--rounds", "1", "--results", file]

    def engines():
        return [json.loads(line)["engine"] for line in file.read_text().splitlines()]

    first = bench(*arguments)
    assert first.returncode == 0, first.stderr
    ours, peer = engines()
    assert peer == "onnxruntime"
    assert bench(*arguments).stdout.splitlines()[-1] == first.stdout.splitlines()[-1]
    assert engines() == [ours, peer]

    # The saved time now belongs to another build.
    stale, kept = map(json.loads, file.read_text().splitlines())
    file.write_text(f"{json.dumps(stale | {'version': 'other'})}\n{json.dumps(kept)}\n")
    assert bench(*arguments).returncode == 0
    assert engines() == [ours, peer, ours]


def test_a_model_that_cannot_be_exported_is_a_cell_that_says_so(bench, tmp_path):
    (tmp_path / "vocos.pt").write_text("no weights")
    ended = bench("--suite", "vocos", "--device", "cpu")
    assert ended.returncode == 1
    assert "| Vocos, 800 frames | f32 | 16 | failed | failed |" in ended.stdout
    assert "| 0 of 1 |  |  |  | failed: Vocos, 800 frames, batch 16 |" in ended.stdout


def test_a_run_that_is_stopped_still_reports_and_leaves_no_job_running(bench, tmp_path):
    ended = bench("--suite", "sd_unet", "--device", "cpu", "--seconds", "1")
    assert ended.returncode == 1
    assert "| f32 | 2 | not run | not run |" in ended.stdout
    assert not (tmp_path / "sd_unet.pt").exists()


def test_the_file_outlives_half_a_line(tmp_path):
    file = tmp_path / "results.jsonl"
    keys = [journal.Key(card, "cuda:0", "1", "Net", "f16", 1) for card in ("H100", "H200")]
    timing = table.Timing(1, 1e-3, profile=(table.Step("map", "map of", 0.5, 8, 16),))
    journal.append(file, keys[0], table.Failure("replaced"))
    journal.append(file, keys[0], timing)
    file.write_text(file.read_text() + '{"card": "H1')
    journal.append(file, keys[1], table.Failure("wrong"))
    assert journal.read(file) == {keys[0]: timing, keys[1]: table.Failure("wrong")}


def tick_in_a_group_of_its_own(file):
    subprocess.run(
        ["sh", "-c", 'until [ -e "$0.stop" ]; do echo >>"$0"; sleep 0.01; done', file], process_group=0
    )


def watch(file: Path):
    def count_ticks():
        time.sleep(0.1)
        before = file.stat().st_size
        time.sleep(0.3)
        file.with_suffix(".stop").touch()
        return file.stat().st_size - before

    while not file.exists():
        time.sleep(0.01)
    yield count_ticks


def hang_in_turn():
    yield partial(time.sleep, 60)


def answer(value):
    return lambda: value


@pytest.fixture
def importable(monkeypatch, pytestconfig):
    """Lets the jobs' processes find the functions of this file."""
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "tests/models")


@pytest.mark.usefixtures("importable")
def test_nothing_else_runs_during_a_turn(tmp_path):
    jobs = [turns.Job(partial(work, tmp_path / "ticks")) for work in (tick_in_a_group_of_its_own, watch)]
    assert list(turns.run_jobs(jobs, cores=2)) == [(jobs[1], 0)]


@pytest.mark.usefixtures("importable")
def test_a_job_that_dies_or_hangs_costs_only_those_after_it():
    dying, hanging = turns.Job(partial(os._exit, 3)), turns.Job(hang_in_turn)
    following, sound = turns.Job(list, after=dying), turns.Job(partial(turns.one_turn, partial(answer, 7)))
    died = table.Failure("its process ended with the status 3")
    assert dict(turns.run_jobs([dying, hanging, following, sound], cores=2, turn_seconds=2)) == {
        dying: died,
        hanging: table.Failure("its turn took over 2 s"),
        following: died,
        sound: 7,
    }


@pytest.mark.usefixtures("importable")
def test_single_turns_are_reported_in_order():
    assert list(turns.in_turns([partial(answer, value) for value in range(3)], at_once=2)) == [0, 1, 2]


def test_a_third_of_the_suite_is_held_out_across_families():
    held_out = {name for name, _ in suite.select(["held-out"])}
    fitted = {name for name, _ in suite.select(["fitted"])}
    assert held_out | fitted == set(suite.SUITE) <= set(models.MODELS)
    assert 3 * len(held_out) >= len(suite.SUITE) >= 16
    assert set(Counter(suite.SUITE[name].family for name in held_out).values()) == {1}


def test_the_means_keep_held_out_models_apart():
    def row(title, ours, peer, is_held_out=False):
        return table.Row(title, "f16", 1, ours, [table.Timing(16, 0), peer], is_held_out)

    one, four = table.Timing(1, 0), table.Timing(4, 0)
    found = [
        row("A", [one, four], table.Timing(2, 0)),
        row("B", [one, table.Failure("wrong")], table.Timing(8, 0)),
        row("C", [table.Timing(32, 0), four], table.NotRun(), is_held_out=True),
    ]
    assert summary.means(found, ["cuda:0", "opencl:0"]).splitlines()[-4:] == [
        "| cuda:0 | f16 | 3 of 3 | 2.00 | 4.00 | 0.50 | 0.50: C, batch 1 |",
        "| opencl:0 | f16 | 2 of 3 | 1.41 | 0.50 | 4.00 | failed: B, batch 1 |",
        "",
        "In 1 of 3 cells a peer has no time, so these figures may be too high.",
    ]


def test_the_profile_adds_up_each_kind():
    steps = [("mma", "gemm in f16", 1), ("map", "map of f16", 1), ("mma", "gemm in f16", 2)]
    ours = table.Timing(3, 0, profile=tuple(table.Step(*step, 0, 0) for step in steps))
    *_, titles, _, line = summary.profiles([table.Row("Net", "f16", 8, [ours], [])]).splitlines()
    assert titles == "| Model | Precision | Batch | Sum | element-wise | product |"
    assert line == "| Net | f16 | 8 | 4.00 | 25% (1) | 75% (2) |"


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("sd_unet", 859_520_964),
        ("sd_decoder", 49_490_179 + 20),  # With the 1x1 convolution before it.
        ("yolov8s", 11_166_560 - 16),  # Without the fixed weights that decode the boxes.
        ("edsr", 1_517_571),
        ("real_esrgan", 16_697_987),
    ],
)
def test_has_the_published_number_of_parameters(name, count):
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in models.MODELS[name].construct().parameters()) == count


@pytest.mark.parametrize("kind", [library_models.ModernBert, library_models.MpNet])
def test_an_adapted_encoder_computes_what_its_library_does(kind):
    module = kind(num_hidden_layers=3, hidden_size=48, intermediate_size=64).eval()
    tokens = models.integers(1000, 200)(2, torch.Generator().manual_seed(0))
    with torch.no_grad():
        models.randomise(module)
        assert models.relative_error(module(tokens), module.model(tokens).last_hidden_state) < 1e-5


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
