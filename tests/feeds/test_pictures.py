"""A picture reaches a model in the range, the size and the colours that it wants."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image, PngImagePlugin

import workbench as wb
from tests.feeds.models import fed, identity, model, photo
from workbench import op

IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225], "do_normalize": True}
RESNET = {**IMAGENET, "crop_pct": 0.875, "do_resize": True, "resample": 3, "size": 224}
RED = Path("red.png")


@pytest.fixture(autouse=True)
def red(in_a_folder_of_its_own):
    Image.new("RGB", (4, 4), (255, 0, 51)).save(RED)


def configure(settings, folder="."):
    Path(folder, "preprocessor_config.json").write_text(json.dumps(settings))


def first_pixel(feed, metadata=None):
    return fed("float[1,3,4,4]", feed, metadata)[0, :, 0, 0].tolist()


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        ("0..255", [255, 0, 51]),
        ("0..1", [1, 0, 0.2]),
        ("-1..1", [1, -1, -0.6]),
        ("imagenet", [2.248908, -2.035714, -0.915556]),
        ((0.5, 0.25), [2, -2, -1.2]),
        (([0, 0.5, 0.2], [1, 0.5, 1]), [1, -1, 0]),
        ("0,0.5,0.2/0.5", [2, -1, 0]),
    ],
)
def test_the_user_gives_the_range(pixels, expected):
    assert first_pixel(wb.picture(RED, pixels=pixels)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("pixels", ["0-1", (0.5, 0), (0, 255), ([123.7, 116.3, 103.5], 58), 1, ([0, 0], [1, 1, 1])])
def test_what_is_no_range_is_refused(pixels):
    with pytest.raises(wb.WorkbenchError, match=r"0\.\.255, 0\.\.1"):
        wb.picture(RED, pixels=pixels)


def test_an_unknown_range_is_asked_for():
    with pytest.raises(wb.WorkbenchError, match=r"red.png to 'x'.*wb.picture\(path, pixels=...\): 0..255, 0..1, -1..1"):
        first_pixel(RED)


def test_a_range_must_suit_the_input():
    assert fed("uint8[1,4,4,3]", RED)[0, 0, 0].tolist() == [255, 0, 51]
    with pytest.raises(wb.WorkbenchError, match=r"uint8 takes pixels as 0\.\.255 only"):
        fed("uint8[1,4,4,3]", wb.picture(RED, pixels="0..1"))
    with pytest.raises(wb.WorkbenchError, match="for 3 channels, but the input has 1 channel"):
        fed("float[1,1,4,4]", wb.picture(RED, pixels="imagenet"))


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"Image.NominalPixelRange": "Normalized_1_1"}, [1, -1, -0.6]),
        ({"image.nominalpixelrange": "NOMINALRANGE_0_255", "Image.BitmapPixelFormat": "Bgr8"}, [51, 0, 255]),
        ({"Image.NominalPixelRange": "NominalRange_16_235"}, [235, 16, 59.8]),
        ({"Image.NominalPixelRange": "Normalized_0_1", "Image.ColorSpaceGamma": "Linear"}, [1, 0, 0.033105]),
    ],
)
def test_the_metadata_gives_the_range_and_the_order(metadata, expected):
    assert first_pixel(RED, metadata) == pytest.approx(expected, abs=1e-5)


def test_the_user_overrules_the_range_but_not_the_order():
    metadata = {"Image.NominalPixelRange": "Normalized_1_1", "Image.BitmapPixelFormat": "Bgr8"}
    assert first_pixel(wb.picture(RED, pixels="0..255"), metadata) == [51, 0, 255]


def scaled_by(program, takes="float[1,3,4,4]", **constants):
    weights = {name: np.float32(value) for name, value in constants.items()}
    return model(f"g ({takes} x) => (float[1,3,4,4] y) {{ {program} }}", **weights)


@pytest.mark.parametrize(
    ("program", "constants", "expected"),
    [
        ("y = Div(x, a)", {"a": 255}, [255, 0, 51]),
        ("t = Mul(a, x) y = Sub(t, b)", {"a": 1 / 127.5, "b": 1}, [255, 0, 51]),
        ("t = Sub(x, a) y = Div(t, b)", {"a": 0.5, "b": 0.5}, [1, 0, 0.2]),
        ("y = Mul(x, a)", {"a": 255}, [1, 0, 0.2]),
        ("t = Mul(x, a) y = Add(t, a)", {"a": 0.5}, [1, -1, -0.6]),
        ("y = Sub(x, a)", {"a": [[[103.9]], [[116.8]], [[123.7]]]}, [51, 0, 255]),
    ],
)
def test_a_leading_rescale_gives_the_range(program, constants, expected):
    taken = wb.Session(scaled_by(program, **constants)).run("x", {"x": RED})
    assert taken[0, :, 0, 0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("program", ["y = Mul(x, b)", "y = Div(a, x)", "t = Div(x, a) y = Add(t, x)", "y = Relu(x)"])
def test_other_arithmetic_says_nothing(program):
    with pytest.raises(wb.WorkbenchError, match="range of its pixels is not known"):
        wb.Session(scaled_by(program, a=255, b=0.3)).run("y", {"x": RED})


def test_a_rescale_is_found_inside_a_call_of_tensorflow():
    @wb.function
    def rescaled(x):
        return op.Transpose(x, [0, 3, 1, 2]) / 255.0

    with wb.Builder() as b:
        graph = b.graph(y=rescaled(b.placeholder("x", "float32", (None, 4, 4, 3))))
    assert wb.Session(graph).run("y", {"x": RED})[0, :, 0, 0].tolist() == pytest.approx([1, 0, 0.2])


def test_a_photo_is_prepared_as_by_the_preprocessor_of_resnet():
    """The numbers are from transformers 5.27's ConvNextImageProcessorPil, set up for microsoft/resnet-50."""
    configure({**RESNET, "feature_extractor_type": "ConvNextFeatureExtractor"})
    photo().save("photo.png")
    taken = fed("float[n,c,h,w]", Path("photo.png"))
    assert taken.shape == (1, 3, 224, 224)
    expected = [
        [-1.38154, -1.755602, -0.009237],
        [-0.645175, -0.179972, -0.776122],
        [1.204298, 0.835434, 1.071373],
        [-0.234181, -0.810224, -1.281569],
    ]
    np.testing.assert_allclose(taken[0, :, [0, 90, 149, 223], [0, 57, 200, 223]], expected, atol=1e-5)
    assert taken.mean(dtype=np.float64) == pytest.approx(-0.1696571, abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "shape"),
    [
        ({"size": 20}, (20, 20)),
        ({"size": {"height": 10, "width": 20}}, (10, 20)),
        ({"size": {"shortest_edge": 50}}, (50, 66)),
        ({"size": {"shortest_edge": 50, "longest_edge": 60}}, (45, 60)),
        ({"size": 50, "feature_extractor_type": "CLIPFeatureExtractor"}, (50, 66)),
        ({"size": 50, "do_center_crop": True, "crop_size": {"height": 30, "width": 40}}, (30, 40)),
        ({"size": 50, "do_resize": False}, (250, 331)),
    ],
)
def test_a_preprocessor_gives_the_size(settings, shape):
    configure(settings)
    photo().save("photo.png")
    assert fed("float[n,3,h,w]", wb.picture("photo.png", pixels="0..1")).shape == (1, 3, *shape)


def test_the_preprocessor_travels_with_the_graph():
    configure({"do_rescale": False})
    onnx.save(identity("float[1,3,4,4]"), "model.onnx")
    graph = wb.optimize(wb.load("model.onnx")).graph
    Path("preprocessor_config.json").unlink()
    assert wb.Session(graph).run("y", RED)[0, :, 0, 0].tolist() == [255, 0, 51]


def test_the_preprocessor_may_lie_above_a_folder_of_exports():
    configure({"do_rescale": False, "do_flip_channel_order": True})
    Path("onnx").mkdir()
    onnx.save(identity("float[1,3,4,4]"), "onnx/model.onnx")
    assert wb.Session(wb.load("onnx/model.onnx")).run("y", RED)[0, :, 0, 0].tolist() == [51, 0, 255]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"size": 4,', "no valid JSON"),
        ('{"size": 4, "do_thumbnail": true}', "asks for do_thumbnail"),
        ('{"size": "big"}', "its size has 'big'"),
        ('{"size": 4, "do_normalize": true}', "no valid image_mean"),
    ],
)
def test_a_preprocessor_that_cannot_be_followed_leaves_it_to_the_user(text, cause):
    Path("preprocessor_config.json").write_text(text)
    with pytest.raises(wb.WorkbenchError, match=f"preprocessor_config.json cannot be followed: .*{cause}"):
        first_pixel(RED)
    assert first_pixel(wb.picture(RED, pixels="0..255")) == [255, 0, 51]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_preprocessor_as_windows_saves_it(encoding):
    Path("preprocessor_config.json").write_text('{"do_rescale": false}\r\n', encoding)
    assert first_pixel(RED) == [255, 0, 51]


def test_a_picture_is_not_scaled_twice():
    configure(IMAGENET)
    wb.save(scaled_by("y = Div(x, a)", a=255), "model.onnx")
    with pytest.raises(wb.WorkbenchError, match=r"but it scales them itself from 0\.\.255"):
        wb.Session(wb.load("model.onnx")).run("y", RED)


def saved(picture, name="picture.png", **options):
    picture.save(name, **options)
    return fed("uint8[h,w,3]", Path(name)).tolist()


def test_pictures_of_every_mode_have_their_colours():
    red = Image.new("RGB", (1, 1), (255, 0, 51))
    assert saved(red.quantize()) == saved(red.quantize(), "picture.gif") == [[[255, 0, 51]]]
    assert saved(red.convert("CMYK"), "picture.jpg", quality=100) == [[[255, 0, 51]]]
    assert saved(Image.fromarray(np.uint16([[0x8000, 0xFFFF]]))) == [[[128] * 3, [255] * 3]]
    assert saved(Image.new("1", (1, 1), 1)) == [[[255] * 3]]


def test_what_is_transparent_gets_a_background_that_shows_the_rest():
    black_on_white = [[[0] * 3, [255] * 3]]
    assert saved(Image.fromarray(np.uint8([[[0, 0, 0, 255], [0, 0, 0, 0]]]))) == black_on_white
    assert saved(Image.fromarray(np.uint8([[[0, 255], [0, 0]]]))) == black_on_white
    assert saved(Image.fromarray(np.uint8([[[255, 0], [255, 255]]]))) == black_on_white
    assert saved(Image.fromarray(np.uint16([[0, 7]])), transparency=7) == black_on_white
    palette = Image.frombytes("P", (2, 1), b"\0\1")
    palette.putpalette([0] * 6)
    assert saved(palette, transparency=1) == black_on_white
    assert fed("uint8[h,w,4]", Path("picture.png"))[0, :, 3].tolist() == [255, 0]
    with pytest.raises(wb.WorkbenchError, match="all of the picture is transparent"):
        saved(Image.new("RGBA", (2, 2)))


def test_a_turned_photo_is_upright_before_it_is_cropped():
    configure(RESNET)
    exif = Image.Exif()
    exif[0x0112] = 6
    photo().save("upright.png")
    photo().transpose(Image.Transpose.ROTATE_90).save("turned.png", exif=exif)
    np.testing.assert_array_equal(*(fed("float[n,3,h,w]", Path(name)) for name in ("upright.png", "turned.png")))


def test_long_notes_do_not_keep_a_picture_from_being_read():
    notes = PngImagePlugin.PngInfo()
    notes.add_text("history", "an edit\n" * 200_000, zip=True)
    notes.add_itxt("XML:com.adobe.xmp", "an edit\n" * 200_000, zip=True)
    assert saved(Image.new("L", (1, 1), 9), pnginfo=notes, icc_profile=bytes(2 << 20)) == [[[9] * 3]]
    b = wb.Builder()
    decoding = b.graph(y=op.DecodePng(b.placeholder("file", "string", ())))
    assert wb.Session(decoding).run("y", {"file": wb.picture("picture.png")}).tolist() == [[[9]]]
