"""Checks what a caller passes in, and hands out what comes back."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.construct.conversion import converted, converted_container
from workbench.errors import ArgumentError, ExecutionError, counted
from workbench.feeds.files import FeedFile
from workbench.graph import Array, DType
from workbench.graph.arrays import format_bytes
from workbench.ops import Dims, Value
from workbench.ops.fact import fits, format_dims
from workbench.ops.values import own_copy


class Parameter:
    """One input of a run. `label` is how an error names it. With `read`, it also takes a file."""

    def __init__(self, label: str, dtype: DType | None, dims: Dims | None = None, text_type: type = bytes) -> None:
        self.label = label
        self.dtype = dtype
        self.dims = dims
        self.read: Callable[[FeedFile | os.PathLike[str]], Array] | None = None
        self._text_type = text_type
        self._numpy = None if dtype is None or dtype.numpy.kind == "O" else dtype.numpy
        self._fitting: tuple[int, ...] | None = None  # the last shape that passed

    def accept(self, value: Any) -> Value:
        """The value as the graph takes it."""
        if type(value) is np.ndarray and value.dtype is self._numpy and value.shape == self._fitting:
            return value
        if self.read is not None and isinstance(value, FeedFile | os.PathLike):
            value = self.read(value)
        if self.dtype is not None and self.dtype.is_handle and not self.dtype.container:
            if isinstance(value, np.ndarray | np.generic | int | float | str | bytes | None):
                raise self._refusal(
                    "an array. It needs a handle that another run gave; "
                    "to give a variable another value, use wb.freeze(graph, values={name: array})"
                )
            return value
        try:
            if self.dtype is not None and self.dtype.container:
                return converted_container(value, self.dtype, self._text_type)
            array = converted(value, self.dtype, self._text_type)
        except ValueError as error:
            raise self._refusal(str(error)) from None
        if not fits(array.shape, self.dims):
            raise self._refusal(f"the shape {format_dims(array.shape)}")
        self._fitting = array.shape
        return array

    def _refusal(self, given: str) -> ArgumentError:
        shape = "" if self.dims is None or (self.dtype and self.dtype.container) else format_dims(self.dims)
        return ArgumentError(f"{self.label} takes {self.dtype or 'an array'}{shape}, but was given {given}.")


def accepted(what: str, parameters: Sequence[Parameter], values: Sequence[Any]) -> list[Value]:
    if len(values) != len(parameters):
        raise ArgumentError(f"{what} takes {counted(len(parameters), 'argument')}, but was given {len(values)}.")
    return [parameter.accept(value) for parameter, value in zip(parameters, values, strict=False)]


def handed_out(value: Value, owned: bool) -> Value:
    """A result as an array of the caller's own. A resource stays the object that it is."""
    if isinstance(value, np.ndarray):
        try:
            return value if owned and value.flags.writeable else value.copy()
        except MemoryError:  # one repeated value can stand for any size
            size = f"{format_dims(value.shape)} takes {format_bytes(value.nbytes)}"
            raise ExecutionError(f"A result of the shape {size}, more than there is. Fetch a part of it.") from None
    return np.array(value) if isinstance(value, np.generic) else own_copy(value)
