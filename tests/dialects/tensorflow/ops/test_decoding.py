"""The ops that decode pictures: against TensorFlow where it is installed, and against the pixels that went in."""

import io
import itertools
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import workbench as wb

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.integers(0, 256, (13, 10, 4), np.uint8)
DEEP = RANDOM.integers(0, 65536, (5, 7, 4), np.uint16)
SMOOTH = np.uint8(np.add.outer(np.arange(37), np.arange(26))[..., None] * [2, 3, 4])


def saved(picture, kind, **options):
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def noise(mode):
    picture = Image.fromarray(NOISE)
    return picture.convert(mode) if "A" in mode else picture.convert("RGB").convert(mode)


def png(rows, width, depth, colour_type, height=None, **chunks):
    """Pillow writes few of the kinds that it reads."""
    header = struct.pack(">IIBBBBB", width, height or len(rows), depth, colour_type, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    parts = [b"\x89PNG\r\n\x1a\n"]
    for name, data in {"IHDR": header, **chunks, "IDAT": pixels, "IEND": b""}.items():
        body = name.encode() + data
        parts += [struct.pack(">I", len(data)), body, struct.pack(">I", zlib.crc32(body))]
    return b"".join(parts)


def deep_png(channels, **chunks):
    return png(DEEP[..., :channels].astype(">u2"), 7, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], **chunks)


def animation(**options):
    """Each frame changes a small part, which is all that the file then stores."""
    frames = [noise("P") for _ in range(3)]
    frames[1].paste(40, (2, 3, 6, 8))
    frames[2].paste(90, (5, 1, 9, 4))
    return saved(frames[0], "GIF", save_all=True, append_images=frames[1:], **options)


LOSSLESS = {
    **{f"png {mode}": saved(noise(mode), "PNG") for mode in ("L", "LA", "P", "RGB", "RGBA")},
    **{f"png of 16 bits, {count} channels": deep_png(count) for count in (1, 2, 3, 4)},
    "png of 16 bits with a clear colour": deep_png(3, tRNS=DEEP[0, 0, :3].astype(">u2").tobytes()),
    "png of 4 bits with a clear grey": png(NOISE[..., 0], 20, 4, 0, tRNS=b"\0\3"),
    "png with a clear colour": saved(noise("RGB"), "PNG", transparency=tuple(NOISE[0, 0, :3].tolist())),
    "png with a clear grey": saved(noise("L"), "PNG", transparency=noise("L").getpixel((0, 0))),
    "png with alpha in its palette": saved(noise("P"), "PNG", transparency=bytes(range(200))),
    **{f"bmp {mode}": saved(noise(mode), "BMP") for mode in ("1", "L", "P", "RGB", "RGBA")},
    **{f"gif {mode}": saved(noise(mode), "GIF") for mode in ("L", "P")},
    "gif with a clear colour": saved(noise("P"), "GIF", transparency=noise("P").getpixel((0, 0))),
    **{f"animation, disposal {way}": animation(disposal=way) for way in (0, 1, 2, 3)},
    "animation with a clear colour": animation(transparency=40, disposal=2),
    "no picture": b"some text",
    "nothing": b"",
    "png cut short": saved(noise("RGB"), "PNG")[:200],
    "bmp cut short": saved(noise("RGB"), "BMP")[:200],
    "gif cut short": saved(noise("P"), "GIF")[:-60],
}
JPEGS = {
    **{mode: saved(Image.fromarray(SMOOTH).convert(mode), "JPEG") for mode in ("L", "RGB", "CMYK")},
    "noise": saved(noise("RGB"), "JPEG", subsampling=0),
    "progressive": saved(Image.fromarray(SMOOTH), "JPEG", progressive=True),
    "cut short": saved(Image.fromarray(SMOOTH), "JPEG")[:-60],
}


def ours(name, data, *inputs, **attrs):
    b = wb.Builder()
    graph = b.graph(y=getattr(wb.op, name)(b.placeholder("x", "string", ()), *inputs, **attrs))
    result = wb.Session(graph).run("y", {"x": data})
    dims = wb.infer_shapes(graph)["y"].dims
    if dims is not None:
        assert all(size == found for size, found in zip(dims, result.shape, strict=True) if isinstance(size, int))
    return result


def check(tf, name, data, levels=0, window=None, **attrs):
    """Both refuse the data, or they agree within this many levels."""
    windows = {} if window is None else {"crop_window": window}
    try:
        expected = getattr(tf.raw_ops, name)(contents=data, **windows, **attrs).numpy()
    except tf.errors.InvalidArgumentError:
        with pytest.raises(wb.ExecutionError):
            ours(name, data, *windows.values(), **attrs)
        return
    result = ours(name, data, *windows.values(), **attrs)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape), (name, attrs)
    assert np.abs(result.astype(float) - expected).max() <= levels, (name, attrs)


@pytest.mark.parametrize("kind", LOSSLESS)
def test_lossless_formats_equal_tensorflow(tf, kind):
    data = LOSSLESS[kind]
    for channels, dtype in itertools.product((0, 1, 3, 4), ("uint8", "uint16", "float32")):
        check(tf, "DecodeImage", data, channels=channels, dtype=dtype)
    check(tf, "DecodeImage", data, expand_animations=False)
    check(tf, "DecodePng", data, dtype="uint16")
    for name in ("DecodePng", "DecodeJpeg", "DecodeGif", "DecodeBmp", "ExtractJpegShape"):
        check(tf, name, data)


@pytest.mark.parametrize("kind", JPEGS)
def test_jpeg_equals_tensorflows_accurate_method(tf, kind):
    for channels, ratio in itertools.product((0, 1, 3, 4), (1, 2, 4, 8)):
        check(tf, "DecodeJpeg", JPEGS[kind], channels=channels, ratio=ratio, dct_method="INTEGER_ACCURATE")
    check(tf, "DecodeJpeg", JPEGS[kind], fancy_upscaling=False)
    check(tf, "ExtractJpegShape", JPEGS[kind], output_type="int64")


@pytest.mark.parametrize("window", [[1, 2, 5, 6], [0, 0, 13, 10], [0, 0, 99, 2], [-1, 0, 2, 2], [0, 0, 0, 2], [1, 2]])
def test_a_crop_equals_tensorflows_where_colour_has_the_full_resolution(tf, window):
    for kind in ("L", "noise", "CMYK"):
        check(tf, "DecodeAndCropJpeg", JPEGS[kind], window=window, dct_method="INTEGER_ACCURATE")


def test_a_crop_is_a_part_of_the_whole_picture():
    whole = ours("DecodeJpeg", JPEGS["RGB"])
    np.testing.assert_array_equal(ours("DecodeAndCropJpeg", JPEGS["RGB"], [1, 2, 5, 6]), whole[1:6, 2:8])


def test_a_png_of_one_bit_gets_an_opaque_alpha_channel(tf):
    data = saved(noise("1"), "PNG")
    for channels in (0, 1, 3):
        check(tf, "DecodePng", data, channels=channels)
    np.testing.assert_array_equal(ours("DecodePng", data, channels=4), noise("1").convert("RGBA"))


@pytest.mark.parametrize("kind", JPEGS)
def test_jpeg_is_near_tensorflows_fast_method(tf, kind):
    for name in ("DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "DecodeImage"):
        check(tf, name, JPEGS[kind], levels=5)
    check(tf, "DecodeImage", JPEGS[kind], levels=5 / 255, dtype="float32")
    check(tf, "DecodeImage", JPEGS[kind], levels=5 * 256, dtype="uint16")


@pytest.mark.parametrize("size", [(1, 1), (3, 20), (20, 5), (9, 9), (15, 15)])
def test_a_small_jpeg_shrinks_by_its_ratio(size):
    data = saved(Image.new("L", size, 77), "JPEG", quality=100)
    for ratio in (2, 4, 8):
        expected = np.full((-(-size[1] // ratio), -(-size[0] // ratio), 1), 77, np.uint8)
        np.testing.assert_array_equal(ours("DecodeJpeg", data, ratio=ratio), expected, strict=True)


def test_the_pixels_come_back():
    np.testing.assert_array_equal(ours("DecodePng", LOSSLESS["png RGBA"]), NOISE)
    np.testing.assert_array_equal(ours("DecodeBmp", LOSSLESS["bmp RGB"]), NOISE[..., :3])
    np.testing.assert_array_equal(ours("DecodePng", deep_png(4), dtype="uint16"), DEEP)
    np.testing.assert_array_equal(ours("DecodeGif", animation())[0], noise("P").convert("RGB"))
    assert ours("ExtractJpegShape", JPEGS["RGB"]).tolist() == [37, 26, 3]


def test_a_picture_past_the_limit_is_refused_by_its_header():
    with pytest.raises(wb.ExecutionError, match="9000 x 9000 pixels, past the limit of 67,108,864"):
        ours("DecodePng", png(NOISE[..., 0], 9000, 8, 0, height=9000))


def test_the_frames_of_an_animation_count_together():
    data = animation()
    with pytest.raises(wb.ExecutionError, match="3 frames of 5000 x 5000 pixels, past the limit"):
        ours("DecodeGif", data[:6] + struct.pack("<HH", 5000, 5000) + data[10:])


@pytest.mark.parametrize(
    "data", [LOSSLESS["png P"], deep_png(2), LOSSLESS["bmp RGB"], animation(), JPEGS["RGB"]], ids=len
)
def test_data_that_is_cut_anywhere_is_an_error_or_a_picture(data):
    for end in range(0, len(data), 23):
        try:
            assert ours("DecodeImage", data[:end]).ndim in (3, 4)
        except wb.ExecutionError as error:
            assert "DecodeImage" in str(error)
