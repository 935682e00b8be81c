"""Einstein summation of one or two arrays, as transposes, sums and one stack of matrix products."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence

import numpy as np

from workbench.graph import Array
from workbench.kernels.products.matrices import product
from workbench.kernels.reductions.summation import summed
from workbench.kernels.types import ArrayFunction, Result


def einsum_function(terms: Sequence[str], result: str, ranks: Sequence[int]) -> ArrayFunction:
    """The function for inputs of these ranks. A term has a label for each axis, and "." in place of an ellipsis."""
    inputs, output = _spelled_out(terms, result, ranks)
    distinct = "".join(dict.fromkeys(output))
    contract = _contraction(inputs, distinct) if len(inputs) == 2 else _reduction(inputs[0], distinct)
    if distinct == output:
        return contract
    return lambda *xs: _inflated(contract(*xs), distinct, output)


def _spelled_out(terms: Sequence[str], result: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """The terms and the result with an ASCII letter for every axis, those of an ellipsis too."""
    labels = sorted(set("".join(terms)) - {"."})
    letters = dict(zip(labels, string.ascii_letters, strict=False))
    unnamed = [rank - len(term) + 1 if "." in term else 0 for term, rank in zip(terms, ranks, strict=True)]
    spare = string.ascii_letters[len(letters) :][: max(*unnamed, 0)]

    def spelled(term: str, count: int) -> str:
        return "".join(letters.get(label) or spare[len(spare) - count :] for label in term)

    return list(map(spelled, terms, unnamed)), spelled(result, len(spare))


def _inflated(x: Array, distinct: str, result: str) -> Array:
    """Zeros, with `x` on the diagonal that the result's repeated labels name."""
    whole = np.zeros([x.shape[distinct.index(label)] for label in result], x.dtype)
    np.einsum(f"{result}->{distinct}", whole)[...] = x
    return whole


def _reduction(term: str, kept: Sequence[str]) -> ArrayFunction:
    """Orders one input's axes as `kept`, and sums over the others."""
    gone = [label for label in dict.fromkeys(term) if label not in kept]
    equation = f"{term}->{''.join([*kept, *gone])}"
    axes = tuple(range(len(kept), len(kept) + len(gone)))
    if not axes:
        return lambda x: np.einsum(equation, x)
    return lambda x: summed(np.einsum(equation, x), axes)


def _contraction(terms: Sequence[str], result: str) -> ArrayFunction:
    """Multiplies two inputs as [*batch, rows, shared] by [*batch, shared, columns]."""
    left, right = terms
    batch = [label for label in result if label in left and label in right]
    rows = [label for label in result if label not in right]
    columns = [label for label in result if label not in left]
    shared = [label for label in dict.fromkeys(left) if label in right and label not in result]
    arrange_left = _reduction(left, batch + rows + shared)
    arrange_right = _reduction(right, batch + shared + columns)
    order = [(batch + rows + columns).index(label) for label in result]
    batch_end = len(batch)
    rows_end, shared_end = batch_end + len(rows), batch_end + len(shared)

    def contract(x: Array, y: Array) -> Result:
        a, b = arrange_left(x), arrange_right(y)
        row_sizes, column_sizes = a.shape[batch_end:rows_end], b.shape[shared_end:]
        inner = math.prod(a.shape[rows_end:])
        a = a.reshape(*a.shape[:batch_end], math.prod(row_sizes), inner)
        b = b.reshape(*b.shape[:batch_end], inner, math.prod(column_sizes))
        whole = product(a, b)
        return whole.reshape(whole.shape[:batch_end] + row_sizes + column_sizes).transpose(order)

    return contract
