"""The ops that serve training: losses and dropout."""

from __future__ import annotations

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import check_choice, check_shape
from workbench.dialects.onnx.registry import op
from workbench.graph import UNKNOWN, Array
from workbench.kernels.elementwise.activations import precise_log_softmax
from workbench.kernels.layout.indexing import check_indices
from workbench.ops.base import Category, Inferred, RunContext, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import replaced, same_dims


class Loss(OnnxOp):
    """The loss of scores [batch, classes, *places] for labels [batch, *places]."""

    category = Category.REDUCE
    allocates = True
    in_float32 = True

    ignore_index: int | None = None
    reduction: str

    def setup(self) -> None:
        check_choice("reduction", self.reduction, ("none", "sum", "mean"))

    def loss_dims(self, scores: Fact, labels: Fact, weights: Fact | None) -> Dims | None:
        dims = scores.with_min_rank(2)
        check_shape("the weights", weights, dims[1] if dims else UNKNOWN)
        each = same_dims(replaced(dims, 1, ()) if dims else None, labels.dims, what="scores' and labels' places")
        return each if self.reduction == "none" else ()

    def loss(self, logarithms: Array, labels: Array, weights: Array | None) -> Value:
        counts = np.full(labels.shape, True) if self.ignore_index is None else labels != self.ignore_index
        check_indices(labels[counts], logarithms.shape[1], "the label")
        classes = np.where(counts, labels, 0)
        shares = np.where(counts, 1 if weights is None else weights[classes], 0).astype(logarithms.dtype)
        losses = np.where(counts, -np.take_along_axis(logarithms, classes[:, None], 1)[:, 0] * shares, 0)
        if self.reduction == "none":
            return losses
        return losses.sum() if self.reduction == "sum" else losses.sum() / shares.sum()


@op("NegativeLogLikelihoodLoss")
class NegativeLogLikelihoodLoss(Loss):
    def shapes(self, logarithms: Fact, labels: Fact, weights: Fact | None = None) -> Inferred:
        return self.loss_dims(logarithms, labels, weights)

    def compute(self, logarithms: Array, labels: Array, weights: Array | None = None) -> Value:
        self.checked(logarithms, labels, weights)
        return self.loss(logarithms, labels, weights)


@op("SoftmaxCrossEntropyLoss")
class SoftmaxCrossEntropyLoss(Loss):
    def shapes(self, scores: Fact, labels: Fact, weights: Fact | None = None) -> Inferred:
        return self.loss_dims(scores, labels, weights), scores.dims

    def compute(self, scores: Array, labels: Array, weights: Array | None = None) -> Value:
        self.checked(scores, labels, weights)
        logarithms = precise_log_softmax(scores.swapaxes(1, -1)).swapaxes(1, -1)
        return self.loss(logarithms, labels, weights), logarithms


@op("Dropout")
class Dropout(OnnxOp):
    """It drops elements only if an input says that it is training, so the attribute `ratio` of old has no effect."""

    category = Category.MATH

    seed: int | None = None

    def setup(self) -> None:
        self.may_train = any(operand.name == "training_mode" for operand in self.signature.inputs)
        self.stateful = self.skippable = self.needs_context = self.may_train

    def is_repeatable(self, *inputs: Fact) -> bool:
        if not self.may_train:
            return True
        _, ratio, is_training = self.operands(inputs, Fact.of)
        return _is_zero(is_training) or (ratio is not None and _is_zero(ratio))

    def shapes(self, x: Fact, *_: Fact | None) -> Inferred:
        return x.dims, x.dims

    def compute(self, *operands: Value) -> Value:
        return self._perhaps_dropped(*operands) if self.may_train else self._unchanged(operands[0])

    def _unchanged(self, x: Array) -> list[Array]:
        if self.output_count == 1:
            return [x]
        is_kept = self.version >= 12  # before, the mask was unspecified, and ONNX Runtime gives zeros
        return [x, np.full(x.shape, is_kept, bool if self.version >= 10 else x.dtype)]

    def _perhaps_dropped(self, context: RunContext, x: Array, ratio: Array | None, is_training: Array) -> list[Array]:
        share = 0.5 if ratio is None else float(ratio.item())
        if not is_training.item() or not share:
            return self._unchanged(x)
        if not 0 <= share < 1:
            raise ValueError(f"its ratio must be at least 0 and below 1, but is {share}")
        seed = None if self.seed is None else self.seed % (1 << 64)
        generator = context.own_state(self.node, lambda: np.random.default_rng(seed))
        stays = np.asarray(generator.random(x.shape) >= share)
        return [np.asarray(x * stays / (1 - share), x.dtype), stays]


def _is_zero(operand: Fact) -> bool:
    value = operand.value
    return value is not None and value.size == 1 and not value.item()
