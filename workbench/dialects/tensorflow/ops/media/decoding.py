"""Pictures from the bytes of their files. As in TensorFlow, the data tells the format, and most ops take several."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import one_of, scalar
from workbench.dialects.tensorflow.registry import op
from workbench.graph import UNKNOWN, Array
from workbench.kernels.images import pictures
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact

_GREY_WEIGHTS = np.array([9797, 19234, 3737], np.uint32)  # libpng's, of red, green and blue, in 32768ths


def _contents(contents: Array, formats: tuple[str, ...]) -> tuple[bytes, str]:
    """The bytes in an input, and their format."""
    data = scalar(contents, "its input")
    kind = pictures.picture_format(data)
    if kind is None or kind not in formats:
        found = f"is {kind} data" if kind else f"starts with {data[:12]!r}"
        raise ValueError(f"it takes the bytes of a picture file ({', '.join(formats)}), but its input {found}")
    return data, kind


def _grey(colour: Array) -> Array:
    rounding = 1 << 14 if colour.dtype == np.uint16 else 0
    return ((colour @ _GREY_WEIGHTS + rounding) >> 15).astype(colour.dtype)[..., None]


def _with_channels(samples: Array, channels: int, alpha: Array | None = None) -> Array:
    """Grey or colour samples, with or without alpha, as this many channels; 0 leaves them as they are."""
    count = samples.shape[-1]
    if channels in (0, count):
        return samples
    if count in (2, 4):
        samples, alpha = samples[..., :-1], samples[..., -1:]
    if channels == 1:
        return samples if samples.shape[-1] == 1 else _grey(samples)
    result = np.empty((*samples.shape[:-1], channels), samples.dtype)
    result[..., :3] = samples
    result[..., 3:] = np.iinfo(samples.dtype).max if alpha is None else alpha
    return result


class _Decoder(Op):
    """Gives [height, width, channels]."""

    allocates = True
    data_dependent = True
    formats: ClassVar[tuple[str, ...]] = ("JPEG", "PNG", "GIF")
    channels: int = 0
    ratio: int = 1
    fancy_upscaling: bool = True

    def setup(self) -> None:
        if self.channels not in (0, 1, 3, 4):
            raise ValueError(f"its channels must be 0, 1, 3 or 4, not {self.channels}")
        if self.ratio not in (1, 2, 4, 8):
            raise ValueError(f"its ratio must be 1, 2, 4 or 8, not {self.ratio}")
        one_of(self.attrs.get("dct_method") or "INTEGER_FAST", ("INTEGER_FAST", "INTEGER_ACCURATE"), "dct_method")
        self.result_type = np.dtype(str(self.output_dtypes[0]))
        one_of(self.result_type.name, ("uint8", "uint16", "float32"), "dtype")

    def infer(self, contents: Fact, *_: Fact) -> Inferred:
        contents.with_rank(0)
        return UNKNOWN, UNKNOWN, self.channels or UNKNOWN

    def run(self, contents: Array, *_: Array) -> Value:
        image = self.decoded(contents)
        if image.ndim == 3:
            return image
        if len(image) > 1:
            raise ValueError(f"its GIF data has {len(image)} frames, which only DecodeGif and DecodeImage take")
        return image[0]

    def decoded(self, contents: Array) -> Array:
        """The picture in the result's type. That of a GIF has an axis for its frames."""
        data, kind = _contents(contents, self.formats)
        if self.channels in {"JPEG": (4,), "GIF": (1, 4), "BMP": (1,)}.get(kind, ()):
            raise ValueError(f"{kind} data cannot be decoded with channels={self.channels}")
        if kind == "PNG":
            return self._png(data)
        if kind == "JPEG":
            samples = pictures.jpeg_samples(
                data, grey=self.channels == 1, ratio=self.ratio, smooth=self.fancy_upscaling
            )
        elif kind == "GIF":
            samples = pictures.gif_frames(data)
        else:
            samples = pictures.bmp_samples(data)
        samples = _with_channels(samples, self.channels)
        if self.result_type == np.float32:
            return samples * np.float32(1 / 255)
        return samples if self.result_type == np.uint8 else samples.astype(np.uint16) << 8

    def _png(self, data: bytes) -> Array:
        samples, alpha = pictures.png_samples(data)
        samples = _with_channels(samples, self.channels, alpha)
        if self.result_type == np.uint8:
            return samples if samples.dtype == np.uint8 else (samples >> 8).astype(np.uint8)
        if samples.dtype == np.uint8:
            samples = samples * np.uint16(257)
        return samples if self.result_type == np.uint16 else samples * np.float32(1 / 65535)


@op("DecodeJpeg", "DecodePng")
class DecodeStill(_Decoder):
    """Takes JPEG, PNG, or a GIF of one frame."""


@op("DecodeBmp")
class DecodeBmp(_Decoder):
    formats = ("BMP",)


@op("DecodeAndCropJpeg")
class DecodeAndCropJpeg(_Decoder):
    formats = ("JPEG",)

    def infer(self, contents: Fact, *rest: Fact) -> Inferred:
        [window] = rest
        window.with_rank(1)
        *sizes, channels = super().infer(contents)
        if window.value is not None and window.value.size == 4 and window.value.min() >= 0:
            sizes = window.value[2:].tolist()
        return *sizes, channels

    def run(self, contents: Array, *rest: Array) -> Value:
        [window] = rest
        if window.shape != (4,):
            raise ValueError(f"its crop window must have 4 elements, but has the shape {list(window.shape)}")
        image = self.decoded(contents)
        top, left, height, width = window.tolist()
        if not (0 <= top < top + height <= image.shape[0] and 0 <= left < left + width <= image.shape[1]):
            raise ValueError(f"its crop window {window.tolist()} is no part of a picture of {list(image.shape[:2])}")
        return image[top : top + height, left : left + width].copy()


@op("DecodeGif")
class DecodeGif(_Decoder):
    """Gives [frames, height, width, 3]."""

    def setup(self) -> None:
        super().setup()
        self.channels = 3

    def infer(self, contents: Fact, *_: Fact) -> Inferred:
        return UNKNOWN, *super().infer(contents)

    def run(self, contents: Array, *_: Array) -> Value:
        image = self.decoded(contents)
        return image if image.ndim == 4 else image[None]


@op("DecodeImage")
class DecodeImage(_Decoder):
    """With `expand_animations` a GIF keeps the axis for its frames; without, its first frame stands for it."""

    formats = ("JPEG", "PNG", "GIF", "BMP")
    expand_animations: bool

    def infer(self, contents: Fact, *_: Fact) -> Inferred:
        dims = super().infer(contents)
        return None if self.expand_animations else dims

    def run(self, contents: Array, *_: Array) -> Value:
        image = self.decoded(contents)
        return image if self.expand_animations or image.ndim == 3 else image[0]


@op("ExtractJpegShape")
class ExtractJpegShape(Op):
    allocates = True

    def infer(self, contents: Fact) -> Inferred:
        contents.with_rank(0)
        return (3,)

    def run(self, contents: Array) -> Value:
        data, _ = _contents(contents, ("JPEG",))
        with pictures.open_picture(data, any_size=True) as picture:
            return np.array([picture.height, picture.width, len(picture.getbands())], str(self.output_dtypes[0]))
