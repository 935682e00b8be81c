"""Activations, their gradients, softmax and the losses built on it."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import checked
from workbench.dialects.tensorflow.ops.helpers.elementwise import Elementwise, elementwise
from workbench.dialects.tensorflow.ops.helpers.variants import register_variant
from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array
from workbench.graph.dim import maximum
from workbench.kernels.activations import (
    SELU_FLOOR,
    SELU_SCALE,
    elu,
    leaky_relu,
    log_softmax,
    relu,
    relu6,
    selu,
    sigmoid,
    softmax,
    softplus,
    softsign,
)
from workbench.kernels.arrays import is_half, narrowed, widened
from workbench.kernels.indexing import check_indices
from workbench.kernels.summation import summed
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import broadcast_dims, same


def _gradient(names: str, function: Kernel) -> None:
    elementwise(names, function, broadcasts=False)


elementwise("Relu", relu, lambda a: maximum(a, 0), takes_out=True, keeps_sign=True)
elementwise("Relu6", relu6, takes_out=True, keeps_sign=True)
elementwise("Sigmoid", sigmoid, takes_out=True, effort=8)
elementwise("Elu", elu, effort=16)
elementwise("Selu", selu, effort=16)
elementwise("Softplus", softplus, effort=16)
elementwise("Softsign", softsign)
_gradient("ReluGrad", lambda dy, x: dy * (x > 0))
_gradient("Relu6Grad", lambda dy, x: dy * ((x > 0) & (x < 6)))
_gradient("EluGrad", lambda dy, y: np.where(y < 0, dy * (y + 1), dy))
_gradient("SeluGrad", lambda dy, y: np.where(y < 0, dy * (y + SELU_FLOOR), dy * SELU_SCALE))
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


@op("Softmax")
class Softmax(Op):
    category = Category.MATH
    allocates = True
    effort = 10
    function: ClassVar[Kernel] = staticmethod(softmax)

    def infer(self, logits: Fact) -> Inferred:
        return logits.with_min_rank(1)

    def run(self, logits: Array) -> Value:
        return narrowed(type(self).function(widened(logits)), logits)

    def specialize(self, logits: Fact) -> Kernel:
        return self.overwriting(logits) or self.run

    def overwriting(self, logits: Fact) -> Kernel | None:
        return None if is_half(self.input_dtypes[0]) else type(self).function

    def works_by_rows(self, rank: int) -> bool:
        return True


register_variant(Softmax, "LogSoftmax", function=log_softmax)


@op("SoftmaxCrossEntropyWithLogits")
class SoftmaxCrossEntropy(Op):
    """Gives the loss of each row, and its gradient."""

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
    """The same, with a class number in place of each row of labels."""

    category = Category.MATH
    allocates = True

    def infer(self, logits: Fact, labels: Fact) -> Inferred:
        rows, classes = logits.with_rank(2)
        batch = same(rows, labels.with_rank(1)[0], "batch sizes")
        return (batch,), (batch, classes)

    def run(self, logits: Array, labels: Array) -> Value:
        checked(self, logits, labels)
        check_indices(labels, logits.shape[1], "label")
        logs = log_softmax(widened(logits))
        chosen = np.arange(len(labels)), labels
        gradient = np.exp(logs)
        gradient[chosen] -= 1
        return narrowed(-logs[chosen], logits), narrowed(gradient, logits)
