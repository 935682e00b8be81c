"""Makes one product of several that take the same input, as those for a transformer's queries, keys and values do."""

from __future__ import annotations

from itertools import chain

import numpy as np

from workbench.dialects.onnx.registry import builtin_name
from workbench.errors import listing
from workbench.graph import Array, Graph, Node
from workbench.graph.node import shared
from workbench.passes.building import remade
from workbench.passes.editor import Editor

_FEWEST = 3  # two products would become a product and a Split


def merge_products(editor: Editor) -> None:
    """It copies the weights. So it leaves alone a session's graph, and a model whose weights are mapped."""
    if editor.is_for_a_run or editor.context.extra.had_external_data:
        return
    graph = editor.graph
    by_input: dict[str, list[Node]] = {}
    for node, _ in editor.sweep(lambda op: builtin_name(op) == "MatMul"):
        if node.name not in editor.kept:
            weight = _own_constant(editor, node.inputs[1])
            if weight is not None and weight.ndim == 2 and editor.constant(node.inputs[0]) is None:
                by_input.setdefault(node.inputs[0], []).append(node)
    for products in by_input.values():
        if len(products) >= _FEWEST:
            _merge(editor, graph, [editor.node(product.name) for product in products])


def _own_constant(editor: Editor, tensor: str) -> Array | None:
    return editor.constant(tensor) if editor.uses(tensor) == 1 else None


def _bias_after(editor: Editor, graph: Graph, product: Node, columns: int) -> tuple[Node, Array] | None:
    """The Add of a vector that alone takes a product."""
    users = graph.topology.users(product.name)
    if not editor.has_one_user(product.name) or users[0] not in editor.nodes or users[0] in editor.kept:
        return None
    user = editor.node(users[0])
    if builtin_name(editor.bind(user)) != "Add":
        return None
    values = (_own_constant(editor, tensor) for tensor in user.inputs)
    return next(((user, value) for value in values if value is not None and value.shape == (columns,)), None)


def _merge(editor: Editor, graph: Graph, products: list[Node]) -> None:
    weights = [np.asarray(editor.constant(product.inputs[1])) for product in products]
    first, widths = products[0], [weight.shape[1] for weight in weights]
    result = editor.facts.get(f"{first.name}:0")
    if result is None or not result.rank or len({len(weight) for weight in weights}) > 1:
        return
    biases = [_bias_after(editor, graph, product, width) for product, width in zip(products, widths, strict=True)]
    sums = [bias for bias in biases if bias is not None] if all(biases) else []
    steps = [("MatMul", [np.concatenate(weights, 1)])]
    if sums:
        steps.append(("Add", [np.concatenate([vector for _, vector in sums])]))
    steps.append(("Split", [np.array(widths, np.int64), np.array(result.rank - 1)]))
    tensor = first.inputs[0]
    for op, operands in steps:
        like = first._replace(name=editor.namer(f"{first.name}/merged_{op}"))
        nodes = remade(editor, like, op, [tensor, *operands], {})
        if nodes is None:
            editor.commit("algebra", "")  # which drops what was put in so far
            return
        if op == "Split" and nodes[-1].ports:
            ports = nodes[-1].ports._replace(declared_outputs=(result.dtype,) * len(widths))
            nodes[-1] = nodes[-1]._replace(ports=shared(ports))
        for node in nodes:
            editor.put(node)
        tensor = f"{like.name}:0"
    ends = [node for node, _ in sums] or products
    for index, end in enumerate(ends):  # each keeps its name, for the value that it had
        editor.put(editor.dialect.identity_in_place_of(end, f"{like.name}:{index}", result.type))
    names = [product.name for product in products]
    reason = f"{listing(names, 3)} take one input, so one product and a Split can do their work"
    editor.commit("algebra", reason, dict.fromkeys(chain(names, (end.name for end in ends))))
