"""The samples in picture data, mostly as the file stores them. Pillow reads them, and is imported only then."""

from __future__ import annotations

import io
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.graph import Array

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

MOST_PIXELS = 1 << 26
"""In one picture, or in all the frames of an animation."""

_STARTS = {"JPEG": b"\xff\xd8\xff", "PNG": b"\x89PNG\r\n\x1a\n", "GIF": b"GIF8", "BMP": b"BM"}
_DAMAGE = (OSError, SyntaxError, EOFError, IndexError, struct.error)  # what Pillow raises for faulty data
_PNG_DEPTH = 24  # the place of the bits per sample in the file
_PNG_NOTES = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
_EXIF_AS_TEXT = b"Raw profile type exif"  # in which ImageMagick says which way up a picture is
_BMP_MODES = {8: ("L", "L"), 24: ("RGB", "BGR"), 32: ("RGBA", "BGRA")}  # by bits per pixel: ours, and the file's


def picture_format(contents: bytes) -> str | None:
    """Which of the four formats the data starts like."""
    return next((name for name, start in _STARTS.items() if contents.startswith(start)), None)


def check_pixels(width: int, height: int, frames: int = 1) -> None:
    """Refuses a picture past the limit."""
    if width * height * frames > MOST_PIXELS:
        raise _too_large(width, height, frames)


def _too_large(width: int, height: int, frames: int = 1) -> ValueError:
    each = f"{frames} frames of " if frames > 1 else ""
    return ValueError(f"the picture has {each}{width} x {height} pixels, past the limit of {MOST_PIXELS:,} in all")


@contextmanager
def open_picture(contents: bytes, *, any_size: bool = False) -> Iterator[ImageFile]:
    """A picture of which only the header has been read. Any fault in the data, now or later, is a ValueError."""
    from PIL import BmpImagePlugin, GifImagePlugin, Image, JpegImagePlugin, PngImagePlugin

    readers: dict[str, Callable[[io.BytesIO], ImageFile]] = {
        "JPEG": JpegImagePlugin.JpegImageFile,
        "PNG": PngImagePlugin.PngImageFile,
        "GIF": GifImagePlugin.GifImageFile,
        "BMP": BmpImagePlugin.BmpImageFile,
    }
    kind = picture_format(contents)
    if kind is None:
        raise ValueError("the data is no JPEG, PNG, GIF or BMP picture")
    try:
        with readers[kind](io.BytesIO(_without_notes(contents) if kind == "PNG" else contents)) as picture:
            if not any_size:
                check_pixels(*picture.size)
            yield picture
    except Image.DecompressionBombError:
        raise ValueError(f"the picture is past the limit of {MOST_PIXELS:,} pixels") from None
    except _DAMAGE as error:
        raise ValueError(f"the {kind} data is damaged or cut short: {error}") from None


def _without_notes(png: bytes) -> bytes:
    """PNG data without its texts and colour profile. Nothing here uses them, and Pillow refuses long ones."""
    start = len(_STARTS["PNG"])
    kept = [png[:start]]
    while start + 8 <= len(png):
        length, kind = struct.unpack_from(">I4s", png, start)
        end = start + 12 + length  # with the length, the kind and the checksum
        if kind not in _PNG_NOTES or png.startswith(_EXIF_AS_TEXT, start + 8):
            kept.append(png[start:end])
        start = end
    return b"".join([*kept, png[start:]])


def _samples(picture: Any) -> Array:
    array = np.array(picture)
    return array.reshape(*array.shape[:2], -1)


def jpeg_samples(contents: bytes, *, grey: bool = False, ratio: int = 1, smooth: bool = True) -> Array:
    """uint8[height, width, 1 or 3], smaller by `ratio`. With `grey`, the file's own brightness channel.

    Colour that is stored at a lower resolution is interpolated if `smooth`, and else repeated.
    """
    with open_picture(contents) as picture:
        width, height = picture.size
        wanted = (width // ratio, height // ratio) if min(width, height) >= ratio else picture.size
        picture.draft("L" if grey else None, wanted)
        if not smooth:
            picture.decoderconfig = (picture.decoderconfig[0], 1)  # the scale, and libjpeg's fastest way
        if picture.mode == "CMYK":
            if grey:
                raise ValueError("a CMYK picture cannot be decoded to one channel")
            light = 255 - _samples(picture).astype(np.uint16)
            if "adobe" not in picture.info:  # Pillow takes every file for Adobe's, which store the inverse
                light = 255 - light
            samples = (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
        else:
            samples = _samples(picture)
        rest = ratio // picture.decoderconfig[0]  # Pillow cannot shrink a side to less than a pixel
        return samples[::rest, ::rest]


def png_samples(contents: bytes) -> tuple[Array, Array | None]:
    """uint8 or uint16[height, width, 1 to 4], and the alpha channel that a transparent colour stands for, if any."""
    with open_picture(contents) as picture:
        depth, transparent = contents[_PNG_DEPTH], picture.info.get("transparency")
        if picture.mode == "P":
            return _samples(picture.convert("RGB" if transparent is None else "RGBA")), None
        if depth == 16:
            samples = _deep_png_samples(contents, picture)
        else:
            samples = _samples(picture.convert("L") if depth == 1 else picture)
    if transparent is None:
        return samples, None
    if depth in (2, 4):
        transparent *= 255 // (2**depth - 1)
    is_opaque = (samples != np.array(transparent)).any(-1, keepdims=True)
    return samples, is_opaque.astype(samples.dtype) * np.iinfo(samples.dtype).max


def _deep_png_samples(contents: bytes, picture: ImageFile) -> Array:
    """Pillow keeps 16 bits only of plain grey. The other bytes come from reading the pixels in another layout."""

    def read_as(layout: str) -> Array:
        with open_picture(contents) as again:
            again.tile = [tile._replace(args=layout) for tile in again.tile]
            return _samples(again)

    if picture.mode == "I;16":
        return _samples(picture)
    if picture.tile and picture.tile[0].args == "LA;16B":
        return read_as("RGBA").view(">u2").astype(np.uint16)
    samples = _samples(picture).astype(np.uint16) << 8
    samples |= read_as(f"{picture.mode};16L")
    return samples


def gif_frames(contents: bytes) -> Array:
    """uint8[frames, height, width, 3]. Each frame is drawn over the one before, and the first over black."""
    frames: list[Array] = []
    with open_picture(contents) as picture:
        gif: Any = picture
        count = gif.n_frames
        for index in range(count):
            gif.seek(index)
            check_pixels(gif.width, gif.height, count)
            gif.dispose = None  # so that the next frame finds this one
            left, top, right, bottom = gif.dispose_extent
            drawn = _samples(gif.convert("RGBA"))[top:bottom, left:right]
            frame = frames[-1].copy() if frames else np.zeros((gif.height, gif.width, 3), np.uint8)
            if frame.shape[:2] != (gif.height, gif.width):
                raise ValueError("a frame of the GIF data lies outside the picture")
            np.copyto(frame[top:bottom, left:right], drawn[..., :3], where=drawn[..., 3:] > 0)
            frames.append(frame)
    return np.stack(frames)


def converted_samples(contents: bytes, formats: Sequence[str], *, grey: bool) -> Array | None:
    """uint8[height, width, 1 or 3], from any of these formats of Pillow's. None if the data cannot be read as one."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(contents), formats=tuple(formats)) as picture:
            width, height = picture.size
            if width * height <= MOST_PIXELS:
                is_deep = picture.mode.startswith("I")  # Pillow would clip these to 8 bits, and not scale them
                shallow = Image.fromarray((np.array(picture) >> 8).astype(np.uint8)) if is_deep else picture
                return _samples(shallow.convert("L" if grey else "RGB"))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise ValueError(f"the picture is past the limit of {MOST_PIXELS:,} pixels") from None
    except (ValueError, *_DAMAGE):
        return None
    raise _too_large(width, height)


def bmp_samples(contents: bytes) -> Array:
    """uint8[height, width, 1, 3 or 4]. With one channel, these are the indices into the palette."""
    from PIL import Image

    with open_picture(contents) as picture:
        [bits] = struct.unpack_from("<H", contents, 28)
        [tile] = picture.tile
        if bits not in _BMP_MODES or tile.codec_name != "raw" or not isinstance(tile.args, tuple):
            raise ValueError("BMP data must be uncompressed, with 8, 24 or 32 bits for each pixel")
        mode, layout = _BMP_MODES[bits]
        _, stride, direction = tile.args
        return _samples(Image.frombytes(mode, picture.size, contents[tile.offset :], "raw", layout, stride, direction))
