"""Asynchronous calls, and profiles."""

import asyncio
import pickle
import threading

import numpy as np
import pytest

import clinfer
from clinfer import primitives as p


@pytest.fixture
def counter():
    """It gives the sum of its inputs so far."""
    net = clinfer.Topology()
    count = net.add("next", p.Eltwise(), [net.input("count", "float32", [1]), net.input("x", "float32", [1])])
    net.output(net.add("y", p.Activation("abs"), [count]))
    net.state("count", count)
    return clinfer.Model(net)


def test_a_submitted_call_waits_for_nothing_and_has_its_own_inputs(two_layers):
    may_compile = threading.Event()
    model = clinfer.Model(two_layers, on_progress=lambda _: may_compile.wait(60))
    buffer = np.empty((1, 2), np.float32)
    futures = []
    for value in range(1, 7):
        buffer[:] = value
        futures.append(model.submit(buffer))
    assert not any(future.done() for future in futures)
    assert futures.pop().cancel()
    may_compile.set()
    assert [future.result()["y"].tolist() for future in futures] == [[[22 * n, 32 * n]] for n in range(1, 6)]
    assert pickle.loads(pickle.dumps(model)).submit(x=[[1, 1]]).result()["y"].tolist() == [[22, 32]]


def test_errors_arrive_at_once_or_through_the_future(two_layers):
    model = clinfer.Model(two_layers)
    with pytest.raises(clinfer.InvalidInputError, match='input "x": it takes float32'):
        model.submit(np.ones((1, 2), np.uint8))
    with pytest.raises(clinfer.InvalidInputError, match="1x3"):
        model.submit([[1, 2, 3]]).result()
    assert model.submit(model.to_device([[1.0, 1.0]])).result()["y"].numpy().tolist() == [[22, 32]]


def test_calls_can_be_awaited(two_layers):
    model = clinfer.Model(two_layers)

    async def serve():
        return await asyncio.gather(model.run_async([[1, 1]]), model.run_async(x=[[2, 2]]))

    assert [result["y"].tolist() for result in asyncio.run(serve())] == [[[22, 32]], [[44, 64]]]


def test_nothing_overtakes_a_submitted_call_on_state(counter):
    futures = [counter.submit([1.0]) for _ in range(30)]
    assert counter([100.0])["y"].item() == 130
    assert [future.result()["y"].item() for future in futures] == list(range(1, 31))
    for _ in range(30):
        counter.submit([1.0])
    assert counter.get_state("count").item() == 160


def test_a_profile_has_each_step(two_layers):
    profile = clinfer.Model(two_layers).profile([[1, 1]], runs=3)
    first, second = profile.steps
    assert (first.nodes, second.nodes, second.shape) == (["hidden", "act"], ["y"], (1, 2))
    assert second.operations == 8
    assert 0 < first.milliseconds <= second.start_milliseconds < profile.milliseconds
    assert "hidden, act" in str(profile)
    with pytest.raises(clinfer.InvalidInputError, match="at least one run"):
        clinfer.Model(two_layers).profile([[1, 1]], runs=0)


def test_a_profile_leaves_the_state_alone(counter):
    assert counter.profile([1.0], runs=2).steps
    counter([5.0])
    assert counter.profile([1.0], runs=2).steps
    assert counter([1.0])["y"].item() == 6
