"""`fold_constants` and `optimize`: runs passes until nothing changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from workbench.analysis.shapes import InputShapes, given_dims
from workbench.construct.body import functions_in_use
from workbench.construct.extract import (
    Names,
    ancestors,
    as_list,
    extract,
    inner_inputs,
    is_input,
    needed_initializers,
    output_names,
    resolve,
    with_ends,
)
from workbench.construct.validate import check_whole
from workbench.errors import ArgumentError, UnknownNameError, listing
from workbench.graph import Graph, Node, node_name
from workbench.graph.bulk import bulk_work
from workbench.ops import Binder
from workbench.ops.registry import UnknownOp
from workbench.passes.algebra import simplify
from workbench.passes.batch_norm import fold_batch_norm
from workbench.passes.branches import remove_dead_branches
from workbench.passes.calls import inline_calls
from workbench.passes.common import merge_common_subexpressions
from workbench.passes.editor import FOLD_LIMIT, Editor
from workbench.passes.fold import fold
from workbench.passes.identities import remove_identities
from workbench.passes.inputs import pin_shapes, pin_values
from workbench.passes.prune import prune
from workbench.passes.rewrite import Rewrite, Step

Pass: TypeAlias = Callable[[Editor], None]
PassChoice: TypeAlias = Iterable[str | Callable[[Graph], Graph]]

PASSES: Mapping[str, Pass] = {
    "prune": prune,
    "inline": inline_calls,
    "identities": remove_identities,
    "fold": fold,
    "branches": remove_dead_branches,
    "algebra": simplify,
    "batch_norm": fold_batch_norm,
    "common": merge_common_subexpressions,
}
MOST_ROUNDS = 32


def fold_constants(
    graph: Graph,
    outputs: Names | None = None,
    *,
    input_shapes: InputShapes | None = None,
    input_values: Mapping[str, Any] | None = None,
    limit: int = FOLD_LIMIT,
) -> Rewrite:
    """Replaces whatever is the same in every run by a Const, and drops what `outputs` do not need.

    `outputs` are tensors, or nodes that give none; by default the graph's own. `input_shapes` is written into the
    placeholders, and `input_values` pins some to constants. No result grows past `limit` bytes, unless it is no larger
    than what it replaces.
    """
    return _rewrite(graph, outputs, input_shapes, input_values, limit, [fold, prune], rounds=1)


def optimize(
    graph: Graph,
    outputs: Names | None = None,
    *,
    input_shapes: InputShapes | None = None,
    input_values: Mapping[str, Any] | None = None,
    limit: int = FOLD_LIMIT,
    passes: PassChoice | None = None,
) -> Rewrite:
    """Runs passes until none changes the graph. The options are those of `fold_constants`.

    `passes` lists names out of "prune", "inline", "identities", "fold", "branches", "algebra", "batch_norm" and
    "common" (by default all of them; "all" stands for that), and functions of your own from a graph to a graph.
    """
    return _rewrite(graph, outputs, input_shapes, input_values, limit, chosen(passes), MOST_ROUNDS)


def chosen(passes: PassChoice | None) -> list[Pass]:
    found: list[Pass] = []
    for choice in ["all"] if passes is None else [passes] if isinstance(passes, str) else passes:
        if callable(choice):
            found.append(partial(_users_pass, choice))
        elif choice == "all" or choice in PASSES:
            found += PASSES.values() if choice == "all" else [PASSES[choice]]
        else:
            raise UnknownNameError(f"There is no pass {choice!r}. Choose from {listing(map(repr, PASSES))}.")
    return found


def run_passes(editor: Editor, passes: Sequence[Pass], rounds: int = MOST_ROUNDS) -> None:
    """Goes round until every pass has seen the graph as it is."""
    quiet = 0
    with bulk_work(), np.errstate(all="ignore"):
        for apply in list(passes) * rounds:
            before = editor.changes
            apply(editor)
            quiet = quiet + 1 if editor.changes == before else 0
            if quiet == len(passes):
                return


def _users_pass(function: Callable[[Graph], Graph], editor: Editor) -> None:
    name, before = getattr(function, "__name__", type(function).__name__), editor.graph
    after = function(before)
    if not isinstance(after, Graph):
        raise ArgumentError(f"The pass {name} must return a graph, but returned {type(after).__name__}.")
    if lost := editor.kept - after.nodes.keys():
        raise ArgumentError(f"The pass {name} removed {listing(map(repr, sorted(lost)))}, which the outputs need.")
    check_whole(after, f"The pass {name} broke the graph.")
    changed = [node for node in after.nodes.values() if not _is_same(node, before.nodes.get(node.name))]
    for node in changed:
        editor.put(node)
    for gone in (old for old in before.nodes if old not in after.nodes):
        editor.remove(gone)
    editor.commit(name, f"it changed {listing((node.name for node in changed), 3) or 'nothing but what it removed'}")
    editor.forget_facts(after.context)


def _is_same(node: Node, old: Node | None) -> bool:
    return node is old or (old is not None and node[:4] == old[:4] and node.attrs is old.attrs and node[5:] == old[5:])


def _rewrite(
    graph: Graph,
    outputs: Names | None,
    input_shapes: InputShapes | None,
    input_values: Mapping[str, Any] | None,
    limit: int,
    passes: Sequence[Pass],
    rounds: int,
) -> Rewrite:
    check_whole(graph)
    names, targets = _outputs_and_targets(graph, outputs)
    original, first = graph, []
    if inner := inner_inputs(graph):
        graph = extract(graph, names, inner, targets)
        removed, added = (
            tuple(n for n in a.nodes.values() if b.nodes.get(n.name) is not n)
            for a, b in ((original, graph), (graph, original))
        )
        first.append(
            Step("extract", f"the signature feeds {listing(inner)}", tuple(n.name for n in added), removed, added)
        )
    fetches = resolve(graph, names).fetches
    shapes = given_dims(graph, input_shapes)
    values = dict(zip(resolve(graph, (), list(input_values or ())).feeds, (input_values or {}).values(), strict=True))
    with bulk_work():
        needed = ancestors(graph.nodes, [*map(node_name, fetches), *targets])
        needed = ancestors(graph.nodes, [*needed, *(initializers := needed_initializers(graph, needed))])
        inputs = {key: tensor for key, tensor in graph.inputs.items() if node_name(tensor) in needed}
        kept = [*targets, *initializers, *(name for name in needed if is_input(graph.nodes[name]))]
        kept += [name for name in map(node_name, graph.context.asset_feeds) if name in needed]
        editor = Editor(graph, fetches, kept, record=True, limit=limit)
        pin_shapes(editor, {tensor: dims for tensor, dims in shapes.items() if node_name(tensor) in needed})
        pin_values(editor, {tensor: value for tensor, value in values.items() if node_name(tensor) in needed})
        prune(editor)
        run_passes(editor, passes, rounds)
        nodes = editor.graph.nodes
        if shapes or values:  # what the file recorded may be out of date now, and TensorFlow would hold us to it
            nodes = {name: _without_hints(node) for name, node in nodes.items()}
        inputs = {key: tensor for key, tensor in inputs.items() if tensor not in values}
        source = editor.graph.with_nodes(
            nodes.values(), initializers=initializers, functions=functions_in_use(editor.graph)
        )
        result = with_ends(source, nodes, inputs, output_names(graph, names, fetches))
    return Rewrite(original, result, [*first, *(editor.steps or ())], editor.stayed)


def _outputs_and_targets(graph: Graph, outputs: Names | None) -> tuple[list[str], list[str]]:
    """A node that gives no tensor is kept as a target. Without a signature, so is every such sink."""
    bind = Binder.of(graph)

    def gives_nothing(name: str) -> bool:
        op = bind(graph.nodes[name]) if isinstance(name, str) and name in graph.nodes else None
        return (
            op is not None
            and not op.output_dtypes
            and not isinstance(op, UnknownOp)
            and not graph.is_signature_name(name)
        )

    if outputs is not None:
        names = as_list(outputs)
    elif graph.context.signature is not None:
        names = list(graph.outputs)
    else:
        sinks = [name for name, users in graph.consumers().items() if not users]
        names = list(dict.fromkeys([*graph.outputs, *filter(gives_nothing, sinks)]))
    return [name for name in names if not gives_nothing(name)], [name for name in names if gives_nothing(name)]


def _without_hints(node: Node) -> Node:
    if "_output_shapes" not in node.attrs:
        return node
    return node._replace(attrs={name: value for name, value in node.attrs.items() if name != "_output_shapes"})
