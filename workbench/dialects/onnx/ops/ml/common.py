"""What the ops of ai.onnx.ml have in common: lists in attributes, rows of features, labels and scores."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.kernels.elementwise.activations import sigmoid, softmax
from workbench.kernels.elementwise.special import ndtri
from workbench.ops.base import Category
from workbench.ops.fact import Fact
from workbench.ops.rules import same

T = TypeVar("T")

TRANSFORMS = ("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT")
"""In the order in which ONNX Runtime numbers them. The specification's text has LOGISTIC and SOFTMAX the other way."""
_HELD_AS: dict[str, Any] = {"list(int)": np.int64, "list(string)": object, "floats": np.float32}
_ALL_BUT_ZERO = 1e-7


def one_of(value: T, choices: Collection[T], attribute: str) -> T:
    if value not in choices:
        raise ValueError(f"its {attribute} must be one of {', '.join(map(str, choices))}, not {value!r}")
    return value


_NOT_LEARNED = ("kernel_params", "nodes_hitrates")


class MlOp(OnnxOp):
    allocates = True

    def listed(self, *names: str) -> Array:
        """The vector in whichever of these attributes the node has. It is empty if there is none."""
        given = [name for name in names if name in self.attrs and np.size(self.attrs[name])]
        if len(given) > 1:
            raise ValueError(f"it must not have both {given[0]} and {given[1]}")
        name = given[0] if given else names[0]
        value, kind = self.attrs.get(name, ()), self.signature.attrs[name].kind
        if not isinstance(value, np.ndarray if given and kind == "tensor" else tuple | np.ndarray):
            raise ValueError(f"its attribute {name!r} must be of the kind {kind}")
        return np.asarray(value, _HELD_AS.get(kind)).reshape(-1)

    def required(self, *names: str) -> Array:
        """The same, of which there must be one."""
        vector = self.listed(*names)
        if not vector.size:
            raise ValueError(f"it needs {' or '.join(name for name in names if name in self.signature.attrs)}")
        return vector

    def sized(self, count: int, *names: str, default: Any = None) -> Array:
        """The same, which must have so many items. With a `default` for each, it may be left out."""
        vector = self.listed(*names)
        if not vector.size and default is not None:
            return np.full(count, default, vector.dtype)
        if len(vector) != count:
            raise ValueError(f"its {names[0]} must have {count} items, not {len(vector)}")
        return vector


class Model(MlOp):
    """Scores each row of a matrix of features. A vector is one row."""

    category = Category.LAYER
    feature_count = cast(Size, UNKNOWN)  # not annotated, since it is no attribute

    def setup(self) -> None:
        self.transform = one_of(self.attrs["post_transform"], TRANSFORMS, "post_transform")

    def row_count(self, x: Fact) -> Size:
        if x.dims is None:
            return UNKNOWN
        if len(x.dims) not in (1, 2):
            raise ShapeError(f"it needs a row or a matrix of features, not {x}")
        same(x.dims[-1], self.feature_count, "input's and its own counts of features")
        return x.dims[0] if len(x.dims) == 2 else 1

    def rows(self, x: Array, dtype: type = np.float32) -> Array:
        self.row_count(Fact.of(x))
        return np.atleast_2d(x).astype(dtype, copy=False)

    def class_labels(self, *names: str) -> Array:
        """A classifier's labels, whose type its first output has."""
        labels = self.required(*names)
        self.gives(DType.of(labels.dtype))
        return labels

    def transformed(self, scores: Array) -> Array:
        """The scores after `post_transform`. As in ONNX Runtime, only PROBIT changes a single column."""
        if self.transform == "PROBIT":
            return np.asarray(ndtri(scores), scores.dtype)
        if self.transform == "NONE" or scores.shape[1] == 1 or not scores.size:
            return scores
        if self.transform == "LOGISTIC":
            return np.asarray(sigmoid(scores))
        if self.transform == "SOFTMAX_ZERO":
            scores = np.where(np.abs(scores) > _ALL_BUT_ZERO, scores, -np.inf)
        return np.asarray(softmax(scores))

    def for_both_classes(self, second: Array, *, is_probability: bool) -> Array:
        """The scores of two classes, from a column with that of the second."""
        if self.transform == "PROBIT":
            raise ValueError("PROBIT of a single score for two classes is not defined")
        if self.transform == "LOGISTIC":
            return self.transformed(np.hstack([-second, second]))
        return np.hstack([1 - second if is_probability else -second, second])

    @property
    def own_weights(self) -> Sequence[Array]:
        """Its coefficients, support vectors, thresholds and leaves. ONNX's lists of floats are float32."""
        found = []
        for name, value in self.attrs.items():
            if isinstance(value, tuple) and value and isinstance(value[0], float):
                value = np.array(value, np.float32)
            if isinstance(value, np.ndarray) and value.dtype.kind == "f" and not name.startswith(_NOT_LEARNED):
                found.append(value)
        return found
