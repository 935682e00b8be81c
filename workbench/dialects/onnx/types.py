"""ONNX's numbers and messages for types, to and from ours."""

from __future__ import annotations

import re
from functools import cache

from onnx import TensorProto, TypeProto, helper

from workbench.graph import DType, Shape

_NUMBERS = [number for number in TensorProto.DataType.values() if number != TensorProto.UNDEFINED]


@cache
def dtype_numbered(number: int) -> DType | None:
    """The type for one of `TensorProto.DataType`; None if there is no such number."""
    if number == TensorProto.STRING:
        return DType.named("string")
    return DType.named(helper.tensor_dtype_to_np_dtype(number).name) if number in _NUMBERS else None


def required_dtype(number: int) -> DType:
    """The type that an attribute asks for."""
    dtype = dtype_numbered(number)
    if dtype is None:
        raise ValueError(f"{number} is not the number of a type")
    return dtype


@cache
def number_of(dtype: DType) -> int:
    for number in _NUMBERS:
        if dtype_numbered(number) is dtype:
            return number
    raise ValueError(f"ONNX has no type {dtype}")


@cache
def dtype_written(text: str) -> DType | None:
    """The type for a schema's `tensor(float)`, `seq(tensor(int64))`, `map(string, float)` and the like."""
    match = re.fullmatch(r"(\w+)\((.*)\)", text.replace(" ", ""))
    if match is None:
        name = text.strip().upper()
        return dtype_numbered(TensorProto.DataType.Value(name)) if name in TensorProto.DataType.keys() else None  # noqa: SIM118
    kind, inside = match.groups()
    contents = [dtype_written(part) for part in (inside.split(",", 1) if kind == "map" else [inside])]
    if kind == "tensor":
        return contents[0]
    return container_of({"seq": "sequence"}.get(kind, kind), *contents)


def container_of(container: str, *contents: DType | None) -> DType | None:
    """The type of a container; None unless those of its contents are known."""
    known = [dtype for dtype in contents if dtype is not None]
    return DType.holding(container, *known) if len(known) == len(contents) else None


def read_dtype(declared: TypeProto) -> DType | None:
    match declared.WhichOneof("value"):
        case "tensor_type":
            return dtype_numbered(declared.tensor_type.elem_type)
        case "sequence_type":
            return container_of("sequence", read_dtype(declared.sequence_type.elem_type))
        case "optional_type":
            return container_of("optional", read_dtype(declared.optional_type.elem_type))
        case "map_type":
            pairs = declared.map_type
            return container_of("map", dtype_numbered(pairs.key_type), read_dtype(pairs.value_type))
    return None


def read_shape(declared: TypeProto) -> Shape:
    """A tensor's shape. `?`, an empty name and a negative number are each an unknown of their own."""
    if not declared.tensor_type.HasField("shape"):
        return Shape(None)
    axes = declared.tensor_type.shape.dim
    dims = tuple(axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else None for axis in axes)
    names = tuple(
        "" if axis.dim_param == "?" or not isinstance(axis.dim_param, str) else axis.dim_param for axis in axes
    )
    return Shape(dims, names if any(names) else ())


def write_type(dtype: DType | None, shape: Shape) -> TypeProto:
    if dtype is None or not dtype.container:
        sizes = [shape.name_of(axis) or None if size is None else size for axis, size in enumerate(shape.dims or ())]
        number = TensorProto.UNDEFINED if dtype is None else number_of(dtype)
        return helper.make_tensor_type_proto(number, None if shape.dims is None else sizes)
    inner = write_type(dtype.contents[-1], Shape(None))
    if dtype.container == "map":
        return helper.make_map_type_proto(number_of(dtype.contents[0]), inner)
    if dtype.container == "sequence":
        return helper.make_sequence_type_proto(inner)
    return helper.make_optional_type_proto(inner)
