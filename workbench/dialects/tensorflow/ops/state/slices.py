"""Assigning to a slice of a variable, as `v[1:3].assign(x)` does."""

from __future__ import annotations

from workbench.dialects.tensorflow.ops.arrays.slicing import TensorStridedSliceUpdate
from workbench.dialects.tensorflow.ops.state.variables import variable_dims
from workbench.dialects.tensorflow.registry import op
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact


@op("StridedSliceAssign", "ResourceStridedSliceAssign")
class AssignSlice(TensorStridedSliceUpdate):
    """The op for a reference gives it back; the one for a resource gives nothing."""

    category = Category.STATE
    allocates = False

    def infer(self, handle: Fact, *rest: Fact) -> Inferred:
        return variable_dims(handle) if self.output_dtypes else ()

    def run(self, variable: Value, *rest: Value) -> Value:
        with variable.lock:
            variable.assign(super().run(variable.read(), *rest))
        return variable if self.output_dtypes else ()
