"""Pools and convolutions of codes, whose channels may come last."""

from __future__ import annotations

from typing import Any

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.microsoft.common import runtime_op, standard_part
from workbench.dialects.onnx.ops.microsoft.linear import QLinear
from workbench.dialects.onnx.ops.nn.pooling import AveragePool
from workbench.dialects.onnx.ops.quantized import convolution
from workbench.dialects.onnx.registry import register_variant
from workbench.graph import Array, Quantization
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.codes import shared_quantization
from workbench.ops.fact import Fact

_POOLS_OPSET = 19


class EitherLayout(OnnxOp):
    """With `channels_last`, its first operand and its result have them last. The next base class sees them second."""

    channels_last: int = 0

    def shapes(self, x: Fact, *others: Any) -> Inferred:
        if not self.channels_last:
            return super().shapes(x, *others)
        given = x.with_min_rank(3)
        dims = super().shapes(Fact(x.dtype, given and (given[0], given[-1], *given[1:-1])), *others)
        return dims and (dims[0], *dims[2:], dims[1])

    def compute(self, x: Array, *others: Any, **settings: Any) -> Value:
        self.checked(x, *others)
        if not self.channels_last:
            return super().compute(x, *others, **settings)
        return np.moveaxis(super().compute(np.moveaxis(x, -1, 1), *others, **settings), 1, -1)


@runtime_op("QLinearConv")
class QLinearConv(EitherLayout, convolution.QLinearConv):
    pass


@runtime_op("QLinearAveragePool")
class QLinearPool(EitherLayout, QLinear):
    category = Category.REDUCE
    real_op = "AveragePool"

    def setup(self) -> None:
        attrs = {name: value for name, value in self.node.attrs.items() if name != "channels_last"}
        self.real = standard_part(self, self.real_op, _POOLS_OPSET, **attrs)
        if isinstance(self.real, AveragePool):
            self.real.counts_overhang = True


register_variant(QLinearPool, "com.microsoft.QLinearGlobalAveragePool", real_op="GlobalAveragePool")


class _MaxPool(OnnxOp):
    category = Category.REDUCE
    allocates = True

    def setup(self) -> None:
        self.pool = standard_part(self, "MaxPool", _POOLS_OPSET, self.input_dtypes, **self.node.attrs)

    def shapes(self, x: Fact, *_: Any) -> Inferred:
        return self.pool.infer(x)

    def compute(self, x: Array, *_: Any) -> Value:
        return self.pool.run(x)


@runtime_op("NhwcMaxPool")
class NhwcMaxPool(EitherLayout, _MaxPool):
    channels_last = 1

    def result_quantization(self, *inputs: Fact) -> Quantization | None:
        return shared_quantization(inputs[:1])
