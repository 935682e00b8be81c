"""Tensors as messages, to and from arrays."""

from __future__ import annotations

import math

import numpy as np
from onnx import SparseTensorProto, TensorProto, numpy_helper

from workbench.dialects.onnx.attributes import as_bytes, as_text
from workbench.dialects.onnx.types import number_of, required_dtype
from workbench.formats import limits
from workbench.graph import Array, DType
from workbench.graph.arrays import format_bytes, read_only

_PACKED = ("int4", "uint4", "int2", "uint2", "float4", "float6")


def is_packed(dtype: DType) -> bool:
    """Whether a file holds several elements of this type in a byte. An array has one in each."""
    return dtype.name.startswith(_PACKED)


def read_array(tensor: TensorProto, raw: Array | None = None) -> Array:
    """A tensor's value. `raw` is its `raw_data`, if that was read apart. Raises ValueError if the parts do not fit."""
    dtype, shape = required_dtype(tensor.data_type), tuple(tensor.dims)
    if min(shape, default=0) < 0:
        raise ValueError(f"it has the shape {list(shape)}")
    if dtype == "string":
        return read_only(np.array([as_text(item) for item in tensor.string_data], object).reshape(shape))
    if raw is None:
        return read_only(numpy_helper.to_array(tensor))
    if is_packed(dtype):
        return read_array(TensorProto(data_type=tensor.data_type, dims=shape, raw_data=raw.tobytes()))
    if raw.size != math.prod(shape) * dtype.numpy.itemsize:
        raise ValueError(f"it has {raw.size:,} bytes, which do not make {dtype}{list(shape)}")
    return read_only(raw.view(dtype.numpy).reshape(shape))


def dense_array(sparse: SparseTensorProto) -> Array:
    values, indices, shape = read_array(sparse.values), read_array(sparse.indices), tuple(sparse.dims)
    if math.prod(shape) * values.itemsize > limits.PADDED_BYTES:
        raise ValueError(f"its sparse value would fill more than the limit of {format_bytes(limits.PADDED_BYTES)}")
    dense = np.full(shape, "", object) if values.dtype == object else np.zeros(shape, values.dtype)
    dense.reshape(-1)[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), shape)] = values
    return dense


def split_array(array: Array) -> tuple[TensorProto, bytes | memoryview | None]:
    """A tensor for an array, and apart from it its `raw_data`: a view of the array, where that is possible."""
    dtype = DType.of(array.dtype)
    tensor = TensorProto(data_type=number_of(dtype), dims=array.shape)
    if dtype == "string":
        tensor.string_data.extend(map(as_bytes, array.flat))
        return tensor, None
    if is_packed(dtype):
        return tensor, numpy_helper.from_array(array).raw_data
    return tensor, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
