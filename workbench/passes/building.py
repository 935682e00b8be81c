"""Makes a node from its operands, so that a pass need not know which of them a format has as attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from workbench.graph import Array, Attrs, DType, Node, Signature, TensorType
from workbench.ops.operands import OperandOp
from workbench.passes.dialect import rewrites_of
from workbench.passes.editor import Editor

Operand: TypeAlias = str | Array | Sequence[int] | None
"""A tensor, the value of a new constant, or None for an operand that is left out."""


def remade(
    editor: Editor, node: Node, op: type[OperandOp] | str, operands: Sequence[Operand], attrs: Attrs
) -> list[Node] | None:
    """New constants, and last a node in place of `node`. None if the format has no such op for such operands.

    `op` is the name of an op, or a family, which stands for the first op that the dialect has derived from it.
    """
    registry, rewrites = editor.dialect.ops, rewrites_of(editor.context)
    name = op if isinstance(op, str) else registry.name_in(op)
    if name is None:
        return None
    cls, signature = registry.resolve(Node(node.name, name), editor.context)
    if cls is None or cls is not registry.builtin[name]:
        return None
    given = _as_inputs(cls, signature, operands, attrs) if issubclass(cls, OperandOp) else (operands, attrs)
    if given is None:
        return None
    constants = []
    inputs: list[str | None] = []
    types: list[TensorType] = []
    for operand in given[0]:
        if operand is None or isinstance(operand, str):
            inputs.append(operand)
            types += [] if operand is None else [editor.type(operand)]
            continue
        array = editor.scratch.kept(operand) if isinstance(operand, np.ndarray) else rewrites.as_indices(operand)
        constants.append(editor.dialect.constant(editor.namer(f"{node.name}/operand"), array, device=node.device))
        inputs.append(f"{constants[-1].name}:0")
        types.append(TensorType(DType.of(array.dtype)))
    untyped = node._replace(op=name, attrs=given[1])
    new = rewrites.with_inputs(untyped, signature, inputs, types, editor.bind(node).type_of_output(0))
    return [*constants, new] if registry.builtin_name(editor.bind(new)) else None


def _as_inputs(
    cls: type[OperandOp], signature: Signature, operands: Sequence[Operand], attrs: Attrs
) -> tuple[Sequence[Operand], Attrs] | None:
    """The inverse of `OperandOp.operands`: the inputs and the attributes. None if an attribute is no constant."""
    if not cls.can_take(*operands):
        return None
    inputs = list(operands)
    attrs = {name: value for name, value in attrs.items() if name not in cls.attribute_operands}
    for name, position in reversed(list(cls.attribute_operands.items())):
        operand = inputs.pop(position) if name in signature.attrs and position < len(inputs) else None
        if isinstance(operand, str):
            return None
        if operand is not None:
            attrs[name] = _as_attribute(operand, signature.attrs[name].kind)
    if cls.moved_input is not None:
        old, new = cls.moved_input
        moved = inputs.pop(new)
        inputs.insert(len(inputs) if old == -1 else old, moved)
    while inputs and inputs[-1] is None:
        inputs.pop()
    return inputs, attrs


def _as_attribute(operand: Array | Sequence[int], kind: str) -> Any:
    if kind == "tensor":
        return operand
    value = np.asarray(operand).tolist()
    return tuple(value) if isinstance(value, list) else value
