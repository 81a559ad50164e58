import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import clinfer


def test_a_pickle_needs_no_file(classifier, images, tmp_path):
    file = shutil.copy(classifier, tmp_path / "model.onnx")
    model = clinfer.Model(file, precision="f16")
    before_a_run = pickle.dumps(model)
    expected = model(images)
    after_a_run = pickle.dumps(model)
    file.unlink()
    for saved in before_a_run, after_a_run, pickle.dumps(pickle.loads(after_a_run)):
        assert_array_equal(*pickle.loads(saved)(images).values(), *expected.values())


class Labelled(clinfer.Model):
    pass


def test_subclasses_topologies_and_reports_pickle(two_layers):
    model = Labelled(pickle.loads(pickle.dumps(two_layers)))
    model.label = "kept"
    copy = pickle.loads(pickle.dumps(model))
    assert (type(copy), copy.label, copy([[1, 1]])["y"].tolist()) == (Labelled, "kept", [[22, 32]])
    needs = model.memory_needs({"x": (1, 2)})
    assert pickle.loads(pickle.dumps(needs)) == needs


def test_spawned_workers_give_results_and_errors(two_layers):
    model = clinfer.Model(two_layers)
    model([[1, 1]])
    with multiprocessing.get_context("spawn").Pool(2) as workers:
        results = workers.map(model, [[[1, 1]], [[2, 2]]])
        with pytest.raises(clinfer.InvalidInputError, match="1x1"):
            workers.apply(model, [[[1]]])
    assert [result["y"].tolist() for result in results] == [[[22, 32]], [[44, 64]]]


FORKS = """
import multiprocessing, sys, numpy, clinfer
model = clinfer.Model(sys.argv[1])
image = numpy.zeros((1, 1, 28, 28))
with multiprocessing.get_context("fork").Pool(1) as early:
    print(*early.apply(model, [image]).keys() == model(image).keys() and ["worked"])
with multiprocessing.get_context("fork").Pool(1) as late:
    try:
        late.apply(model, [image])
    except clinfer.DeviceError as error:
        print(error)
"""


def test_a_fork_works_before_the_first_run_and_is_refused_after_it(classifier):
    command = [sys.executable, "-W", "ignore", "-c", FORKS, classifier]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    assert run.stdout.startswith("worked\nthis process was forked")
    assert run.stderr == ""


DAEMONS = """
import sys, threading, numpy, clinfer
model = clinfer.Model(sys.argv[1])
has_run = threading.Event()
def serve():
    while True:
        model(numpy.zeros((1, 1, 28, 28)))
        has_run.set()
for _ in range(4):
    threading.Thread(target=serve, daemon=True).start()
has_run.wait()
"""


def test_a_program_may_end_while_daemon_threads_run(classifier):
    run = subprocess.run(
        [sys.executable, "-W", "ignore:found no GPU", "-c", DAEMONS, classifier],
        capture_output=True,
        timeout=300,
        check=False,
    )
    assert (run.returncode, run.stderr) == (0, b"")


TUNES = """
import sys
sys.path.insert(0, sys.argv[2])
import numpy, clinfer
print(clinfer.Model(sys.argv[1]).tune(numpy.zeros((1, 1, 28, 28)), seconds=1).default_milliseconds > 0)
"""


def test_the_tuners_workers_find_the_package_where_the_program_did(classifier):
    command = [
        sys.executable,
        "-W",
        "ignore:found no GPU",
        "-c",
        TUNES,
        classifier,
        Path(clinfer.__file__).parents[1],
    ]
    environment = os.environ | {"PYTHONPATH": ""}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=True)
    assert (run.stdout, run.stderr) == ("True\n", "")
