"""Sources, and ops that hand their input on."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array, DType, Node, Shape
from workbench.graph.arrays import format_array
from workbench.ops.base import Inferred, Op, Role, Value
from workbench.ops.fact import Fact, declared
from workbench.ops.roles import ConstantOp, InputOp
from workbench.ops.rules import same_dims

_LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS = 21


@op("Const", "HostConst")
class Const(ConstantOp):
    value: Array

    def setup(self) -> None:
        if not isinstance(self.value, np.ndarray):
            raise ValueError("its value is not a tensor that can be decoded")
        self.output_dtypes = [DType.of(self.value.dtype)]

    def run(self) -> Value:
        return self.value


@op("PlaceholderV2")
class PlaceholderV2(InputOp):
    shape: Shape

    @property
    def declared_shape(self) -> Shape:
        return self.shape

    def with_shape(self, node: Node, shape: Shape) -> Node:
        return node._replace(attrs={**node.attrs, "shape": Shape(shape.dims)})


@op("Placeholder")
class Placeholder(PlaceholderV2):
    def _means_any(self, shape: Shape) -> bool:
        """Old graphs wrote a scalar's shape to mean "any"."""
        return shape.dims == () and self.context.producer <= _LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS

    @property
    def declared_shape(self) -> Shape:
        return Shape(None) if self._means_any(self.shape) else self.shape

    def with_shape(self, node: Node, shape: Shape) -> Node:
        if self._means_any(shape):
            node = node._replace(op="PlaceholderV2")
        return super().with_shape(node, shape)


@op("PlaceholderWithDefault")
class PlaceholderWithDefault(PlaceholderV2):
    role = Role.DEFAULT

    def run(self, default: Value) -> Value:
        return default


@op("_Arg")
class Argument(Op):
    role = Role.ARGUMENT
    index: int

    def infer(self) -> Inferred:
        return None


@op("_Retval")
class Return(Op):
    role = Role.RETURN
    index: int

    def infer(self, x: Fact) -> Inferred:
        return ()

    def run(self, x: Value) -> Value:
        return ()


@op("NoOp")
class NoOp(Op):
    only_waits = True
    allocates = True

    def infer(self) -> Inferred:
        return ()

    def run(self) -> Value:
        return ()


@op("Identity", "RefIdentity", "StopGradient", "PreventGradient", "GuaranteeConst")
class Identity(Op):
    forwards = True
    view = True

    def setup(self) -> None:
        self.stateful = False  # some are marked stateful only to keep TensorFlow's optimizer off them

    def infer(self, x: Fact) -> Inferred:
        return x

    def run(self, x: Value) -> Value:
        return x


@op("Snapshot", "DeepCopy")
class Copy(Identity):
    copies = True

    def run(self, x: Value) -> Value:
        return x.copy() if isinstance(x, np.ndarray) else x


@op("IdentityN")
class IdentityN(Op):
    forwards = True

    def infer(self, *xs: Fact) -> Inferred:
        return xs

    def run(self, *xs: Value) -> Value:
        return xs


@op("EnsureShape")
class EnsureShape(Op):
    view = True
    moves = slice(0, 1)
    shape: Shape

    def infer(self, x: Fact) -> Inferred:
        return same_dims(x.dims, declared(self.shape), what="input's shape and its declared shape")

    def run(self, x: Array) -> Value:
        same_dims(x.shape, declared(self.shape), what="input's shape and its declared shape")
        return x


@op("CheckNumerics", "CheckNumericsV2")
class CheckNumerics(Op):
    view = True
    message: str

    def infer(self, x: Fact) -> Inferred:
        return x.dims

    def run(self, x: Array) -> Value:
        if not np.isfinite(x).all():
            found = [name for name, test in (("NaN", np.isnan), ("Inf", np.isinf)) if test(x).any()]
            raise ValueError(f"{self.message}: the tensor has {' and '.join(found)} values")
        return x


@op("Assert")
class Assert(Op):
    allocates = True
    host_memory = ("condition", "data")

    def infer(self, condition: Fact, *data: Fact) -> Inferred:
        return ()

    def run(self, condition: Array, *data: Array) -> Value:
        if not condition.item():
            raise ValueError(" ".join(["assertion failed:", *map(_printed, data)]))
        return ()


def _printed(value: Array) -> str:
    only = value.item() if value.size == 1 else None
    return only.decode(errors="replace") if isinstance(only, bytes) else format_array(np.asarray(value))
