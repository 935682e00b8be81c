"""Shortens how a decoder reads its number of tokens off its mask."""

from __future__ import annotations

from workbench.dialects.onnx.registry import builtin_name
from workbench.graph import Node
from workbench.passes.building import remade
from workbench.passes.editor import Editor

_ATTENTION = "com.microsoft.GroupQueryAttention"
_TOTAL = 6
"""Its operand that is the number of tokens. That may be a scalar, or a vector of one element."""


def shorten_totals(editor: Editor) -> None:
    """A Shape of one axis takes the place of a Shape and a Gather, where only attention takes the result."""
    takers: dict[str, list[str]] = {}
    for node, _ in editor.sweep(lambda op: builtin_name(op) == _ATTENTION):
        if node.ports:
            takers.setdefault(str(node.ports.in_position(node.inputs)[_TOTAL]), []).append(node.name)
    for total, names in takers.items():
        if editor.uses(total) == len(names) and editor.source(total).name not in editor.kept:
            _shorten(editor, editor.source(total), names)


def _sole_source(editor: Editor, node: Node, op: str) -> Node | None:
    """The node that gives another its first input, if it has this op and nothing else needs it."""
    source = editor.source(node.inputs[0])
    return source if builtin_name(editor.bind(source)) == op and editor.has_one_user(source.name) else None


def _shorten(editor: Editor, cast: Node, takers: list[str]) -> None:
    gather = _sole_source(editor, cast, "Gather") if builtin_name(editor.bind(cast)) == "Cast" else None
    shape = gather and _sole_source(editor, gather, "Shape")
    index = gather and editor.constant(gather.inputs[1])
    if gather is None or shape is None or shape.attrs or index is None or index.ndim or index < 0:
        return
    axis = int(index)
    like = shape._replace(name=editor.namer(f"{shape.name}/axis"))
    made = remade(editor, like, "Shape", shape.inputs, {"start": axis, "end": axis + 1})
    if made is None:  # before opset 15
        return
    new_cast = cast._replace(name=editor.namer(f"{cast.name}/vector"), inputs=(f"{like.name}:0",), extra=b"")
    for node in (*made, new_cast):
        editor.put(node)
    for taker in map(editor.node, takers):
        inputs = [f"{new_cast.name}:0" if tensor == f"{cast.name}:0" else tensor for tensor in taker.inputs]
        editor.put(taker._replace(inputs=tuple(inputs)))
    reason = f"{shape.name} can give just the size that {gather.name} picks"
    editor.commit("algebra", reason, [shape.name, gather.name, cast.name])
