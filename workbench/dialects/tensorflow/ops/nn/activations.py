"""Activations, their gradients, softmax and the losses built on it."""

from __future__ import annotations

import math

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import check_indices, checked, is_half, narrowed, widened
from workbench.dialects.tensorflow.ops.helpers.elementwise import Elementwise, elementwise
from workbench.dialects.tensorflow.ops.math.special import in_blocks
from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array
from workbench.graph.dim import maximum
from workbench.kernels.summation import summed
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import broadcast_dims, same

_LARGE = 1 << 13
_ROW = 1024 * 3 * 5 * 7
_ZEROS = {np.dtype(kind): np.zeros((), kind) for kind in "fd"}  # a Python number has to be converted in each call
_SAFE_EXPONENT = 30
_SELU_SCALE = 1.0507009873554805
_SELU_FLOOR = 1.7580993408473768


def relu(x: Array, out: Array | None = None) -> Value:
    if x.size < _LARGE or not x.flags.c_contiguous or not (out is None or out is x):
        return np.maximum(x, _ZEROS.get(x.dtype, 0), out=out)
    rows = x.reshape(-1, math.gcd(x.size, _ROW))  # numpy vectorizes the maximum with a row, but not with a scalar
    if rows.shape[1] < 256:
        return np.maximum(x, 0, out=out)
    result = np.maximum(rows, np.zeros(rows.shape[1], x.dtype), out=None if out is None else rows)
    return result.reshape(x.shape) if out is None else out


def relu6(x: Array, out: Array | None = None) -> Value:
    return x.clip(0, 6, out=out)


def elu(x: Array) -> Value:
    return np.where(x < 0, np.expm1(x), x)


def _sigmoid(x: Array, out: Array | None) -> Value:
    result = np.negative(x, out)
    np.exp(result, result)
    result += 1
    return np.reciprocal(result, result)


_large_sigmoid = in_blocks(_sigmoid)


def sigmoid(x: Array, out: Array | None = None) -> Value:
    if x.size > _LARGE:
        return _large_sigmoid(x, out)
    return _sigmoid(x, out) if x.ndim else 1 / (1 + np.exp(-x))


def leaky_relu(x: Array, alpha: float, out: Array | None = None) -> Value:
    if 0 < alpha <= 1:
        return np.maximum(x, x * alpha, out=out)
    return np.positive(np.where(x > 0, x, x * alpha), out=out)


def _gradient(names: str, function: Kernel) -> None:
    elementwise(names, function, broadcasts=False)


elementwise("Relu", relu, lambda a: maximum(a, 0), takes_out=True, keeps_sign=True)
elementwise("Relu6", relu6, takes_out=True, keeps_sign=True)
elementwise("Sigmoid", sigmoid, takes_out=True)
elementwise("Elu", elu)
elementwise("Selu", lambda x: np.where(x < 0, _SELU_FLOOR * np.expm1(x), _SELU_SCALE * x))
elementwise("Softplus", lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))
elementwise("Softsign", lambda x: x / (1 + np.abs(x)))
_gradient("ReluGrad", lambda dy, x: dy * (x > 0))
_gradient("Relu6Grad", lambda dy, x: dy * ((x > 0) & (x < 6)))
_gradient("EluGrad", lambda dy, y: np.where(y < 0, dy * (y + 1), dy))
_gradient("SeluGrad", lambda dy, y: np.where(y < 0, dy * (y + _SELU_FLOOR), dy * _SELU_SCALE))
_gradient("SoftplusGrad", lambda dy, x: dy * sigmoid(x))
_gradient("SoftsignGrad", lambda dy, x: dy / np.square(1 + np.abs(x)))
_gradient("TanhGrad", lambda y, dy: dy * (1 - y * y))
_gradient("SigmoidGrad", lambda y, dy: dy * y * (1 - y))
_gradient("SqrtGrad", lambda y, dy: 0.5 * dy / np.conj(y))
_gradient("RsqrtGrad", lambda y, dy: -0.5 * dy * np.conj(y * y * y))
_gradient("ReciprocalGrad InvGrad", lambda y, dy: -dy * np.conj(y * y))


@op("LeakyRelu")
class LeakyRelu(Elementwise):
    takes_out = True
    alpha: float

    def function(self, x: Array, out: Array | None = None) -> Value:
        return leaky_relu(x, self.alpha, out)


@op("LeakyReluGrad")
class LeakyReluGrad(Elementwise):
    broadcasts = False
    alpha: float

    def function(self, dy: Array, x: Array) -> Value:
        return np.where(x > 0, dy, dy * self.alpha)


def _shifted(logits: Array, out: Array | None = None) -> Array:
    if not logits.ndim:
        raise ValueError("its logits must have at least one axis")
    return np.subtract(logits, np.maximum.reduce(logits, -1, keepdims=True, initial=-np.inf), out=out)


def _row_sums(x: Array) -> Value:
    return summed(x, (x.ndim - 1,), keep_dims=True)


def _softmax(logits: Array, out: Array | None = None) -> Value:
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
    result = _shifted(logits, out)
    result -= np.log(_row_sums(np.exp(result)))
    return result


@op("Softmax", "LogSoftmax")
class Softmax(Op):
    category = Category.MATH
    allocates = True

    def setup(self) -> None:
        self.function = _softmax if self.node.op == "Softmax" else log_softmax

    def infer(self, logits: Fact) -> Inferred:
        return logits.with_min_rank(1)

    def run(self, logits: Array) -> Value:
        return narrowed(self.function(widened(logits)), logits)

    def specialize(self, logits: Fact) -> Kernel:
        return self.overwriting(logits) or self.run

    def overwriting(self, logits: Fact) -> Kernel | None:
        return None if is_half(self.input_dtypes[0]) else self.function


@op("SoftmaxCrossEntropyWithLogits")
class SoftmaxCrossEntropy(Op):
    category = Category.MATH
    allocates = True

    def infer(self, logits: Fact, labels: Fact) -> Inferred:
        shapes = [x.with_rank(2) if x.dims is None else x.dims for x in (logits, labels)]
        dims = Fact(None, broadcast_dims(*shapes)).with_rank(2)
        return dims[:1], dims

    def run(self, logits: Array, labels: Array) -> Value:
        logs = log_softmax(np.broadcast_to(widened(logits), checked(self, logits, labels)[1]))
        targets = widened(labels)
        return narrowed(-summed(targets * logs, (1,)), logits), narrowed(np.exp(logs) - targets, logits)


@op("SparseSoftmaxCrossEntropyWithLogits")
class SparseSoftmaxCrossEntropy(Op):
    category = Category.MATH
    allocates = True

    def infer(self, logits: Fact, labels: Fact) -> Inferred:
        rows, classes = logits.with_rank(2)
        batch = same(rows, labels.with_rank(1)[0], "batch sizes")
        return (batch,), (batch, classes)

    def run(self, logits: Array, labels: Array) -> Value:
        checked(self, logits, labels)
        check_indices(labels, logits.shape[1], "label")
        logs, chosen = log_softmax(widened(logits)), (np.arange(len(labels)), labels)
        gradient = np.exp(logs)
        gradient[chosen] -= 1
        return narrowed(-logs[chosen], logits), narrowed(gradient, logits)
