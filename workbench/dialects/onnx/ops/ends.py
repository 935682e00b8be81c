"""Inputs, constants, the ends of a function, and the ops that hand their input on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from workbench.dialects.onnx import registry
from workbench.dialects.onnx.attributes import decoded
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.tensors import dense_array
from workbench.graph import Array, DType, Node, Shape
from workbench.graph.arrays import read_only
from workbench.ops.base import Inferred, Op, Role, Value
from workbench.ops.fact import Fact, declared
from workbench.ops.roles import ConstantOp, InputOp

_LITERALS = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_string": object,
    "value_strings": object,
}


@op(registry.INPUT)
class Input(InputOp):
    shape: Shape

    @property
    def declared_shape(self) -> Shape:
        return self.shape

    def with_shape(self, node: Node, shape: Shape) -> Node:
        names = shape.names if any(shape.names) else ()
        return node._replace(attrs={**node.attrs, "shape": Shape(shape.dims, names)})

    def infer(self, *default: Fact) -> Inferred:
        dtype = self.output_dtypes[0]
        return () if dtype and dtype.container else self.dims


@op(registry.INPUT_WITH_DEFAULT)
class InputWithDefault(Input):
    """An input that has an initializer."""

    role = Role.DEFAULT

    def run(self, default: Value) -> Value:
        return default


@op("Constant", registry.INITIALIZER)
class Constant(ConstantOp):
    def setup(self) -> None:
        if isinstance(self.attrs.get("value"), np.ndarray):
            self._dense = self.attrs["value"]
        elif self.attrs.keys().isdisjoint([*_LITERALS, "sparse_value"]):
            raise ValueError("it has no value that can be decoded")
        self.output_dtypes = [DType.of(self._dense.dtype)]

    @cached_property
    def _dense(self) -> Array:
        if "sparse_value" in self.attrs:
            return read_only(dense_array(decoded(self.attrs["sparse_value"]).sparse_tensor))
        name = next(name for name in _LITERALS if name in self.attrs)
        return read_only(np.array(self.attrs[name], _LITERALS[name]))

    def run(self) -> Value:
        return self._dense


@op(registry.MISSING_WEIGHT)
class MissingWeight(Op):
    """A constant whose external data could not be read. Its type and shape are known all the same."""

    stands_for_constant = True
    refusal = "its external data is missing. Put that file beside the model, and load it again"
    shape: Shape

    def infer(self) -> Inferred:
        return declared(self.shape)


@op(registry.ARGUMENT)
class Argument(Op):
    role = Role.ARGUMENT

    def infer(self) -> Inferred:
        return None


@op(registry.RETURN)
class Return(Op):
    role = Role.RETURN

    def infer(self, x: Fact) -> Inferred:
        return ()

    def run(self, x: Value) -> Value:
        return ()


@op("Identity")
class Identity(Op):
    """Passes make it too, so it takes any type in any opset."""

    forwards = True
    view = True

    def setup(self) -> None:
        if len(self.input_dtypes) != 1 or len(self.output_dtypes) != 1:
            raise ValueError("it must have one input and one output")

    def infer(self, x: Fact) -> Inferred:
        return x

    def run(self, x: Value) -> Value:
        return x


@op(registry.BUNDLE)
class Bundle(Op):
    """Hands on the results of a call that was inlined. It is never saved."""

    forwards = True

    def infer(self, *xs: Fact) -> Inferred:
        return self.run(*xs)

    def run(self, *xs: Value) -> Value | Sequence[Value]:
        return xs[0] if len(xs) == 1 else xs
