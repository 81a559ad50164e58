import array
import collections
import shutil
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.reference
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clinfer
from clinfer import primitives as p


def only(results):
    (result,) = results.values()
    return result


def test_a_file_runs_as_onnx_says(classifier, images):
    model = clinfer.Model(classifier)
    ((name, declared),) = model.inputs.items()
    assert (declared.dtype, declared.shape[1:]) == (np.float32, (1, 28, 28))
    (expected,) = onnx.reference.ReferenceEvaluator(str(classifier)).run(None, {name: images})
    assert_allclose(model(images)[model.outputs[0]], expected, atol=1e-4)
    assert_array_equal(only(clinfer.Model(classifier.read_bytes())(images)), only(model(images)))


@pytest.mark.parametrize(
    "ones",
    [
        [[1, 1]],
        np.ones((1, 2)),
        np.ones((1, 2), ">f4"),
        np.ones((1, 4), np.float32)[:, ::2],
        np.broadcast_to(np.float32(1), (1, 2)),
        np.frombuffer(b"\0" + np.ones(2, np.float32).tobytes(), np.float32, offset=1).reshape(1, 2),
    ],
)
def test_arrays_of_any_layout_give_one_result(two_layers, ones):
    model = clinfer.Model(two_layers)
    for results in model(ones), model(x=ones), model({"x": ones}):
        assert results["y"].tolist() == [[22, 32]]


def test_results_are_the_callers_own(two_layers):
    model = clinfer.Model(two_layers)
    first = model([[1, 1]])["y"]
    first += 1
    assert model([[2, 2]])["y"].tolist() == [[44, 64]]
    assert model(np.ones((0, 2)))["y"].shape == (0, 2)
    assert first.tolist() == [[23, 33]]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "int32", "int8", "uint8", "bool"])
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_every_type_passes_through(dtype, shape):
    net = clinfer.Topology()
    net.add("y", p.Permute(), [net.input("x", dtype, shape)])
    values = np.arange(1, 7)[: int(np.prod(shape))].reshape(shape).astype(dtype)
    assert_array_equal(clinfer.Model(net)(values)["y"], values.T, strict=True)


def test_mistakes_are_named(two_layers, tmp_path):
    model = clinfer.Model(two_layers)
    narrow = clinfer.Topology()
    narrow.add("y", p.Permute(), [narrow.input("x", "int8", [1])])
    for mistake, words in [
        (lambda: clinfer.Model(tmp_path / "none.onnx"), "none.onnx"),
        (lambda: clinfer.Model(two_layers, precision="f8"), "f8"),
        (lambda: model(), r"takes \['x'\]"),
        (lambda: model(z=[[1, 1]]), r"given \['z'\]"),
        (lambda: model([[1, 1]], [[1, 1]]), "2 arrays"),
        (lambda: model([[1, 1]], x=[[1, 1]]), r"\['x', 'x'\]"),
        (lambda: model([[1, 1, 1]]), "1x3"),
        (lambda: model(np.ones((1, 2), np.uint8)), 'input "x": it takes float32, but the data is uint8'),
        (lambda: clinfer.Model(narrow)([300]), "cannot hold"),
    ]:
        with pytest.raises(clinfer.InvalidInputError, match=words):
            mistake()
    with pytest.raises(clinfer.DeviceError, match="no device"):
        clinfer.Model(two_layers, device="opencl:99")([[1, 1]])
    assert issubclass(clinfer.InvalidInputError, ValueError)
    assert issubclass(clinfer.OutOfMemoryError, clinfer.Error)


class Picture:
    """As Pillow's images, it has no dtype."""

    def __init__(self, pixels):
        self._pixels = pixels
        self.__array_interface__ = pixels.__array_interface__


ROW = np.ones(2, np.uint8)


@pytest.mark.parametrize(
    "pixels",
    [
        [ROW, ROW],
        (ROW,),
        collections.deque([ROW]),
        [ROW / 255, ROW],
        [[0.5, 0.5], ROW],
        [list(ROW)],
        Picture(ROW[None]),
        [Picture(ROW)],
        memoryview(ROW[None]),
        [bytearray(2)],
        [array.array("B", [1, 1])],
    ],
)
def test_unscaled_images_are_refused_however_they_are_held(two_layers, pixels):
    with pytest.raises(clinfer.InvalidInputError, match="it takes float32, but the data is uint8"):
        clinfer.Model(two_layers)(pixels)


def test_lists_of_floats_and_of_pythons_integers_are_taken(two_layers):
    model = clinfer.Model(two_layers)
    for ones in [np.ones(2)], [(1, 1.0)], [range(1, 3)], [[np.float32(1), 1]]:
        assert_array_equal(model(ones)["y"], model(np.array(ones, np.float32))["y"])


def test_falling_back_to_the_cpu_warns(two_layers, monkeypatch):
    if any(device.is_gpu for device in clinfer.list_devices()):
        pytest.skip("there is a GPU")
    monkeypatch.delenv("CLINFER_DEVICE", raising=False)
    with pytest.warns(RuntimeWarning, match="found no GPU") as heard:
        clinfer.Model(two_layers)([[1, 1]])
    assert [each.filename for each in heard] == [__file__]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        clinfer.Model(two_layers, device="cpu")([[1, 1]])
        monkeypatch.setenv("CLINFER_DEVICE", "cpu")
        clinfer.Model(two_layers)([[1, 1]])


def test_arguments_may_be_written_the_short_way(two_layers, classifier):
    model = clinfer.Model(two_layers, device=None, outputs="hidden", keep_in_f32="act", memory_limit=1e9)
    assert model([[1, 1]])["hidden"].tolist() == [[4, 6]]
    with pytest.raises(TypeError, match="SerializeToString"):
        clinfer.Model(onnx.load(classifier))
    with pytest.raises(clinfer.InvalidInputError, match="number of bytes"):
        clinfer.Model(two_layers, memory_limit=-1)


def test_a_verdict_is_true_only_without_a_fault(two_layers):
    model = clinfer.Model(two_layers)
    assert model.verify([[1, 1]])
    assert not model.verify([[1, np.nan]])


def test_memory_is_known_and_capped(two_layers):
    needs = clinfer.Model(two_layers).memory_needs({"x": (1000, 2)})
    assert needs.tensor_bytes == 16_000
    model = clinfer.Model(two_layers, memory_limit=needs.total_bytes)
    assert model(np.ones((1000, 2)))["y"][-1].tolist() == [22, 32]
    with pytest.raises(clinfer.OutOfMemoryError):
        model(np.ones((100_000, 2)))


class Meeting:
    """An input that makes its call wait until the others are under way."""

    def __init__(self, values, barrier):
        self._values, self._barrier = values, barrier

    def __array__(self, *_, **__):
        if barrier := self._barrier:
            self._barrier = None
            barrier.wait(60)
        return self._values


@pytest.mark.parametrize("rows_each", [250, 1000])
def test_idle_networks_give_way_under_a_memory_limit(two_layers, rows_each):
    needs = clinfer.Model(two_layers).memory_needs({"x": (1000, 2)})
    model = clinfer.Model(two_layers, memory_limit=needs.total_bytes)
    barrier = threading.Barrier(3)
    with ThreadPoolExecutor(3) as threads:
        calls = [threads.submit(model, Meeting(np.ones((rows_each, 2)), barrier)) for _ in range(3)]
    # The calls keep the errors of those that did not fit, and with them their frames.
    assert all(isinstance(call.exception(), clinfer.OutOfMemoryError | None) for call in calls)
    assert model(np.ones((1000, 2)))["y"][-1].tolist() == [22, 32]
    assert model.to_device(np.ones((2000, 2))).shape == (2000, 2)


def test_options_are_saved_with_the_model(two_layers, tmp_path):
    model = clinfer.Model(two_layers, outputs=["hidden"], precision="f16")
    assert model([[1, 1]])["hidden"].tolist() == [[4, 6]]
    model.save(tmp_path / "saved.clinfer")
    saved = clinfer.Model(tmp_path / "saved.clinfer")
    assert saved.outputs == ["hidden"]
    assert_array_equal(only(saved([[0.1, 0.3]])), only(model([[0.1, 0.3]])))


def test_preparing_changes_no_bit(two_layers):
    model, rows = clinfer.Model(two_layers), np.linspace(0, 1, 14).reshape(7, 2)
    before = only(model(rows))
    model.prepare(x=rows)
    assert_array_equal(only(model(rows)), before)
    with pytest.raises(clinfer.InvalidInputError, match="x"):
        clinfer.Model(two_layers).prepare()


def test_a_saved_model_serves_shapes_that_it_has_not_seen(two_layers, tmp_path, monkeypatch):
    model = clinfer.Model(two_layers)
    model.prepare(np.ones((1, 2)))
    model.save(tmp_path / "saved.clinfer")
    monkeypatch.setenv("CLINFER_CACHE", str(tmp_path / "cache"))
    # An engine is shared by the models that have its memory limit.
    saved = clinfer.Model(tmp_path / "saved.clinfer", memory_limit=2**30 + 1)
    assert only(saved(np.ones((9, 2)))).tolist() == [[22, 32]] * 9
    assert not [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]


def test_a_changed_source_is_noticed(two_layers, classifier, images, tmp_path):
    file = shutil.copy(classifier, tmp_path / "model.onnx")
    model = clinfer.Model(file)
    before = only(model(images))
    assert model.verify(images).fault is None
    changed = onnx.load(file)
    changed.graph.initializer[0].raw_data = bytes(len(changed.graph.initializer[0].raw_data))
    onnx.save(changed, file)
    with pytest.raises(clinfer.InvalidInputError, match="has changed"):
        model.save(tmp_path / "saved.clinfer")
    assert_array_equal(only(model(images)), before)

    built = clinfer.Model(two_layers)
    two_layers.output("hidden")
    assert list(built([[1, 1]])) == ["y"]


def test_images_may_be_bytes(classifier, images):
    pixels = (images * 255).astype(np.uint8)
    model = clinfer.Model(classifier)
    of_bytes = model.with_u8_images(0.5, [2])
    assert_allclose(
        only(of_bytes(pixels.transpose(0, 2, 3, 1))), only(model((pixels / 255 - 0.5) / 2)), atol=1e-4
    )


def test_tuning_keeps_the_answer(two_layers, tmp_path):
    model = clinfer.Model(two_layers)
    rows = np.ones((64, 2))
    assert model.tune(rows, seconds=2, file=tmp_path / "tuning.json").default_milliseconds > 0
    assert model(rows)["y"][0].tolist() == [22, 32]
    assert clinfer.Model(two_layers, tuning=tmp_path / "tuning.json")(rows)["y"][0].tolist() == [22, 32]


def test_ctrl_c_stops_the_tuner(two_layers):
    model = clinfer.Model(two_layers)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.tune(np.ones((512, 2)), seconds=600)
    assert model([[1, 1]])["y"].tolist() == [[22, 32]]


def test_threads_give_the_bits_of_one(classifier, images):
    model = clinfer.Model(classifier)
    batches = [images[: 1 + index % 3] * index for index in range(32)]
    with ThreadPoolExecutor(8) as threads:
        together = list(threads.map(model, batches))
    for batch, results in zip(batches, together, strict=True):
        assert_array_equal(only(results), only(model(batch)))


def test_a_run_lets_other_threads_go_on():
    net = clinfer.Topology()
    x = net.input("x", "float32", [1024, 1024])
    net.add("y", p.Gemm(), [x, x])
    model = clinfer.Model(net)
    network = clinfer._native.Network(model._compile(model._open()).program)
    inputs = {"x": clinfer._native.Memory.attach(np.ones((1024, 1024), np.float32))}
    started, has_run = threading.Lock(), []
    started.acquire()
    other = threading.Thread(target=lambda: has_run.append(started.acquire()))
    other.start()
    # With so long an interval, the other thread gets its turn only where the library gives it one.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        started.release()
        network.run(inputs, has_state=False)
        assert has_run
    finally:
        sys.setswitchinterval(interval)
