"""The shape rule of an Einstein summation."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.errors import ShapeError
from workbench.graph import Size
from workbench.graph.dim import broadcast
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
