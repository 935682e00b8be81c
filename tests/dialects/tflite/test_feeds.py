"""Pictures for a quantized input."""

import numpy as np
import pytest
from PIL import Image

import workbench as wb
from tests.dialects.tflite.models import Kind, Model


def fed(kind, tmp_path, pixels=None):
    Image.new("RGB", (1, 1), (255, 0, 51)).save(path := tmp_path / "red.png")
    model = Model()
    graph = wb.load(model.gives(model.input(np.zeros((1, 1, 1, 3)), kind)).bytes())
    return wb.Session(graph).run("t0", {"t0": wb.picture(path, pixels)}).ravel().tolist()


@pytest.mark.parametrize(
    ("kind", "pixels", "expected"),
    [
        (Kind("int8", 1 / 255, -128), None, [127, -128, -77]),
        (Kind("int8", 1.0, -128), None, [127, -128, -77]),
        (Kind("int8", 1 / 128, 0), None, [127, -128, -77]),
        (Kind("int8", 0.1, 0), "-1..1", [10, -10, -6]),
        (Kind("uint8", 0.1, 100), None, [255, 0, 51]),
        (Kind("uint8", 0.1, 100), "0..1", [110, 100, 102]),
    ],
)
def test_a_picture_becomes_the_codes_for_its_pixels(kind, pixels, expected, tmp_path):
    assert fed(kind, tmp_path, pixels) == expected


def test_codes_of_no_usual_range_need_the_pixels_said(tmp_path):
    with pytest.raises(wb.WorkbenchError, match="the range of its pixels is not known"):
        fed(Kind("int8", 0.1, 0), tmp_path)
