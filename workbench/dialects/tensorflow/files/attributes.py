"""Attributes from and to AttrValue."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np

from workbench.dialects.tensorflow.files.dtypes import code_of, dtype_for
from workbench.dialects.tensorflow.files.schema import message
from workbench.dialects.tensorflow.files.tensors import CONTENT_FIELD, TensorReader, write_tensor
from workbench.errors import FileError
from workbench.formats.wire import Chunks, DamagedError, Span, delimited, nested
from workbench.graph import AttrRef, Attrs, DType, FunctionRef, Opaque, Shape

ATTR_FIELD = 5
"""Where a node, and a function too, has its attributes."""
_VALUE_FIELD, _LIST_FIELD, _TENSOR_FIELD = 2, 1, 8
_FEW_FIELDS = 8


def _read_shape(shape: Any) -> Shape:
    sizes = [dim.size for dim in shape.dim[:]]
    return Shape(None if shape.unknown_rank else tuple([None if size < 0 else size for size in sizes]))


class AttrReader:
    """Decodes the attributes of one file."""

    def __init__(self) -> None:
        self._tensors = TensorReader()
        self._entry = message("Attr")
        self._readers: dict[str, Callable[[Any], Any]] = {
            "s": lambda data: data.decode(errors="surrogateescape"),
            "i": int,
            "f": float,
            "b": bool,
            "type": dtype_for,
            "shape": _read_shape,
            "tensor": self._tensors.read,
            "placeholder": AttrRef,
            "func": lambda func: FunctionRef(func.name, self.mapping(func.attr)),
            "list": self._list,
        }

    def value(self, value: Any) -> Any:
        """An AttrValue as a Python value; `Opaque` if it is of no kind that we know, or makes no sense."""
        kind = value.WhichOneof("kind")
        try:
            if kind is not None:
                return self._readers[kind](getattr(value, kind))
        except DamagedError:
            pass
        return Opaque(value.SerializeToString())

    def mapping(self, entries: Iterable[Any]) -> Attrs:
        return {entry.key: self.value(entry.value) for entry in entries}

    def entry(self, encoded: bytes) -> tuple[str, Any, bool]:
        """An attribute's name and value, and whether the encoding holds more than the value tells."""
        entry = self._entry.FromString(encoded)
        value = self.value(entry.value)
        entry.DiscardUnknownFields()
        return entry.key, value, entry.ByteSize() < len(encoded) and not isinstance(value, Opaque)

    def weight(self, entry: Span) -> tuple[str, Any] | None:
        """An attribute that is just a packed tensor, read from the file straight into its array."""
        path = []
        for number in (_VALUE_FIELD, _TENSOR_FIELD, CONTENT_FIELD):
            if next(islice(entry.fields(), _FEW_FIELDS, None), None):  # values listed one by one, as in a vocabulary
                return None
            found, others = entry.split(number)
            if len(found) != 1:
                return None
            entry = found[0]
            path.append(others)
        key, beside, header = path
        tensor = message("Tensor").FromString(header)
        tensor.DiscardUnknownFields()
        if beside or tensor.ByteSize() < len(header):
            return None
        try:
            return self._entry.FromString(key).key, self._tensors.read(tensor, entry.read_array())
        except DamagedError:
            return None

    def _list(self, items: Any) -> tuple[Any, ...]:
        fields = items.ListFields()
        if len(fields) > 1:
            raise DamagedError("a list holds values of several kinds")
        return tuple(map(self._readers[fields[0][0].name], fields[0][1][:])) if fields else ()


def _item(value: Any) -> tuple[str, Any]:
    """The field for a single value, and what to put in it."""
    if isinstance(value, bool | np.bool_):
        return "b", bool(value)
    if isinstance(value, int | np.integer):
        return "i", int(value)
    if isinstance(value, float | np.floating):
        return "f", float(value)
    if isinstance(value, str | bytes):
        return "s", value.encode(errors="surrogateescape") if isinstance(value, str) else value
    if isinstance(value, DType | np.dtype):
        return "type", code_of(DType.of(value))
    if isinstance(value, Shape):
        sizes = [{"size": -1 if size is None else int(size)} for size in value.dims or ()]
        return "shape", message("Shape")(dim=sizes, unknown_rank=value.dims is None)
    if isinstance(value, np.ndarray):
        return "tensor", message("Tensor").FromString(b"".join(write_tensor(value)))
    if isinstance(value, FunctionRef):
        attrs = b"".join(chunk for name, item in value.attrs.items() for chunk in write_attr(2, name, item))
        return "func", message("NameAttrList").FromString(delimited(1, value.name.encode()) + attrs)
    if isinstance(value, AttrRef):
        return "placeholder", value.name
    raise TypeError(f"no attribute can be a {type(value).__name__}")


def write_value(value: Any) -> Chunks:
    """An AttrValue."""
    if isinstance(value, Opaque):
        return [value.data]
    if isinstance(value, np.ndarray):
        return nested(_TENSOR_FIELD, write_tensor(value))
    if not isinstance(value, tuple | list):
        return [message("AttrValue")(**dict([_item(value)])).SerializeToString()]
    items = [_item(item) for item in value]
    kinds = {kind for kind, _ in items}
    if kinds == {"i", "f"}:
        kinds = {"f"}
    if len(kinds) > 1:
        raise TypeError("a list cannot hold values of several kinds")
    listed = message("ListValue")(**{kind: [item for _, item in items] for kind in kinds})
    return [delimited(_LIST_FIELD, listed.SerializeToString())]


def write_attr(number: int, name: str, value: Any) -> Chunks:
    """One entry of the map of attributes that has this field number."""
    try:
        return nested(number, [delimited(1, name.encode()), *nested(_VALUE_FIELD, write_value(value))])
    except (TypeError, ValueError, DamagedError) as error:
        raise FileError(f"attribute {name!r}: {error}") from None
