"""The vocabulary of shape rules. Most of it serves kernels too, since numbers are sizes as well."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import zip_longest
from typing import Protocol, TypeVar

import numpy as np

from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Dim, FunctionRef, Size
from workbench.graph.dim import at_least, broadcast, equal
from workbench.ops.demands import Demand, Relation
from workbench.ops.fact import Contents, Dims, Fact, format_dims

T = TypeVar("T")

MOST_AXES = 64
"""numpy's limit on the rank of an array."""


class Inference(Protocol):
    """The refiner, as the rule that it is running sees it."""

    def demand(self, symbol: str, size: Size) -> None:
        """Notes that the node fails unless this symbol has this size."""

    def require(self, demand: Demand) -> None:
        """Notes what the node needs of sizes that are still formulas."""

    def call(self, function: FunctionRef, arguments: Sequence[Fact]) -> Sequence[Fact] | None:
        """What a library function returns for such arguments; None if that cannot be worked out."""

    def remembered(self, key: Hashable, create: Callable[[], T]) -> T:
        """What the rule made at an earlier visit of this node, or else a new object."""

    def fresh(self) -> Dim:
        """A new symbol."""

    def ignores_empty_tensors(self) -> bool:
        """Whether the shapes are only to be shown. Asking notes that they then do not do for a pass."""

    def entering_symbols(self) -> set[str]:
        """The symbols that come into this node's loop from outside, and so are the same in every iteration."""


INFERENCE: ContextVar[Inference | None] = ContextVar("inference", default=None)


def unknown(rank: Size | None) -> Dims | None:
    """The dims of a tensor of which at most the rank is known."""
    return (UNKNOWN,) * rank if isinstance(rank, int) and 0 <= rank <= MOST_AXES else None


def fresh() -> Size:
    """An unknown size that is the same wherever the rule uses it, such as the row count of two outputs."""
    inference = INFERENCE.get()
    return inference.fresh() if inference else UNKNOWN


def ignores_empty_tensors() -> bool:
    """Whether a rule may give a plainer formula, which holds unless a size is 0. Passes and sessions never allow it.

    Ask only where the two formulas differ.
    """
    inference = INFERENCE.get()
    return inference is not None and inference.ignores_empty_tensors()


def require(relation: Relation, left: Size, right: Size) -> None:
    """Notes a demand on formulas, for `Shapes.requirements`. To refuse numbers is the rule's own job."""
    if isinstance(left, Dim) or isinstance(right, Dim):
        inference = INFERENCE.get()
        if inference and left is not UNKNOWN and right is not UNKNOWN:
            inference.require(Demand(relation, left, right))


@contextmanager
def tolerating() -> Iterator[None]:
    """Within it nothing is demanded, for an op that does not fail where its shapes do not fit."""
    token = INFERENCE.set(None)
    try:
        yield
    finally:
        INFERENCE.reset(token)


def divides(part: Size, whole: Size) -> bool:
    """False if these are numbers and `whole` is no multiple of `part`. Of formulas, it is required."""
    require(Relation.MULTIPLE, whole, part)
    return not (isinstance(whole, int) and isinstance(part, int) and whole % part)


def divided(size: Size, parts: int, what: str) -> Size:
    """The size of each of so many equal parts."""
    if equal(size % parts, 0) is False or not divides(parts, size):
        raise ShapeError(f"its {size} {what} do not split into {parts} equal parts")
    return size // parts


def reaches(size: Size, least: Size) -> bool:
    """False if the size is sure to be less than `least`. Where that is open, it is required."""
    truth = at_least(size, least)
    if truth is None:
        require(Relation.AT_LEAST, size, least)
    return truth is not False


def same(a: Size, b: Size, what: str = "sizes") -> Size:
    """The one size that two must both be. Whatever that proves about a symbol holds downstream of the node."""
    if a is UNKNOWN or b is UNKNOWN or a == b:
        return b if a is UNKNOWN else a
    if equal(a, b) is False:
        raise ShapeError(f"its {what} must be equal, but are {a} and {b}")
    require(Relation.EQUAL, a, b)
    keep, drop = sorted((a, b), key=_vagueness)
    inference = INFERENCE.get()
    if inference and (solution := _solve(drop, keep) or _solve(keep, drop)):
        inference.demand(*solution)
    return keep


def _vagueness(size: Size) -> tuple[int, bool, int]:
    if isinstance(size, int):
        return 0, False, 0
    return 1, any(symbol.startswith("?") for symbol in size.symbols), len(size.symbols) + len(size.terms)


def _solve(size: Size, target: Size) -> tuple[str, Size] | None:
    """The value of the one symbol in `size`, if `size` is linear in it and must equal `target`."""
    if isinstance(size, int) or len(size.symbols) != 1:
        return None
    (name,) = size.symbols
    if isinstance(target, Dim) and name in target.symbols:
        return None
    offset = size.terms.get((), 0)
    slope = (size - offset) // Dim.symbol(name)
    if not isinstance(slope, int) or slope * Dim.symbol(name) + offset != size:
        return None
    value = (target - offset) // slope
    return (name, value) if value * slope + offset == target else None


def same_dims(*shapes: Sequence[Size] | None, what: str = "shapes") -> Dims | None:
    """The one shape that all of these must be."""
    result: Dims | None = None
    for dims in shapes:
        if dims is None:
            continue
        if result is None:
            result = tuple(dims)
        elif len(dims) != len(result) or any(equal(a, b) is False for a, b in zip(result, dims, strict=True)):
            raise ShapeError(f"its {what} must be equal, but are {format_dims(result)} and {format_dims(dims)}")
        else:
            result = tuple(map(same, result, dims))
    return result


def broadcast_dims(*shapes: Sequence[Size] | None) -> Dims | None:
    """The shape to which these broadcast."""
    result: Dims = ()
    for dims in shapes:
        if dims is None:
            return None
        pairs = list(zip_longest(reversed(result), reversed(dims), fillvalue=1))
        if any(a != b and equal(b, 1) is False and equal(a, 1) is False and equal(a, b) is False for a, b in pairs):
            raise ShapeError(f"the shapes {format_dims(result)} and {format_dims(dims)} do not broadcast")
        for a, b in pairs:
            if a != b and a != 1 and b != 1:
                require(Relation.BROADCAST, a, b)
        result = tuple(broadcast(a, b) for a, b in reversed(pairs))
    return result


def either(a: Sequence[Size] | None, b: Sequence[Size] | None) -> Dims | None:
    """What is known of a shape that is one of two."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else UNKNOWN for x, y in zip(a, b, strict=True))


def either_fact(a: Fact, b: Fact) -> Fact:
    """What is known of a tensor that is one of two."""
    if a is b:
        return a
    held = _either_contents(a.held, b.held)
    quantization = a.quantization if a.quantization == b.quantization else None
    fact = Fact(a.dtype or b.dtype, either(a.dims, b.dims), quantization=quantization, held=held)
    if not fact.is_small:
        return fact
    if a.known is not None and b.known is not None and a.known.tolist() == b.known.tolist():
        return fact.but(known=a.known)
    first, second = (f.partial if f.known is None else f.known.astype(object) for f in (a, b))
    if first is None or second is None or not (agreed := first == second).any():
        return fact
    return fact.but(partial=np.where(agreed, first, np.array(UNKNOWN)), signed=a.signed or b.signed)


def _either_contents(a: Contents | None, b: Contents | None) -> Contents | None:
    if a is None or b is None:
        return None
    written = (either(a.written[0], b.written[0]),) if a.written and b.written else a.written or b.written
    return Contents(either(a.dims, b.dims), a.length if a.length == b.length else UNKNOWN, a.open and b.open, written)


def call(function: FunctionRef, arguments: Sequence[Fact]) -> Sequence[Fact] | None:
    """What a library function returns for such arguments; None if that cannot be worked out."""
    inference = INFERENCE.get()
    return inference.call(function, arguments) if inference else None


def axis_of(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for rank {rank}")
    return int(axis) % rank


def non_negative(size: Size, what: str = "a size") -> Size:
    """The size, unless it is sure to be negative."""
    if not reaches(size, 0):
        raise ShapeError(f"{what} must not be negative, but is {size}")
    return size


def dims_from(shape: Fact) -> Dims | None:
    """The dims that a shape tensor asks for."""
    sizes = shape.sizes
    return None if sizes is None else tuple(map(non_negative, sizes))


def replaced(dims: Sequence[Size], axis: int, sizes: Iterable[Size]) -> Dims:
    """The dims with one axis replaced by any number of others."""
    return (*dims[:axis], *sizes, *dims[axis + 1 :])


def distinct_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    """The axes counted from the front, each of which may be named once."""
    found = tuple([axis_of(axis, rank) for axis in axes])
    if len(set(found)) != len(found):
        raise ShapeError(f"the axes {list(axes)} name an axis twice")
    return found
