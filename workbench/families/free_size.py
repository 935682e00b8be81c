"""The size that the -1 in a reshape's target stands for."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Size
from workbench.graph.dim import choose, maximum, product
from workbench.ops.fact import format_dims
from workbench.ops.rules import divides, ignores_empty_tensors


def free_size(dims: Sequence[Size], others: Sequence[Size]) -> Size:
    """The -1 for an input with these dims, given that none of the target's `others` is 0."""
    rest, left = _without_common_sizes(dims, others)
    return _quotient(product(rest), product(left), dims)


def free_size_beside_zeros(dims: Sequence[Size], others: Sequence[Size]) -> Size:
    """The -1 for a runtime that, if the target has a 0, leaves all zeros out of both counts."""
    rest, left = _without_common_sizes(dims, others)
    whole_if_empty, part_if_empty = (product(maximum(size, 1) for size in side) for side in (rest, left))
    if product(left) == 0:
        return _quotient(whole_if_empty, part_if_empty, dims)
    usual = _quotient(product(rest), product(left), dims)
    if_empty = whole_if_empty // part_if_empty
    if usual != if_empty and len(left) < len(others) and ignores_empty_tensors():
        return choose(usual, product(left), if_empty)  # which is off only if two sizes are 0
    return choose(usual, product(others), if_empty)


def _without_common_sizes(dims: Sequence[Size], others: Sequence[Size]) -> tuple[list[Size], list[Size]]:
    """What is left of each side once the sizes that both have are cancelled."""
    rest = list(dims)
    left = []
    for size in others:
        if size in rest and size is not UNKNOWN and size != 0:
            rest.remove(size)
        else:
            left.append(size)
    return rest, left


def _quotient(whole: Size, part: Size, dims: Sequence[Size]) -> Size:
    if not divides(part, whole):
        raise ShapeError(
            f"the {product(dims)} elements of {format_dims(dims)} are no multiple of the target's other sizes"
        )
    return whole // part
