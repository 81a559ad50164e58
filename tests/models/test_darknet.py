"""Darknet's published .cfg files with random weights, against OpenCV 4's importer."""

import configparser
import re

import cv2
import numpy as np
import pytest

# What a convolution's weights make up for, so that values keep their size from layer to layer.
GAINS = {"linear": 1.0, "leaky": 1.4, "mish": 1.5}


def sections(cfg):
    parser = configparser.ConfigParser()
    for text in re.split(r"^(?=\[)", cfg, flags=re.MULTILINE)[2:]:
        parser.clear()
        parser.read_string(text)
        (name,) = parser.sections()
        yield name, dict(parser[name])


def random_weights(cfg, extra_variance=0.0):
    """The contents of a .weights file for the layers of YOLOv2 to v4."""
    random = np.random.default_rng(0)
    blocks, channels = [], []
    layers = list(sections(cfg))
    for (name, keys), (following, _) in zip(layers, [*layers[1:], (None, None)], strict=True):
        count = channels[-1] if channels else 3
        if name == "convolutional":
            terms, count = count * int(keys["size"]) ** 2, int(keys["filters"])
            blocks.append(random.normal(0, 0.05, count))
            if "batch_normalize" in keys:
                scale, variance = random.uniform(0.75, 1.25, (2, count))
                blocks += [scale, random.normal(0, 0.05, count), variance + extra_variance]
            gain = 0.2 if following == "shortcut" else GAINS[keys["activation"]]
            blocks.append(random.standard_normal(count * terms, np.float32) * np.float32(gain / terms**0.5))
        elif name == "route":
            count = sum(channels[int(each)] for each in keys["layers"].split(","))
            count //= int(keys.get("groups", 1))
        elif name == "reorg":
            count *= int(keys["stride"]) ** 2
        channels.append(count)
    return np.int32([0, 2, 5, 0, 0]).tobytes() + np.concatenate(blocks, dtype=np.float32).tobytes()


def reference(cfg, images):
    """A row for each candidate: the box, the objectness and the scores."""
    # OpenCV's batch norm adds 1e-6 to the variance, as Darknet's once did. Today's adds 1e-5.
    weights = random_weights(cfg, extra_variance=9e-6)
    # OpenCV would zero the scores below this key's value.
    cfg = re.sub(r"^thresh *=.*", "", cfg, flags=re.MULTILINE)
    cfg = re.sub(r"^\[(yolo|region)\]", r"\g<0>\nthresh=0", cfg, flags=re.MULTILINE)
    net = cv2.dnn.readNetFromDarknet(np.frombuffer(cfg.encode(), np.uint8), np.frombuffer(weights, np.uint8))
    net.enableWinograd(False)
    net.setInput(images)
    return np.concatenate(net.forward(net.getUnconnectedOutLayersNames()), axis=1)


@pytest.mark.parametrize("name", ["yolov4-tiny", "yolov4", "yolov2"])
def test_gives_opencvs_boxes_and_scores(test_data, clinfer, name, tmp_path):
    cfg = test_data / "darknet/cfg" / f"{name}.cfg"
    images = np.random.default_rng(1).random((2, 3, 64, 128), np.float32)
    expected = reference(cfg.read_text(), images)

    (tmp_path / "random.weights").write_bytes(random_weights(cfg.read_text()))
    np.save(tmp_path / "images.npy", images)
    clinfer(
        "run", cfg, "--weights", tmp_path / "random.weights", "-i", tmp_path / "images.npy", "-o", tmp_path
    )
    boxes, objectness, scores = (
        np.load(tmp_path / f"{each}.npy") for each in ("boxes", "objectness", "scores")
    )
    actual = np.concatenate([boxes, objectness[..., None], scores], axis=2)

    assert np.median(np.abs(expected[0, :, 4] / expected[1, :, 4] - 1)) > 0.01, "the weights hide the image"
    # OpenCV's [region] always suppresses overlaps, by zeroing scores.
    kept = expected != 0
    assert kept.mean() > 0.5
    np.testing.assert_allclose(actual[kept], expected[kept], rtol=1e-4, atol=1e-5)
