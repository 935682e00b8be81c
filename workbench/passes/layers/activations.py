"""Recognises GELU and SiLU. Each is its input times a gate, which has one S-shaped function in it."""

from __future__ import annotations

import math
from typing import NamedTuple

from workbench.families import functions
from workbench.graph import node_name
from workbench.ops import Op
from workbench.passes.layers.formulas import Expansion, Formula, symbol, term
from workbench.passes.layers.layer import Kind, Layer
from workbench.passes.layers.reading import Reader


class _Activation(NamedTuple):
    """`result` in terms of x and of `s = function(argument)`."""

    kind: Kind
    function: type[Op]
    argument: Formula
    result: Formula


_SLOPE = math.sqrt(2 / math.pi)
_HALF_WAY = {term(x=1): 0.5, term(x=1, s=1): 0.5}
_ACTIVATIONS = (
    _Activation(Kind.GELU, functions.ERF, {term(x=1): math.sqrt(0.5)}, _HALF_WAY),
    _Activation(Kind.GELU, functions.ERFC, {term(x=1): -math.sqrt(0.5)}, {term(x=1, s=1): 0.5}),
    _Activation(Kind.GELU_BY_TANH, functions.TANH, {term(x=1): _SLOPE, term(x=3): _SLOPE * 0.044715}, _HALF_WAY),
    _Activation(Kind.SILU, functions.SIGMOID, {term(x=1): 1.0}, {term(x=1, s=1): 1.0}),
)
FUNCTIONS = tuple(activation.function for activation in _ACTIVATIONS)


def activation_around(reader: Reader, curve: str) -> Layer | None:
    """The activation of which this result of one of `FUNCTIONS` is a part."""
    activation = next(each for each in _ACTIVATIONS if reader.is_from(curve, each.function))
    taken = reader.node(curve).inputs[0]
    for x in reader.before(taken):
        argument = Expansion(reader, taken, {x: symbol("x")})
        if not argument.equals(activation.argument):
            continue
        for end in reader.after(curve):
            result = Expansion(reader, end, {x: symbol("x"), curve: symbol("s")})
            if result.equals(activation.result):
                nodes = reader.enclosed({*argument.nodes, node_name(curve), *result.nodes})
                return None if nodes is None else Layer(activation.kind, nodes, (x,))
    return None
