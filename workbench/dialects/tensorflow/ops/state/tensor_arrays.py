"""TensorArray and Stack: the containers with which TensorFlow 1 loops read and collect their steps.

They change in place. The scalar `flow` that each op takes and gives only puts the ops in order.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from workbench.dialects.tensorflow.registry import op
from workbench.graph import UNKNOWN, Array, DType, Shape
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Contents, Dims, Fact, declared
from workbench.ops.rules import same_dims
from workbench.ops.tensor_list import row_count, split_rows, stacked

_CLEARED = object()


class _ArraySettings(NamedTuple):
    """What a TensorArray shares with its gradients."""

    dtype: DType
    dynamic_size: bool
    clear_after_read: bool
    identical_element_shapes: bool


class TensorArray:
    """A row of tensors, each of which may be written once."""

    def __init__(self, settings: _ArraySettings, dims: Dims | None, size: int, *, sums: bool = False) -> None:
        self.settings = settings
        self.dims = dims
        self.items: list[Any] = [None] * size
        self.shapes: dict[int, tuple[int, ...]] = {}
        self.sums = sums  # a gradient array adds up what is written to one index
        self.gradients: dict[str, TensorArray] = {}

    def _check(self, index: int) -> None:
        if not 0 <= index < len(self.items):
            raise IndexError(f"the index {index} is outside a TensorArray of {len(self.items)} elements")

    def write(self, index: int, value: Array) -> None:
        if self.settings.dynamic_size:
            self.items += [None] * (index + 1 - len(self.items))
        self._check(index)
        if value.shape != self.dims:
            dims = same_dims(self.dims, value.shape, what="TensorArray's element shape and the value's")
            if self.settings.identical_element_shapes:
                self.dims = dims
        before = self.items[index]
        if before is not None and (before is _CLEARED or not self.sums):
            raise ValueError(f"the index {index} of the TensorArray was written before")
        self.items[index] = value if before is None else before + value
        self.shapes[index] = value.shape

    def read(self, index: int) -> Any:
        self._check(index)
        item = self.items[index]
        if item is _CLEARED:
            raise ValueError(f"the index {index} was cleared when it was first read; set clear_after_read=False")
        if self.settings.clear_after_read:
            self.items[index] = _CLEARED
        if item is None:  # zeros stand for what was never written
            return stacked([None], self.shapes.get(index, self.dims), self.settings.dtype)[0, ...]
        return item

    def __repr__(self) -> str:
        return f"<TensorArray of {len(self.items)} {self.settings.dtype}>"


def _element(handle: Fact) -> Dims | None:
    return handle.held.dims if handle.held else None


@op("TensorArrayV3")
class NewTensorArray(Op):
    category = Category.STATE
    skippable = True
    dtype: DType
    element_shape: Shape
    dynamic_size: bool
    clear_after_read: bool
    identical_element_shapes: bool

    def infer(self, size: Fact) -> Inferred:
        contents = Contents(declared(self.element_shape), UNKNOWN if self.dynamic_size else size.scalar)
        return Fact(None, (2,), held=contents), ()

    def run(self, size: Array) -> Value:
        settings = _ArraySettings(self.dtype, self.dynamic_size, self.clear_after_read, self.identical_element_shapes)
        return TensorArray(settings, declared(self.element_shape), row_count(size)), np.float32(0)


@op("TensorArrayGradV3")
class TensorArrayGrad(Op):
    category = Category.STATE
    source: str

    def infer(self, handle: Fact, flow: Fact) -> Inferred:
        return handle, ()

    def run(self, array: TensorArray, flow: Array) -> Value:
        if self.source not in array.gradients:
            gradient = TensorArray(array.settings, array.dims, len(array.items), sums=True)
            gradient.shapes = dict(array.shapes)
            array.gradients.setdefault(self.source, gradient)
        return array.gradients[self.source], flow


@op("TensorArraySizeV3")
class TensorArraySize(Op):
    category = Category.STATE
    skippable = True

    def infer(self, handle: Fact, flow: Fact) -> Inferred:
        return ()

    def symbolic(self, handle: Fact, flow: Fact) -> Value:
        return np.array(handle.held.length, object) if handle.held else None

    def run(self, array: TensorArray, flow: Array) -> Value:
        return np.int32(len(array.items))


@op("TensorArrayReadV3")
class TensorArrayRead(Op):
    category = Category.STATE

    def infer(self, handle: Fact, index: Fact, flow: Fact) -> Inferred:
        return _element(handle)

    def run(self, array: TensorArray, index: Array, flow: Array) -> Value:
        return array.read(int(index))


class _WritesElements(Op):
    """An op that writes to a TensorArray and gives the flow."""

    category = Category.STATE

    def infer(self, *inputs: Fact) -> Inferred:
        return ()


@op("TensorArrayWriteV3")
class TensorArrayWrite(_WritesElements):
    def run(self, array: TensorArray, index: Array, value: Array, flow: Array) -> Value:
        array.write(int(index), value)
        return flow


@op("TensorArrayScatterV3")
class TensorArrayScatter(_WritesElements):
    def run(self, array: TensorArray, indices: Array, value: Array, flow: Array) -> Value:
        if indices.shape != value.shape[:1]:
            raise ValueError(f"there are {indices.size} indices for {len(value)} rows")
        for row, index in enumerate(indices.tolist()):
            array.write(index, value[row, ...])
        return flow


@op("TensorArraySplitV3")
class TensorArraySplit(_WritesElements):
    def run(self, array: TensorArray, value: Array, lengths: Array, flow: Array) -> Value:
        for index, part in enumerate(split_rows(value, lengths)):
            array.write(index, part)
        return flow


@op("TensorArrayGatherV3")
class TensorArrayGather(Op):
    category = Category.STATE
    allocates = True
    dtype: DType
    element_shape: Shape

    def infer(self, handle: Fact, indices: Fact, flow: Fact) -> Inferred:
        dims = same_dims(_element(handle), declared(self.element_shape), what="element shapes")
        return None if dims is None else (*indices.with_rank(1), *dims)

    def run(self, array: TensorArray, indices: Array, flow: Array) -> Value:
        array.dims = same_dims(array.dims, declared(self.element_shape), what="element shapes")
        return stacked([array.read(index) for index in indices.tolist()], array.dims, self.dtype)


@op("TensorArrayConcatV3")
class TensorArrayConcat(Op):
    category = Category.STATE
    dtype: DType
    element_shape_except0: Shape

    def infer(self, handle: Fact, flow: Fact) -> Inferred:
        element = _element(handle)
        row = same_dims(element and element[1:], declared(self.element_shape_except0), what="element shapes")
        joined = None if row is None else (UNKNOWN, *row)
        count = handle.held.length if handle.held else UNKNOWN
        return joined, (count,)

    def run(self, array: TensorArray, flow: Array) -> Value:
        parts = [array.read(index) for index in range(len(array.items))]
        row = same_dims(declared(self.element_shape_except0), *(part.shape[1:] for part in parts))
        joined = np.concatenate(parts) if parts else stacked([], row, self.dtype)
        return joined, np.array([len(part) for part in parts], np.int64)


@op("TensorArrayCloseV3", "StackCloseV2")
class Close(Op):
    category = Category.STATE

    def infer(self, handle: Fact) -> Inferred:
        return ()

    def run(self, container: Value) -> Value:
        return ()  # it is freed with its last handle


@op("StackV2")
class NewStack(Op):
    category = Category.STATE
    skippable = True

    def infer(self, most: Fact) -> Inferred:
        return (2,)

    def run(self, most: Array) -> Value:
        return []


@op("StackPushV2")
class StackPush(Op):
    category = Category.STATE

    def infer(self, handle: Fact, value: Fact) -> Inferred:
        return value.shape_only()

    def run(self, stack: list[Value], value: Value) -> Value:
        stack.append(value)
        return value


@op("StackPopV2")
class StackPop(Op):
    category = Category.STATE

    def infer(self, handle: Fact) -> Inferred:
        return None

    def run(self, stack: list[Value]) -> Value:
        if not stack:
            raise IndexError("the stack is empty")
        return stack.pop()
