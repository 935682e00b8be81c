"""Elementwise ops, and the changes of a tensor's type."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tflite.ops.forms import RANGES, ByTable, OnCodes, OnReals, register
from workbench.dialects.tflite.registry import op, register_families
from workbench.families import casts, functions, searching
from workbench.families.elementwise import Elementwise, elementwise
from workbench.graph import Array, DType
from workbench.kernels.arrays import round_half_away, widened
from workbench.kernels.elementwise import activations
from workbench.kernels.quantized.fixed_point import Multiplier
from workbench.kernels.quantized.functions import hard_swish_steps
from workbench.kernels.quantized.pairs import looked_up, suits_a_table, table_of_pairs
from workbench.kernels.quantized.tables import interpolated, sigmoid_codes, table_of, tanh_codes
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.fact import Fact
from workbench.ops.operands import OperandOp
from workbench.ops.registry import variant

_LARGEST = np.finfo(np.float32).max


class _OfTwoCodes(OnCodes):
    def prepared(self, *operands: Any, **_: Any) -> Kernel:
        """Large operands of bytes are looked up in a table, which is made in the first run."""
        if not self.elementwise:
            return self.compute
        table = cache(partial(table_of_pairs, self.compute))
        return lambda a, b: looked_up(table(a.dtype, b.dtype), a, b) if suits_a_table(a, b) else self.compute(a, b)


class _Aligned(_OfTwoCodes):
    """Brings two operands to twice the larger of their scales, with bits to spare below the point."""

    @property
    def spare_bits(self) -> int:
        return 15 if self.result.dtype == "int16" else 20

    @cached_property
    def common_scale(self) -> float:
        return 2 * float(max(self.scale(0), self.scale(1)))

    @cached_property
    def _multipliers(self) -> list[Multiplier]:
        return [Multiplier.of(float(self.scale(position)) / self.common_scale) for position in (0, 1)]

    def aligned(self, position: int, codes: Array) -> Value:
        return self._multipliers[position].times(self.steps(position, codes) << self.spare_bits)


class SumOfCodes(_Aligned):
    @cached_property
    def _to_result(self) -> Multiplier:
        return Multiplier.of(self.common_scale / (2**self.spare_bits * float(self.scale())))

    def compute(self, a: Array, b: Array) -> Value:
        total = super(OnCodes, self).compute(self.aligned(0, a), self.aligned(1, b))
        return self.from_steps(self._to_result.times(total))


class SquaredDifferenceOfCodes(_Aligned):
    @property
    def spare_bits(self) -> int:
        return 0 if self.result.dtype == "int16" else 7

    def compute(self, a: Array, b: Array) -> Value:
        to_result = Multiplier.of(self.common_scale**2 / (4**self.spare_bits * float(self.scale())))
        return self.from_steps(to_result.times(np.square(self.aligned(0, a) - self.aligned(1, b))))


class ProductOfCodes(_OfTwoCodes):
    @cached_property
    def _to_result(self) -> Multiplier:
        return Multiplier.of(float(self.scale(0)) * float(self.scale(1)) / float(self.scale()))

    def compute(self, a: Array, b: Array) -> Value:
        return self.from_steps(self._to_result.times(self.steps(0, a) * self.steps(1, b)))


class ComparisonOfCodes(OnCodes):
    """Compares the real numbers in steps of 1/256."""

    def compute(self, a: Array, b: Array) -> Value:
        sides = [Multiplier.of(self.scale(at)).times(self.steps(at, codes) << 8) for at, codes in enumerate((a, b))]
        return super().compute(*sides)


class ClipOfCodes(ByTable):
    limits: ClassVar[tuple[float, float]]

    def setup(self) -> None:
        super().setup()
        self.range = self.limits

    def on_codes(self, *operands: Array) -> Array:
        return self.from_steps(self.rescaling.times(self.steps(0, *operands)))


class AbsoluteOfCodes(ByTable):
    def on_codes(self, *operands: Array) -> Array:
        return self.from_steps(self.rescaling.times(np.abs(self.steps(0, *operands))))


class Squashing(OnReals):
    on_16_bits: ClassVar[Callable[[Array, float], Array]]

    def on_codes(self, *operands: Array) -> Array:
        if self.result.dtype != "int16":
            return super().on_codes(*operands)
        return self.clamped(type(self).on_16_bits(operands[0], float(self.scale(0))))


class LeakyReluOfCodes(ByTable):
    def on_codes(self, *operands: Array) -> Array:
        steps = self.steps(0, operands[0])
        slope = np.float32(self.attrs["alpha"])
        below: Array = Multiplier.of(self.scale(0) * abs(slope) / self.scale()).times(steps) * int(np.sign(slope))
        above = self.rescaling.times(steps)
        return self.from_steps(np.where(steps < 0, below, above))


class PreluOfCodes(OnCodes):
    def compute(self, x: Array, slopes: Array) -> Value:
        steps = self.steps(0, x)
        to_result = Multiplier.of(self.scale(0) * self.scale(1) / self.scale())
        below: Array = to_result.times(steps * self.steps(1, slopes))
        above = Multiplier.of(self.scale(0) / self.scale()).times(steps)
        return self.from_steps(np.where(steps < 0, below, above))


class HardSwishOfCodes(ByTable):
    def on_codes(self, *operands: Array) -> Array:
        return self.from_steps(hard_swish_steps(self.steps(0, operands[0]), self.scale(0), self.scale()))


class Interpolated(OnReals):
    """With 16 bits it follows a table. A function of positive numbers gives the code `at_or_below_zero` for others."""

    at_or_below_zero: ClassVar[int] = 0

    def on_reals(self, *operands: Array) -> Array:
        """Rounded correctly, as by the C library. numpy's own functions of float32 may be off in the last bit."""
        return super().on_reals(operands[0].astype(np.float64)).astype(np.float32)

    @cached_property
    def _entries(self) -> Array:
        def function(x: Array) -> Value:
            values = self.on_reals(x)
            return np.where(x > 0, values, self.at_or_below_zero * self.scale()) if self.at_or_below_zero else values

        return table_of(function, self.scale(0), self.quantization(0).zero_points[0], self.scale())

    def on_codes(self, *operands: Array) -> Array:
        if self.result.dtype != "int16":
            return super().on_codes(*operands)
        return self.clamped(interpolated(self._entries, operands[0]))


class InverseRootOfCodes(Interpolated):
    at_or_below_zero = 32767
    on_reals = OnReals.on_reals

    def on_codes(self, *operands: Array) -> Array:
        if self.result.dtype == "int16":
            return super().on_codes(*operands)
        steps = np.maximum(self.steps(0, *operands), 0)
        roots = Multiplier.of_inverse_root(steps).doubled(20).times(np.ones_like(steps))
        to_result = Multiplier.of(1 / float(np.sqrt(self.scale(0)) * self.scale())).doubled(-20)
        return self.from_steps(np.where(steps, to_result.times(roots), self.at_or_below_zero))


def _finite(family: type[Elementwise]) -> type[Elementwise]:
    """LiteRT holds the results of arithmetic to the range of an activation, which by default is that of float32."""

    def function(a: Array, b: Array, out: Array | None = None) -> Value:
        result = np.asarray(family.function(a, b, out=out))
        return result.clip(-_LARGEST, _LARGEST, out=result) if result.dtype == np.float32 else result

    return variant(family, function=function, on_integers=family.on_integers or family.function, on_scalars=None)


class Gelu(Elementwise):
    effort = 30
    approximate: bool

    def function(self, x: Array) -> Value:
        return activations.gelu_by_tanh(x) if self.approximate else activations.gelu(x)


_CLIPS = {
    "RELU": (functions.RELU, RANGES["RELU"]),
    "RELU6": (functions.RELU6, RANGES["RELU6"]),
    "RELU_N1_TO_1": (elementwise(lambda x: np.clip(x, -1, 1), is_idempotent=True), (-1, 1)),
    "RELU_0_TO_1": (elementwise(lambda x: np.clip(x, 0, 1), is_idempotent=True), (0, 1)),
}
_FEW_AXES: dict[str, Any] = {"most_broadcast_axes": 4}

for _name, (_family, _limits) in _CLIPS.items():
    register({_name: _family}, variant(ClipOfCodes, limits=_limits))
register({"ADD": _finite(functions.ADD), "SUB": _finite(functions.SUBTRACT)}, SumOfCodes, **_FEW_AXES)
register({"MUL": _finite(functions.MULTIPLY)}, ProductOfCodes, **_FEW_AXES)
register({"SQUARED_DIFFERENCE": functions.SQUARED_DIFFERENCE}, SquaredDifferenceOfCodes, **_FEW_AXES)
register({"LEAKY_RELU": functions.LeakyRelu}, LeakyReluOfCodes, attribute_settings={"alpha": "slope"})
register({"PRELU": functions.PARAMETRIC_RELU}, PreluOfCodes, **_FEW_AXES)
register({"EXP": functions.EXP, "GELU": Gelu}, Interpolated)
register({"LOG": functions.LOG}, variant(Interpolated, at_or_below_zero=-32768))
register({"RSQRT": functions.INVERSE_SQUARE_ROOT}, InverseRootOfCodes)
register({"ABS": functions.ABSOLUTE}, AbsoluteOfCodes)
register({"TANH": functions.TANH}, variant(Squashing, on_16_bits=tanh_codes))
register({"LOGISTIC": functions.SIGMOID}, variant(Squashing, on_16_bits=sigmoid_codes))
register({"HARD_SWISH": elementwise(lambda x: x * activations.relu6(x + 3) / 6, effort=4)}, HardSwishOfCodes)
register(
    {
        "LESS": functions.LESS,
        "LESS_EQUAL": functions.LESS_OR_EQUAL,
        "GREATER": functions.GREATER,
        "GREATER_EQUAL": functions.GREATER_OR_EQUAL,
        "EQUAL": functions.Equal,
        "NOT_EQUAL": variant(functions.Equal, function=np.not_equal, operator="!="),
    },
    ComparisonOfCodes,
    **_FEW_AXES,
)
register(
    {
        "ADD_N": elementwise(np.add, operator.add, takes_any_number=True, broadcasts=False),
        "DIV": _finite(functions.Divide),
        "FLOOR_DIV": functions.FLOOR_DIVIDE,
        "FLOOR_MOD": functions.FLOORED_REMAINDER,
        "POW": functions.POWER,
        "ATAN2": variant(functions.ARCTAN2, broadcasts=False),
        "NEG": functions.NEGATE,
        "SIGN": functions.SIGN,
        "FLOOR": functions.FLOOR,
        "CEIL": functions.CEILING,
        "ROUND": functions.ROUND,
        "SQUARE": functions.SQUARE,
        "SQRT": functions.SQUARE_ROOT,
        "SIN": functions.SIN,
        "COS": functions.COS,
        "ELU": functions.Elu,
        "REAL": elementwise(lambda x: np.array(x.real)),
        "IMAG": elementwise(lambda x: np.array(x.imag)),
        "COMPLEX_ABS": elementwise(lambda x: np.abs(x)),
    },
    **_FEW_AXES,
)
register_families(
    {
        "MAXIMUM": functions.MAXIMUM,
        "MINIMUM": functions.MINIMUM,
        "SELECT_V2": functions.SELECT,
        "LOGICAL_AND": functions.AND,
        "LOGICAL_OR": functions.OR,
        "LOGICAL_NOT": functions.NOT,
        "BITWISE_XOR": functions.BITWISE_XOR,
        "RIGHT_SHIFT": functions.SHIFT_RIGHT,
    },
    **_FEW_AXES,
)
register_families({"SELECT": functions.SelectRows, "BITCAST": casts.Bitcast, "BUCKETIZE": searching.Bucketize})
register_families({"DEQUANTIZE": casts.Dequantize})


@op("CAST")
class Cast(casts.Cast):
    def converted(self, x: Array, dtype: DType) -> Array:
        return widened(x.real if x.dtype.kind == "c" and not dtype.is_complex else x).astype(dtype.numpy)


@op("DENSIFY")
class Densify(casts.Dequantize):
    """A sparse constant is dense here already. As for any weight that is stored small, a saved file keeps this op."""

    def compute(self, x: Array) -> Value:
        return x.copy()


class Quantize(OperandOp):
    category = Category.MATH
    allocates = True
    elementwise = True

    def shapes(self, x: Fact) -> Inferred:
        return x.dims

    def compute(self, *operands: Any, **_: Any) -> Value:
        raise ValueError("its result has no scale")


class QuantizeToCodes(ByTable):
    """From floats, or from the codes of another scale."""

    def on_codes(self, *operands: Array) -> Array:
        (x,) = operands
        if self.types[0].quantization is not None:
            return self.from_steps(self.rescaling.times(self.steps(0, x)))
        scales, zero_points = self.quantization().along(np.ndim(x))
        steps = np.nan_to_num(x / scales.astype(np.float32), nan=-np.inf).clip(-(2**31), 2**31)
        return self.clamped(round_half_away(steps).astype(np.int64) + zero_points)


register({"QUANTIZE": Quantize}, QuantizeToCodes)
