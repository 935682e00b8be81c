"""A picture or a sound file as a feed, brought to the layout and dtype of an input."""

from __future__ import annotations

import io
import math
import wave
from typing import NamedTuple

import numpy as np

from workbench.errors import counted
from workbench.graph import Array, DType
from workbench.kernels.pictures import check_pixels, open_picture, picture_format
from workbench.ops.fact import Dims, format_dims

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # Pillow's, by the number of channels
_COLOURS = {1: "grey", 3: "RGB", 4: "RGBA"}
_ORIENTATION = 0x0112  # the tag in a photo's EXIF data
_MOST_ELEMENTS = 1 << 28

# A layout has a letter for each axis: the batch (N), channels, height, width and time. The first that fits is taken.
_PICTURE_LAYOUTS = ("NHWC", "NCHW", "HWC", "CHW", "NHW", "HW")
_SOUND_LAYOUTS = ("NT", "TC", "T", "NTC", "NCT")


class Adapted(NamedTuple):
    """A feed, and what was done to the file to make it, as clauses."""

    array: Array
    steps: list[str]


def is_media(contents: bytes) -> bool:
    """Whether the data starts like a picture or a WAV file."""
    return picture_format(contents) is not None or (contents[:4], contents[8:12]) == (b"RIFF", b"WAVE")


def adapted(contents: bytes, dtype: DType, dims: Dims | None) -> Adapted:
    """A file as the feed for an input. Raises ValueError, with a clause, if it cannot be made one."""
    if dims and math.prod(size for size in dims if isinstance(size, int)) > _MOST_ELEMENTS:
        raise ValueError(f"the shape {format_dims(dims)} is past the limit of {_MOST_ELEMENTS:,} elements")
    if dtype == "string":
        shape = [size if isinstance(size, int) else 1 for size in dims or ()]
        whole = np.array(contents, object)  # numpy's own strings would lose the zeros at the end
        return Adapted(np.full(shape, whole, object), [f"its {len(contents):,} bytes as they are"])
    if picture_format(contents):
        return _picture(contents, dtype, dims)
    return _sound(contents, dtype, dims)


def _layout(dims: Dims | None, layouts: tuple[str, ...], channel_counts: tuple[int, ...]) -> tuple[str, dict[str, int]]:
    """The layout that suits a shape, and the sizes that the shape fixes, by letter."""
    if dims is None:
        return layouts[0], {}
    suitable = []
    for layout in layouts:
        if len(layout) == len(dims):
            fixed = {axis: size for axis, size in zip(layout, dims, strict=True) if isinstance(size, int)}
            if "C" not in fixed or fixed["C"] in channel_counts:
                suitable.append((layout, fixed))
    if not suitable or 0 in dims:
        raise ValueError(f"the shape {format_dims(dims)} has none of the layouts {', '.join(layouts)}")

    def doubts(choice: tuple[str, dict[str, int]]) -> int:
        """Channels that the shape does not fix are a guess, and so is a side that looks like channels."""
        layout, fixed = choice
        sides = [size for axis, size in fixed.items() if axis in "HWT"]
        is_guess = "C" in layout and "C" not in fixed and bool(sides)
        return 2 * sum(size in channel_counts for size in sides) + int(is_guess)

    return min(suitable, key=doubts)


def _arranged(array: Array, axes: str, layout: str, fixed: dict[str, int], steps: list[str]) -> Array:
    """One sample, whose axes have these letters, in the layout."""
    copies = fixed.get("N", 1)
    if copies > 1:
        steps.append(f"repeated {copies} times")
    batch, axes = np.repeat(array[None], copies, 0), "N" + axes
    unused = [axis for axis in axes if axis not in layout]  # each has the size 1
    batch = batch.transpose([axes.index(axis) for axis in (*layout, *unused)])
    steps.append(f"laid out as {layout}")
    return np.ascontiguousarray(batch.reshape(batch.shape[: len(layout)]))


def _picture(contents: bytes, dtype: DType, dims: Dims | None) -> Adapted:
    from PIL import Image, ImageOps

    if not (dtype.is_float or (dtype.numpy.kind in "iu" and np.iinfo(dtype.numpy).max >= 255)):
        raise ValueError(f"{dtype} cannot hold values from 0 to 255")
    layout, fixed = _layout(dims, _PICTURE_LAYOUTS, tuple(_MODES))
    if layout == "HW" and fixed.get("H", 1) == 1 and "W" in fixed:
        raise ValueError(f"the shape {format_dims(dims)} is that of flat rows, which have no height and width")
    channels = fixed.get("C", 3 if "C" in layout else 1)
    with open_picture(contents) as file:
        steps = [f"a {file.format} picture of {file.width} x {file.height}"]
        if getattr(file, "is_animated", False):
            steps.append("its first frame")
        if file.getexif().get(_ORIENTATION, 1) != 1:
            steps.append("turned upright")
        picture = ImageOps.exif_transpose(file)
    if picture.mode == "I;16":
        picture = Image.fromarray((np.array(picture) >> 8).astype(np.uint8))
        steps.append("cut to 8 bits")
    picture = picture.convert("RGBA").convert(_MODES[channels])
    size = fixed.get("W", picture.width), fixed.get("H", picture.height)
    if size != picture.size:
        check_pixels(*size)
        picture = picture.resize(size, Image.Resampling.BILINEAR)
        steps.append(f"resized to {size[0]} x {size[1]}")
    steps.append(f"{_COLOURS[channels]} from 0 to 255")
    pixels = np.array(picture).reshape(size[1], size[0], channels)
    return Adapted(_arranged(pixels.astype(dtype.numpy), "HWC", layout, fixed, steps), steps)


def _read_wav(contents: bytes) -> tuple[Array, int]:
    """The samples as float64[time, channels] from -1 to 1, and their rate."""
    try:
        with wave.open(io.BytesIO(contents)) as file:
            channels, width, rate, count, *_ = file.getparams()
            data = file.readframes(count)
    except (wave.Error, EOFError, RuntimeError) as error:
        raise ValueError(f"it is no whole WAV file of integer PCM samples ({str(error) or 'cut short'})") from None
    count = len(data) // (channels * width)
    if width > 4 or not count:
        raise ValueError("it has no samples of 8 to 32 bits")
    samples = np.frombuffer(data, np.uint8, count * channels * width).reshape(count, channels, width)
    if width == 1:  # only these have no sign
        return samples[..., 0] / 128 - 1, rate
    widened = np.pad(samples, [(0, 0), (0, 0), (4 - width, 0)])
    return widened.view("<i4")[..., 0] / 2**31, rate


def _sound(contents: bytes, dtype: DType, dims: Dims | None) -> Adapted:
    if not dtype.is_float and dtype not in ("int16", "int32", "int64"):
        raise ValueError(f"{dtype} cannot hold samples of sound")
    layout, fixed = _layout(dims, _SOUND_LAYOUTS, (1, 2))
    samples, rate = _read_wav(contents)
    count, found = samples.shape
    steps = [f"{count:,} samples at {rate:,} Hz in {counted(found, 'channel')}"]
    channels = fixed.get("C", found if "C" in layout else 1)
    if channels != found:
        samples = samples.mean(1, keepdims=True).repeat(channels, 1)
        steps.append(f"mixed to {counted(channels, 'channel')}")
    length = fixed.get("T", count)
    if length != count:
        samples = np.pad(samples[:length], [(0, max(length - count, 0)), (0, 0)])
        steps.append(f"{'cut' if length < count else 'padded with silence'} to {length:,}")
    if dtype.is_float:
        steps.append("from -1 to 1")
    else:
        samples = np.floor(samples * 32768)
        steps.append("from -32768 to 32767")
    return Adapted(_arranged(samples.astype(dtype.numpy), "TC", layout, fixed, steps), steps)
