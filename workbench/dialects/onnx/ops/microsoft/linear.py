"""The QLinear ops: each takes codes, does what an op of the standard does to the real numbers, and gives codes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from itertools import zip_longest
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.onnx.ops.microsoft.common import FLOAT32, padded_operands, runtime_op, standard_part
from workbench.dialects.onnx.ops.nn.common import single_number
from workbench.dialects.onnx.ops.quantized.linear import GivesCodes
from workbench.dialects.onnx.registry import register_variant
from workbench.graph import Array, DType
from workbench.kernels.quantized.linear import Addend, dequantized, quantized, sum_in_steps
from workbench.kernels.quantized.pairs import looked_up, suits_a_table, table_of_pairs
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.fact import Fact

_OPSET = 13


class QLinear(GivesCodes):
    """Each tensor of codes is followed by its scale and its zero point. Those of the result come last."""

    category = Category.MATH
    allocates = True
    code_operands: ClassVar[tuple[int, ...]] = (0,)
    real_op: ClassVar[str]
    """The op of the standard. It gets the node's attributes."""

    def setup(self) -> None:
        self.real = standard_part(self, self.real_op, _OPSET, [FLOAT32] * len(self.codes_at), **self.node.attrs)

    @property
    def codes_at(self) -> Sequence[int]:
        return self.code_operands

    @property
    def result_scale_at(self) -> int:
        return self.codes_at[-1] + 3

    def is_setting(self, position: int) -> bool:
        return not self.takes_codes_at(position) and self.input_dtypes[position] != "bool"

    def shapes(self, *operands: Any) -> Inferred:
        return self.real.infer(*(Fact(FLOAT32, operands[position].dims) for position in self.codes_at))

    def compute(self, *operands: Any, **_: Any) -> Value:
        given = padded_operands(operands, self.result_scale_at + 2)
        scale, zero = _terms(*given[self.result_scale_at : self.result_scale_at + 2])
        return quantized(self.in_steps(self.real_result(given), scale), zero, DType.of(given[self.codes_at[0]].dtype))

    def real_operands(self, operands: Sequence[Any]) -> list[Array]:
        return [dequantized(operands[at], *_terms(operands[at + 1], operands[at + 2])) for at in self.codes_at]

    def real_result(self, operands: Sequence[Any]) -> Value:
        reals = self.real_operands(operands)
        self.real.infer(*map(Fact.of, reals))
        return self.real.run(*reals)

    def in_steps(self, real: Array, scale: Array) -> Array:
        return np.asarray(real / scale)


def _terms(scale: Array, zero: Array | None) -> tuple[Array, Array | None]:
    return single_number("scale", scale), None if zero is None else single_number("zero point", zero)


register_variant(QLinear, "com.microsoft.QLinearMul", real_op="Mul", code_operands=(0, 3))
register_variant(QLinear, "com.microsoft.QLinearSigmoid", real_op="Sigmoid")
register_variant(QLinear, "com.microsoft.QLinearLeakyRelu", real_op="LeakyRelu")
register_variant(QLinear, "com.microsoft.QLinearReduceMean", real_op="ReduceMean", category=Category.REDUCE)


@runtime_op("QLinearAdd")
class QLinearAdd(QLinear):
    """It rounds in ONNX Runtime's order. A tensor and its sum with a constant often share a scale, so ties abound."""

    code_operands = (0, 3)
    real_op = "Add"

    def compute(self, *operands: Any, **_: Any) -> Value:
        self.checked(*operands)
        a, b = operands[0], operands[3]
        return _sum(operands, a, b, is_reversed=_repeats_along_rows(a, b))

    def prepared(self, *operands: Any, **_: Any) -> Kernel:
        terms = [operand for position, operand in enumerate(operands) if position not in self.code_operands]
        if any(term is not None and term.value is None for term in terms):
            return self.compute
        add = partial(_sum, [operand and operand.value for operand in operands], is_reversed=False)
        table = cache(partial(table_of_pairs, add))

        def kernel(*values: Any) -> Value:
            a, b = values[0], values[3]
            return looked_up(table(a.dtype, b.dtype), a, b) if suits_a_table(a, b) else self.compute(*values)

        return kernel


def _sum(operands: Sequence[Any], a: Array, b: Array, *, is_reversed: bool) -> Array:
    """Of the operands it takes the scales and the zero points."""
    _, a_scale, a_zero, _, b_scale, b_zero, scale, zero = padded_operands(operands, 8)
    addends = [Addend(a, *_terms(a_scale, a_zero)), Addend(b, *_terms(b_scale, b_zero))]
    first, second = reversed(addends) if is_reversed else addends
    return quantized(sum_in_steps(first, second, *_terms(scale, zero)), None, DType.of(a.dtype))


def _repeats_along_rows(a: Array, b: Array) -> bool:
    """Whether `a` is the one that is broadcast, along the last axis on which either has several elements."""
    sizes = zip_longest(reversed(a.shape), reversed(b.shape), fillvalue=1)
    return next((own == 1 for own, other in sizes if (own, other) != (1, 1)), True)


@runtime_op("QLinearWhere")
class QLinearWhere(QLinear):
    code_operands = (1, 4)

    def setup(self) -> None:
        self.real = standard_part(self, "Where", _OPSET, [DType.named("bool"), FLOAT32, FLOAT32])

    def shapes(self, *operands: Any) -> Inferred:
        return self.real.infer(operands[0], *(Fact(FLOAT32, operands[position].dims) for position in self.codes_at))

    def real_operands(self, operands: Sequence[Any]) -> list[Array]:
        return [operands[0], *super().real_operands(operands)]


@runtime_op("QLinearConcat")
class QLinearConcat(QLinear):
    """The scale and the zero point of its result come first."""

    category = Category.GENERAL
    real_op = "Concat"
    result_scale_at = 0

    def setup(self) -> None:
        if len(self.input_dtypes) % 3 != 2 or self.ports.absent_inputs:
            raise ValueError("each tensor that it joins needs a scale and a zero point")
        if len({self.input_dtypes[position] for position in (1, *self.codes_at)} - {None}) > 1:
            raise ValueError("the tensors that it joins must have the type of its Y_zero_point")
        super().setup()

    @property
    def codes_at(self) -> Sequence[int]:
        return range(2, len(self.input_dtypes), 3)

    def takes_codes_at(self, position: int) -> bool:
        return position in self.codes_at


@runtime_op("QLinearSoftmax")
class QLinearSoftmax(QLinear):
    """`opset` says which Softmax it stands for."""

    category = Category.REDUCE
    axis: int
    opset: int

    def setup(self) -> None:
        self.real = standard_part(self, "Softmax", 11 if self.opset < 13 else 13, axis=self.axis)

    def in_steps(self, real: Array, scale: Array) -> Array:
        """As in ONNX Runtime, a probability of 1 is a whole number of steps."""
        return np.asarray(real * np.floor(1 / scale))
