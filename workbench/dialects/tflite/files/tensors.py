"""A tensor's type, shape and value, from the file's tables and back."""

from __future__ import annotations

import math

import numpy as np

from workbench.dialects.tflite.schema import DTYPES
from workbench.errors import FileError
from workbench.formats.flat import Fields
from workbench.formats.wire import DamagedError
from workbench.graph import Array, DType, Quantization, Shape, TensorType
from workbench.graph.arrays import read_only

MOST_AXES = 32
_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def sizes_of(tensor: Fields) -> tuple[int, ...]:
    """The sizes that a runtime plans with."""
    sizes = tuple(np.asarray(tensor.get("shape", ()), int).tolist())
    if len(sizes) > MOST_AXES or min(sizes, default=0) < -1:
        raise DamagedError(f"its shape starts with {list(sizes[:8])}")
    return sizes


def shape_of(tensor: Fields, *, marks_ranks: bool) -> Shape:
    """With its open sizes. In older files, which mark no tensor as having a rank, one without sizes is a scalar."""
    sizes = sizes_of({"shape": tensor["shape_signature"]} if len(tensor.get("shape_signature", ())) else tensor)
    if not sizes and marks_ranks and not tensor.get("has_rank"):
        return Shape(None)
    return Shape(tuple(None if size < 0 else size for size in sizes))


def type_of(tensor: Fields) -> TensorType:
    name = tensor.get("type", "FLOAT32")
    if name not in DTYPES:
        raise FileError(f"its type {name} is newer than the workbench, or the file is damaged")
    return TensorType(DTYPES[name], _quantization(tensor) if DTYPES[name].is_integer else None)


def _quantization(tensor: Fields) -> Quantization | None:
    table, sizes = tensor.get("quantization", {}), sizes_of(tensor)
    scales = tuple(np.asarray(table.get("scale", ()), float).tolist())
    zero_points = tuple(np.asarray(table.get("zero_point", ()), int).tolist()) or (0,)
    if not any(scales):
        return None
    if len(zero_points) not in (1, len(scales)) or max(map(abs, zero_points)) >= 2**31:
        raise DamagedError(f"it has {len(scales)} scales, and the zero points {list(zero_points[:8])}")
    if len(scales) == 1:
        return Quantization(scales, zero_points)
    axis = 0 if len(sizes) == 1 else table.get("quantized_dimension", 0)  # a bias may have the axis of its filter
    if not 0 <= axis < len(sizes) or sizes[axis] != len(scales):
        raise DamagedError(f"it has {len(scales)} scales along axis {axis}, but the shape {list(sizes)}")
    return Quantization(scales, zero_points * (len(scales) // len(zero_points)), axis)


def type_fields(kind: TensorType) -> Fields:
    """The inverse of `type_of`."""
    if kind.dtype not in _TYPE_NAMES:
        raise ValueError(f"the format has no type {kind.dtype}")
    fields: Fields = {"type": _TYPE_NAMES[kind.dtype]}
    if kind.quantization is not None:
        scales, zero_points = list(kind.quantization.scales), list(kind.quantization.zero_points)
        fields["quantization"] = {"scale": scales, "zero_point": zero_points}
        if kind.quantization.axis:
            fields["quantization"]["quantized_dimension"] = kind.quantization.axis
    return fields


def decoded(data: Array, dtype: DType, count: int) -> Array:
    """So many elements from their bytes. They are a view of those, unless they are text or narrower than a byte."""
    if dtype == "string":
        return read_only(_strings(data, count))
    size = -(-count * dtype.bits // 8)
    if dtype.is_handle or len(data) < size:
        raise DamagedError(f"it has {len(data):,} bytes for {count:,} elements of {dtype}")
    if dtype.bits >= 8:
        return data[:size].view(dtype.numpy)
    codes = (data[:size, None] >> np.arange(0, 8, dtype.bits, dtype=np.uint8)) & np.uint8(2**dtype.bits - 1)
    return read_only(codes.reshape(-1)[:count].view(dtype.numpy))


def _strings(data: Array, count: int) -> Array:
    """The bytes hold the count, where each string starts, where the last one ends, and then the text."""
    if not count:
        return np.empty(0, object)
    head = data[: 4 * (count + 2)]
    stated, *bounds = head.view("<i4").tolist() if len(head) == 4 * (count + 2) else [-1]
    if stated != count or bounds != sorted(bounds) or bounds[0] < 0 or bounds[-1] > len(data):
        raise DamagedError(f"its bytes do not hold {count:,} strings")
    return np.array([data[bounds[index] : bounds[index + 1]].tobytes() for index in range(count)], object)


def as_bytes(value: Array) -> Array:
    """The inverse of `decoded`."""
    flat, dtype = np.ascontiguousarray(value).reshape(-1), DType.of(value.dtype)
    if dtype == "string":
        bounds = np.cumsum([4 * (len(flat) + 2), *map(len, flat)])
        return np.frombuffer(np.array([len(flat), *bounds], "<i4").tobytes() + b"".join(flat), np.uint8)
    if dtype.bits >= 8:
        return flat.view(np.uint8)
    shifts = np.arange(0, 8, dtype.bits, dtype=np.uint8)
    codes = np.pad(flat.view(np.uint8) & np.uint8(2**dtype.bits - 1), (0, -len(flat) % len(shifts)))
    return np.asarray(np.bitwise_or.reduce(codes.reshape(-1, len(shifts)) << shifts, 1))


def sparse_places(sparsity: Fields, sizes: tuple[int, ...]) -> Array:
    """For each value that a sparse tensor stores, its index in the flat dense one.

    The axes, and then those inside a block, are walked in some order. Each level is dense or in compressed rows.
    """
    try:
        order = list(map(int, sparsity["traversal_order"]))
        levels = dict(zip(order, sparsity["dim_metadata"], strict=True))
        blocked = list(map(int, sparsity.get("block_map", ())))
        block = {axis: levels[len(sizes) + number]["dense_size"] for number, axis in enumerate(blocked)}
        steps = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
        steps = [step * block.get(axis, 1) for axis, step in enumerate(steps)] + [steps[axis] for axis in blocked]
        places = np.zeros(1, np.int64)
        for axis, level in levels.items():
            counts, indices = _level(level, len(places), math.prod(sizes))
            places = places.repeat(counts) + indices * steps[axis]
        if len(places) and not 0 <= places.min() <= places.max() < math.prod(sizes):
            raise IndexError
    except (LookupError, ValueError):
        raise DamagedError("its sparse indices do not fit its shape") from None
    return places


def index_bytes(sparsity: Fields) -> int:
    """What a sparse tensor's indices take."""
    parts = (level.get(part) for level in sparsity["dim_metadata"] for part in ("array_segments", "array_indices"))
    return sum(np.asarray(table.get("values", ())).nbytes for _, table in filter(None, parts))


def _level(level: Fields, parents: int, most: int) -> tuple[Array | int, Array]:
    """How many entries each parent has, and the index of each along this level."""
    if level.get("format", "DENSE") == "DENSE":
        size = level.get("dense_size", 0)
        if not 0 <= size * parents <= most:
            raise ValueError
        return size, np.tile(np.arange(size), parents)
    bounds = np.asarray(level["array_segments"][1].get("values", ()), int)
    indices = np.asarray(level["array_indices"][1].get("values", ()), int)
    if len(bounds) != parents + 1 or bounds[0] != 0 or bounds[-1] != len(indices):
        raise ValueError
    return np.diff(bounds), indices
