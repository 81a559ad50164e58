"""ONNX Runtime's own operators, and models that its optimisers have rewritten, beside ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import quantize_dynamic

import zoo
from runtime_operators import CASES


@pytest.fixture
def run(clinfer, tmp_path):
    """From a model and its inputs to its outputs by name."""

    def run_model(model, inputs):
        arguments = []
        for name, values in inputs.items():
            np.save(tmp_path / f"{name}.npy", values)
            arguments += ["-i", f"{name}={tmp_path / name}.npy"]
        clinfer("run", model, *arguments, "-o", tmp_path / "results")
        return {file.stem: np.load(file) for file in (tmp_path / "results").iterdir()}

    return run_model


@pytest.mark.parametrize("name", CASES)
def test_operator(run, tmp_path, name):
    case = CASES[name]
    onnx.save(case.model(), tmp_path / "model.onnx")
    results = run(tmp_path / "model.onnx", case.inputs())
    for output, expected in zip(filter(None, case.outputs), case.expected(), strict=True):
        np.testing.assert_allclose(
            results[output], expected, rtol=1e-4, atol=1e-5, strict=True, err_msg=output
        )


def for_transformers(source, target):
    from onnxruntime.transformers import optimizer

    optimizer.optimize_model(str(source), "bert", opt_level=0).save_model_to_file(str(target))


def by_a_session(source, target):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)


def quantised(source, target):
    # Embeddings in 8 bits would cost so much that no other error could show.
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(source, target, ["Attention", "MatMul"], extra_options=options)


@pytest.mark.download
@pytest.mark.parametrize(
    ("rewrites", "operators"),
    [
        ([for_transformers], {"Attention", "BiasGelu", "EmbedLayerNormalization", "SkipLayerNormalization"}),
        ([by_a_session], {"BiasGelu", "FusedMatMul", "LayerNormalization"}),
        ([for_transformers, quantised, by_a_session], {"DynamicQuantizeMatMul", "QAttention"}),
    ],
    ids=["transformers", "session", "quantised"],
)
def test_optimised_minilm(run, tmp_path, rewrites, operators):
    model = tmp_path / "minilm.onnx"
    inputs = {name: np.asarray(values) for name, values in zoo.minilm(model).items()}
    (original,) = onnxruntime.InferenceSession(model).run(None, inputs)
    for rewrite in rewrites:
        source, model = model, tmp_path / f"{rewrite.__name__}.onnx"
        rewrite(source, model)
    assert operators <= {node.op_type for node in onnx.load(model).graph.node}

    (theirs,) = onnxruntime.InferenceSession(model).run(None, inputs)
    (ours,) = run(model, inputs).values()
    if quantised in rewrites:
        # A level that rounds the other way changes all later ones, so only the size of the error can agree.
        assert np.linalg.norm(ours - original) <= 1.1 * np.linalg.norm(theirs - original)
    else:
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
