"""TensorList: the lists with which TensorFlow 2 loops read and collect their steps."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.registry import op
from workbench.graph import UNKNOWN, Array, DType, Shape, Size
from workbench.graph.dim import maximum
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Contents, Dims, Fact, declared
from workbench.ops.rules import either, same_dims
from workbench.ops.tensor_list import TensorList, element_dims, row_count, split_rows, stacked


def _declared(element_shape: Fact, length: Size = UNKNOWN) -> Contents:
    """An element shape has -1 for an open size, and is the scalar -1 for an open rank."""
    sizes = element_shape.sizes
    if sizes is None or element_shape.rank == 0:
        return Contents(None, length, open=element_shape.rank == 0)
    sure = [size if size != -1 and (isinstance(size, int) or not element_shape.signed) else UNKNOWN for size in sizes]
    return Contents(tuple(sure), length, open=-1 in sizes)


def _contents(handle: Fact) -> Contents:
    """What is known of a list. One of unknown origin may hold anything."""
    return handle.held or Contents(written=(None,))


def _list(contents: Contents) -> Fact:
    return Fact(None, (), held=contents)


def _with_written(contents: Contents, dims: Dims | None, length: Size) -> Fact:
    """The list after an element of this shape was put in."""
    written = either(contents.written[0], dims) if contents.written else dims
    return _list(contents._replace(length=length, written=(written,)))


def _element(handle: Fact, element_shape: Fact) -> Dims | None:
    """The shape of the elements that are read from a list."""
    contents, given = _contents(handle), _declared(element_shape)
    dims = same_dims(contents.dims, given.dims, what="element shapes")
    still_open = contents.open and given.open and (None in (contents.dims, given.dims) or contents.dims == given.dims)
    return same_dims(dims, *contents.written, what="element shapes") if still_open else dims


def _rows(length: Size, element: Dims | None) -> Dims | None:
    return None if element is None else (length, *element)


def _row(tensor: Fact) -> Dims | None:
    dims = tensor.with_min_rank(1)
    return None if dims is None else dims[1:]


class _ListOp(Op):
    """An op that makes a list, or needs the type of its elements."""

    category = Category.STATE
    element_dtype: DType


@op("EmptyTensorList")
class EmptyTensorList(_ListOp):
    def infer(self, element_shape: Fact, most: Fact) -> Inferred:
        return _list(_declared(element_shape, 0))

    def run(self, element_shape: Array, most: Array) -> Value:
        return TensorList(self.element_dtype, element_dims(element_shape), [], most=int(most))


@op("TensorListReserve")
class TensorListReserve(_ListOp):
    def infer(self, element_shape: Fact, count: Fact) -> Inferred:
        return _list(_declared(element_shape, count.scalar))

    def run(self, element_shape: Array, count: Array) -> Value:
        return TensorList(self.element_dtype, element_dims(element_shape), [None] * row_count(count))

    def cost(self, element_shape: Array, count: Array) -> int:
        return int(count) * 100


@op("TensorListFromTensor")
class TensorListFromTensor(_ListOp):
    def infer(self, tensor: Fact, element_shape: Fact) -> Inferred:
        contents = _declared(element_shape)
        same_dims(contents.dims, _row(tensor), what="element shape and the tensor's rows")
        return _with_written(contents, _row(tensor), tensor.dims[0] if tensor.dims else UNKNOWN)

    def run(self, tensor: Array, element_shape: Array) -> Value:
        dims = element_dims(element_shape)
        same_dims(dims, tensor.shape[1:], what="element shape and the tensor's rows")
        return TensorList(self.element_dtype, dims, [tensor[row, ...] for row in range(len(tensor))])


@op("TensorListLength")
class TensorListLength(Op):
    category = Category.STATE

    def infer(self, handle: Fact) -> Inferred:
        return ()

    def symbolic(self, handle: Fact) -> Value:
        return np.array(_contents(handle).length, object)

    def run(self, items: TensorList) -> Value:
        return np.int32(len(items))


@op("TensorListElementShape")
class TensorListElementShape(Op):
    category = Category.STATE
    shape_type: DType

    def infer(self, handle: Fact) -> Inferred:
        dims = _contents(handle).dims
        return None if dims is None else (len(dims),)

    def run(self, items: TensorList) -> Value:
        if items.dims is None:
            return np.array(-1, self.shape_type.numpy)
        return np.array([size if isinstance(size, int) else -1 for size in items.dims], self.shape_type.numpy)


@op("TensorListGetItem")
class TensorListGetItem(Op):
    reads_item = True
    category = Category.STATE

    def infer(self, handle: Fact, index: Fact, element_shape: Fact) -> Inferred:
        return _element(handle, element_shape)

    def run(self, items: TensorList, index: Array, element_shape: Array) -> Value:
        return items.read(int(index), element_shape)


@op("TensorListSetItem")
class TensorListSetItem(Op):
    category = Category.STATE
    resize_if_index_out_of_bounds: bool

    def infer(self, handle: Fact, index: Fact, item: Fact) -> Inferred:
        contents = _contents(handle)
        same_dims(contents.dims, item.dims, what="element shape and the item's")
        length = maximum(contents.length, index.scalar + 1) if self.resize_if_index_out_of_bounds else contents.length
        return _with_written(contents, item.dims, length)

    def run(self, items: TensorList, index: Array, item: Value) -> Value:
        return items.with_item(int(index), item, grow=self.resize_if_index_out_of_bounds)


@op("TensorListPushBack")
class TensorListPushBack(Op):
    category = Category.STATE

    def infer(self, handle: Fact, item: Fact) -> Inferred:
        contents = _contents(handle)
        return _with_written(contents, item.dims, contents.length + 1)

    def run(self, items: TensorList, item: Value) -> Value:
        if 0 <= items.most <= len(items):
            raise IndexError(f"the list is full: its max_num_elements is {items.most}")
        return items.with_item(len(items), item, grow=True)


@op("TensorListPopBack")
class TensorListPopBack(Op):
    category = Category.STATE

    def infer(self, handle: Fact, element_shape: Fact) -> Inferred:
        contents = _contents(handle)
        return _list(contents._replace(length=contents.length - 1)), _element(handle, element_shape)

    def run(self, items: TensorList, element_shape: Array) -> Value:
        item = items.read(len(items) - 1, element_shape)
        return items.resized(len(items) - 1), item


@op("TensorListResize")
class TensorListResize(Op):
    category = Category.STATE

    def infer(self, handle: Fact, size: Fact) -> Inferred:
        return _list(_contents(handle)._replace(length=size.scalar))

    def run(self, items: TensorList, size: Array) -> Value:
        return items.resized(row_count(size))


@op("TensorListStack")
class TensorListStack(Op):
    category = Category.STATE
    allocates = True
    num_elements: int

    def infer(self, handle: Fact, element_shape: Fact) -> Inferred:
        length = self.num_elements if self.num_elements >= 0 else _contents(handle).length
        return _rows(length, _element(handle, element_shape))

    def run(self, items: TensorList, element_shape: Array) -> Value:
        if self.num_elements not in (-1, len(items)):
            raise ValueError(f"it expects {self.num_elements} elements, but the list has {len(items)}")
        return stacked(items.items(), same_dims(items.dims, element_dims(element_shape)), items.dtype)


@op("TensorListGather")
class TensorListGather(Op):
    category = Category.STATE
    allocates = True

    def infer(self, handle: Fact, indices: Fact, element_shape: Fact) -> Inferred:
        return _rows(indices.with_rank(1)[0], _element(handle, element_shape))

    def run(self, items: TensorList, indices: Array, element_shape: Array) -> Value:
        chosen = [items.get(index) for index in indices.tolist()]
        return stacked(chosen, same_dims(items.dims, element_dims(element_shape)), items.dtype)


@op("TensorListScatterIntoExistingList")
class TensorListScatterInto(_ListOp):
    def infer(self, handle: Fact, tensor: Fact, indices: Fact) -> Inferred:
        return _with_written(_contents(handle), _row(tensor), UNKNOWN)

    def run(self, items: TensorList, tensor: Array, indices: Array) -> Value:
        return _scattered(items, tensor, indices)


@op("TensorListScatter", "TensorListScatterV2")
class TensorListScatter(_ListOp):
    def infer(self, tensor: Fact, indices: Fact, element_shape: Fact, *count: Fact) -> Inferred:
        return _with_written(_declared(element_shape), _row(tensor), UNKNOWN)

    def run(self, tensor: Array, indices: Array, element_shape: Array, count: Value = -1) -> Value:
        if count != -1 and indices.size and indices.max() >= count:
            raise IndexError(f"the index {indices.max()} is outside a list of {count} elements")
        empty = TensorList(self.element_dtype, element_dims(element_shape), [None] * max(int(count), 0))
        return _scattered(empty, tensor, indices)


def _scattered(items: TensorList, tensor: Array, indices: Array) -> TensorList:
    if indices.shape != tensor.shape[:1]:
        raise ValueError(f"there are {indices.size} indices for {len(tensor)} rows")
    for row, index in enumerate(indices.tolist()):
        items = items.with_item(index, tensor[row, ...], grow=True)
    return items


@op("TensorListSplit")
class TensorListSplit(_ListOp):
    def infer(self, tensor: Fact, element_shape: Fact, lengths: Fact) -> Inferred:
        return _with_written(_declared(element_shape), _rows(UNKNOWN, _row(tensor)), lengths.with_rank(1)[0])

    def run(self, tensor: Array, element_shape: Array, lengths: Array) -> Value:
        return TensorList(self.element_dtype, element_dims(element_shape), split_rows(tensor, lengths))


@op("TensorListConcat", "TensorListConcatV2")
class TensorListConcat(_ListOp):
    """The element shape is an input, or else an attribute."""

    element_shape: Shape

    def infer(self, handle: Fact, *given: Fact) -> Inferred:
        contents = _contents(handle)
        dims = _element(handle, given[0]) if given else contents.dims
        return (UNKNOWN, *dims[1:]) if dims else None, (contents.length,)

    def run(self, items: TensorList, *given: Array) -> Value:
        dims = same_dims(items.dims, element_dims(given[0]) if given else declared(self.element_shape))
        parts = items.items()
        row = same_dims(dims and dims[1:], *(part.shape[1:] for part in parts if part is not None))
        usual = dims[0] if dims else UNKNOWN
        written = {len(part) for part in parts if part is not None}
        if usual is UNKNOWN and len(written) == 1:
            usual = written.pop()
        for index, part in enumerate(parts):
            if part is None:
                is_given = given and index < given[1].size
                rows = int(given[1][index]) if is_given else usual
                parts[index] = stacked([None], _rows(rows, row), items.dtype)[0]
        joined = np.concatenate(parts) if parts else stacked([], row, items.dtype)
        return joined, np.array([len(part) for part in parts], np.int64)
