"""Activation functions. Where one takes `out`, that may be its input."""

from __future__ import annotations

import math

import numpy as np

from workbench.graph import Array
from workbench.kernels.elementwise.arithmetic import in_blocks
from workbench.kernels.elementwise.special import erfc, log_odds_above
from workbench.kernels.reductions.summation import summed
from workbench.kernels.types import Result

_LARGE = 1 << 13
_ROW = 1024 * 3 * 5 * 7
_ZEROS = {np.dtype(kind): np.zeros((), kind) for kind in "fd"}  # a Python number has to be converted in each call
_ONES = {np.dtype(kind): np.ones((), kind) for kind in "fd"}
_LONG_BLOCK = 1 << 18  # threads that make many short calls mostly wait for the GIL
_SAFE_EXPONENT = 30
_TANH_SLOPE = -2 * math.sqrt(2 / math.pi)
SELU_SCALE = 1.0507009873554805
SELU_FLOOR = 1.7580993408473768


def relu(x: Array, out: Array | None = None) -> Result:
    if x.size < _LARGE or not (out is None or out is x):
        return np.maximum(x, _ZEROS.get(x.dtype, 0), out=out)
    if not x.flags.c_contiguous:
        return np.maximum(x, np.zeros(x.shape[-2:], x.dtype), out=out)
    rows = x.reshape(-1, math.gcd(x.size, _ROW))  # numpy vectorizes the maximum with a row, but not with a scalar
    if rows.shape[1] < 256:
        return np.maximum(x, 0, out=out)
    result = np.maximum(rows, np.zeros(rows.shape[1], x.dtype), out=None if out is None else rows)
    return result.reshape(x.shape) if out is None else out


def relu6(x: Array, out: Array | None = None) -> Result:
    return x.clip(0, 6, out=out)


def elu(x: Array, depth: float = 1, scale: float = 1) -> Result:
    below = np.expm1(x) if depth == 1 else depth * np.expm1(x)
    result = np.where(x < 0, below, x)
    return result if scale == 1 else scale * result


def _sigmoid(x: Array, out: Array | None) -> Result:
    one = _ONES.get(x.dtype, 1)
    result = np.negative(x, out)
    np.add(np.exp(result, result), one, result)
    return np.divide(one, result, result)  # quicker than `reciprocal`


_large_sigmoid = in_blocks(_sigmoid, _LONG_BLOCK)


def sigmoid(x: Array, out: Array | None = None) -> Result:
    if x.size > _LONG_BLOCK:
        return _large_sigmoid(x, out)
    return _sigmoid(x, out) if x.ndim else 1 / (1 + np.exp(-x))


def leaky_relu(x: Array, alpha: float, out: Array | None = None) -> Result:
    if 0 < alpha <= 1:
        return np.maximum(x, x * alpha, out=out)
    return np.positive(np.where(x > 0, x, x * alpha), out=out)


def selu(x: Array) -> Result:
    return np.where(x < 0, SELU_FLOOR * np.expm1(x), SELU_SCALE * x)


def softplus(x: Array) -> Result:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def softsign(x: Array) -> Result:
    return x / (1 + np.abs(x))


def _gated(x: Array, exponent: Array, out: Array) -> None:
    """`x / (1 + exp(exponent))`, which overwrites the exponent."""
    np.exp(exponent, exponent)
    exponent += _ONES.get(x.dtype, 1)
    np.divide(x, exponent, out)


def _silu(x: Array, out: Array) -> None:
    _gated(x, np.negative(x), out)


def _gelu(x: Array, out: Array) -> None:
    if x.dtype == np.float32:
        _gated(x, log_odds_above(x), out)
    else:
        np.multiply(x / 2, erfc(x / -math.sqrt(2)), out)


def _gelu_by_tanh(x: Array, out: Array) -> None:
    exponent = np.square(x)
    exponent *= _TANH_SLOPE * 0.044715
    exponent += _TANH_SLOPE
    exponent *= x
    _gated(x, exponent, out)


silu = in_blocks(_silu, _LONG_BLOCK)
gelu = in_blocks(_gelu)
gelu_by_tanh = in_blocks(_gelu_by_tanh)


def _shifted(logits: Array, out: Array | None = None) -> Array:
    """Each row less its maximum."""
    if not logits.ndim:
        raise ValueError("its logits must have at least one axis")
    return np.subtract(logits, np.maximum.reduce(logits, -1, keepdims=True, initial=-np.inf), out=out)


def _row_sums(x: Array) -> Result:
    return summed(x, (x.ndim - 1,), keep_dims=True)


def softmax(logits: Array, out: Array | None = None) -> Result:
    """The softmax along the last axis."""
    if logits.size >= _LARGE and logits.max() < _SAFE_EXPONENT:  # finding each row's maximum costs more than exp
        powers = np.exp(logits)
        sums = _row_sums(powers)
        if sums.min() > math.exp(-_SAFE_EXPONENT):
            return np.divide(powers, sums, out=powers if out is None else out)
    result = _shifted(logits, out)
    np.exp(result, out=result)
    result /= _row_sums(result)
    return result


def log_softmax(logits: Array, out: Array | None = None) -> Array:
    """The logarithm of the softmax along the last axis."""
    result = _shifted(logits, out)
    result -= np.log(_row_sums(np.exp(result)))
    return result


def precise_log_softmax(logits: Array) -> Array:
    """`log_softmax`, slower, but with all its digits where one class has nearly all the probability."""
    result = _shifted(logits)
    others = np.exp(result)
    np.put_along_axis(others, result.argmax(-1, keepdims=True), 0, -1)
    result -= np.log1p(_row_sums(others))
    return result
