"""What ONNX Runtime's own ops share."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import REGISTRY, op
from workbench.dialects.onnx.schemas import RUNTIME_DOMAIN, schema_of
from workbench.errors import ShapeError
from workbench.graph import DType, Node, Size
from workbench.graph.dim import equal
from workbench.graph.node import Ports
from workbench.ops.fact import Fact
from workbench.ops.registry import OpClass
from workbench.ops.rules import broadcast_dims

FLOAT32 = DType.named("float32")


def runtime_op(*names: str) -> Callable[[OpClass], OpClass]:
    """Decorates a class to make it these ops of ONNX Runtime's domain."""
    return op(*(f"{RUNTIME_DOMAIN}.{name}" for name in names))


def standard_part(
    whole: OnnxOp, name: str, opset: int, dtypes: Sequence[DType | None] = (FLOAT32,), /, **attrs: Any
) -> OnnxOp:
    """An op of the standard that does a part of another op's work, on inputs of these types."""
    context = dataclasses.replace(whole.context, opsets={"": opset})
    node = Node(whole.node.name, name, ("",) * len(dtypes), attrs=attrs, ports=Ports(tuple(dtypes)))
    schema = schema_of(name, context.opsets)
    cls = REGISTRY.builtin[name]
    assert schema is not None and issubclass(cls, OnnxOp)
    return cls(node, schema.signature_for(node), context)


def padded_operands(operands: Sequence[Any], count: int) -> list[Any]:
    """The operands, with None for those that are left out at the end."""
    return [*operands, *[None] * (count - len(operands))]


def check_repeats(name: str, operand: Fact, sizes: tuple[Size, ...]) -> None:
    """Holds each leading size of an operand to be 1, or else the one given."""
    for own, size in zip(operand.dims or (), sizes, strict=False):
        if equal(own, 1) is False and equal(own, size) is False:
            raise ShapeError(f"its {name} {operand} has the size {own} where it needs {size}")
        broadcast_dims([own], [size])
