"""The ops into which TensorFlow's optimizer fuses a product with a bias or a batch norm, and an activation,
and those into which `optimize_for_inference` fuses a convolution with the padding and resizing before it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import one_of
from workbench.dialects.tensorflow.ops.math.products import MatMul
from workbench.dialects.tensorflow.ops.nn.convolution import Convolution
from workbench.dialects.tensorflow.registry import op, standalone
from workbench.graph import Array
from workbench.kernels.arrays import narrowed
from workbench.kernels.elementwise.activations import elu, gelu, gelu_by_tanh, leaky_relu, relu, relu6, sigmoid
from workbench.ops.base import Inferred, Kernel, Op, Value
from workbench.ops.fact import Fact

_ACTIVATIONS: dict[str, Kernel] = {
    "Relu": relu,
    "Relu6": relu6,
    "Elu": elu,
    "Tanh": np.tanh,
    "Sigmoid": sigmoid,
    "GeluExact": gelu,
    "GeluApproximate": gelu_by_tanh,
}


def _finished(fused: Op, product: Array, arguments: Sequence[Array]) -> Array:
    """The product after each step of `fused_ops`, which take their arguments in turn."""
    y = product
    channels_first = fused.attrs.get("data_format") == "NCHW"
    rest = [a[:, None, None] if channels_first and a.ndim == 1 else a for a in arguments]
    for name in fused.attrs["fused_ops"]:
        if name in ("BiasAdd", "Add"):
            y = y + rest.pop(0)
        elif name == "FusedBatchNorm":
            scale, offset, mean, variance, *rest = rest
            y = (y - mean) * (scale / np.sqrt(variance + fused.attrs["epsilon"])) + offset
        elif name == "LeakyRelu":
            y = leaky_relu(y, fused.attrs["leakyrelu_alpha"])
        elif name in _ACTIVATIONS:
            y = _ACTIVATIONS[name](y)
        else:
            raise ValueError(f"fusing {name!r} is not supported")
    return y


@op("_FusedConv2D")
class FusedConv2D(Convolution):
    filter_format: str

    def setup(self) -> None:
        one_of(self.filter_format, ("HWIO",), "filter_format")
        super().setup()

    def shapes(self, x: Fact, filters: Fact, *_: Any) -> Inferred:
        return self.convolved_dims(x, filters)

    def compute(self, x: Array, filters: Array, *arguments: Any) -> Value:
        return _finished(self, self.convolved(x, filters), arguments)


@op("_FusedMatMul")
class FusedMatMul(MatMul):
    def compute(self, a: Array, b: Array, *arguments: Array) -> Value:
        return _finished(self, super().compute(a, b), arguments)


@op("FusedPadConv2D")
class PaddedConv2D(Convolution):
    filters_at = -1
    mode: str

    def setup(self) -> None:
        super().setup()
        self.pad = standalone("MirrorPad", mode=self.mode)

    def shapes(self, x: Fact, *rest: Any) -> Inferred:
        paddings, filters = rest
        return self.convolved_dims(Fact(x.dtype, self.pad.infer(x, paddings)), filters)

    def compute(self, x: Array, *rest: Any) -> Value:
        paddings, filters = rest
        return self.convolved(self.pad.run(x, paddings), filters)


@op("FusedResizeAndPadConv2D")
class ResizedConv2D(PaddedConv2D):
    resize_align_corners: bool

    def setup(self) -> None:
        super().setup()
        self.resize = standalone("ResizeBilinear", align_corners=self.resize_align_corners)

    def shapes(self, x: Fact, *rest: Any) -> Inferred:
        size, paddings, filters = rest
        return super().shapes(Fact(x.dtype, self.resize.infer(x, size)), paddings, filters)

    def compute(self, x: Array, *rest: Any) -> Value:
        size, paddings, filters = rest
        return super().compute(narrowed(self.resize.run(x, size), x), paddings, filters)
