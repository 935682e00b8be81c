"""The shape rule of an Einstein summation, and its count of multiply-adds."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Size
from workbench.graph.dim import broadcast, product
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import broadcast_dims, same


def einsum_dims(terms: Sequence[str], output: str, xs: Sequence[Fact], *, broadcasts: bool = False) -> Dims | None:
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


def einsum_multiply_adds(terms: Sequence[str], output: str, xs: Sequence[Fact]) -> Size:
    """For contracting the inputs in pairs from the left. A label that only one side has is summed away first."""
    labels = "".join(dict.fromkeys("".join(terms)))
    count: Size = 0
    held = terms[0]
    for position in range(1, len(terms)):
        term, later = terms[position], "".join([*terms[position + 1 :], output])
        pair = [label for label in labels if label in held or label in term]
        spanned = "".join(label for label in pair if label in later or (label in held and label in term))
        dims = einsum_dims(terms, spanned if "." in spanned else f".{spanned}", xs, broadcasts=True)
        count += UNKNOWN if dims is None else product(dims)
        held = "".join(label for label in pair if label in later)
    return count
