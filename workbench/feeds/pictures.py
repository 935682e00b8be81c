"""A picture file as a feed, brought to the size, range, layout and dtype of an input."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from workbench.construct.conversion import converted
from workbench.feeds.layouts import Adapted, Layout, layout_for
from workbench.feeds.options import MissingSettingError
from workbench.feeds.pixels import BYTES, CHOICES, Pixels
from workbench.feeds.preparation import PicturePreparation
from workbench.feeds.preprocessor import Resizing
from workbench.graph import Array, DType
from workbench.kernels.images.pictures import check_pixels, open_picture
from workbench.ops.fact import Dims, format_dims

if TYPE_CHECKING:
    from PIL.Image import Image

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # Pillow's, by the number of channels
_CHANNELS_LAST = ("NHWC", "NCHW", "HWC", "CHW", "NHW", "HW")
_CHANNELS_FIRST = ("NCHW", "NHWC", "CHW", "HWC", "NHW", "HW")
_ORIENTATION = 0x0112  # the tag in a photo's EXIF data
_NEARLY_WHITE = 224


def adapted_picture(
    contents: bytes, dtype: DType, dims: Dims | None, model: PicturePreparation, given: Pixels | None, option: str
) -> Adapted:
    """Raises ValueError with a clause. `given` is the user's range, and `option` the way to give one."""
    if not (dtype.is_float or (dtype.numpy.kind in "iu" and np.iinfo(dtype.numpy).max >= 255)):
        raise ValueError(f"{dtype} cannot hold values from 0 to 255")
    layout = layout_for(dims, _CHANNELS_FIRST if model.has_channels_first else _CHANNELS_LAST, _MODES)
    if layout.axes == "HW" and layout.fixed.get("H", 1) == 1 and "W" in layout.fixed:
        raise ValueError(f"the shape {format_dims(dims)} is that of flat rows, which have no height and width")
    channels = layout.fixed.get("C", 3 if "C" in layout.axes else 1)
    steps: list[str] = []
    picture = _upright(contents, steps)
    if channels != 4:
        picture = _opaque(picture, steps)
    picture = _resized(picture.convert(_MODES[channels]), model.resizing, layout, steps)
    values = np.array(picture, np.float64).reshape(picture.height, picture.width, channels)
    if model.is_linear:
        values[..., :3] = _linear(values[..., :3])
        steps.append("made linear")

    pixels = _pixels(dtype, model, given, option)
    values = pixels.of_bytes(values)
    colours = "grey" if channels == 1 else picture.mode
    if model.is_bgr and channels > 1:
        values[..., :3] = values[..., 2::-1].copy()
        colours = colours.replace("RGB", "BGR")
    reason = f" by {model.source}" if given is None and dtype.is_float else ""
    steps.append(f"{colours} as {pixels.name}{reason}")
    array = converted(values, dtype) if dtype.is_float else values.round().astype(dtype.numpy)
    return layout.arranged(array, "HWC", steps)


def _pixels(dtype: DType, model: PicturePreparation, given: Pixels | None, option: str) -> Pixels:
    pixels = given or model.pixels
    if not dtype.is_float:
        if given not in (None, BYTES):
            raise ValueError(f"{dtype} takes pixels as 0..255 only. Leave out {option}")
        is_in_bytes = pixels is not None and pixels.ends.min() >= 0 and 128 < pixels.ends.max() <= 255
        return pixels if pixels is not None and is_in_bytes else BYTES
    if pixels is None:
        raise MissingSettingError(
            f"the range of its pixels is not known, since {model.source}. Give it with {option}: {CHOICES}"
        )
    return pixels


def _upright(contents: bytes, steps: list[str]) -> Image:
    """The first frame as it is meant to be seen, in RGBA."""
    from PIL import Image, ImageOps

    with open_picture(contents) as file:
        steps.append(f"a {file.format} picture of {file.width} x {file.height}")
        if getattr(file, "is_animated", False):
            steps.append("its first frame")
        if file.getexif().get(_ORIENTATION, 1) != 1:
            steps.append("turned upright")
        picture = ImageOps.exif_transpose(file)
    if picture.mode == "I;16":  # Pillow would clip these to 8 bits, and not scale them
        deep = np.array(picture)
        alpha = 255 * (deep != picture.info.get("transparency", -1))
        picture = Image.fromarray(np.stack([deep >> 8, alpha], -1).astype(np.uint8))
        steps.append("cut to 8 bits")
    return picture.convert("RGBA")


def _opaque(picture: Image, steps: list[str]) -> Image:
    """The picture on white, or on black if what it shows is itself nearly white."""
    from PIL import Image

    alpha = np.array(picture.getchannel(3))
    if alpha.min() == 255:
        return picture
    if not alpha.any():
        raise ValueError("all of the picture is transparent")
    is_light = np.average(np.array(picture.convert("L")), weights=alpha) >= _NEARLY_WHITE
    background = "black" if is_light else "white"
    steps.append(f"laid on {background}")
    return Image.alpha_composite(Image.new("RGBA", picture.size, background), picture)


def _resized(picture: Image, resizing: Resizing, layout: Layout, steps: list[str]) -> Image:
    """The picture as its preprocessor would leave it, and then at any size that the input fixes."""

    def scaled(picture: Image, width: int, height: int) -> Image:
        if (width, height) == picture.size:
            return picture
        check_pixels(width, height)
        steps.append(f"resized to {width} x {height}")
        return picture.resize((width, height), resizing.filter)

    picture = scaled(picture, *resizing.size_for(*picture.size))
    if resizing.crop is not None and resizing.crop != picture.size:
        width, height = resizing.crop
        check_pixels(width, height)
        left = (picture.width - width) // 2
        top = (picture.height - height) // 2
        picture = picture.crop((left, top, left + width, top + height))
        steps.append(f"cropped to {width} x {height}")
    return scaled(picture, layout.fixed.get("W", picture.width), layout.fixed.get("H", picture.height))


def _linear(values: Array) -> Array:
    """The light that bytes of sRGB stand for, from 0 to 255."""
    share = values / 255
    return 255 * np.where(share <= 0.04045, share / 12.92, ((share + 0.055) / 1.055) ** 2.4)
