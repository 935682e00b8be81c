"""Sequences and optionals. A sequence is a list that is never changed, and an optional is its value or None."""

from __future__ import annotations

from functools import reduce

import numpy as np

from workbench.dialects.onnx.attributes import decoded
from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.types import container_of, read_dtype, required_dtype
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.graph.dim import ceil_divide
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Contents, Dims, Fact
from workbench.ops.rules import axis_of, either, replaced


def sequence_of(length: Size, *shapes: Dims | None) -> Fact:
    """The fact of a sequence, each of whose elements has one of these shapes."""
    return Fact(None, (), held=Contents(length=length, written=(reduce(either, shapes),) if shapes else ()))


def length_of(sequence: Fact) -> Size:
    return sequence.held.length if sequence.held else UNKNOWN


def _element_shapes(sequence: Fact) -> tuple[Dims | None, ...]:
    """What is known of the shape of every element; nothing at all for a sequence that is sure to be empty."""
    return sequence.held.written if sequence.held else (None,)


def element_of(sequence: Fact) -> Fact:
    return Fact(_content(sequence.dtype), next(iter(_element_shapes(sequence)), None))


def _content(dtype: DType | None) -> DType | None:
    return dtype.contents[0] if dtype and dtype.container else None


def _index(position: Array, length: int, most: int) -> int:
    index = int(position.item())
    if not -length <= index <= most:
        raise IndexError(f"the position {index} is outside a sequence of {length} elements")
    return index + length if index < 0 else index


class ContainerOp(OnnxOp):
    category = Category.STATE


@op("SequenceEmpty")
class SequenceEmpty(ContainerOp):
    dtype: int = 1

    def setup(self) -> None:
        self.gives(container_of("sequence", required_dtype(self.dtype)))

    def shapes(self) -> Inferred:
        return sequence_of(0)

    def compute(self) -> Value:
        return []


@op("SequenceConstruct")
class SequenceConstruct(ContainerOp):
    def setup(self) -> None:
        self.gives(container_of("sequence", self.input_dtypes[0]))

    def shapes(self, *tensors: Fact) -> Inferred:
        return sequence_of(len(tensors), *(tensor.dims for tensor in tensors))

    def compute(self, *tensors: Array) -> Value:
        return [np.asarray(tensor) for tensor in tensors]


@op("SequenceInsert")
class SequenceInsert(ContainerOp):
    def setup(self) -> None:
        held, given = _content(self.input_dtypes[0]), self.input_dtypes[1]
        if held and given and held is not given:
            raise ValueError(f"it puts {given} into a sequence of {held}")

    def shapes(self, sequence: Fact, tensor: Fact, position: Fact | None = None) -> Inferred:
        return sequence_of(length_of(sequence) + 1, *_element_shapes(sequence), tensor.dims)

    def compute(self, sequence: list[Array], tensor: Array, position: Array | None = None) -> Value:
        index = len(sequence) if position is None else _index(position, len(sequence), len(sequence))
        return [*sequence[:index], np.asarray(tensor), *sequence[index:]]


@op("SequenceErase")
class SequenceErase(ContainerOp):
    def shapes(self, sequence: Fact, position: Fact | None = None) -> Inferred:
        return sequence_of(length_of(sequence) - 1, *_element_shapes(sequence))

    def compute(self, sequence: list[Array], position: Array | None = None) -> Value:
        index = _index(np.array(-1) if position is None else position, len(sequence), len(sequence) - 1)
        return [*sequence[:index], *sequence[index + 1 :]]


@op("SequenceAt")
class SequenceAt(ContainerOp):
    def setup(self) -> None:
        self.gives(_content(self.input_dtypes[0]))

    def shapes(self, sequence: Fact, position: Fact) -> Inferred:
        return element_of(sequence).dims

    def compute(self, sequence: list[Array], position: Array) -> Value:
        return sequence[_index(position, len(sequence), len(sequence) - 1)]


@op("SequenceLength")
class SequenceLength(ContainerOp):
    reads_shapes = True

    def shapes(self, sequence: Fact) -> Inferred:
        return ()

    def compute_sizes(self, sequence: Fact) -> Value:
        return np.array(length_of(sequence), object)

    def compute(self, sequence: list[Array]) -> Value:
        return np.int64(len(sequence))


@op("SplitToSequence")
class SplitToSequence(ContainerOp):
    """Without `keepdims` the axis goes, unless the sizes are a vector: PyTorch's `unbind` gives a scalar 1."""

    axis: int
    keepdims: int

    def setup(self) -> None:
        self.gives(container_of("sequence", self.input_dtypes[0]))

    def shapes(self, x: Fact, split: Fact | None = None) -> Inferred:
        if x.dims is None:
            return sequence_of(UNKNOWN, None)
        axis = axis_of(self.axis, len(x.dims))
        size = x.dims[axis]
        if split is None:
            return sequence_of(size, replaced(x.dims, axis, [1] if self.keepdims else []))
        if not self.keepdims and split.rank is None:
            return sequence_of(UNKNOWN, None)
        if not self.keepdims and split.rank == 0:
            return sequence_of(size, replaced(x.dims, axis, ()))
        if split.rank == 0 and isinstance(split.scalar, int) and split.scalar > 0:
            piece = split.scalar if size % split.scalar == 0 else UNKNOWN
            return sequence_of(ceil_divide(size, split.scalar), replaced(x.dims, axis, [piece]))
        sizes = split.sizes if split.rank == 1 else None
        if sizes is None:
            return sequence_of(UNKNOWN, replaced(x.dims, axis, [UNKNOWN]))
        return sequence_of(len(sizes), *(replaced(x.dims, axis, [piece]) for piece in sizes))

    def compute(self, x: Array, split: Array | None = None) -> Value:
        axis = axis_of(self.axis, x.ndim)
        size = x.shape[axis]
        if split is None or split.ndim == 0:
            step = 1 if split is None else int(split)
            if step < 1:
                raise ValueError(f"its pieces must have a size of 1 or more, not {step}")
            ends = np.minimum(np.arange(step, size + step, step), size)
        else:
            if split.sum() != size or (split < 0).any():
                raise ValueError(f"the sizes {split.tolist()} do not add up to {size}")
            ends = np.cumsum(split)
        pieces = np.split(x, ends, axis)[:-1]
        if self.keepdims or (split is not None and split.ndim):
            return pieces
        if len(pieces) != size:
            raise ValueError("without keepdims its pieces must have the size 1")
        return [piece.squeeze(axis) for piece in pieces]


@op("ConcatFromSequence")
class ConcatFromSequence(ContainerOp):
    allocates = True
    axis: int
    new_axis: int

    def setup(self) -> None:
        self.gives(_content(self.input_dtypes[0]))

    def shapes(self, sequence: Fact) -> Inferred:
        dims, length = element_of(sequence).dims, length_of(sequence)
        if dims is None:
            return None
        if self.new_axis:
            axis = axis_of(self.axis, len(dims) + 1)
            return (*dims[:axis], length, *dims[axis:])
        axis = axis_of(self.axis, len(dims))
        return replaced(dims, axis, [dims[axis] * length])

    def compute(self, sequence: list[Array]) -> Value:
        return np.stack(sequence, self.axis) if self.new_axis else np.concatenate(sequence, self.axis)


@op("Optional")
class Optional(ContainerOp):
    def setup(self) -> None:
        held = self.input_dtypes[0] if self.input_dtypes else read_dtype(decoded(self.attrs.get("type")).tp)
        self.gives(container_of("optional", held))

    def shapes(self, value: Fact | None = None) -> Inferred:
        return ()

    def compute(self, value: Value = None) -> Value:
        return value


@op("OptionalHasElement")
class OptionalHasElement(ContainerOp):
    def shapes(self, optional: Fact | None = None) -> Inferred:
        return ()

    def compute(self, optional: Value = None) -> Value:
        return np.bool_(optional is not None)


@op("OptionalGetElement")
class OptionalGetElement(ContainerOp):
    """Since opset 18 it also takes a value that is no optional."""

    def setup(self) -> None:
        given = self.input_dtypes[0]
        self.takes_an_optional = given is None or given.container == "optional"
        self.gives(_content(given) if self.takes_an_optional else given)

    def shapes(self, optional: Fact) -> Inferred:
        if not self.takes_an_optional:
            return optional.shape_only()
        held = self.output_dtypes[0]
        return () if held and held.container else None

    def compute(self, optional: Value) -> Value:
        if optional is None:
            raise ValueError("the optional is empty")
        return optional
