"""Einstein summation."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from workbench.errors import ShapeError
from workbench.families.products import Product
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import broadcast, product
from workbench.kernels.products.einsum import einsum_function
from workbench.ops.base import Inferred, Kernel, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import broadcast_dims, same


class Einsum(Product):
    """Its `terms` and its `result` have a label for each axis, and "." in place of an ellipsis."""

    allocates = False
    equation = ""
    """As numpy writes it."""
    broadcasts = False
    """Whether a labelled axis of size 1 stretches."""

    def setup(self) -> None:
        left, arrow, self.result = self.equation.replace(" ", "").replace("...", ".").partition("->")
        self.terms = left.split(",")
        if not arrow:
            once = sorted(label for label, count in Counter(left).items() if count == 1 and label.isalpha())
            self.result = "".join([".", *once] if "." in left else once)
        if len(self.terms) != len(self.input_dtypes) or any(t.count(".") > 1 for t in (*self.terms, self.result)):
            raise ValueError(f"{self.equation!r} needs a term for each input, with '...' at most once in each")
        if not set(self.result) <= {*left, "."}:
            raise ValueError(f"each output label of {self.equation!r} must be in an input")
        self._contraction = lru_cache(maxsize=64)(self._contraction_for)

    def shapes(self, *xs: Fact) -> Inferred:
        return _einsum_dims(self.terms, self.result, xs, broadcasts=self.broadcasts)

    def compute(self, *xs: Array) -> Value:
        return self._contraction(*[x.shape for x in xs])(*map(np.asarray, xs))

    def _contraction_for(self, *shapes: tuple[int, ...]) -> Kernel:
        """The kernel for arrays of these shapes, unless the rule refuses them."""
        self.shapes(*(Fact(None, shape) for shape in shapes))
        if self.broadcasts or len(shapes) > 2:
            return self._in_pairs
        return einsum_function(self.terms, self.result, list(map(len, shapes)))

    def _in_pairs(self, value: Array, *others: Array) -> Value:
        """Contracts the inputs in pairs from the left, and keeps the labels that are still needed."""
        term = self.terms[0]
        for position, other in enumerate(others, 1):
            pair = [term, self.terms[position]]
            later = "".join([*self.terms[position + 1 :], self.result])
            term = "".join(label for label in dict.fromkeys("".join(pair)) if label in later)
            value = _contracted(pair, term, value, other)
        return einsum_function([term], self.result, [value.ndim])(value)

    def cost(self, *xs: Array) -> int:
        sizes = [x.size for x in xs]
        return int(math.sqrt(math.prod(sizes) * math.prod(self.checked(*xs)))) + max(sizes)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return _multiply_adds(self.terms, self.result, inputs)


def _contracted(terms: Sequence[str], result: str, x: Array, y: Array) -> Array:
    sizes: dict[str, int] = {}
    labelled = [_labels_by_axis(term, array.ndim) for term, array in zip(terms, (x, y), strict=True)]
    for labels, array in zip(labelled, (x, y), strict=True):
        sizes |= {label: size for label, size in zip(labels, array.shape, strict=True) if label != "." and size != 1}
    x, y = (
        np.broadcast_to(array, [sizes.get(label, size) for label, size in zip(labels, array.shape, strict=True)])
        for labels, array in zip(labelled, (x, y), strict=True)
    )
    return np.asarray(einsum_function(terms, result, [x.ndim, y.ndim])(x, y))


def _labels_by_axis(term: str, rank: int) -> str:
    return term.replace(".", "." * (rank - len(term) + 1))


def _einsum_dims(terms: Sequence[str], output: str, xs: Sequence[Fact], *, broadcasts: bool = False) -> Dims | None:
    """A term has a label for each axis, and "." for an ellipsis. With `broadcasts` a labelled axis of 1 stretches."""
    sizes: dict[str, Size] = {}
    batches: list[Dims | None] = []
    for term, x in zip(terms, xs, strict=True):
        head, dots, tail = term.partition(".")
        dims = x.with_min_rank(len(term) - 1) if dots else x.with_rank(len(term))
        if dims is None:
            batches.append(None)
            dims = x.with_rank(len(term) - 1)
        batches.append(dims[len(head) : len(dims) - len(tail)])
        for label, size in zip(head + tail, dims[: len(head)] + dims[len(dims) - len(tail) :], strict=True):
            known = sizes.get(label, size)
            sizes[label] = broadcast(known, size) if broadcasts else same(known, size, f"sizes for the label {label!r}")
    batch = broadcast_dims(*batches)
    if batch and "." not in output:
        raise ShapeError("the output of its equation has no '...' for its inputs' extra axes")
    if batch is None and "." in output:
        return None
    result: list[Size] = []
    for label in output:
        if label == ".":
            result.extend(batch or ())
        else:
            result.append(sizes[label])
    return tuple(result)


def _multiply_adds(terms: Sequence[str], output: str, xs: Sequence[Fact]) -> Size:
    """For contracting the inputs in pairs from the left. A label that only one side has is summed away first."""
    labels = "".join(dict.fromkeys("".join(terms)))
    count: Size = 0
    held = terms[0]
    for position in range(1, len(terms)):
        term, later = terms[position], "".join([*terms[position + 1 :], output])
        pair = [label for label in labels if label in held or label in term]
        spanned = "".join(label for label in pair if label in later or (label in held and label in term))
        dims = _einsum_dims(terms, spanned if "." in spanned else f".{spanned}", xs, broadcasts=True)
        count += UNKNOWN if dims is None else product(dims)
        held = "".join(label for label in pair if label in later)
    return count
