import numpy as np
import pytest

import clinfer

# Each pixel has one box of half a pixel each way. Its objectness follows the pixel's red, and its class is 1.
CFG = """
[net]
width=4
height=4
channels=3
[convolutional]
filters=7
size=1
activation=linear
[yolo]
classes=2
num=1
mask=0
anchors=0.5,0.5
"""


@pytest.fixture
def cfg(tmp_path):
    biases, weights = np.float32([0, 0, 0, 0, -10, -20, 20]), np.zeros((7, 3), np.float32)
    weights[4, 0] = 12
    (tmp_path / "red.weights").write_bytes(
        np.int32([0, 2, 0, 0, 0]).tobytes() + biases.tobytes() + weights.tobytes()
    )
    (tmp_path / "red.cfg").write_text(CFG)
    return tmp_path / "red.cfg"


def red_dot(height, width):
    image = np.zeros((height, width, 3), np.uint8)
    image[1, 2, 0] = 255
    return image


AT_THE_DOT = (1, pytest.approx(1 / (1 + np.exp(-2))), pytest.approx((2.25, 1.25, 2.75, 1.75)))


def test_it_gives_boxes_in_pixels(cfg):
    detector, image = clinfer.Detector(cfg), red_dot(4, 4)
    assert detector(image) == [AT_THE_DOT]
    assert detector(image, threshold=0.9) == []
    assert detector(image[..., ::-1]) == []
    assert detector(image[..., ::-1], bgr=True) == [AT_THE_DOT]
    grey, with_alpha = image[..., 0], np.dstack([image, image[..., :1]])
    assert detector.detect_batch([grey, with_alpha, np.zeros((9, 5), np.uint8)]) == [
        [AT_THE_DOT],
        [AT_THE_DOT],
        [],
    ]


def test_it_takes_another_size_or_a_saved_model(cfg, tmp_path):
    assert clinfer.Detector(cfg, size=(6, 3))(red_dot(3, 6)) == [AT_THE_DOT]
    model = clinfer.Model(cfg)
    assert model.outputs["scores"].shape == ("batch", 16, 2)
    model.save(tmp_path / "red.clinfer")
    assert clinfer.Detector(tmp_path / "red.clinfer")(red_dot(4, 4)) == [AT_THE_DOT]
    with pytest.raises(clinfer.InvalidInputError, match=r"only a \.cfg file takes another size"):
        clinfer.Detector(tmp_path / "red.clinfer", size=(6, 3))


def test_it_refuses_what_is_no_image_or_no_detector(cfg, classifier):
    detector = clinfer.Detector(cfg)
    with pytest.raises(clinfer.InvalidInputError, match="not float64"):
        detector(np.zeros((4, 4, 3)))
    with pytest.raises(clinfer.InvalidInputError, match="channels on its last axis, not 5"):
        detector(np.zeros((3, 5, 5), np.uint8))
    with pytest.raises(clinfer.InvalidInputError, match="0x4 pixels"):
        detector(np.zeros((4, 0, 3), np.uint8))
    with pytest.raises(clinfer.InvalidInputError, match="detects nothing"):
        clinfer.Detector(classifier)
