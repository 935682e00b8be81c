"""Which ops can compute in float16."""

from __future__ import annotations

from workbench.dialects.onnx.registry import builtin_name
from workbench.dialects.onnx.schemas import schema_of
from workbench.dialects.onnx.types import number_of
from workbench.graph import DType, Node, TensorType
from workbench.graph.node import Ports
from workbench.ops import Op
from workbench.passes.dialect import Halving

_HALF = DType.named("float16")


def _inputs(op: Op) -> list[int]:
    schema = schema_of(op.node.op, op.context.opsets) if builtin_name(op) else None
    formals = zip(schema.formal_inputs(op.node) if schema else (), op.input_dtypes, strict=False)
    return [at for at, (formal, dtype) in enumerate(formals) if dtype == "float32" and _HALF in formal.allowed]


def _cast(name: str, tensor: str, dtype: DType) -> Node:
    return Node(name, "Cast", (tensor,), attrs={"to": number_of(dtype)}, ports=Ports().giving([TensorType(dtype)]))


HALVING = Halving(_inputs, _cast)
