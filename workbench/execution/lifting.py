"""What a loop need not do in every iteration."""

from __future__ import annotations

import copy
from functools import partial
from typing import TypeAlias

import numpy as np

from workbench.execution.program import Task
from workbench.families.products import MatMul
from workbench.graph import Array
from workbench.ops import Kernel, Value
from workbench.ops.tensor_list import TensorList

_Products: TypeAlias = dict[int, Array | None]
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
    multiply: Kernel, item: Array, weights: Array, items: TensorList, index: Array, ready: _Products
) -> Value:
    """Multiplies a stretch of the list at once, and keeps the products in `ready` until each is asked for."""
    position = int(index)
    if position not in ready and 0 < len(item) < _ENOUGH_ROWS:
        ready |= _stretch_around(position, multiply, weights, item, items)
    product = ready.get(position)
    ready[position] = None
    return multiply(item, weights) if product is None else product


def _stretch_around(position: int, multiply: Kernel, weights: Array, like: Array, items: TensorList) -> _Products:
    """The products of the items near a position. One that was never written, or has another shape, gets None."""
    length = _ROWS_AHEAD // len(like)
    start = position - position % length
    stretch = {at: items.get(at) for at in range(start, min(start + length, len(items)))}
    alike = {at: item for at, item in stretch.items() if item is not None and item.shape == like.shape}
    products: _Products = dict.fromkeys(stretch)
    if alike:
        rows = multiply(np.concatenate(list(alike.values())), weights)
        products.update(zip(alike, rows.reshape(len(alike), len(like), rows.shape[1]), strict=True))
    return products
