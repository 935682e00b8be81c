"""Inputs, constants, the ends of a function, and the ops that hand their input on."""

from __future__ import annotations

import numpy as np

from workbench.dialects.onnx import registry
from workbench.dialects.onnx.attributes import decoded
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.tensors import dense_array
from workbench.graph import Array
from workbench.graph.arrays import read_only
from workbench.ops import ends
from workbench.ops.base import Role, Value

_LITERALS = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_string": object,
    "value_strings": object,
}


op(registry.INPUT)(ends.Input)
op(registry.ARGUMENT)(ends.Argument)
op(registry.RETURN)(ends.Return)
op(registry.BUNDLE)(ends.Bundle)
op("Identity")(ends.Identity)


@op(registry.INPUT_WITH_DEFAULT)
class InputWithDefault(ends.Input):
    """An input that has an initializer."""

    role = Role.DEFAULT

    def run(self, default: Value) -> Value:
        return default


@op(registry.INITIALIZER, "Constant")
class Constant(ends.Constant):
    def read_value(self) -> Array:
        if isinstance(self.attrs.get("value"), np.ndarray):
            return super().read_value()
        if "sparse_value" in self.attrs:
            return read_only(dense_array(decoded(self.attrs["sparse_value"]).sparse_tensor))
        name = next((name for name in _LITERALS if name in self.attrs), None)
        if name is None:
            raise ValueError("it has no value that can be decoded")
        return read_only(np.array(self.attrs[name], _LITERALS[name]))


@op(registry.MISSING_WEIGHT)
class MissingWeight(ends.UnreadConstant):
    refusal = "its external data is missing. Put that file beside the model, and load it again"
