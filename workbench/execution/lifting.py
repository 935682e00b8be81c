"""What a loop need not do in every iteration."""

from __future__ import annotations

import copy
from functools import partial

import numpy as np

from workbench.execution.program import Task
from workbench.families.products import MatMul
from workbench.graph import Array
from workbench.ops import Kernel, Value
from workbench.ops.tensor_list import TensorList

_ROWS_AHEAD = 256
_ENOUGH_ROWS = 32
"""A product of so many rows gains little from being joined with others."""


def only_computes(task: Task) -> bool:
    """Whether the same inputs always give the same results, and nothing else comes of it."""
    op = task.op
    return task.facts is not None and not (op.stateful or op.needs_context or task.custom or task.readers)


def multiplies_rows(task: Task) -> bool:
    """Whether it is a product of two matrices, so that each row of its result comes from a row of the first."""
    op = task.op
    if not isinstance(op, MatMul) or type(op).compute is not MatMul.compute or op.flips_a:
        return False
    return only_computes(task) and [fact.rank for fact in task.facts or ()] == [2, 2]


def working_ahead(task: Task) -> Task:
    """For a product of a list's item: a task that also takes the list, the index, and a dict that lasts the loop."""
    ahead = copy.copy(task)
    ahead.kernel = partial(_product_ahead, task.kernel)
    ahead.facts = None
    return ahead


def _product_ahead(
    multiply: Kernel, item: Array, weights: Array, items: TensorList, index: Array, ready: dict[int, dict[int, Array]]
) -> Value:
    """Multiplies a stretch of the list at once, and keeps the products in `ready` until each is asked for."""
    if not 0 < len(item) < _ENOUGH_ROWS:
        return multiply(item, weights)
    length, position = _ROWS_AHEAD // len(item), int(index)
    start = position - position % length
    if start not in ready:
        stretch = {at: items.get(at) for at in range(start, min(start + length, len(items)))}
        alike = {at: each for at, each in stretch.items() if each is not None and each.shape == item.shape}
        products = multiply(np.concatenate([*alike.values()] or [item]), weights)
        by_item = products.reshape(len(alike) or 1, len(item), products.shape[1])
        ready[start] = dict(zip(alike, by_item, strict=False))
    product = ready[start].pop(position, None)
    return multiply(item, weights) if product is None else product
