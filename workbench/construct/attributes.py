"""Turns Python values into attributes of the kinds that a signature declares."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from workbench.construct.conversion import converted
from workbench.errors import ArgumentError, UnknownNameError, did_you_mean
from workbench.graph import DType, FunctionRef, Shape, Signature
from workbench.graph.arrays import read_only_copy


def as_shape(value: Any) -> Shape:
    if isinstance(value, Shape) or value is None:
        return value or Shape(None)
    return Shape(tuple(None if size is None or size == -1 else _size(size) for size in value))


def _size(size: Any) -> int:
    if operator.index(size) < 0:
        raise ValueError(size)
    return operator.index(size)


def _string(value: Any) -> str:
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str.__str__(value)


_KINDS: Mapping[str, Callable[[Any], Any]] = {
    "type": DType.of,
    "int": operator.index,
    "float": lambda value: float(np.float32(value)),  # as a file will hold it
    "bool": lambda value: {True: True, False: False}[value],
    "string": _string,
    "shape": as_shape,
    "tensor": lambda value: read_only_copy(converted(value, None)),
    "func": lambda value: value if isinstance(value, FunctionRef) else FunctionRef(_string(value)),
}


def attributes_for(signature: Signature, given: Mapping[str, Any]) -> dict[str, Any]:
    attrs = {}
    for name, value in given.items():
        if name not in signature.attrs:
            raise UnknownNameError(f"{signature} has no attribute {name!r}{did_you_mean(name, signature.attrs)}.")
        kind = signature.attrs[name].kind
        convert = _KINDS.get(kind.removeprefix("list(").removesuffix(")"), lambda value: value)
        try:
            attrs[name] = tuple(map(convert, value)) if kind.startswith("list(") else convert(value)
        except (TypeError, ValueError, KeyError):
            raise ArgumentError(f"The attribute {name!r} of {signature.name} takes {kind}, not {value!r}.") from None
    return attrs
