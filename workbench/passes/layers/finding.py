"""Goes through a graph once, and asks a recogniser at each node around which a layer could lie."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cache

from workbench.graph import Graph, node_name
from workbench.graph.bulk import bulk_work
from workbench.ops import Binder, Fact, Op
from workbench.passes.layers import activations, attention, norms
from workbench.passes.layers.layer import Layer
from workbench.passes.layers.reading import Reader

_RECOGNISERS = (
    (norms.FUNCTIONS, norms.norm_around),
    (activations.FUNCTIONS, activations.activation_around),
    (attention.FUNCTIONS, attention.attention_around),
)


def find_layers(graph: Graph, *, kept: Collection[str] = (), facts: Mapping[str, Fact] | None = None) -> list[Layer]:
    """The layers that a graph spells out in several nodes, in running order. No node is in two of them.

    No output of the graph lies inside a layer, nor does any node of `kept`. Shapes are inferred only if a rank is
    needed, and not at all if their `facts` are given.
    """
    reader = Reader(graph, {*kept, *map(node_name, graph.outputs.values())}, facts)
    bind = Binder.of(graph)
    layers = []
    taken: set[str] = set()
    with bulk_work():
        for node in graph.topology.order:
            recognise = _recogniser_for(type(bind(node)))
            tensor = f"{node.name}:0"
            if recognise is None or not node.inputs or reader.op(tensor) is None:
                continue
            layer = recognise(reader, tensor)
            if layer is not None and taken.isdisjoint(layer.nodes):
                taken.update(layer.nodes)
                layers.append(layer)
    return layers


@cache
def _recogniser_for(op: type[Op]) -> Callable[[Reader, str], Layer | None] | None:
    return next((recognise for families, recognise in _RECOGNISERS if issubclass(op, families)), None)
