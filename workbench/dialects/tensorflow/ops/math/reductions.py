"""Reductions and scans along axes."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_families, register_variant
from workbench.families import reductions
from workbench.graph import Array
from workbench.kernels.arrays import narrowed, widened
from workbench.kernels.reductions.axes import (
    arg_max,
    arg_min,
)
from workbench.kernels.reductions.summation import summed
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.registry import variant

register_families(
    {
        "Sum": reductions.SUM,
        "Mean": reductions.MEAN,
        "Prod": reductions.PRODUCT,
        "Max": reductions.LARGEST,
        "Min": reductions.SMALLEST,
        "All": reductions.ALL,
        "Any": reductions.ANY,
        "EuclideanNorm": reductions.NORM,
    },
    attribute_settings={"keep_dims": "keeps_axes"},
    host_memory=("reduction_indices",),
)
register_families(
    {
        "ArgMax": variant(reductions.ArgExtreme, function=arg_max),
        "ArgMin": variant(reductions.ArgExtreme, function=arg_min),
    },
    scalar_operands=(1,),
    host_memory=("dimension",),
)
register_families(
    {
        "Cumsum": reductions.RUNNING_SUM,
        "Cumprod": reductions.RUNNING_PRODUCT,
        "CumulativeLogsumexp": reductions.RUNNING_LOG_SUM,
    },
    attribute_settings={"exclusive": "leaves_out_own", "reverse": "is_backwards"},
    scalar_operands=(1,),
    host_memory=("axis",),
)
register_variant(reductions.TopK, "TopK TopKV2", attribute_operands={"k": 1}, scalar_operands=(1,), host_memory=("k",))


@op("L2Loss")
class L2Loss(Op):
    category = Category.REDUCE
    allocates = True

    def infer(self, x: Fact) -> Inferred:
        return ()

    def run(self, x: Array) -> Value:
        return narrowed(summed(np.square(widened(x)), tuple(range(x.ndim))) / 2, x)
