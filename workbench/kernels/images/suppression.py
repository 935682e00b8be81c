"""Non-maximum suppression."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from workbench.graph import Array
from workbench.kernels.types import Result

Overlap = Callable[[int, Array], Array]
"""How much one box overlaps each of some others."""


def intersection_over_union(boxes: Array) -> Overlap:
    """The overlap of boxes, each a row with two opposite corners."""
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(1)

    def overlap(box: int, others: Array) -> Array:
        shared = np.maximum(np.minimum(high[box], high[others]) - np.maximum(low[box], low[others]), 0).prod(1)
        return np.where(shared > 0, shared / (areas[box] + areas[others] - shared), 0)

    return overlap


def listed_overlap(matrix: Array) -> Overlap:
    """The overlaps that a matrix lists, with a column for the box that is kept."""
    return lambda box, others: matrix[others, box]


def suppress(
    overlap: Overlap, scores: Array, most: int, threshold: Result, least: Result, sigma: Result = 0
) -> tuple[Array, Array]:
    """The boxes that stay and their scores, best first. With `sigma`, overlap lowers a score and removes nothing."""
    left = np.flatnonzero(scores > least)
    scores = scores[left]
    chosen: list[Result] = []
    chosen_scores = []
    while len(left) and len(chosen) < most:
        best = scores.argmax()
        chosen.append(left[best])
        chosen_scores.append(scores[best])
        shared = overlap(left[best], left)
        if sigma > 0:
            scores = scores * np.exp(-0.5 / sigma * shared * shared)
            stay = scores > least
        else:
            stay = ~(shared > threshold)
        stay[best] = False
        left, scores = left[stay], scores[stay]
    return np.array(chosen, np.int32), np.array(chosen_scores, scores.dtype)


def suppress_by_class(boxes: Array, scores: Array, most: int, threshold: Result, least: Result) -> tuple[Array, Array]:
    """The rows and the classes that stay, class by class, of boxes [rows, classes, 4] and scores [rows, classes]."""
    found = []
    for label, column in enumerate(scores.T):
        rows, _ = suppress(intersection_over_union(boxes[:, label]), column, most, threshold, least)
        found.append(rows)
    return np.concatenate(found), np.repeat(np.arange(len(found)), [len(rows) for rows in found])
