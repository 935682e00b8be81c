"""The ops that scale, fill in, pick and join numeric features. These lie along the last axis."""

from __future__ import annotations

import math

import numpy as np

from workbench.dialects.onnx.ops.ml.common import MlOp, one_of
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import same


def _with_features(x: Fact, count: int) -> Dims | None:
    """The dims of an input for which there are so many parameters: one for each feature, or one for all."""
    dims = x.with_min_rank(1)
    if dims is None or count == 1:
        return dims
    return (*dims[:-1], same(dims[-1], count, "input's and its own counts of features"))


@op("ai.onnx.ml.Scaler")
class Scaler(MlOp):
    category = Category.MATH

    def setup(self) -> None:
        self.scales = self.required("scale")
        self.offsets = self.sized(len(self.scales), "offset", default=0)

    def shapes(self, x: Fact) -> Inferred:
        return _with_features(x, len(self.scales))

    def compute(self, x: Array) -> Value:
        self.shapes(Fact.of(x))
        values = x if x.dtype.kind == "f" else x.astype(np.float32)
        return ((values - self.offsets) * self.scales).astype(np.float32, copy=False)


@op("ai.onnx.ml.Imputer")
class Imputer(MlOp):
    category = Category.MATH
    replaced_value_float: float
    replaced_value_int64: int

    def setup(self) -> None:
        self.fillers = self.required("imputed_value_floats", "imputed_value_int64s")

    def shapes(self, x: Fact) -> Inferred:
        return _with_features(x, len(self.fillers))

    def compute(self, x: Array) -> Value:
        self.shapes(Fact.of(x))
        if x.dtype.kind != self.fillers.dtype.kind:
            raise ValueError(f"it has values of {self.fillers.dtype} to put into {x.dtype}")
        missing = self.replaced_value_float if x.dtype.kind == "f" else self.replaced_value_int64
        return np.where(np.isnan(x) if math.isnan(missing) else x == missing, self.fillers.astype(x.dtype), x)


@op("ai.onnx.ml.Binarizer")
class Binarizer(MlOp):
    category = Category.MATH
    threshold: float

    def shapes(self, x: Fact) -> Inferred:
        return x.dims

    def compute(self, x: Array) -> Value:
        if np.isnan(x).any():
            raise ValueError("its input has a NaN, which is neither above nor below its threshold")
        return np.asarray(x > self.threshold, x.dtype)


@op("ai.onnx.ml.Normalizer")
class Normalizer(MlOp):
    """Divides each row by its norm, unless that is 0. MAX is the largest element, whatever its sign."""

    category = Category.REDUCE
    norm: str

    def setup(self) -> None:
        one_of(self.norm, ("MAX", "L1", "L2"), "norm")

    def shapes(self, x: Fact) -> Inferred:
        if x.rank not in (None, 1, 2):
            raise ShapeError(f"it needs a row or a matrix of features, not {x}")
        return x.dims

    def compute(self, x: Array) -> Value:
        self.shapes(Fact.of(x))
        values = x.astype(np.float64)
        if self.norm == "MAX":
            norms = values.max(-1, keepdims=True, initial=-np.inf)
        else:
            norms = np.linalg.norm(values, 1 if self.norm == "L1" else 2, -1, keepdims=True)
        return (values / np.where(norms == 0, 1, norms)).astype(np.float32)


@op("ai.onnx.ml.ArrayFeatureExtractor")
class ArrayFeatureExtractor(MlOp):
    """Picks along the last axis, by indices of any shape. A vector counts as one row."""

    def shapes(self, x: Fact, indices: Fact) -> Inferred:
        dims = x.with_min_rank(1)
        return None if dims is None else (*(dims[:-1] or [1]), indices.size)

    def compute(self, x: Array, indices: Array) -> Value:
        shape = self.shapes(Fact.of(x), Fact.of(indices))
        if (indices < 0).any():
            raise IndexError(f"its index {indices.min()} is negative")
        return x.take(indices.reshape(-1), -1).reshape(shape)


@op("ai.onnx.ml.FeatureVectorizer")
class FeatureVectorizer(MlOp):
    """Joins rows, each cut or filled with zeros to its width in `inputdimensions`. A vector counts as one row."""

    inputdimensions: tuple[int, ...]

    def setup(self) -> None:
        if (self.sized(len(self.input_dtypes), "inputdimensions") < 0).any():
            raise ValueError("none of its inputdimensions may be negative")

    def shapes(self, *xs: Fact) -> Inferred:
        rows: Size = UNKNOWN
        for x in xs:
            dims = x.with_min_rank(1)
            if dims is not None:
                rows = same(rows, 1 if len(dims) == 1 else dims[0], "inputs' counts of rows")
        return rows, sum(self.inputdimensions)

    def compute(self, *xs: Array) -> Value:
        result, start = np.zeros(self.shapes(*map(Fact.of, xs)), np.float32), 0
        for x, width in zip(xs, self.inputdimensions, strict=True):
            rows = np.atleast_2d(x)
            kept = rows.reshape(len(rows), math.prod(rows.shape[1:]))[:, :width]
            result[:, start : start + kept.shape[1]] = kept
            start += width
        return result
