"""Recognises layer norm and RMS norm, from the root that each takes of a mean of squares."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from workbench.families import functions
from workbench.families.reductions import MEAN
from workbench.graph import node_name
from workbench.passes.layers.formulas import Expansion, Formula, exponent_of, minus, plus, symbol, times
from workbench.passes.layers.layer import Kind, Norm
from workbench.passes.layers.reading import Reader

FUNCTIONS = (functions.SQUARE_ROOT, functions.INVERSE_SQUARE_ROOT, functions.POWER)


class _Squared(NamedTuple):
    """What a norm squares: its input x, or that less its mean."""

    kind: Kind
    x: str
    formula: Formula
    known: Mapping[str, Formula]
    nodes: set[str]


def norm_around(reader: Reader, root: str) -> Norm | None:
    """The norm of which this result of one of `FUNCTIONS` is a part."""
    exponent = exponent_of(reader, root)
    if exponent not in (0.5, -0.5):
        return None
    radicand = reader.node(root).inputs[0]
    variance = next((each for each in reader.before(radicand) if reader.is_from(each, MEAN)), None)
    axes = None if variance is None else _axes(reader, variance)
    if variance is None or axes is None or not _are_features(reader, variance, axes):
        return None
    padded = Expansion(reader, radicand, {variance: symbol("variance")})
    epsilon = (padded.formula or {}).get((), 0.0)
    if not epsilon > 0 or not padded.equals(plus(symbol("variance"), {(): epsilon})):
        return None
    for squared in _squared(reader, reader.node(variance).inputs[0], axes):
        known = {**squared.known, root: symbol("root", 1 if exponent == 0.5 else -1)}
        statistics = {*squared.nodes, node_name(variance), *padded.nodes, node_name(root)}
        longest = None
        for end in reader.after(root):
            result = Expansion(reader, end, known, has_weights=True)
            weights = _weights(result, times(squared.formula, symbol("root", -1)))
            nodes = weights and reader.enclosed(statistics | result.nodes)
            if weights and nodes and not reader.forwarded(end):
                inputs = (squared.x, *filter(None, weights))
                longest = Norm(squared.kind, nodes, inputs, axes, epsilon, *weights)
        if longest is not None:
            return longest
    return None


def _axes(reader: Reader, mean: str) -> tuple[int, ...] | None:
    """Those over which a mean is taken, if they are constant and it keeps them."""
    _, axes, *_ = *reader.operands(mean), None
    listed = None if axes is None else reader.constant(axes)
    if listed is None or not listed.size or not reader.op(mean).keeps_axes:
        return None
    return tuple(sorted(listed.ravel().tolist()))


def _are_features(reader: Reader, mean: str, axes: tuple[int, ...]) -> bool:
    """Whether they are one axis other than the batch, or the last ones. A batch norm takes others."""
    if len(axes) == 1 or 0 in axes:
        return 0 not in axes
    end = 0 if axes[0] < 0 else reader.rank(mean)
    return end is not None and axes == tuple(range(end - len(axes), end))


def _squared(reader: Reader, squares: str, axes: tuple[int, ...]) -> Iterator[_Squared]:
    """The ways to read a tensor as squares, first those of a layer norm."""
    near = list(reader.before(squares))
    for mean in near:
        if reader.is_from(mean, MEAN) and _axes(reader, mean) == axes:
            x = reader.node(mean).inputs[0]
            known = {x: symbol("x"), mean: symbol("mean")}
            centred = minus(symbol("x"), symbol("mean"))
            found = Expansion(reader, squares, known)
            if found.equals(times(centred, centred)):
                yield _Squared(Kind.LAYER_NORM, x, centred, known, {node_name(mean), *found.nodes})
    for x in near:
        found = Expansion(reader, squares, {x: symbol("x")})
        if found.equals(symbol("x", 2)):
            yield _Squared(Kind.RMS_NORM, x, symbol("x"), {x: symbol("x")}, found.nodes)


def _weights(result: Expansion, normalized: Formula) -> tuple[str | None, str | None] | None:
    """The scale and the offset, if the result is `normalized * scale + offset`. It may lack either."""
    symbols = {name for each in result.formula or () for name, _ in each}
    weights = sorted(symbols - {"x", "mean", "root"})
    for scale in (None, *weights):
        scaled = normalized if scale is None else times(normalized, symbol(scale))
        for offset in (None, *weights):
            if result.equals(scaled if offset is None else plus(scaled, symbol(offset))):
                return scale, offset
    return None
