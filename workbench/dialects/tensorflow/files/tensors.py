"""Arrays from and to TensorProto, in each of the ways in which it stores them."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from workbench.dialects.tensorflow.files.dtypes import code_of, dtype_for
from workbench.dialects.tensorflow.files.schema import message
from workbench.errors import FileError
from workbench.formats import limits
from workbench.formats.wire import Chunks, DamagedError, nested, read_varint
from workbench.graph import Array, DType
from workbench.graph.arrays import compact, format_bytes

CONTENT_FIELD = 4

_LISTED = {  # the field that lists a type's values, and the numpy type of the numbers in it
    "float32": ("float_val", "float32"),
    "float64": ("double_val", "float64"),
    "complex64": ("scomplex_val", "float32"),
    "complex128": ("dcomplex_val", "float64"),
    "float16": ("half_val", "uint16"),
    "bfloat16": ("half_val", "uint16"),
    "int64": ("int64_val", "int64"),
    "uint32": ("uint32_val", "uint32"),
    "uint64": ("uint64_val", "uint64"),
    "bool": ("bool_val", "bool"),
    "string": ("string_val", "object"),
}


@cache
def _storage(code: int) -> tuple[np.dtype[Any], str, np.dtype[Any]]:
    """A type's numpy dtype, the field that lists its values, and the dtype whose bits those values are."""
    dtype = dtype_for(code)
    if dtype.name in _LISTED:
        field, bits = _LISTED[dtype.name]
        return dtype.numpy, field, np.dtype(bits)
    if dtype.is_ref or dtype.numpy.hasobject:
        raise DamagedError(f"a tensor of type {dtype} has no plain values")
    if dtype.is_float:
        return dtype.numpy, "float8_val", np.dtype(np.uint8)
    return dtype.numpy, "int_val", dtype.numpy


def numpy_type(code: int) -> np.dtype[Any]:
    """How the values of a type are held, if it has any that we can hold."""
    return _storage(code)[0]


def known_shape(shape: Any) -> list[int]:
    """The sizes in a shape message, all of which must be known."""
    sizes = [dim.size for dim in shape.dim[:]]
    if shape.unknown_rank or (sizes and min(sizes) < 0):
        raise DamagedError("a tensor's shape is not fully known")
    return sizes


def listed_values(tensor: Any, code: int) -> Array:
    """The values in a tensor's typed field, flat, however many there are."""
    dtype, field, bits = _storage(code)
    values = getattr(tensor, field)
    if field == "float8_val":
        return np.frombuffer(values, dtype)
    if field in ("int_val", "half_val"):
        array = np.array(values[:], np.int32).astype(bits)
    else:
        array = np.fromiter(values, bits, len(values))
    return array if bits is dtype or dtype.hasobject else from_bytes(array.view(np.uint8), dtype)


def from_bytes(content: bytes | Array, dtype: np.dtype[Any]) -> Array:
    """Packed numbers as a flat array, in the same memory."""
    if len(content) % dtype.itemsize:
        raise DamagedError(f"{len(content)} bytes are not a whole number of {dtype} values")
    array = np.frombuffer(content, dtype)
    if dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
        array = array.view(np.uint8).astype(bool)
    return array if array.flags.aligned else array.copy()


def read_lengths(content: bytes, count: int) -> tuple[list[int], int]:
    """The lengths with which packed strings begin, and the position after them."""
    lengths, at = [], 0
    for _ in range(count):
        length, at = read_varint(content, at)
        lengths.append(length)
    return lengths, at


def cut_strings(content: bytes, at: int, lengths: list[int]) -> Array:
    """The strings that fill `content` from a position on."""
    if at + sum(lengths) != len(content):
        raise DamagedError("the lengths of a tensor's strings do not add up")
    strings = np.empty(len(lengths), object)
    for index, length in enumerate(lengths):
        strings[index] = content[at : at + length]
        at += length
    return strings


def shaped(values: Array, shape: list[int]) -> Array:
    """Flat values, exactly enough of them, as a read-only array of a shape."""
    try:
        array = values.reshape(shape)
    except ValueError:
        raise DamagedError(f"{values.size} values do not fill the shape {shape}") from None
    array.setflags(write=False)
    return array


class TensorReader:
    """Decodes the tensors of one file, and keeps count of the memory that they take beyond their size in it."""

    def __init__(self) -> None:
        self._padded = 0

    def read(self, tensor: Any, content: bytes | Array = b"") -> Array:
        """A read-only array. `content` is the packed values, if they were read apart from the message."""
        code, shape = tensor.dtype, known_shape(tensor.tensor_shape)
        dtype, count = numpy_type(code), math.prod(shape)
        if not len(content):
            content = tensor.tensor_content
        if count and len(content):
            if dtype.hasobject:
                content = bytes(content)
                lengths, at = read_lengths(content, count)
                return shaped(cut_strings(content, at, lengths), shape)
            return shaped(from_bytes(content, dtype), shape)
        values = listed_values(tensor, code)
        if len(values) >= count:
            return shaped(values[:count], shape)
        if len(values) > 1:
            return shaped(self._pad(values, count), shape)
        if not len(values):
            values = np.array([b""], object) if dtype.hasobject else np.zeros(1, dtype)
        try:
            return np.broadcast_to(values.reshape(()), shape)
        except ValueError:
            raise DamagedError(f"no array can have the shape {shape}") from None

    def _pad(self, values: Array, count: int) -> Array:
        self._padded += count * values.itemsize
        if self._padded > limits.PADDED_BYTES:
            raise FileError(
                f"a tensor lists {len(values)} values and repeats the last up to {count:,}, which takes such tensors "
                f"past the limit of {format_bytes(limits.PADDED_BYTES)}. Make it with a Fill or Pad node instead"
            )
        padded = np.empty(count, values.dtype)
        padded[: len(values)] = values
        padded[len(values) :] = values[-1:]
        return padded


def write_tensor(array: Array) -> Chunks:
    """A TensorProto. Packed values are a view of the array, and a broadcast value is written once."""
    code = code_of(DType.of(array.dtype))
    dtype, field, bits = _storage(code)
    tensor = message("Tensor")(dtype=code, tensor_shape={"dim": [{"size": size} for size in array.shape]})
    distinct = compact(array)
    if distinct.size > 1 and array.nbytes > limits.MESSAGE_BYTES:
        raise FileError(
            f"a tensor of {format_bytes(array.nbytes)} is past the limit of {format_bytes(limits.MESSAGE_BYTES)} "
            "for a GraphDef"
        )
    values = distinct if distinct.size == 1 else array
    if dtype.hasobject:
        tensor.string_val.extend(text.encode() if isinstance(text, str) else bytes(text) for text in values.flat)
        return [tensor.SerializeToString()]
    values = np.ascontiguousarray(values, dtype).reshape(-1)
    if values.size > 1:
        return [tensor.SerializeToString(), *nested(CONTENT_FIELD, [values.view(np.uint8).data])]
    if field == "float8_val":
        tensor.float8_val = values.tobytes()
    else:
        getattr(tensor, field).extend(values.view(bits).tolist())
    return [tensor.SerializeToString()]
