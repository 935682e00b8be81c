"""A convolution or a product in one node with what comes before or after it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.math.products import Gemm
from workbench.dialects.onnx.ops.microsoft.common import runtime_op, standard_part
from workbench.dialects.onnx.ops.nn.common import check_choice
from workbench.dialects.onnx.ops.nn.convolution import Conv
from workbench.errors import ShapeError, counted, listing
from workbench.families.products import MatMul
from workbench.graph import Array, Size
from workbench.kernels.elementwise.activations import softplus
from workbench.ops.base import Inferred, Kernel, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same_dims

_SHARED: Mapping[str, tuple[str, ...]] = {
    "Relu": (),
    "Sigmoid": (),
    "Tanh": (),
    "LeakyRelu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
}
_AFTER_CONV = {**_SHARED, "Clip": ("min", "max"), "HardSwish": ()}
_AFTER_GEMM = {
    **_SHARED,
    "Softplus": (),
    "Softsign": (),
    "Celu": ("alpha",),
    "Elu": ("alpha",),
    "ThresholdedRelu": ("alpha",),
    "Selu": ("alpha", "gamma"),
    "ScaledTanh": ("alpha", "beta"),
    "ParametricSoftplus": ("alpha", "beta"),
}
"""Each activation, with the names of its parameters."""
_RETIRED: Mapping[str, Kernel] = {"ScaledTanh": np.tanh, "ParametricSoftplus": softplus}
"""Those that the standard has dropped. Each is `alpha * function(beta * x)`."""


def _activation(whole: OnnxOp, name: str, parameters: Mapping[str, float]) -> Kernel:
    if name in _RETIRED:
        return lambda x: parameters["alpha"] * _RETIRED[name](parameters["beta"] * x)
    opset = 10 if name == "Clip" else 14  # its limits were still attributes
    return standard_part(whole, name, opset, **parameters).run


@runtime_op("FusedConv")
class FusedConv(Conv):
    """`activation(conv(x, filters) + bias + addend)`."""

    activation: str = ""
    activation_params: tuple[float, ...] = ()

    def setup(self) -> None:
        super().setup()
        self.activate: Kernel = np.asarray
        if self.activation:
            check_choice("activation", self.activation, _AFTER_CONV)
            names = _AFTER_CONV[self.activation]
            if names and len(self.activation_params) != len(names):
                raise ValueError(
                    f"its activation {self.activation} needs {counted(len(names), 'item')} in activation_params"
                )
            self.activate = _activation(self, self.activation, dict(zip(names, self.activation_params, strict=False)))

    def shapes(self, x: Fact, filters: Fact, bias: Fact | None = None, addend: Fact | None = None, *_: Any) -> Inferred:
        dims = self.convolved_dims(x, filters, bias)
        return dims if addend is None else same_dims(dims, addend.dims, what="result's and addend's shapes")

    def compute(
        self, x: Array, filters: Array, bias: Array | None = None, addend: Array | None = None, *_: Any
    ) -> Value:
        result = self.convolved(x, filters, bias)
        if addend is not None:
            same_dims(result.shape, addend.shape, what="result's and addend's shapes")
            result += addend
        return self.activate(result)


@runtime_op("FusedGemm")
class FusedGemm(Gemm):
    activation: str = ""

    def setup(self) -> None:
        check_choice("activation", self.activation, _AFTER_GEMM)
        attributes = {name: f"activation_{name}" for name in _AFTER_GEMM[self.activation]}
        if missing := [attribute for attribute in attributes.values() if attribute not in self.attrs]:
            raise ValueError(f"its activation {self.activation} needs {listing(missing)}")
        parameters = {name: self.attrs[attribute] for name, attribute in attributes.items()}
        self.activate = _activation(self, self.activation, parameters)

    def compute(self, a: Array, b: Array, c: Array | None = None, *_: Any) -> Value:
        return self.activate(super().compute(a, b, c)).astype(a.dtype, copy=False)


@runtime_op("FusedMatMul")
class FusedMatMul(OnnxOp, MatMul):
    """`alpha * a @ b`. An operand whose batch is transposed has its first axis moved to just before its last."""

    attribute_settings: ClassVar = {
        "transA": "flips_a",
        "transB": "flips_b",
        "transBatchA": "moves_axis_of_a",
        "transBatchB": "moves_axis_of_b",
    }
    moves_axis_of_a = False
    moves_axis_of_b = False
    alpha: float

    def _batch_first(self, a: Fact, b: Fact) -> tuple[Fact, Fact]:
        if not (self.moves_axis_of_a or self.moves_axis_of_b):
            return a, b
        ranks = {a.rank, b.rank} - {None}
        if len(ranks) > 1 or ranks & {0, 1, 2}:
            raise ShapeError(f"to transpose a batch it needs inputs of one rank, 3 or more, but has {a} and {b}")
        return _with_moved_axis(a) if self.moves_axis_of_a else a, _with_moved_axis(b) if self.moves_axis_of_b else b

    def shapes(self, a: Fact, b: Fact, *_: Any) -> Inferred:
        return super().shapes(*self._batch_first(a, b))

    def compute(self, a: Array, b: Array, *_: Any) -> Value:
        if self.moves_axis_of_a or self.moves_axis_of_b:
            self.checked(a, b)
        left = np.moveaxis(a, 0, -2) if self.moves_axis_of_a else a
        right = np.moveaxis(b, 0, -2) if self.moves_axis_of_b else b
        result = super().compute(left, right)
        return result if self.alpha == 1 else result * self.alpha

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return super().multiply_adds(self._batch_first(*inputs), outputs)


def _with_moved_axis(x: Fact) -> Fact:
    return Fact(x.dtype, x.dims and (*x.dims[1:-1], x.dims[0], x.dims[-1]))
