"""The models whose start is timed. Each is a folder with model.onnx, inputs/NAME.npy and expected.npy."""

import shutil
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from bench.export import forbid_tf32
from bench.models import MODELS, calibrate, create, random_images, randomise
from bench.shape_models import Axes, Call, Llama, decoder_axes, detr, states_of

CLASSIFIER = Path(__file__).parents[1] / "classifier/model.onnx"


def write_call(folder: Path, call: Call, expected: np.ndarray) -> None:
    (folder / "inputs").mkdir(exist_ok=True)
    for name, values in call.items():
        np.save(folder / "inputs" / f"{name}.npy", values.cpu().numpy())
    np.save(folder / "expected.npy", expected)


def write_module(folder: Path, module: nn.Module, call: Call, axes: Axes | None = None) -> None:
    """The first output is called "result"."""
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(call.values()),
            str(folder / "model.onnx"),
            input_names=list(call),
            output_names=["result"],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
        results = module(*call.values())
    write_call(folder, call, (results[0] if isinstance(results, tuple) else results).float().cpu().numpy())


def write_benchmark_model(name: str, folder: Path) -> None:
    model = MODELS[name]
    write_module(folder, create(model, "cpu"), {model.input_name: model.random_input(batch=1, seed=0)})


def write_detr(folder: Path) -> None:
    image = random_images(1, torch.Generator().manual_seed(0), 320)
    module = detr().eval()
    with torch.no_grad():
        randomise(module)
        calibrate(module, image)
    write_module(folder, module, {"image": image})


def write_demo(folder: Path) -> None:
    from onnx.reference import ReferenceEvaluator

    image = torch.rand(1, 1, 28, 28)
    reference = ReferenceEvaluator(str(shutil.copy(CLASSIFIER, folder / "model.onnx")))
    write_call(folder, {"image": image}, reference.run(None, {"image": image.numpy()})[0])


def write_decoder(folder: Path) -> None:
    """Of the size of Llama 3.2 1B, with 3 GB of weights in f16. The call is for one token after five."""
    states = states_of(16)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        module = Llama(
            vocab_size=128256,
            hidden_size=2048,
            intermediate_size=8192,
            num_hidden_layers=16,
            num_attention_heads=32,
            num_key_value_heads=8,
        )
        call = {
            "tokens": torch.tensor([[17]]),
            "mask": torch.ones(1, 6, dtype=torch.long),
            "positions": torch.tensor([[5]]),
        } | {f"past.{name}": torch.randn(1, 8, 5, 64).half() for name in states}
    write_module(folder, module.half().eval(), call, decoder_axes(states))


def write_one_weight(folder: Path) -> None:
    write_module(folder, nn.Linear(8192, 8192, bias=False), {"x": torch.randn(1, 1, 8192)})


WRITERS: dict[str, Callable[[Path], None]] = {
    "resnet50": partial(write_benchmark_model, "resnet50"),
    "bert_base": partial(write_benchmark_model, "bert_base"),
    "yolov4": partial(write_benchmark_model, "yolov4"),
    "detr": write_detr,
    "demo": write_demo,
    "decoder": write_decoder,
    "one_weight": write_one_weight,
}


def write_model(name: str, folder: Path, threads: int) -> None:
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    forbid_tf32()
    folder.mkdir(parents=True, exist_ok=True)
    WRITERS[name](folder)
