"""Symbolic sizes: canonical integer expressions over symbols that may be 0 or more.

A `Dim` is a sorted sum of products of atoms. An atom is a symbol, or `//`, `int`, `min`, `max`, `broadcast` or `if` of
other sizes. Whatever reduces to a number is a plain `int`, so `isinstance(size, int)` says if a size is known.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, reduce
from typing import Any, NamedTuple, TypeAlias

_LONGEST = 400
"""A formula with more characters than this is given up as unknown, so that no graph can make them explode."""
_MOST_OPERANDS = 16
"""So is a `min`, `max` or `broadcast` of more sizes than this, which a chain of branches would let grow without end."""


class Atom(NamedTuple):
    """A factor that is no sum or product. Its text is canonical, so atoms sort by it."""

    text: str
    kind: str
    args: tuple[Size, ...] = ()


Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = Mapping[Monomial, int]


class Dim:
    """A size that is a formula in symbols, such as `batch*seq` or `(h + 1)//2`.

    It takes part in `+`, `-`, `*`, `//` and `%`. `==` says whether two formulas are the same; sizes whose formulas
    differ may still be equal in some run.
    """

    __slots__ = ("_text", "symbols", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: (-len(term[0]), [atom.text for atom in term[0]])))
        self.symbols: frozenset[str] = frozenset().union(*(_symbols(atom) for m in terms for atom in m))
        self._text = _format(self.terms)

    @staticmethod
    def symbol(name: str) -> Dim:
        """The size that has this name."""
        return Dim({(Atom(name, "symbol"),): 1})

    @property
    def atom(self) -> Atom | None:
        """The one atom that this size is, if it is no more than that."""
        (monomial, coefficient), *rest = self.terms.items()
        return monomial[0] if not rest and coefficient == 1 and len(monomial) == 1 else None

    @property
    def name(self) -> str | None:
        """The symbol's name, if this size is a bare symbol."""
        atom = self.atom
        return atom.text if atom and atom.kind == "symbol" and self is not UNKNOWN else None

    @property
    def has_unknowns(self) -> bool:
        """Whether it depends on a size that no input gives: `?`, or one of the refiner's `?1`, `?2` and so on."""
        return any(symbol.startswith("?") for symbol in self.symbols)

    def evaluate(self, sizes: Mapping[str, int]) -> int | None:
        """The number that this size is for these symbols' values, or None if they do not decide it."""
        result = self.substitute({name: int(sizes[name]) for name in self.symbols if name in sizes})
        return result if isinstance(result, int) else None

    def substitute(self, sizes: Mapping[str, Size]) -> Size:
        """This formula with some symbols replaced by numbers or other formulas."""
        if sizes.keys().isdisjoint(self.symbols):
            return self
        return total(product([c, *(_substituted(a, sizes) for a in m)]) for m, c in self.terms.items())

    def __add__(self, other: Size) -> Size:
        if self is UNKNOWN or other is UNKNOWN:
            return UNKNOWN
        return _sum(self, other if isinstance(other, Dim) else operator.index(other))

    def __mul__(self, other: Size) -> Size:
        if self is UNKNOWN or other is UNKNOWN:
            return 0 if other == 0 else UNKNOWN
        return _product(self, other if isinstance(other, Dim) else operator.index(other))

    def __radd__(self, other: int) -> Size:
        return self + other

    def __rmul__(self, other: int) -> Size:
        return self * other

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: int) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return floor_divide(self, other if isinstance(other, Dim) else operator.index(other))

    def __rfloordiv__(self, other: int) -> Size:
        return floor_divide(operator.index(other), self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: int) -> Size:
        return other - other // self * self

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Dim) and self._text == other._text and self.terms == other.terms)

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return "UNKNOWN" if self is UNKNOWN else (Dim, (self.terms,))

    def __repr__(self) -> str:
        return self._text


Size: TypeAlias = int | Dim


def terms_of(size: Size) -> Terms:
    return size.terms if isinstance(size, Dim) else {(): operator.index(size)}


def from_terms(terms: Terms) -> Size:
    kept = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    if not any(kept):
        return kept.get((), 0)
    dim = Dim(kept)
    return dim if len(repr(dim)) - sum(map(len, dim.symbols)) <= _LONGEST else UNKNOWN


@lru_cache(maxsize=4096)
def _sum(a: Dim, b: Size) -> Size:
    terms = dict(a.terms)
    for monomial, coefficient in terms_of(b).items():
        terms[monomial] = terms.get(monomial, 0) + coefficient
    return from_terms(terms)


@lru_cache(maxsize=4096)
def _product(a: Dim, b: Size) -> Size:
    terms: dict[Monomial, int] = {}
    for left, first in a.terms.items():
        for right, second in terms_of(b).items():
            monomial = tuple(sorted(left + right, key=operator.itemgetter(0)))
            terms[monomial] = terms.get(monomial, 0) + first * second
    return from_terms(terms)


def _symbols(atom: Atom) -> frozenset[str]:
    if atom.kind == "symbol":
        return frozenset([atom.text])
    return frozenset().union(*(arg.symbols for arg in atom.args if isinstance(arg, Dim)))


def _format(terms: Terms) -> str:
    text = ""
    for monomial, coefficient in sorted(terms.items(), key=lambda term: term[1] < 0):
        alone = len(monomial) == 1 and abs(coefficient) == 1 and (coefficient > 0 or bool(text))
        factors = [f"({atom.text})" if atom.kind == "//" and not alone else atom.text for atom in monomial]
        if abs(coefficient) != 1 or not monomial:
            factors.insert(0, str(abs(coefficient)))
        if text:
            text += " - " if coefficient < 0 else " + "
        elif coefficient < 0:
            text = "-"
        text += "*".join(factors)
    return text


UNKNOWN = Dim.symbol("?")
"""A size about which nothing is known. Arithmetic with it gives it again; the refiner replaces it by a new symbol."""


def total(sizes: Iterable[Size]) -> Size:
    """The sum."""
    result: Size = reduce(operator.add, sizes, 0)
    return result if isinstance(result, int) or result is UNKNOWN else _without_complements(result)


def long_total(sizes: Iterable[Size]) -> Size:
    """The sum of many sizes, however long its formula gets. It is for reports, not for further shapes."""
    terms: dict[Monomial, int] = {}
    for size, count in Counter(sizes).items():
        if size is UNKNOWN:
            return UNKNOWN
        for monomial, coefficient in terms_of(size).items():
            terms[monomial] = terms.get(monomial, 0) + count * coefficient
    kept = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    return Dim(kept) if any(kept) else kept.get((), 0)


def for_positive_sizes(size: Size) -> Size:
    """The formula with each symbol one larger: what is proved of that holds whenever no symbol is 0."""
    if isinstance(size, int) or size is UNKNOWN:
        return size
    return size.substitute({name: Dim.symbol(name) + 1 for name in size.symbols})


def unless_empty(size: Size) -> Size:
    """The formula without the cases that `choose` has added for empty tensors."""
    if isinstance(size, int) or size is UNKNOWN:
        return size

    def usual(atom: Atom) -> Size:
        args = list(map(unless_empty, atom.args))
        if atom.kind == "symbol":
            return Dim({(atom,): 1})
        return args[0] if atom.kind == "if" else reduce(_BUILDERS[atom.kind], args)

    return total(count * product(map(usual, monomial)) for monomial, count in size.terms.items())


def _without_complements(size: Size) -> Size:
    """`max(n - 2, 0) + min(n, 2)` is `n`: the two parts of an axis that was cut are together as long as it."""
    atoms = [monomial[0] for monomial, count in terms_of(size).items() if len(monomial) == 1 and count == 1]
    pairs = [atom for atom in atoms if atom.kind in ("min", "max") and len(atom.args) == 2]
    for larger, smaller in itertools.permutations(pairs, 2):
        if (larger.kind, smaller.kind) == ("max", "min"):
            (a, b), (c, d) = larger.args, smaller.args
            if a - b in (c - d, d - c):
                both = a + d if a - b == c - d else a + c
                return size - Dim({(larger,): 1}) - Dim({(smaller,): 1}) + both
    return size


def product(sizes: Iterable[Size]) -> Size:
    """The product: the number of elements of a shape."""
    return reduce(operator.mul, sizes, 1)


def ceil_divide(a: Size, b: Size) -> Size:
    """`a / b`, rounded up, for a positive `b`."""
    return (a + b - 1) // b


def _substituted(atom: Atom, sizes: Mapping[str, Size]) -> Size:
    if atom.kind == "symbol":
        return sizes[atom.text] if atom.text in sizes else Dim({(atom,): 1})
    args = [arg.substitute(sizes) if isinstance(arg, Dim) else arg for arg in atom.args]
    return choose(*args) if atom.kind == "if" else reduce(_BUILDERS[atom.kind], args)


def _atom(kind: str, args: Iterable[Size]) -> Size:
    if kind == "//":
        args = tuple(args)
        text = "//".join(map(_as_operand, args))
    elif kind == "int":
        args = tuple(args)
        text = f"int({'/'.join(map(_as_operand, args))})"
    else:
        args = tuple(sorted(set(args), key=lambda a: (isinstance(a, int), str(a))))
        if len(args) > _MOST_OPERANDS:
            return UNKNOWN
        text = f"{kind}({', '.join(map(str, args))})"
    return args[0] if len(args) == 1 else from_terms({(Atom(text, kind, args),): 1})


def _as_operand(size: Size) -> str:
    """The text of one side of a quotient."""
    is_bare = isinstance(size, int) or (size.atom is not None and size.atom.kind != "//")
    return f"{size}" if is_bare else f"({size})"


def _operands(kind: str, size: Size) -> tuple[Size, ...]:
    atom = size.atom if isinstance(size, Dim) else None
    return atom.args if atom and atom.kind == kind else (size,)


@lru_cache(maxsize=4096)
def floor_divide(a: Size, b: Size) -> Size:
    """`a // b`; unknown for a divisor of 0."""
    if a is UNKNOWN or b is UNKNOWN or b == 0:
        return UNKNOWN
    if isinstance(b, Dim):
        quotient = _exact_quotient(a, b)
        return _atom("//", _without_common_factors(a, b)) if quotient is None else quotient
    if isinstance(a, int):
        return a // b
    if b < 0:
        return floor_divide(-a, -b)
    offset = a.terms.get((), 0)
    *formulas, least = _operands("max", a - offset)
    if formulas and isinstance(least, int):  # so that max(max(n//2, 1)//2, 1) is max(n//4, 1)
        return reduce(maximum, [(size + offset) // b for size in (*formulas, least)])
    whole = {m: c // b for m, c in a.terms.items() if c % b == 0 or not m}
    rest = from_terms({m: c - whole.get(m, 0) * b for m, c in a.terms.items()})
    return from_terms(whole) + (0 if isinstance(rest, int) else _divide_remainder(rest, b))


def truncate_divide(a: Size, b: Size) -> Size:
    """`a / b`, rounded towards zero. A divisor that is a formula gives a formula only if neither side is negative."""
    if at_least(a, 0) and at_least(b, 0):
        return floor_divide(a, b)
    if a is UNKNOWN or isinstance(b, Dim) or b == 0:
        return UNKNOWN
    if b < 0:
        return truncate_divide(-a, -b)
    if at_least(0, a):
        return -floor_divide(-a, b)
    if floor_divide(a, b) * b == a:
        return floor_divide(a, b)
    if at_least(a, 1 - b):
        return maximum(floor_divide(a, b), 0)
    return _atom("int", (a, b))


def _divide_remainder(a: Dim, b: int) -> Size:
    """`a // b`, where `b` divides no coefficient of `a`."""
    common = math.gcd(b, *(c for m, c in a.terms.items() if m))
    if common > 1:
        return floor_divide(from_terms({m: c // common for m, c in a.terms.items()}), b // common)
    if next(iter(a.terms.values())) < 0:
        return -floor_divide(b - 1 - a, b)
    for monomial, coefficient in a.terms.items():
        if coefficient == 1 and len(monomial) == 1 and monomial[0].kind == "//":
            inner, by = monomial[0].args
            if isinstance(by, int):  # (x//m + y)//n is (x + m*y)//(m*n)
                return floor_divide(inner + (a - Dim({monomial: 1})) * by, by * b)
    return _atom("//", (a, b))


def _divided_monomial(monomial: Monomial, by: Monomial) -> Monomial | None:
    rest = list(monomial)
    for atom in by:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def _exact_quotient(a: Size, b: Dim) -> Size | None:
    """Long division of polynomials; None if it leaves a remainder."""
    lead, lead_coefficient = next(iter(b.terms.items()))
    quotient: Size = 0
    while a != 0:
        monomial, coefficient = next(iter(terms_of(a).items()))
        factor = _divided_monomial(monomial, lead)
        if a is UNKNOWN or factor is None or coefficient % lead_coefficient:
            return None
        step = from_terms({factor: coefficient // lead_coefficient})
        quotient, a = quotient + step, a - step * b
    return quotient


def _without_common_factors(a: Size, b: Dim) -> tuple[Size, ...]:
    sides = [dict(terms_of(a)), dict(b.terms)]
    for atom in next(iter(b.terms)):
        if all(atom in monomial for side in sides for monomial in side):
            sides = [{_divided_monomial(m, (atom,)) or (): c for m, c in side.items()} for side in sides]
    common = math.gcd(*(c for side in sides for c in side.values()))
    top, bottom = (from_terms({m: c // common for m, c in side.items()}) for side in sides)
    return (top // bottom,) if isinstance(bottom, int) else (top, bottom)


def _extreme(kind: str, a: Size, b: Size) -> Size:
    if a is UNKNOWN or b is UNKNOWN:
        return UNKNOWN

    def beats(x: Size, y: Size) -> bool:
        return bool(at_least(y, x) if kind == "min" else at_least(x, y))

    if beats(a, b) or beats(b, a):
        return a if beats(a, b) else b
    kept: list[Size] = []
    for size in (*_operands(kind, a), *_operands(kind, b)):
        if not any(beats(other, size) for other in kept):
            kept = [*(other for other in kept if not beats(size, other)), size]
    return _atom(kind, kept)


def minimum(a: Size, b: Size) -> Size:
    """The smaller of two sizes."""
    return _extreme("min", a, b)


def maximum(a: Size, b: Size) -> Size:
    """The larger of two sizes."""
    return _extreme("max", a, b)


def broadcast(a: Size, b: Size) -> Size:
    """The size to which two sizes broadcast, given that they do: whichever is not 1."""
    if a == 1 or b == 1 or a == b:
        return b if a == 1 else a
    if isinstance(a, int) or isinstance(b, int):
        return a if isinstance(a, int) else b
    if a is UNKNOWN or b is UNKNOWN:
        return UNKNOWN
    sizes = {*_operands("broadcast", a), *_operands("broadcast", b)}

    def adds_nothing(size: Size) -> bool:
        """min(n, 512) is 1 whenever n is, and otherwise has to equal it."""
        first, *caps = _operands("min", size)
        return bool(caps) and first in sizes and all(isinstance(cap, int) and cap >= 1 for cap in caps)

    return _atom("broadcast", (size for size in sizes if not adds_nothing(size)))


def choose(usual: Size, test: Size, otherwise: Size) -> Size:
    """`usual if test else otherwise`. The second case is one for empty tensors, and its formula is not printed."""
    is_zero = equal(test, 0)
    if is_zero is not None or usual == otherwise:
        return otherwise if is_zero else usual
    if UNKNOWN in (usual, test, otherwise):
        return UNKNOWN
    return from_terms({(Atom(f"({usual} if {test} else ...)", "if", (usual, test, otherwise)),): 1})


_BUILDERS: Mapping[str, Callable[[Size, Size], Size]] = {
    "//": floor_divide,
    "int": truncate_divide,
    "min": minimum,
    "max": maximum,
    "broadcast": broadcast,
}


def is_zero_with(size: Size, other: Size) -> bool:
    """Whether it is proved that a size is 0 whenever another is."""
    if at_least(other, 1):
        return True
    if isinstance(other, int) or other is UNKNOWN or size is UNKNOWN:
        return size == 0
    return all(_is_zero_with_factor(size, factor) for factor in _factors(other))


def _factors(size: Dim) -> list[Dim]:
    """Formulas whose product is the size, but for a number."""
    if len(size.terms) == 1:
        return [Dim({(atom,): 1}) for atom in next(iter(size.terms))]
    common = math.gcd(*size.terms.values())
    return [Dim({monomial: coefficient // common for monomial, coefficient in size.terms.items()})]


def _is_zero_with_factor(size: Size, factor: Dim) -> bool:
    if at_least(factor, 1) or _exact_quotient(size, factor) is not None:
        return True
    return isinstance(size, Dim) and factor.name is not None and size.substitute({factor.name: 0}) == 0


def at_least(a: Size, b: Size) -> bool | None:
    """Whether `a >= b`: True or False if that is so for all values of the symbols, else None."""
    if isinstance(a, int) and isinstance(b, int):
        return a >= b
    if lower_bound(a - b) >= 0:
        return True
    return False if lower_bound(b - a) > 0 else None


def equal(a: Size, b: Size) -> bool | None:
    """Whether `a == b`: True or False if that is so for all values of the symbols, else None."""
    if a is UNKNOWN or b is UNKNOWN:
        return None
    if a == b:
        return True
    if isinstance(a, Dim) and isinstance(b, Dim) and a.name and b.name:
        return None
    gap = a - b
    if isinstance(gap, int):
        return gap == 0
    if gap is not UNKNOWN and gap.terms.get((), 0) % math.gcd(*(c for m, c in gap.terms.items() if m)):
        return False
    return False if lower_bound(gap) > 0 or lower_bound(-gap) > 0 else None


@lru_cache(maxsize=16384)
def lower_bound(size: Size, depth: int = 4) -> float:
    """A number that the size is never below; -inf if none is found."""
    if isinstance(size, int):
        return size
    if size is UNKNOWN:
        return -math.inf
    best = sum(_term_bound(monomial, coefficient) for monomial, coefficient in size.terms.items())
    compound = [(m, c) for m, c in size.terms.items() if len(m) == 1 and m[0].args]
    if depth and compound and len(size.terms) > 1:  # terms may cancel, as in n - min(n, 4): open one up
        (atom,), coefficient = max(compound, key=lambda term: len(term[0][0].text))
        rest = size - Dim({(atom,): coefficient})
        if atom.kind != "//":
            bounds = [lower_bound(rest + coefficient * size, depth - 1) for size in alternatives(atom)]
            bounded_by_each = atom.kind == ("max" if coefficient > 0 else "min")
            best = max(best, max(bounds) if bounded_by_each else min(bounds))
        elif isinstance(atom.args[1], int):
            by = atom.args[1]
            most_lost = by - 1 if coefficient > 0 else 0  # by rounding down
            scaled = lower_bound(rest * by + coefficient * (atom.args[0] - most_lost), depth - 1)
            best = max(best, -(-scaled // by) if math.isfinite(scaled) else scaled)
    return best


def alternatives(atom: Atom) -> tuple[Size, ...]:
    """For an atom that is no symbol and no `//`: the sizes of which it is always one."""
    if atom.kind == "int":
        return floor_divide(*atom.args), ceil_divide(*atom.args)
    return atom.args[::2] if atom.kind == "if" else atom.args


def _term_bound(monomial: Monomial, coefficient: int) -> float:
    ranges = [_range(atom) for atom in monomial]
    if len(ranges) > 1 and any(low < 0 for low, _ in ranges):
        return -math.inf
    ends = [low if coefficient > 0 else high for low, high in ranges]
    return 0 if 0 in ends else coefficient * math.prod(ends)


def _range(atom: Atom) -> tuple[float, float]:
    if atom.kind == "symbol":
        return 0, math.inf
    sizes = atom.args if atom.kind == "//" else alternatives(atom)
    lows = [lower_bound(size) for size in sizes]
    highs = [-lower_bound(-size) for size in sizes]
    if atom.kind == "//":
        by = atom.args[1]
        if not isinstance(by, int):
            return (0, highs[0]) if min(lows) >= 0 else (-math.inf, math.inf)
        low, high = (end // by if math.isfinite(end) else end for end in (lows[0], highs[0]))
        return low, high
    if atom.kind in ("if", "int"):
        return min(lows), max(highs)
    if atom.kind == "broadcast":
        return max(min(lows), 0), max(highs)
    return (min(lows), min(highs)) if atom.kind == "min" else (max(lows), max(highs))
