"""What an op demands of sizes, kept as data where the formulas alone do not decide it."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from workbench.graph import Dim, Size


class Relation(Enum):
    EQUAL = auto()
    BROADCAST = auto()  # they are equal, or one of them is 1
    AT_LEAST = auto()
    MULTIPLE = auto()


class Demand(NamedTuple):
    """A node fails unless `left` stands in this relation to `right`, or `elements` is 0."""

    relation: Relation
    left: Size
    right: Size
    elements: Size = 1

    @property
    def sizes(self) -> tuple[Size, Size, Size]:
        return self.left, self.right, self.elements

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset[str]().union(*(size.symbols for size in self.sizes if isinstance(size, Dim)))


class Lookup(NamedTuple):
    """The elements of the input at `position` are indices into an axis of this size."""

    position: int
    size: Size
    from_the_end: bool = False
    """Whether a negative index counts from the end."""
