"""Attention over arrays with the axes [batch, heads, positions, width]. Query heads may share a key head."""

from __future__ import annotations

import math

import numpy as np

from workbench.graph import Array
from workbench.kernels.elementwise.activations import softmax
from workbench.kernels.products.matrices import product


def split_heads(x: Array, heads: int) -> Array:
    """A view of [batch, positions, heads * width] with the axes [batch, heads, positions, width]."""
    batch, positions, width = x.shape
    return x.reshape(batch, positions, heads, width // heads).swapaxes(1, 2)


def join_heads(x: Array) -> Array:
    """The inverse of `split_heads`."""
    batch, heads, positions, width = x.shape
    return x.swapaxes(1, 2).reshape(batch, positions, heads * width)


def shared_product(a: Array, b: Array) -> Array:
    """`a @ b`, where each head of `b` serves a run of the heads of `a`, without being copied for them."""
    batch, heads, rows, inner = a.shape
    stacked = a.reshape(batch, b.shape[1], heads // b.shape[1] * rows, inner)
    return np.asarray(product(stacked, b)).reshape(batch, heads, rows, b.shape[3])


def attention_weights(scores: Array) -> Array:
    """The softmax of each row. A row in which all is masked by -inf gives zeros."""
    weights: Array = softmax(scores)
    if math.isnan(np.add.reduce(weights[..., :1], None)):
        weights[(scores == -np.inf).all(-1)] = 0
    return weights


def weights_with_sinks(scores: Array, sinks: Array) -> Array:
    """The softmax of each row with one more score, that of its head's sink, whose own weight is dropped."""
    column = np.broadcast_to(sinks.astype(scores.dtype).reshape(-1, 1, 1), (*scores.shape[:-1], 1))
    return attention_weights(np.concatenate([scores, column], -1))[..., :-1]


def rotated(x: Array, cosines: Array, sines: Array, *, interleaved: bool) -> Array:
    """A new array in which pairs along the last axis are rotated, as many as there are angles.

    A pair is two neighbours if `interleaved`, and else an element of each half of the rotated part.
    """
    pairs = cosines.shape[-1]
    if interleaved:
        first, second = slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)
    else:
        first, second = slice(pairs), slice(pairs, 2 * pairs)
    result = np.empty_like(x) if 2 * pairs == x.shape[-1] else x.copy("K")
    one, other = x[..., first], x[..., second]
    np.subtract(one * cosines, other * sines, result[..., first])
    np.add(one * sines, other * cosines, result[..., second])
    return result


def linear_attention_step(state: Array, key: Array, value: Array, decay: Array | None, rate: Array | None) -> Array:
    """The next state [..., key width, value width], which has learnt to give this value for this key.

    `decay` scales the old state's rows first. With a `rate`, it learns that part of what it got wrong.
    """
    if decay is not None:
        state = state * decay[..., None]
    if rate is not None:
        value = rate * (value - (key[..., None, :] @ state)[..., 0, :])
    return np.asarray(state + key[..., None] * value[..., None, :])
