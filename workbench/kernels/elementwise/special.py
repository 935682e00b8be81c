"""Special functions that numpy lacks. Their polynomials are fitted to the standard library's values on first use."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from workbench.graph import Array
from workbench.kernels.elementwise.arithmetic import in_blocks
from workbench.kernels.types import Result

_ERF_SATURATES = 4.0
_ERFC_POLE = 3.0
_ERFC_FITS = {4: (8, 10.1), 8: (22, 26.5)}  # by item size: the degree, and where erfc underflows
_ERF_SERIES = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(13, -1, -1)]
_SHIFT = 10  # the asymptotic series of the gamma functions are exact from here on
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


def _horner(coefficients: Sequence[float] | Sequence[Array], x: Array) -> Array:
    """A polynomial's values, from its coefficients with the highest power first."""
    result = x * coefficients[0]
    for coefficient in coefficients[1:-1]:
        result += coefficient
        result *= x
    result += coefficients[-1]
    return result


def _chebyshev_nodes(low: float, high: float) -> Array:
    return np.asarray(low + (high - low) * (1 + np.cos(np.pi * (np.arange(96) + 0.5) / 96)) / 2)


def _fit(x: Array, y: Array, degree: int, weights: Array) -> list[float]:
    """The coefficients of the polynomial with the least weighted squared error."""
    basis = np.vander(x, degree + 1) * weights[:, None]
    norms = np.linalg.norm(basis, axis=0)
    return [float(c) for c in np.linalg.lstsq(basis / norms, y * weights)[0] / norms]


def _as_arrays(numbers: Sequence[float], itemsize: int) -> list[Array]:
    """A Python number has to be converted in each call."""
    return [np.array(number, f"f{itemsize}") for number in numbers]


@cache
def _erf_polynomial() -> list[Array]:
    """P, such that erf(x) is tanh(x * P(x*x)) in float32."""
    x = _chebyshev_nodes(0, _ERF_SATURATES)
    y = np.array([math.erf(v) for v in x])
    return _as_arrays(_fit(x * x, np.arctanh(y) / x, 6, (1 - y * y) * x / y), 4)


@cache
def _odds_polynomial() -> list[Array]:
    """P, such that `log_odds_above` is x * P(x*x). Beyond its fit it only falls, so x need not be clipped."""
    powers = reversed(range(len(_erf_polynomial())))
    pairs = zip(_erf_polynomial(), powers, strict=True)
    return _as_arrays([-math.sqrt(2) * float(coefficient) / 2**power for coefficient, power in pairs], 4)


def log_odds_above(x: Array) -> Array:
    """The logarithm of the odds that a normal deviate lies above x, in float32.

    The probability that it stands for is right to 2e-7, so far out it has few right digits.
    """
    result = _horner(_odds_polynomial(), np.square(x))
    result *= x
    return result


@cache
def _erfc_polynomial(itemsize: int) -> list[Array]:
    """P, such that erfc(x) is exp(-x*x) * t * P(t - 1/2) for t = pole / (pole + x)."""
    degree, end = _ERFC_FITS[itemsize]
    t = _chebyshev_nodes(_ERFC_POLE / (_ERFC_POLE + end), 1)
    y = np.array([math.erfc(v) * math.exp(v * v) for v in _ERFC_POLE / t - _ERFC_POLE]) / t
    return _as_arrays(_fit(t - 0.5, y, degree, 1 / y), itemsize)


def _erfc(x: Array, out: Array) -> None:
    t = np.abs(x)
    t += _ERFC_POLE
    np.divide(_ERFC_POLE, t, out=t)
    tail = _horner(_erfc_polynomial(x.itemsize), t - 0.5)
    tail *= t
    np.negative(np.square(x, out=t), out=t)
    tail *= np.exp(t, out=t)
    t[...] = x < 0  # erfc(-x) is 2 - erfc(x)
    t += t
    t -= tail
    np.abs(t, out=out)


def _erf(x: Array, out: Array) -> None:
    if x.itemsize == 4:
        x = x.clip(-_ERF_SATURATES, _ERF_SATURATES)
        inner = _horner(_erf_polynomial(), x * x)
        inner *= x
        np.tanh(inner, out=out)
    else:
        tail = np.abs(x)
        _erfc(tail, tail)
        out[...] = np.where(np.abs(x) < 0.5, x * _horner(_ERF_SERIES, x * x), np.copysign(1 - tail, x))


erf = in_blocks(_erf)
erfc = in_blocks(_erfc)


def lgamma(x: Array) -> Result:
    """The logarithm of the gamma function's magnitude, by Stirling's series."""
    v = np.asarray(x, np.float64)
    z = np.where(v < 0.5, 1 - v, v)
    w = z + _SHIFT
    series = sum(b / (2 * n * (2 * n - 1)) / w ** (2 * n - 1) for n, b in enumerate(_BERNOULLI, 1))
    y = (w - 0.5) * np.log(w) - w + math.log(2 * math.pi) / 2 + series - sum(np.log(z + k) for k in range(_SHIFT))
    y = np.where(v < 0.5, np.log(np.pi / np.abs(np.sin(np.pi * (v - np.rint(v))))) - y, y)
    return np.select([np.isinf(v), (v == 1) | (v == 2)], [np.inf, 0], y).astype(x.dtype)


def digamma(x: Array) -> Result:
    """The derivative of `lgamma`."""
    v = np.asarray(x, np.float64)
    z = np.where(v <= 0, 1 - v, v)
    w = z + _SHIFT
    series = sum(b / (2 * n) / w ** (2 * n) for n, b in enumerate(_BERNOULLI, 1))
    y = np.log(w) - 0.5 / w - series - sum(1 / (z + k) for k in range(_SHIFT))
    reflected = np.where(v == np.rint(v), np.nan, y - np.pi / np.tan(np.pi * (v - np.rint(v))))
    return np.where(v <= 0, reflected, y).astype(x.dtype)


def _inverse_erfc(q: Array) -> Array:
    """Newton's method on log(erfc(x)), which is concave, in float64."""
    tail = np.minimum(q, 2 - q)
    x = np.sqrt(-np.log(tail)) * 0.9
    for _ in range(7):
        value = erfc(x)
        x = x + np.log(value / tail) * value * np.exp(x * x) * (math.sqrt(math.pi) / 2)
    return np.asarray(np.sign(1 - q) * np.where(tail == 0, np.inf, x))


def erfinv(x: Array) -> Result:
    """The inverse of the error function."""
    v = np.asarray(x, np.float64)
    near_zero = math.sqrt(math.pi) / 2 * v * (1 + math.pi / 12 * v**2 + 7 * math.pi**2 / 480 * v**4)
    return np.where(np.abs(v) < 1e-3, near_zero, _inverse_erfc(1 - v)).astype(x.dtype)


def ndtri(p: Array) -> Result:
    """The inverse of the normal distribution function."""
    return (-math.sqrt(2) * _inverse_erfc(2 * np.asarray(p, np.float64))).astype(p.dtype)
