"""Which sizes meet a demand: by proof where the formulas allow one, and else by trying many sizes at once."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np

from workbench.graph import UNKNOWN, Array, Dim, Size
from workbench.graph.dim import Atom, at_least, equal, for_positive_sizes, terms_of
from workbench.ops.demands import Demand, Relation


def simplified(demand: Demand) -> Demand:
    """The same demand on sizes that are at least 1, with as few symbols as can be."""
    relation, left, right, elements = demand
    if at_least(for_positive_sizes(elements), 1):
        elements = 1
    if relation in (Relation.EQUAL, Relation.BROADCAST):
        for size, capped in ((left, right), (right, left)):
            cap = _cap(size, capped)
            if cap is not None:
                return Demand(Relation.AT_LEAST, cap, size, elements)
    if relation in (Relation.EQUAL, Relation.MULTIPLE):
        for symbol in map(Dim.symbol, sorted(demand.symbols)):
            if all(symbol.atom in monomial for side in (left, right) for monomial in terms_of(side)):
                left, right = left // symbol, right // symbol
    if relation is Relation.EQUAL:
        common = math.gcd(*(count for side in (left, right) for count in terms_of(side).values())) or 1
        left, right = left // common, right // common
    if relation is Relation.AT_LEAST:
        gap = left - right
        if gap is UNKNOWN:
            return Demand(relation, left, right, elements)
        left = sum(Dim({m: c}) if m else c for m, c in terms_of(gap).items() if c > 0)
        right = left - gap
    return Demand(relation, left, right, elements)


def _cap(size: Size, capped: Size) -> int | None:
    """512, if `capped` is `min(size, 512)`."""
    atom = capped.atom if isinstance(capped, Dim) else None
    if atom is None or atom.kind != "min" or len(atom.args) != 2 or atom.args[0] != size:
        return None
    cap = atom.args[1]
    return cap if isinstance(cap, int) and cap > 1 else None


def proved(demand: Demand) -> bool | None:
    """Whether a demand holds: True or False if that is so whenever its symbols are at least 1, else None."""
    left, right, elements = map(for_positive_sizes, demand.sizes)
    if demand.relation is Relation.AT_LEAST:
        ways = [at_least(left, right)]
    elif demand.relation is Relation.MULTIPLE:
        ways = [equal(right, 0), equal(left % right, 0)]
    elif demand.relation is Relation.BROADCAST:
        ways = [equal(left, right), equal(left, 1), equal(right, 1)]
    else:
        ways = [equal(left, right)]
    ways.append(equal(elements, 0))
    if True in ways:
        return True
    return None if None in ways else False


def met(demand: Demand, sizes: Mapping[str, Array]) -> Array:
    """Whether a demand holds, for each element of these arrays of sizes."""
    if any(len(monomial) > 1 for size in _parts(demand.sizes) for monomial in terms_of(size)):
        sizes = {name: values.astype(object) for name, values in sizes.items()}  # a product may not fit in 64 bits
    left, right, elements = (_values(size, sizes) for size in demand.sizes)
    if demand.relation is Relation.AT_LEAST:
        holds = left >= right
    elif demand.relation is Relation.MULTIPLE:
        holds = (right == 0) | (left % np.where(right == 0, 1, right) == 0)
    elif demand.relation is Relation.BROADCAST:
        holds = (left == right) | (left == 1) | (right == 1)
    else:
        holds = left == right
    return np.asarray(holds | (elements == 0), bool)


def _values(size: Size, sizes: Mapping[str, Array]) -> Any:
    terms = terms_of(size).items()
    return sum(math.prod((_atom_values(atom, sizes) for atom in monomial), start=count) for monomial, count in terms)


def _atom_values(atom: Atom, sizes: Mapping[str, Array]) -> Any:
    if atom.kind == "symbol":
        return sizes[atom.text]
    args = [_values(arg, sizes) for arg in atom.args]
    if atom.kind == "//":
        return args[0] // np.where(args[1] == 0, 1, args[1])
    if atom.kind == "int":
        return np.sign(args[0]) * (abs(args[0]) // args[1])
    if atom.kind == "if":
        return np.where(args[1] != 0, args[0], args[2])
    if atom.kind == "broadcast":
        return reduce(lambda a, b: np.where(a == 1, b, a), args)
    return reduce(np.minimum if atom.kind == "min" else np.maximum, args)


def horizon(demand: Demand) -> int:
    """A size by which the demand has long settled into its last pattern: past its thresholds, by several periods."""
    parts = list(_parts(demand.sizes))
    threshold = sum({abs(terms_of(part).get((), 0)) for part in parts})
    period = max(map(_period, demand.sizes))
    return 4 * period * (threshold + 16)


def _period(size: Size) -> int:
    """A step of a symbol after which every rounding in a formula comes out the same again."""
    periods = []
    for atom in (atom for monomial in terms_of(size) for atom in monomial):
        inner = math.lcm(*map(_period, atom.args))
        divisor = atom.args[1] if atom.kind in ("//", "int") else 1
        periods.append(inner * divisor if isinstance(divisor, int) else inner)
    return math.lcm(*periods)


def _parts(sizes: Iterable[Size]) -> Iterator[Size]:
    """These sizes, and all those inside their formulas."""
    for size in sizes:
        yield size
        yield from _parts(arg for monomial in terms_of(size) for atom in monomial for arg in atom.args)
