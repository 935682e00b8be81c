"""Pictures, sounds and literals as feeds, and made-up feeds for inputs that are parsed."""

import json
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import workbench as wb
from workbench import op
from workbench.cli import main
from workbench.feeds.made_up import FeedMaker

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)
GREY = np.array(Image.fromarray(PIXELS).convert("L"))
SOUND = np.int16([[0, 16384], [-32768, 0], [8192, 8192], [4, -4], [16, 16]])
MONO = SOUND.mean(1) / 32768


def write_wav(path, data, channels, width):
    with wave.open(path, "wb") as file:
        file.setparams((channels, width, 8000, 0, "NONE", ""))
        file.writeframes(data)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("a.png")
    write_wav("a.wav", SOUND.tobytes(), 2, 2)


def run(dtype, shape, *words):
    b = wb.Builder()
    wb.save(b.graph(y=op.Identity(b.placeholder("x", dtype, shape))), "model.pb")
    return main(["run", "model.pb", *words, "-o", "y.npz"])


def fed(dtype, shape, *words):
    assert run(dtype, shape, *words) == 0
    return np.load("y.npz")["y"]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((None, 6, 5, 3), PIXELS[None]),
        ((None, None, None, None), PIXELS[None]),
        (None, PIXELS[None]),
        ((None, 3, 6, 5), PIXELS.transpose(2, 0, 1)[None]),
        ((1, 3, None, None), PIXELS.transpose(2, 0, 1)[None]),
        ((2, 6, 5, 1), [GREY[..., None]] * 2),
        ((None, None, 3), PIXELS),
        ((None, None, None), PIXELS),
        ((3, 6, 5), PIXELS.transpose(2, 0, 1)),
        ((None, 6, 5), GREY[None]),
        ((6, 5), GREY),
    ],
)
def test_a_picture_gets_the_layout_of_its_input(shape, expected):
    np.testing.assert_array_equal(
        fed("float32", shape, "--feed", "a.png", "--pixels", "0..255"), np.float32(expected), strict=True
    )


def test_a_line_says_what_was_done(capsys):
    Image.new("RGB", (20, 10), (9, 99, 199)).save("b.bmp")
    assert fed("uint8", (None, 3, 7, 8), "--feed", "x=b.bmp")[0, :, 3, 3].tolist() == [9, 99, 199]
    assert capsys.readouterr().out.startswith(
        "Fed b.bmp to x as uint8[1, 3, 7, 8]: a BMP picture of 20 x 10, resized to 8 x 7, RGB as 0..255, "
        "laid out as NCHW.\n"
    )


def test_the_line_stays_out_of_json(capsys):
    fed("float32", None, "--feed", "a.png", "--shape", "x=1,8,8,1", "--pixels", "-1..1", "--json")
    printed = capsys.readouterr()
    assert json.loads(printed.out)["y"]["shape"] == [1, 8, 8, 1]
    assert "Fed a.png" in printed.err


def test_a_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS).save("turned.png", exif=exif)
    np.testing.assert_array_equal(fed("uint8", (None, None, 3), "--feed", "turned.png"), np.rot90(PIXELS, -1))


@pytest.mark.parametrize(
    ("dtype", "shape", "expected"),
    [
        ("float32", (None,), MONO),
        ("float32", (None, None), MONO[None]),
        ("float32", (None, 7), [[*MONO, 0, 0]]),
        ("float32", (3, 1), MONO[:3, None]),
        ("float32", (None, 2), SOUND / 32768),
        ("int16", (None, None, 2), SOUND[None]),
        ("float32", (1, 1, None), MONO[None, None]),
    ],
)
def test_a_sound_gets_the_layout_of_its_input(dtype, shape, expected):
    np.testing.assert_array_equal(
        fed(dtype, shape, "--feed", "a.wav", "--rate", "8000"), np.array(expected, dtype), strict=True
    )


@pytest.mark.parametrize(("width", "data"), [(1, b"\x00\xc0"), (3, b"\x00\x00\x80\x00\x00\x40")])
def test_samples_of_any_width_lie_between_minus_one_and_one(width, data):
    write_wav("b.wav", data, 1, width)
    assert fed("float32", (None,), "--feed", "b.wav", "--rate", "8000").tolist() == [-1, 0.5]


@pytest.mark.parametrize("shape", [(), (None,)])
def test_a_string_input_gets_the_bytes(shape):
    Path("ends_in_zeros").write_bytes(b"text\0\0")
    b = wb.Builder()
    wb.save(b.graph(y=op.StringLength(b.placeholder("x", "string", shape))), "model.pb")
    for path in (Path("a.png"), Path("ends_in_zeros")):
        assert main(["run", "model.pb", "--feed", str(path), "-o", "y.npz"]) == 0
        assert np.load("y.npz")["y"].ravel().tolist() == [path.stat().st_size]


@pytest.mark.parametrize(
    ("dtype", "shape", "text", "expected"),
    [
        ("string", (None,), "a film", [b"a film"]),
        ("string", (None, 1), "42", [[b"42"]]),
        ("string", (), "a=b", b"a=b"),
        ("string", (None, 1), "['a', 'b']", [[b"a"], [b"b"]]),
        ("float32", (None, 2), "[1, 2]", [[1, 2]]),
        ("float32", (None, 2), "0.5", [[0.5, 0.5]]),
        ("bool", None, "true", True),
    ],
)
def test_a_value_is_fed(dtype, shape, text, expected):
    assert fed(dtype, shape, "--value", f"x={text}").tolist() == expected


@pytest.mark.parametrize(
    ("dtype", "shape", "words", "message"),
    [
        ("float32", (None, 784), "--feed a.png", "flat rows"),
        ("float32", (None,), "--feed a.png", "none of the layouts NHWC"),
        ("int8", None, "--feed a.png", "int8 cannot hold"),
        ("float32", None, "--feed cut.png", "Cannot feed cut.png to 'x': the PNG data is damaged"),
        ("float32", None, "--feed cut.wav", "Cannot feed cut.wav to 'x': the sound is damaged or cut off"),
        ("float32", None, "--feed a.png", "Give it with --pixels: 0..255, 0..1, -1..1, imagenet"),
        ("float32", None, "--feed a.png --pixels 0..2", "The pixels must be 0..255"),
        ("float32", None, "--feed a.wav", "Give it with --rate: often 16000, 22050 or 44100, or 8000 for"),
        ("float32", None, "--feed a.wav --rate 16k", "The rate must be a whole number"),
        ("float16", None, "--value x=70000.0", "the value 70000.0, which does not fit"),
        ("float32", None, "--feed notes.txt", "no JPEG, PNG, GIF or BMP picture"),
        ("float32", None, "--feed none.jpg", "There is no file none.jpg"),
        ("float32", None, "--feed z=a.png", "does not have the feed 'z'"),
        ("float32", None, "--value x=text", "'x' takes float32, but --value gives it"),
    ],
)
def test_what_cannot_be_fed_is_an_error(dtype, shape, words, message, capsys):
    Path("cut.png").write_bytes(Path("a.png").read_bytes()[:80])
    Path("cut.wav").write_bytes(Path("a.wav").read_bytes()[:30])
    Path("notes.txt").write_text("1 2 3")
    assert run(dtype, shape, *words.split()) == 1
    assert message in capsys.readouterr().err


@wb.function
def first(records):
    return records[0]


def parsed(records):
    defaults = [np.float32([]), np.array([], object)]
    keys = [np.array(names, object) for names in ([], [b"ids"], [b"size", b"picture"], [])]
    _, ids, _, size, picture = op.ParseExampleV2(
        records, *keys, defaults, num_sparse=1, sparse_types=["int64"], dense_shapes=[[3], []],
        ragged_value_types=[], ragged_split_types=[],
    )  # fmt: skip
    return op.Size(op.DecodePng(picture[0])) + op.Size(ids) + op.Size(size)


def in_a_loop(x):
    return wb.while_loop(lambda i, x, n: i < 2, lambda i, x, n: (i + 1, x, n + op.Size(op.DecodeBmp(x[i]))), 0, x, 0)[2]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (lambda x: op.Shape(op.DecodeJpeg(first(x))), [32, 32, 3]),
        (lambda x: op.Shape(op.DecodeGif(op.DecodeBase64(x)[0])), [1, 32, 32, 3]),
        (lambda x: op.Shape(op.DecodeAndCropJpeg(x[0], [9, 9, 50, 60])), [50, 60, 3]),
        (lambda x: op.DecodeWav(x[0])[1], 16000),
        (lambda x: op.Shape(op.Reshape(op.DecodeRaw(x, out_type="float32"), [-1, 5, 7])), [2, 5, 7]),
        (op.StringToNumber, [1, 1]),
        (parsed, 32 * 32 * 3 + 2 + 6),
        (in_a_loop, 2 * 32 * 32 * 3),
        (op.StringLength, [6, 6]),
    ],
)
def test_a_made_up_string_suits_what_parses_it(model, expected):
    with wb.Builder() as b:
        graph = b.graph(y=model(b.placeholder("x", "string", (None,))))
    assert wb.Session(graph, optimize=False).run("y", FeedMaker(graph).make().feeds).tolist() == expected


def test_the_call_to_paste_has_a_valid_string_or_asks_for_one(capsys):
    b = wb.Builder()
    number, photo = (b.placeholder(name, "string", ()) for name in ("number", "photo"))
    wb.save(b.graph(y=op.StringToNumber(number) + op.DecodeJpeg(photo).astype("float32")), "model.pb")
    assert main(["inspect", "model.pb"]) == 0
    printed = capsys.readouterr().out
    assert "'number': np.full((), b'1', object)" in printed
    assert "'photo': np.full((), b'', object),  # it is decoded or parsed" in printed
