"""Reads and makes nodes by their operands, so that a rule need not know what the opset has as an attribute."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ports import shared
from workbench.dialects.onnx.registry import REGISTRY, builtin_name
from workbench.dialects.onnx.schemas import ports_of, schema_of
from workbench.graph import Array, DType, Node, node_name, split_tensor
from workbench.graph.node import Ports
from workbench.ops import Fact
from workbench.passes.algebra import Matcher, Simpler
from workbench.passes.editor import Editor

Operand: TypeAlias = str | Array | Sequence[int] | None
"""A tensor, a value for a new constant (a list is of int64), or None for an input that is left out."""


def producer(matcher: Matcher, tensor: str, *ops: str) -> Node | None:
    """The node whose first output a tensor is, if it has one of these ops."""
    editor = matcher.editor
    if not tensor.endswith(":0") or editor.nodes[node_name(tensor)].op not in ops:
        return None
    return editor.source(tensor) if builtin_name(editor.source_op(tensor)) else None


def sole_producer(matcher: Matcher, tensor: str, *ops: str) -> Node | None:
    """As `producer`, if nothing else needs that node."""
    node = producer(matcher, tensor, *ops)
    return node if node is not None and matcher.editor.has_one_user(node.name) else None


def fact_of(matcher: Matcher, tensor: str) -> Fact:
    """What is known of a tensor, with the value of a constant."""
    value = matcher.editor.constant(tensor)
    return matcher.fact(tensor) if value is None else Fact.of(value)


def operand_facts(matcher: Matcher, node: Node, count: int) -> list[Any]:
    """A fact, or None where it is left out, for each of a node's first `count` operands."""
    op = matcher.op(node)
    assert isinstance(op, OnnxOp)
    facts = op.operands([fact_of(matcher, tensor) for tensor in node.inputs], Fact.of)
    return [*facts, *[None] * count][:count]


def operand_tensor(node: Node, position: int) -> str | None:
    """The tensor that is an operand, if the node has one there."""
    tensors = ports_of(node).in_position(node.inputs)
    return tensors[position] if position < len(tensors) else None


def dtype_of(editor: Editor, tensor: str) -> DType | None:
    return editor.source_op(tensor).output_dtype(split_tensor(tensor)[1])


def remade(editor: Editor, node: Node, op: str, operands: Sequence[Operand], **attrs: Any) -> list[Node] | None:
    """New constants, and last a node in place of `node`. None if the opset has no such op for such inputs."""
    schema, cls = schema_of(op, editor.context.opsets), REGISTRY.classes.get(op)
    if schema is None or cls is not REGISTRY.builtin[op]:
        return None
    given = list(operands)
    for name, position in getattr(cls, "became_inputs", {}).items():
        operand = given[position] if position < len(given) else None
        if name in schema.attrs and operand is not None:
            if isinstance(operand, str):
                return None
            value = np.asarray(operand).tolist()
            attrs[name], given[position] = tuple(value) if isinstance(value, list) else value, None
    while given and given[-1] is None:
        given.pop()
    constants, inputs, dtypes = [], [], []
    for operand in given:
        if isinstance(operand, str):
            inputs.append(operand)
            dtypes.append(dtype_of(editor, operand))
        elif operand is not None:
            array = editor.scratch.kept(operand) if isinstance(operand, np.ndarray) else np.array(operand, np.int64)
            constants.append(editor.dialect.constant(editor.namer(f"{node.name}/operand"), array))
            inputs.append(f"{constants[-1].name}:0")
            dtypes.append(DType.of(array.dtype))
    absent = tuple(position for position, operand in enumerate(given) if operand is None)
    ports = shared(Ports(tuple(dtypes), (editor.bind(node).output_dtypes[0],), absent))
    new = node._replace(op=op, inputs=tuple(inputs), attrs=attrs, ports=ports)
    return [*constants, new] if builtin_name(editor.bind(new)) else None


def instead(
    matcher: Matcher, node: Node, reason: str, skipped: Sequence[Node], op: str, *operands: Operand, **attrs: Any
) -> Simpler | None:
    """The outcome of a rule that puts another op in place of `node`."""
    nodes = None if matcher.editor.needs_later_outputs(node) else remade(matcher.editor, node, op, operands, **attrs)
    return None if nodes is None else Simpler(nodes[-1], reason, tuple(skipped), tuple(nodes[:-1]))
