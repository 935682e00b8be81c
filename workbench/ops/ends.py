"""The ops that stand for the parts of a model which are no nodes in most files: inputs, constants, a body's ends."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.graph import Array, DType, Node, Shape
from workbench.ops.base import Inferred, Op, Role, Value
from workbench.ops.fact import Fact, declared
from workbench.ops.roles import ConstantOp, InputOp

SHAPE = "shape"
"""The attribute of an `Input`."""
VALUE = "value"
"""The attribute of a `Constant`."""


class Input(InputOp):
    shape: Shape

    @property
    def declared_shape(self) -> Shape:
        return self.shape

    def with_shape(self, node: Node, shape: Shape) -> Node:
        names = shape.names if any(shape.names) else ()
        return node._replace(attrs={**node.attrs, SHAPE: Shape(shape.dims, names)})

    def infer(self, *default: Fact) -> Inferred:
        dtype = self.output_dtypes[0]
        return () if dtype and dtype.container else self.dims


class Constant(ConstantOp):
    def setup(self) -> None:
        self.value = self.read_value()
        self.output_dtypes = [DType.of(self.value.dtype)]

    def read_value(self) -> Array:
        value: Array = self.attrs[VALUE]
        return value

    def run(self) -> Value:
        return self.value


class Argument(Op):
    role = Role.ARGUMENT

    def infer(self) -> Inferred:
        return None


class Return(Op):
    role = Role.RETURN

    def infer(self, x: Fact) -> Inferred:
        return ()

    def run(self, x: Value) -> Value:
        return ()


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


class Bundle(Op):
    """Hands on the results of a call that was inlined. It is never saved."""

    forwards = True

    def infer(self, *xs: Fact) -> Inferred:
        return self.run(*xs)

    def run(self, *xs: Value) -> Value | Sequence[Value]:
        return xs[0] if len(xs) == 1 else xs


class UnreadConstant(Op):
    """A constant whose value could not be read, for the reason in `refusal`. Its type and shape are known."""

    stands_for_constant = True
    shape: Shape

    def infer(self) -> Inferred:
        return declared(self.shape)
