"""What the passes leave whole: a node with the nodes that dequantize its operands, which a runtime runs in integers."""

from __future__ import annotations

from collections.abc import Collection

from workbench.graph import Node
from workbench.passes.editor import Editor


def is_in_quantized_group(editor: Editor, node: Node) -> bool:
    """Whether a node dequantizes, or takes what was dequantized. A session fuses no such group, and so has none."""
    if editor.is_for_a_run:
        return False
    return editor.bind(node).dequantizes or any(editor.source_op(tensor).dequantizes for tensor in node.inputs)


def dequantized_weights(editor: Editor, constants: Collection[str]) -> set[str]:
    """Those of the constant nodes that hand a dequantized weight on to a node which is not constant."""
    graph = editor.graph
    roots = [] if editor.is_for_a_run else [name for name in constants if editor.ops[name].dequantizes]
    if not roots:
        return set()

    def gives_floats(name: str) -> bool:
        return any(dtype is not None and dtype.is_float for dtype in editor.ops[name].output_dtypes)

    floats = {name for name in constants if gives_floats(name)}
    after = graph.topology.descendants(roots, lambda _: floats)
    ends = [name for name in after if any(user not in constants for user in graph.topology.users(name))]
    return graph.topology.ancestors(ends, lambda _: after)
