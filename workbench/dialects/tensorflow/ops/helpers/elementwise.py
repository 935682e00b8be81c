"""The factory of elementwise ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import each_element, is_half
from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import broadcast_dims, same_dims

_LONG_ROW = 1024
_WORTH_TILING = 1 << 13


class Elementwise(Op):
    category = Category.MATH
    allocates = True
    elementwise = True
    function: ClassVar[Kernel]
    """Takes the inputs and returns a new array of the right dtype."""
    takes_out: ClassVar[bool] = False
    """Whether `function` has an `out` argument, as a ufunc has, which may be one of its inputs."""
    on_scalars: ClassVar[Kernel | None] = None
    on_sizes: ClassVar[Kernel | None] = None
    broadcasts: ClassVar[bool] = True

    def setup(self) -> None:
        self.through_float32 = is_half(self.input_dtypes[0])

    def infer(self, *inputs: Fact) -> Inferred:
        if len(inputs) == 1:
            return inputs[0].dims
        return (broadcast_dims if self.broadcasts else same_dims)(*[x.dims for x in inputs])

    def symbolic(self, *inputs: Fact) -> Value:
        rule = type(self).on_sizes
        return rule and each_element(rule, *[x.elements for x in inputs])

    def run(self, *inputs: Array) -> Value:
        if not self.broadcasts:
            same_dims(*[x.shape for x in inputs])
        if not self.through_float32:
            return self.function(*inputs)
        result = self.function(*[x.astype(np.float32) for x in inputs])
        return result if result.dtype == bool else result.astype(inputs[0].dtype)

    def specialize(self, *inputs: Fact) -> Kernel:
        if self.through_float32 or not self.broadcasts:
            return self.run
        on_scalars = type(self).on_scalars
        if on_scalars and all(x.dims == () and x.dtype != "string" for x in inputs):
            return on_scalars
        return along_rows(self.function) if self._has_short_rows(inputs) else self.function

    def overwriting(self, *inputs: Fact) -> Kernel | None:
        function = self.function
        if not self.takes_out or self.through_float32 or not self.broadcasts:
            return None
        if self._has_short_rows(inputs):
            return along_rows(function)
        if function is np.maximum or function is np.minimum:  # these two take `out` only by name
            return lambda x, y, out: function(x, y, out=out)
        return function

    def _has_short_rows(self, inputs: tuple[Fact, ...]) -> bool:
        if len(inputs) != 2 or not isinstance(self.function, np.ufunc):
            return False
        x, y = inputs[0].dims or (), inputs[1].dims or ()
        return len(x) >= 3 and 0 < len(y) <= len(x) and y[-2:-1] in ((), (1,)) and x[-1] == y[-1] != 1


def along_rows(ufunc: Kernel) -> Kernel:
    """The ufunc, made fast for a second operand with one value for each channel: numpy pays for every row."""

    def kernel(x: Array, y: Array, out: Array | None = None) -> Value:
        channels = y.size
        if x.size < _WORTH_TILING or channels >= _LONG_ROW or not x.shape[-1] == y.shape[-1] == channels:
            return ufunc(x, y, out=out)
        if not x.flags.c_contiguous or not (out is None or out is x):
            return ufunc(x, y, out=out)
        row = y.reshape(1, channels).repeat(x.shape[-2], 0).reshape(-1)
        rows = x.reshape(-1, row.size)
        if out is None:
            return ufunc(rows, row).reshape(x.shape)
        ufunc(rows, row, out=rows)
        return out

    return kernel


def elementwise(
    names: str, function: Kernel, sizes: Callable[..., Any] | None = None, scalars: Kernel | None = None, **traits: bool
) -> None:
    """Registers ops, named with spaces between them. `sizes` is the function on symbolic sizes."""
    members: dict[str, Any] = {"function": staticmethod(function), "on_sizes": sizes, "on_scalars": scalars}
    traits = {"takes_out": isinstance(function, np.ufunc), **traits}
    op(*names.split())(type(names.split()[0], (Elementwise,), members | traits))
