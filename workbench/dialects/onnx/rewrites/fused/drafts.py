"""What the writers of layers share: the layers that may be written, and the nodes that take a layer's place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from workbench.dialects.onnx.registry import builtin_name
from workbench.graph import Node
from workbench.ops import Dims, Fact
from workbench.passes.building import Operand, remade
from workbench.passes.editor import Editor
from workbench.passes.layers import Kind, Layer, find_layers
from workbench.passes.quantized import is_in_quantized_group


class CannotWriteError(Exception):
    """The model's opset lacks an op, or the user has replaced it."""


class Draft:
    """Puts new nodes into an editor, the last of them in place of the node `end`."""

    def __init__(self, editor: Editor, end: str) -> None:
        self.editor = editor
        self._end = editor.node(end)

    def add(self, op: str, *operands: Operand, **attrs: Any) -> str:
        """Adds a node, and gives its result."""
        name = self.editor.namer(f"{self._end.name}/{op.rpartition('.')[2]}")
        return self._put(self._end._replace(name=name), op, operands, attrs)

    def finish(self, op: str, *operands: Operand, **attrs: Any) -> None:
        self._put(self._end, op, operands, attrs)

    def _put(self, like: Node, op: str, operands: Sequence[Operand], attrs: dict[str, Any]) -> str:
        nodes = remade(self.editor, like, op, operands, attrs)
        if nodes is None:
            raise CannotWriteError(op)
        for node in nodes:
            self.editor.put(node)
        return f"{like.name}:0"


@contextmanager
def replacing(editor: Editor, nodes: Sequence[str], what: str) -> Iterator[Draft]:
    """One step, which replaces the last of these nodes. Nothing changes if an op cannot be written."""
    try:
        yield Draft(editor, nodes[-1])
    except CannotWriteError:
        editor.commit("layers", "")  # which drops what was put in so far
    else:
        editor.commit("layers", f"{nodes[-1]} is the result of {what}, which one op can compute", nodes)


def writable_layers(editor: Editor, *kinds: Kind) -> list[Layer]:
    """The layers of these kinds that are all in float32, and part of no quantized group."""
    layers = find_layers(editor.graph, kept=editor.kept, facts=editor.facts)
    return [layer for layer in layers if layer.kind in kinds and is_writable(editor, layer.nodes)]


def is_writable(editor: Editor, names: Sequence[str]) -> bool:
    nodes = list(map(editor.node, names))
    if any(node.control_inputs or is_in_quantized_group(editor, node) for node in nodes):
        return False
    return all(editor.dtype(f"{name}:0") in ("float32", "bool") for name in names)


def dims_of(editor: Editor, tensor: str) -> Dims | None:
    value = editor.constant(tensor)
    fact = editor.facts.get(tensor) if value is None else Fact.of(value)
    return None if fact is None else fact.dims


def op_of(editor: Editor, tensor: str) -> str | None:
    """The name of the standard op that makes a tensor."""
    return builtin_name(editor.source_op(tensor))


def biased_product(editor: Editor, tensor: str) -> tuple[str, str] | None:
    """The two terms of `MatMul + vector`, if that sum has one user. A runtime fuses other products' biases itself."""
    node, dims = editor.source(tensor), dims_of(editor, tensor)
    if op_of(editor, tensor) != "Add" or not dims or not is_writable(editor, [node.name]):
        return None
    if node.name in editor.kept or editor.uses(tensor) > 1:
        return None
    for product, bias in (node.inputs, node.inputs[::-1]):
        is_plain = op_of(editor, product) == "MatMul" and is_writable(editor, [editor.source(product).name])
        is_a_bias = editor.constant(bias) is not None and dims_of(editor, bias) == dims[-1:]
        if is_plain and is_a_bias and dims_of(editor, product) == dims:
            return product, bias
    return None
