"""Reductions, scans and searches along axes."""

from __future__ import annotations

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp, register_families
from workbench.dialects.onnx.registry import op
from workbench.families import reductions as family
from workbench.graph import UNKNOWN, Array
from workbench.kernels.reductions import axes as reductions
from workbench.kernels.reductions.axes import Axes
from workbench.kernels.reductions.summation import summed
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.fact import Fact
from workbench.ops.registry import variant
from workbench.ops.rules import axis_of, fresh, replaced


def _in_floats(function: Kernel) -> Kernel:
    """A reduction of floats, made to take integers too."""

    def reduction(x: Array, axes: Axes, keep_dims: bool) -> Value:
        if x.dtype.kind == "f":
            return function(x, axes, keep_dims)
        return function(x.astype(np.float64), axes, keep_dims).astype(x.dtype)

    return reduction


def _summing(term: Kernel) -> Kernel:
    return lambda x, axes, keep_dims: summed(np.asarray(term(x)), axes, keep_dims)


def _log_sum(x: Array, axes: Axes, keep_dims: bool) -> Value:
    return np.log(summed(x, axes, keep_dims))


def _log_sum_exp(x: Array, axes: Axes, keep_dims: bool) -> Value:
    largest = reductions.max_over(x, axes, keep_dims=True)
    shift = np.where(np.isfinite(largest), largest, 0)
    result = _log_sum(np.asarray(np.exp(x - shift)), axes, keep_dims=True) + shift
    return result if keep_dims else result.squeeze(axes)


def _mean(x: Array, axes: Axes, keep_dims: bool) -> Value:
    """The mean of nothing is 0, as in ONNX Runtime."""
    return (reductions.mean_over if x.size else summed)(x, axes, keep_dims)


def _reduction(function: Kernel) -> type[family.Reduction]:
    return variant(family.Reduction, function=function, keeps_one_element=False)


register_families(
    {
        "ReduceSum": family.SUM,
        "ReduceProd": family.PRODUCT,
        "ReduceMax": family.LARGEST,
        "ReduceMin": family.SMALLEST,
        "ReduceMean": variant(family.MEAN, function=_mean),
        "ReduceL1": _reduction(_summing(np.abs)),
        "ReduceSumSquare": _reduction(_summing(np.square)),
        "ReduceL2": _reduction(_in_floats(reductions.norm_over)),
        "ReduceLogSum": _reduction(_in_floats(_log_sum)),
        "ReduceLogSumExp": _reduction(_in_floats(_log_sum_exp)),
    },
    attribute_operands={"axes": 1},
    attribute_settings={"keepdims": "keeps_axes", "noop_with_empty_axes": "no_axes_mean_none"},
    no_axes_mean_none=False,
    may_repeat_axes=True,
)


def _search(find: Kernel) -> type[family.ArgExtreme]:
    def function(x: Array, axis: int) -> Value:
        others = replaced(x.shape, axis, ())
        return np.zeros(others, np.int64) if 0 in others else find(x, axis)  # even if the axis is empty

    return variant(family.ArgExtreme, function=function)


register_families(
    {"ArgMax": _search(np.argmax), "ArgMin": _search(np.argmin)},
    attribute_operands={"axis": 1},
    attribute_settings={"keepdims": "keeps_axis", "select_last_index": "prefers_last"},
)
register_families(
    {"CumSum": family.RUNNING_SUM, "CumProd": family.RUNNING_PRODUCT, "LogCumSumExp": family.RUNNING_LOG_SUM},
    attribute_operands={"axis": 1},
    attribute_settings={"exclusive": "leaves_out_own", "reverse": "is_backwards"},
)
register_families(
    {"TopK": family.TopK}, attribute_operands={"k": 1}, attribute_settings={"axis": "axis", "largest": "takes_largest"}
)


@op("Unique")
class Unique(OnnxOp):
    category = Category.REDUCE
    data_dependent = True
    in_float32 = True
    axis: int | None = None
    sorted: int

    def shapes(self, x: Fact) -> Inferred:
        count = fresh()
        if self.axis is None:
            return [count], [count], [x.size], [count]
        if x.dims is None:
            return None, [count], [UNKNOWN], [count]
        axis = axis_of(self.axis, len(x.dims))
        return replaced(x.dims, axis, [count]), [count], [x.dims[axis]], [count]

    def compute(self, x: Array) -> Value:
        x, axis = (x.reshape(-1), 0) if self.axis is None else (x, axis_of(self.axis, x.ndim))
        keys = np.unique(x.ravel(), return_inverse=True)[1].reshape(x.shape)  # numpy cannot compare rows of strings
        _, first, places, counts = np.unique(keys, True, True, True, axis if x.ndim > 1 else None)
        order = np.arange(len(first)) if self.sorted else np.argsort(first)
        return x.take(first[order], axis), first[order], np.argsort(order)[places.ravel()], counts[order]
