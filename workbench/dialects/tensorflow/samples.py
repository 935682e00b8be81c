"""For each op that decodes or parses a string, a made-up string that it accepts."""

from __future__ import annotations

import base64
import io
import math
import struct
import wave
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from workbench.analysis.conventions import Parser
from workbench.dialects.tensorflow.ops.helpers.text import encoded
from workbench.dialects.tensorflow.registry import builtin_name
from workbench.formats.wire import delimited
from workbench.graph import DType
from workbench.ops.fact import declared

_SIDE, _LONGEST_SIDE = 32, 4096
_RATE = 16_000
_MOST_VALUES = 1 << 24


def _picture(kind: str, parser: Parser, height: int = _SIDE, width: int = _SIDE) -> bytes:
    from PIL import Image

    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
    buffer = io.BytesIO()
    picture.save(buffer, kind)
    return buffer.getvalue()


def _picture_to_crop(parser: Parser) -> bytes:
    window = parser.constant(1)
    if window is None or window.shape != (4,):
        return _picture("JPEG", parser)
    height, width = np.clip((window[:2] + window[2:]) * parser.op.attrs["ratio"], _SIDE, _LONGEST_SIDE)
    return _picture("JPEG", parser, height, width)


def _sound(parser: Parser) -> bytes:
    """One second of noise."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, _RATE, _RATE, "NONE", ""))
        file.writeframes(np.random.default_rng(0).integers(-8000, 8000, _RATE, np.int16).tobytes())
    return buffer.getvalue()


def _raw(parser: Parser) -> bytes:
    count = min(parser.elements_for(0) or _SIDE, _MOST_VALUES)
    dtype = parser.op.attrs["out_type"].numpy
    ones = np.ones(count, dtype)
    return (ones if parser.op.attrs["little_endian"] else ones.byteswap()).tobytes()


def _line(parser: Parser) -> bytes:
    attrs = parser.op.attrs
    count = min(max(attrs["select_cols"], default=len(attrs["OUT_TYPE"]) - 1) + 1, _MOST_VALUES)
    return encoded(attrs["field_delim"]).join([b"1"] * count)


def _feature(parser: Parser, output: int, dtype: DType, count: int) -> bytes:
    """A `tf.train.Feature` with this many values, for the tensor that the parser gives as `output`."""
    if dtype == "string":
        value = delimited(1, parser.text_for(output))
        return delimited(1, value * min(count, _MOST_VALUES // len(value) + 1))
    if dtype == "float32":
        return delimited(2, delimited(1, struct.pack("<f", 0.5) * count))
    return delimited(3, delimited(1, b"\x01" * count))


def _example(parser: Parser, keys: list[bytes]) -> bytes:
    """A `tf.train.Example`. `keys` names the sparse, the dense and the ragged features, in that order."""
    attrs = parser.op.attrs
    sparse, dense, ragged = attrs["sparse_types"], attrs["Tdense"], attrs.get("ragged_value_types", ())
    sizes = [math.prod(n for n in declared(shape) or () if isinstance(n, int)) for shape in attrs["dense_shapes"]]
    first_dense = 3 * len(sparse)  # after the indices, values and shapes
    outputs = [*range(len(sparse), 2 * len(sparse)), *range(first_dense, first_dense + len(dense) + len(ragged))]
    counts = [1] * len(sparse) + sizes + [1] * len(ragged)
    entries = []
    for key, output, dtype, count in zip(keys, outputs, (*sparse, *dense, *ragged), counts, strict=False):
        feature = _feature(parser, output, dtype, min(count, _MOST_VALUES))
        entries.append(delimited(1, delimited(1, key) + delimited(2, feature)))
    return delimited(1, b"".join(entries))


def _example_by_inputs(parser: Parser) -> bytes:
    first_default = len(parser.op.input_dtypes) - len(parser.op.attrs["Tdense"])
    keys: list[bytes] = []
    for position in range(2, first_default):
        names = parser.constant(position)
        if names is None:
            return b""  # a record without features
        keys += names.ravel().tolist()
    return _example(parser, keys)


def _example_by_attributes(parser: Parser) -> bytes:
    attrs = parser.op.attrs
    return _example(parser, [encoded(key) for key in (*attrs["sparse_keys"], *attrs["dense_keys"])])


_SAMPLES: Mapping[str, Callable[[Parser], bytes]] = {
    "DecodeJpeg": partial(_picture, "JPEG"),
    "ExtractJpegShape": partial(_picture, "JPEG"),
    "DecodeImage": partial(_picture, "JPEG"),
    "DecodeAndCropJpeg": _picture_to_crop,
    "DecodePng": partial(_picture, "PNG"),
    "DecodeGif": partial(_picture, "GIF"),
    "DecodeBmp": partial(_picture, "BMP"),
    "DecodeWav": _sound,
    "DecodeRaw": _raw,
    "DecodeCSV": _line,
    "DecodeBase64": lambda parser: base64.urlsafe_b64encode(parser.text_for(0)),
    "StringToNumber": lambda parser: b"1",
    "ParseExample": _example_by_inputs,
    "ParseExampleV2": _example_by_inputs,
    "ParseSingleExample": _example_by_attributes,
}


def sample_for(parser: Parser) -> bytes | None:
    """A string that a node accepts as its first input; None if it is no parser."""
    make = _SAMPLES.get(builtin_name(parser.op) or "")
    return None if make is None else make(parser)
