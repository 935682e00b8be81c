"""The value behind a TensorList, and what it shares with TensorArray."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.graph import UNKNOWN, Array, DType
from workbench.ops.fact import Dims, format_dims
from workbench.ops.rules import same_dims

_WRITING = threading.Lock()


class _Slots:
    """Storage that successive versions of a list share. Each slot is written once, and knows by which version."""

    def __init__(self, items: list[Any]) -> None:
        self.items = items
        self.written_by = [0] * len(items)
        self.version = 0
        self.fitting: tuple[int, ...] | None = None  # the last shape that was checked


class TensorList:
    """A list that never changes. Filling it slot by slot, as loops do, still costs constant time for each step."""

    __slots__ = ("_length", "_slots", "_version", "dims", "dtype", "most")
    shape = ()

    def __init__(self, dtype: DType, dims: Dims | None, items: list[Any] | _Slots, most: int = -1) -> None:
        self.dtype, self.dims, self.most = dtype, dims, most
        self._slots = items if isinstance(items, _Slots) else _Slots(items)
        self._length, self._version = len(self._slots.items), self._slots.version

    def __len__(self) -> int:
        return self._length

    def get(self, index: int) -> Any:
        """An element; None if it was never written."""
        if not 0 <= index < self._length:
            raise IndexError(f"the index {index} is outside a list of {self._length} elements")
        return self._slots.items[index] if self._slots.written_by[index] <= self._version else None

    def items(self) -> list[Any]:
        pairs = zip(self._slots.items[: self._length], self._slots.written_by, strict=False)
        return [item if version <= self._version else None for item, version in pairs]

    def read(self, index: int, element_shape: Array) -> Any:
        """An element; zeros if it was never written."""
        item = self.get(index)
        if item is not None:
            return item
        dims = same_dims(self.dims, element_dims(element_shape))
        if dims is None or UNKNOWN in dims:
            dims = same_dims(dims, *(other.shape for other in self.items() if other is not None))
        return stacked([None], dims, self.dtype)[0, ...]

    def with_item(self, index: int, item: Any, *, grow: bool = False) -> TensorList:
        if index < 0 or (index >= self._length and not grow):
            raise IndexError(f"the index {index} is outside a list of {self._length} elements")
        slots = self._slots
        if item.shape != slots.fitting:
            same_dims(self.dims, item.shape, what="list's element shape and the item's")
            slots.fitting = item.shape
        with _WRITING:
            latest = slots.version == self._version and len(slots.items) == self._length
            if not latest or (index < self._length and slots.items[index] is not None):
                slots = _Slots(self.items())
            if (missing := index + 1 - self._length) > 0:
                slots.items += [None] * missing
                slots.written_by += [0] * missing
            slots.version += 1
            slots.written_by[index] = slots.version
            slots.items[index] = item
            return TensorList(self.dtype, self.dims, slots, self.most)

    def resized(self, length: int) -> TensorList:
        if length > self._length:
            return TensorList(self.dtype, self.dims, self.items() + [None] * (length - self._length), self.most)
        shorter = TensorList(self.dtype, self.dims, self._slots, self.most)
        shorter._length, shorter._version = length, self._version
        return shorter

    def zeros(self) -> TensorList:
        """The gradient of a list that nothing depends on."""
        items = [None if item is None else zeros_like(item) for item in self.items()]
        return TensorList(self.dtype, self.dims, items, self.most)

    def __repr__(self) -> str:
        return f"<list of {self._length} {self.dtype}{format_dims(self.dims)}>"


def zeros_like(value: Any) -> Any:
    """Zeros in the form of an array, a list, or an optional, which is a tuple."""
    if isinstance(value, TensorList):
        return value.zeros()
    return tuple(map(zeros_like, value)) if isinstance(value, tuple) else np.zeros_like(value)


def added(a: Any, b: Any) -> Any:
    """The sum of two gradients of the same form. An element that was never written counts as zero."""
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, TensorList):
        items = [added(x, y) for x, y in zip(a.items(), b.items(), strict=True)]
        return TensorList(a.dtype, same_dims(a.dims, b.dims, what="element shapes"), items)
    if isinstance(a, tuple):
        return tuple(added(x, y) for x, y in zip(a, b, strict=True))
    same_dims(a.shape, b.shape, what="elements' shapes")
    return a + b


def element_dims(element_shape: Array) -> Dims | None:
    """An element shape has -1 for an open size, and is the scalar -1 for an open rank."""
    return tuple(UNKNOWN if size < 0 else size for size in element_shape.tolist()) if element_shape.ndim else None


def row_count(count: Array) -> int:
    if count.ndim or count < 0:
        raise ValueError(f"the number of elements must be a scalar of 0 or more, not {count.tolist()}")
    return int(count)


def stacked(items: Sequence[Any], dims: Dims | None, dtype: DType) -> Array:
    """The items along a new first axis, with zeros for those never written."""
    dims = same_dims(dims, *{item.shape for item in items if item is not None}, what="elements' shapes")
    shape = [size for size in dims or () if isinstance(size, int)]
    if dims is None or len(shape) < len(dims):
        raise ValueError(f"no element was written, and the element shape {format_dims(dims)} is not complete")
    if items and dtype.numpy.kind in "biuf" and all(item is not None for item in items):
        return np.array(items, dtype.numpy)
    result = np.full((len(items), *shape), b"" if dtype == "string" else 0, dtype.numpy)
    for row, item in enumerate(items):
        if item is not None:
            result[row, ...] = item
    return result


def split_rows(tensor: Array, lengths: Array) -> list[Any]:
    if lengths.sum() != len(tensor) or (lengths < 0).any():
        raise ValueError(f"the lengths {lengths.tolist()} do not add up to the tensor's {len(tensor)} rows")
    return np.split(tensor, np.cumsum(lengths))[:-1]
