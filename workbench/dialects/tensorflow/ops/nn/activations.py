"""Activations, their gradients, softmax and the losses built on it."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_families, register_variant
from workbench.families import functions
from workbench.families.checks import checked
from workbench.families.elementwise import Elementwise, elementwise
from workbench.families.reductions import Softmax
from workbench.graph import Array
from workbench.kernels.arrays import narrowed, widened
from workbench.kernels.elementwise.activations import (
    SELU_FLOOR,
    SELU_SCALE,
    log_softmax,
    selu,
    sigmoid,
)
from workbench.kernels.layout.indexing import check_indices
from workbench.kernels.reductions.summation import summed
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.registry import variant
from workbench.ops.rules import broadcast_dims, same

register_families(
    {
        "Relu": functions.RELU,
        "Relu6": functions.RELU6,
        "Sigmoid": functions.SIGMOID,
        "Elu": functions.Elu,
        "Selu": elementwise(selu, effort=16),
        "Softplus": functions.SOFTPLUS,
        "Softsign": functions.SOFTSIGN,
        "Softmax": Softmax,
        "LogSoftmax": variant(Softmax, function=log_softmax),
    }
)
register_variant(functions.LeakyRelu, "LeakyRelu", attribute_settings={"alpha": "slope"})
register_families(
    {
        "ReluGrad": elementwise(lambda dy, x: dy * (x > 0)),
        "Relu6Grad": elementwise(lambda dy, x: dy * ((x > 0) & (x < 6))),
        "EluGrad": elementwise(lambda dy, y: np.where(y < 0, dy * (y + 1), dy)),
        "SeluGrad": elementwise(lambda dy, y: np.where(y < 0, dy * (y + SELU_FLOOR), dy * SELU_SCALE)),
        "SoftplusGrad": elementwise(lambda dy, x: dy * sigmoid(x)),
        "SoftsignGrad": elementwise(lambda dy, x: dy / np.square(1 + np.abs(x))),
        "TanhGrad": elementwise(lambda y, dy: dy * (1 - y * y)),
        "SigmoidGrad": elementwise(lambda y, dy: dy * y * (1 - y)),
        "SqrtGrad": elementwise(lambda y, dy: 0.5 * dy / np.conj(y)),
        "RsqrtGrad": elementwise(lambda y, dy: -0.5 * dy * np.conj(y * y * y)),
        "ReciprocalGrad InvGrad": elementwise(lambda y, dy: -dy * np.conj(y * y)),
    },
    broadcasts=False,
)


@op("LeakyReluGrad")
class LeakyReluGrad(Elementwise):
    broadcasts = False
    alpha: float

    def function(self, dy: Array, x: Array) -> Value:
        return np.where(x > 0, dy, dy * self.alpha)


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
