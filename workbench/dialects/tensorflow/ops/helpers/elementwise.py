"""The base class and the factory of elementwise ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.variants import register_variant
from workbench.graph import Array
from workbench.kernels.arrays import is_half
from workbench.kernels.elementwise import along_rows
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.elements import each_element
from workbench.ops.fact import Fact
from workbench.ops.rules import broadcast_dims, same_dims


class Elementwise(Op):
    """An op that applies `function` to each element of its broadcast inputs. Narrow floats go through float32."""

    category = Category.MATH
    allocates = True
    elementwise = True
    function: ClassVar[Kernel]
    """Takes the inputs and returns a new array of the right dtype."""
    takes_out: ClassVar[bool] = False
    """Whether `function` has an `out` argument, as a ufunc has, which may be one of its inputs."""
    on_scalars: ClassVar[Kernel | None] = None
    """The same function, quicker for numpy's scalars."""
    on_sizes: ClassVar[Kernel | None] = None
    """The same function on symbolic sizes."""
    broadcasts: ClassVar[bool] = True
    """If not, the inputs must have one shape."""

    def setup(self) -> None:
        self.through_float32 = is_half(self.input_dtypes[0])
        self.compute: Kernel = self.function
        self.can_overwrite = self.takes_out and self.broadcasts and not self.through_float32

    def infer(self, *inputs: Fact) -> Inferred:
        if len(inputs) == 1:
            return inputs[0].dims
        shapes = [x.dims for x in inputs]
        return broadcast_dims(*shapes) if self.broadcasts else same_dims(*shapes)

    def symbolic(self, *inputs: Fact) -> Value:
        rule = type(self).on_sizes
        return None if rule is None else each_element(rule, *[x.elements for x in inputs])

    def run(self, *inputs: Array) -> Value:
        if not self.broadcasts:
            same_dims(*[x.shape for x in inputs])
        if not self.through_float32:
            return self.compute(*inputs)
        result = self.compute(*[x.astype(np.float32) for x in inputs])
        return result if result.dtype == bool else result.astype(inputs[0].dtype)

    def specialize(self, *inputs: Fact) -> Kernel:
        if self.through_float32 or not self.broadcasts:
            return self.run
        on_scalars = type(self).on_scalars
        if on_scalars and all(x.dims == () and x.dtype != "string" for x in inputs):
            return on_scalars
        return along_rows(self.compute) if self._has_short_rows(inputs) else self.compute

    def overwriting(self, *inputs: Fact) -> Kernel | None:
        function = self.compute
        if not self.can_overwrite:
            return None
        if self._has_short_rows(inputs):
            return along_rows(function)
        if function is np.maximum or function is np.minimum:  # these two take `out` only by name
            return lambda x, y, out: function(x, y, out=out)
        return function

    def _has_short_rows(self, inputs: tuple[Fact, ...]) -> bool:
        """Whether the second input has one value for each channel of the first."""
        if len(inputs) != 2 or not isinstance(self.compute, np.ufunc):
            return False
        x, y = inputs[0].dims or (), inputs[1].dims or ()
        return len(x) >= 3 and 0 < len(y) <= len(x) and y[-2:-1] in ((), (1,)) and x[-1] == y[-1] != 1


def elementwise(
    names: str,
    function: Kernel,
    sizes: Callable[..., Any] | None = None,
    scalars: Kernel | None = None,
    **traits: bool | int | str,
) -> None:
    """Registers ops, named with spaces between them. `sizes` and `scalars` become `on_sizes` and `on_scalars`."""
    traits.setdefault("takes_out", isinstance(function, np.ufunc))
    register_variant(Elementwise, names, function=function, on_sizes=sizes, on_scalars=scalars, **traits)
