"""Activation functions."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp, register_families
from workbench.dialects.onnx.registry import op, register_variant
from workbench.families import functions, reductions
from workbench.families.elementwise import Elementwise, elementwise
from workbench.graph import Array
from workbench.kernels.elementwise import activations
from workbench.ops.base import Value


def _hard_sigmoid(x: Array, alpha: float, beta: float) -> Value:
    return np.clip(x * alpha + beta, 0, 1)


register_families(
    {
        "Relu": functions.RELU,
        "Sigmoid": functions.SIGMOID,
        "Softplus": functions.SOFTPLUS,
        "Softsign": functions.SOFTSIGN,
        "HardSwish": elementwise(lambda x: x * _hard_sigmoid(x, 1 / 6, 0.5), effort=4),
        "Mish": elementwise(lambda x: x * np.tanh(activations.softplus(x)), effort=20),
        "PRelu": functions.PARAMETRIC_RELU,
    }
)
register_families({"LeakyRelu": functions.LeakyRelu}, attribute_settings={"alpha": "slope"})
register_families({"Elu Selu": functions.Elu}, attribute_settings={"alpha": "depth", "gamma": "gain"})


@op("ThresholdedRelu")
class ThresholdedRelu(OnnxOp, Elementwise):
    alpha: float

    def function(self, x: Array) -> Value:
        return np.where(x > self.alpha, x, 0)


@op("Celu")
class Celu(OnnxOp, Elementwise):
    alpha: float

    def function(self, x: Array) -> Value:
        return np.maximum(x, 0) + np.minimum(self.alpha * np.expm1(x / self.alpha), 0)


@op("HardSigmoid")
class HardSigmoid(OnnxOp, Elementwise):
    alpha: float
    beta: float

    def function(self, x: Array) -> Value:
        return _hard_sigmoid(x, self.alpha, self.beta)


@op("Swish")
class Swish(OnnxOp, Elementwise):
    effort = 9
    alpha: float

    def function(self, x: Array) -> Value:
        return activations.silu(x) if self.alpha == 1 else x * activations.sigmoid(x * self.alpha)


@op("Gelu")
class Gelu(OnnxOp, Elementwise):
    effort = 30
    approximate: str

    def setup(self) -> None:
        if self.approximate not in ("none", "tanh"):
            raise ValueError(f"approximate must be 'none' or 'tanh', not {self.approximate!r}")

    def function(self, x: Array) -> Value:
        return activations.gelu_by_tanh(x) if self.approximate == "tanh" else activations.gelu(x)


@op("Shrink")
class Shrink(OnnxOp, Elementwise):
    bias: float
    lambd: float

    def function(self, x: Array) -> Value:
        return np.where(x < -self.lambd, x + self.bias, np.where(x > self.lambd, x - self.bias, 0)).astype(x.dtype)


@op("Softmax")
class Softmax(OnnxOp, reductions.Softmax):
    attribute_settings: ClassVar = {"axis": "axis"}

    def setup(self) -> None:
        self.takes_later_axes = self.version < 13


def _hardmax(x: Array) -> Value:
    return (np.arange(x.shape[-1]) == x.argmax(-1, keepdims=True)).astype(x.dtype)


register_variant(Softmax, "LogSoftmax", function=activations.precise_log_softmax, takes_out=False)
register_variant(Softmax, "Hardmax", function=_hardmax, takes_out=False)
