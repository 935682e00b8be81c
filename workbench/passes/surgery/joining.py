"""`join`."""

from __future__ import annotations

from collections.abc import Mapping

from workbench.analysis.shapes.inference import infer_shapes
from workbench.construct.extract import extract, inner_inputs, with_ends
from workbench.construct.names import Namer
from workbench.construct.validate import check_whole
from workbench.errors import ArgumentError
from workbench.graph import Graph, node_name
from workbench.passes.surgery.grafting import (
    check_fit,
    check_one_format,
    grafted,
    set_apart,
    without_new_contradictions,
)
from workbench.passes.surgery.naming import with_node_names, with_value_names

_SECOND = "second"


def join(first: Graph, second: Graph, connections: Mapping[str, str]) -> Graph:
    """One graph that feeds results of `first` into `second`: `join(a, b, {"input of b": "output of a"})`.

    It has the inputs of `first`, then those of `second` that are not connected, and the outputs of `second`. These keep
    their names where they can. If the two have other names in common, the second's get `second/` before them.
    A size that both call `n` becomes `n_1` in the second. A type or a shape that does not fit is refused.
    """
    check_one_format(first, second)
    if not isinstance(connections, Mapping) or not connections:
        raise ArgumentError("join takes a dict from inputs of the second graph to outputs of the first.")
    for graph in (first, second):
        check_whole(graph)
    before = extract(first, list(dict.fromkeys(connections.values())), inner_inputs(first))
    after = extract(second, list(second.outputs), list(dict.fromkeys([*connections, *inner_inputs(second)])))
    shapes = infer_shapes(before)
    for taker, giver in connections.items():
        check_fit(after, after.tensor(taker), taker, shapes[giver], giver)
    takers = [after.tensor(name) for name in connections]
    givers = [before.find_tensor(name, fetched=True) or name for name in connections.values()]
    open_inputs = {name: tensor for name, tensor in after.inputs.items() if tensor not in takers}
    before = with_ends(before, before.nodes, before.inputs, _numbered("result", givers))
    after = with_ends(after, after.nodes, _numbered("argument", takers) | open_inputs, after.outputs)

    ends = _free_ends(before, after, takers)
    host = _yielding(before, ends)
    guest = set_apart(after, host, _SECOND, ends)
    fed = list(guest.inputs.values())[: len(takers)]
    whole = grafted(host, guest, dict(zip(fed, host.outputs.values(), strict=True)))
    inputs = {**host.inputs, **{name: tensor for name, tensor in guest.inputs.items() if tensor not in fed}}
    joined = with_ends(whole, whole.nodes, inputs, guest.outputs)
    return without_new_contradictions(joined, [before, after], "What the first graph gives")


def _numbered(word: str, tensors: list[str]) -> dict[str, str]:
    """The connected tensors as ends of their graph, by which they are found again once they have other names."""
    return {f"{word} {position}": tensor for position, tensor in enumerate(tensors)}


def _free_ends(before: Graph, after: Graph, takers: list[str]) -> set[str]:
    """The names of the second graph's own inputs and outputs, and their nodes', that the first's inputs leave free."""
    ends = {name: tensor for name, tensor in (*after.inputs.items(), *after.outputs.items()) if tensor not in takers}
    inputs = {*before.inputs, *(name for name in before.nodes if before.is_input(name))}
    return {*ends, *map(node_name, ends.values())} - inputs


def _yielding(graph: Graph, names: set[str]) -> Graph:
    """The graph without these names, so that a saved file has the joined graph's outputs under them."""
    namer = Namer(graph.names() | names)
    others = {name: namer(name) for name in sorted(graph.names() & names)}
    return with_value_names(with_node_names(graph, {k: v for k, v in others.items() if k in graph.nodes}), others)
