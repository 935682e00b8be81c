"""The kernel for each layer that a graph spells out in several nodes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from workbench.execution.program import FusedLayer
from workbench.graph import Array, Graph, node_name
from workbench.kernels.elementwise.activations import gelu, gelu_by_tanh, silu
from workbench.kernels.reductions.normalization import by_root_mean_square, standardized
from workbench.ops import Binder, Fact
from workbench.passes.layers.finding import find_layers
from workbench.passes.layers.layer import Kind, Layer, Norm

_ACTIVATIONS = {Kind.GELU_BY_ERF: (gelu, 30), Kind.GELU_BY_TANH: (gelu_by_tanh, 14), Kind.SILU: (silu, 10)}
"""Each kernel with its effort."""
_EFFORT_OF_A_NORM = 6
_EFFORT_OF_A_TRIP = 5


def fused_layers(graph: Graph, results: Sequence[str], facts: Mapping[str, Fact]) -> Iterator[FusedLayer]:
    """Those in float32. Attention is not among them, since a product and a chain already run it block by block."""
    kept = set(map(node_name, results))
    yield from _round_trips(graph, kept, facts)
    for layer in find_layers(graph, kept=kept, facts=facts):
        if not _keeps_its_type(layer, facts):
            continue
        if layer.kind in _ACTIVATIONS:
            yield FusedLayer(layer.nodes, layer.inputs, *_ACTIVATIONS[layer.kind], takes_out=True)
        elif isinstance(layer, Norm) and _is_by_rows(layer, facts):
            yield FusedLayer(layer.nodes, layer.inputs, _Normalize(layer), _EFFORT_OF_A_NORM, takes_out=False)


def _round_trips(graph: Graph, kept: set[str], facts: Mapping[str, Fact]) -> Iterator[FusedLayer]:
    """Each pair of nodes that quantizes a tensor only to dequantize it by the same terms."""
    bind = Binder.of(graph)
    for second in graph.nodes.values():
        if not bind(second).dequantizes:
            continue
        first = graph.nodes[node_name(second.inputs[0])]
        tensors = [*first.inputs, *second.inputs, f"{second.name}:0"]
        is_enclosed = first.name not in kept and list(graph.topology.users(first.name)) == [second.name]
        if not (bind(first).quantizes and is_enclosed and all(tensor in facts for tensor in tensors)):
            continue
        x, *terms = (facts[tensor] for tensor in first.inputs)
        kernel = bind(first).round_trip([x, *terms])
        is_in_float32 = x.dtype == facts[tensors[-1]].dtype == "float32"
        if kernel and x.dims and is_in_float32 and _values(terms) == _values(facts[t] for t in second.inputs[1:]):
            yield FusedLayer((first.name, second.name), first.inputs[:1], kernel, _EFFORT_OF_A_TRIP, takes_out=True)


def _values(facts: Iterable[Fact]) -> list[Any]:
    return [None if fact.value is None else fact.value.tolist() for fact in facts]


def _keeps_its_type(layer: Layer, facts: Mapping[str, Fact]) -> bool:
    """Whether all of it is in float32, and its result has the shape of its input."""
    tensors = [*layer.inputs, *(f"{name}:0" for name in layer.nodes)]
    if not all(tensor in facts and facts[tensor].dtype == "float32" for tensor in tensors):
        return False
    dims = facts[layer.inputs[0]].dims
    return bool(dims) and dims == facts[layer.result].dims


def _is_by_rows(norm: Norm, facts: Mapping[str, Fact]) -> bool:
    """Whether it normalizes along the last axis, and its weights have one number for each place along that."""
    x, *weights = (facts[tensor] for tensor in norm.inputs)
    width = x.size_of(-1)
    is_last = x.rank is not None and norm.axes in ((-1,), (x.rank - 1,))
    are_rows = all(each.rank and each.size == each.size_of(-1) == width for each in weights)
    return is_last and isinstance(width, int) and are_rows


class _Normalize:
    """The kernel of a norm along the last axis."""

    def __init__(self, norm: Norm) -> None:
        self._normalize = standardized if norm.kind is Kind.LAYER_NORM else by_root_mean_square
        self._norm = norm

    def __call__(self, x: Array, *weights: Array) -> Array:
        result = self._normalize(x, (x.ndim - 1,), self._norm.epsilon)[0]
        if self._norm.scale is not None:
            result *= weights[0]
        if self._norm.offset is not None:
            result += weights[-1]
        return result
