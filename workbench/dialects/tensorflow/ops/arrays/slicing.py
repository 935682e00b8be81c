"""Slices."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families import slicing
from workbench.graph import Array
from workbench.kernels.arrays import zeros
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import dims_from, same_dims


class _Strided(slicing.Strided):
    host_memory = ("begin", "end", "strides")


@op("StridedSliceGrad")
class StridedSliceGrad(_Strided):
    allocates = True

    def infer(self, shape: Fact, *rest: Fact) -> Inferred:
        return dims_from(shape)

    def run(self, shape: Array, begin: Array, end: Array, strides: Array, dy: Array) -> Value:
        result = zeros(shape.tolist(), dy.dtype)
        part = result[self.index_of(begin, end, strides)]
        same_dims(part.shape, dy.shape, what="slice's and gradient's shapes")
        part[...] = dy
        return result


@op("TensorStridedSliceUpdate")
class TensorStridedSliceUpdate(_Strided):
    allocates = True

    def infer(self, x: Fact, *rest: Fact) -> Inferred:
        return x.dims

    def run(self, x: Array, begin: Array, end: Array, strides: Array, value: Array) -> Value:
        result = np.array(x)
        result[self.index_of(begin, end, strides)] = value
        return result


register_variant(slicing.StridedSlice, "StridedSlice", host_memory=_Strided.host_memory)
register_variant(slicing.Slice, "Slice", host_memory=("begin", "size"))
