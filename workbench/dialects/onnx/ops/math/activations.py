"""Activation functions."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.math.elementwise import Elementwise, elementwise
from workbench.dialects.onnx.registry import op, register_variant
from workbench.graph import Array
from workbench.graph.dim import maximum
from workbench.kernels import activations
from workbench.kernels.special import erf
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import axis_of


def _erf(x: Array) -> Value:
    """Old opsets take integers too."""
    return erf(np.asarray(x)) if x.dtype.kind == "f" else erf(np.asarray(x, np.float64)).astype(x.dtype)


def _hard_sigmoid(x: Array, alpha: float, beta: float) -> Value:
    return np.clip(x * alpha + beta, 0, 1)


elementwise("Relu", activations.relu, lambda size: maximum(size, 0), takes_out=True)
elementwise("Sigmoid", activations.sigmoid, takes_out=True, effort=8)
elementwise("Softplus", activations.softplus, effort=16)
elementwise("Softsign", activations.softsign)
elementwise("Erf", _erf, effort=16)
elementwise("HardSwish", lambda x: x * _hard_sigmoid(x, 1 / 6, 0.5), effort=4)
elementwise("Mish", lambda x: x * np.tanh(activations.softplus(x)), effort=20)
elementwise("PRelu", lambda x, slope: np.where(x < 0, x * slope, x), effort=10)


@op("LeakyRelu")
class LeakyRelu(Elementwise):
    effort = 2
    takes_out = True
    alpha: float

    def compute(self, x: Array, out: Array | None = None) -> Value:
        return activations.leaky_relu(x, self.alpha, out)


@op("ThresholdedRelu")
class ThresholdedRelu(Elementwise):
    alpha: float

    def compute(self, x: Array) -> Value:
        return np.where(x > self.alpha, x, 0)


@op("Elu")
class Elu(Elementwise):
    effort = 16
    alpha: float

    def compute(self, x: Array) -> Value:
        return np.where(x < 0, self.alpha * np.expm1(x), x)


@op("Selu")
class Selu(Elu):
    gamma: float

    def compute(self, x: Array) -> Value:
        return self.gamma * super().compute(x)


@op("Celu")
class Celu(Elementwise):
    alpha: float

    def compute(self, x: Array) -> Value:
        return np.maximum(x, 0) + np.minimum(self.alpha * np.expm1(x / self.alpha), 0)


@op("HardSigmoid")
class HardSigmoid(Elementwise):
    alpha: float
    beta: float

    def compute(self, x: Array) -> Value:
        return _hard_sigmoid(x, self.alpha, self.beta)


@op("Swish")
class Swish(Elementwise):
    effort = 9
    alpha: float

    def compute(self, x: Array) -> Value:
        return x * activations.sigmoid(x if self.alpha == 1 else x * self.alpha)


@op("Gelu")
class Gelu(Elementwise):
    effort = 30
    approximate: str

    def setup(self) -> None:
        if self.approximate not in ("none", "tanh"):
            raise ValueError(f"approximate must be 'none' or 'tanh', not {self.approximate!r}")

    def compute(self, x: Array) -> Value:
        return activations.gelu_by_tanh(x) if self.approximate == "tanh" else activations.gelu(x)


@op("Shrink")
class Shrink(Elementwise):
    bias: float
    lambd: float

    def compute(self, x: Array) -> Value:
        return np.where(x < -self.lambd, x + self.bias, np.where(x > self.lambd, x - self.bias, 0)).astype(x.dtype)


class AlongAnAxis(OnnxOp):
    """Applies `function` along one axis. Before opset 13, that axis and all after it are taken as one."""

    category = Category.REDUCE
    allocates = True
    in_float32 = True
    effort = 10
    function: ClassVar[Kernel]
    """Works along the last axis."""
    axis: int

    def shapes(self, x: Fact) -> Inferred:
        if x.dims is not None:
            axis_of(self.axis, len(x.dims))
        return x.dims

    def works_by_rows(self, rank: int) -> bool:
        return self.axis in (-1, rank - 1)

    def compute(self, x: Array) -> Value:
        axis, function = axis_of(self.axis, x.ndim), type(self).function
        if not x.size:
            return x.copy()
        if axis == x.ndim - 1:
            return function(x)
        if self.version < 13:
            return function(x.reshape(math.prod(x.shape[:axis]), -1)).reshape(x.shape)
        return function(x.swapaxes(axis, -1)).swapaxes(axis, -1)


def _hardmax(x: Array) -> Value:
    return (np.arange(x.shape[-1]) == x.argmax(-1, keepdims=True)).astype(x.dtype)


register_variant(AlongAnAxis, "Softmax", function=activations.softmax)
register_variant(AlongAnAxis, "LogSoftmax", function=activations.precise_log_softmax)
register_variant(AlongAnAxis, "Hardmax", function=_hardmax)
