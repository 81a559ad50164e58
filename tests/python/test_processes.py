import multiprocessing
import pickle
import shutil
import subprocess
import sys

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
