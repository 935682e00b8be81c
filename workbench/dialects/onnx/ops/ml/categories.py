"""The ops that look categories up, and those between maps and tensors. A map is a dict."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.dialects.onnx.ops.containers import sequence_of
from workbench.dialects.onnx.ops.ml.common import MlOp, one_of
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, DType
from workbench.graph.dtypes import FLOAT32, INT64, STRING
from workbench.kernels.elementwise.casting import cast
from workbench.kernels.text.lookup import ABSENT, Index
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same

_DEFAULTS = {"O": "default_string", "i": "default_int64", "f": "default_float"}
_CAST_TO = {"TO_FLOAT": FLOAT32, "TO_STRING": STRING, "TO_INT64": INT64}


class Translation:
    """A value for each key, and one for all that is no key. Of equal keys the last counts."""

    def __init__(self, keys: Array, values: Array, default: Any) -> None:
        if len(keys) != len(values):
            raise ValueError(f"it has {len(keys)} keys, but {len(values)} values")
        self.key_dtype, self.value_dtype = DType.of(keys.dtype), DType.of(values.dtype)
        self._index = Index(keys)
        self._values = np.append(values, np.array(default, values.dtype))  # ABSENT picks the last

    def __call__(self, x: Array) -> Array:
        return self._values[self._index.positions(x.reshape(-1))].reshape(x.shape)


class Translating(MlOp):
    """Replaces each element by the one of its translations that takes the input's type."""

    def translates(self, *translations: Translation) -> None:
        self.translations = {translation.key_dtype: translation for translation in translations}
        if self.input_dtypes[0] is not None:
            self.gives(self._translation_of(self.input_dtypes[0]).value_dtype)

    def translates_both_ways(self, numbers: Array, texts: Array) -> None:
        to_text = Translation(numbers, texts, self.attrs["default_string"])
        self.translates(to_text, Translation(texts, numbers, self.attrs["default_int64"]))

    def _translation_of(self, dtype: DType) -> Translation:
        if dtype not in self.translations:
            raise ValueError(f"its keys are {' or '.join(map(str, self.translations))}, but its input is {dtype}")
        return self.translations[dtype]

    def shapes(self, x: Fact) -> Inferred:
        return x.dims

    def compute(self, x: Array) -> Value:
        return self._translation_of(DType.of(x.dtype))(x)


@op("ai.onnx.ml.CategoryMapper")
class CategoryMapper(Translating):
    def setup(self) -> None:
        self.translates_both_ways(self.listed("cats_int64s"), self.listed("cats_strings"))


@op("ai.onnx.ml.LabelEncoder")
class LabelEncoder(Translating):
    """In its first version it goes between strings and their positions. Later, of equal keys the first counts."""

    def setup(self) -> None:
        if self.version == 1:
            texts = self.listed("classes_strings")
            self.translates_both_ways(np.arange(len(texts)), texts)
            return
        keys = self.required("keys_strings", "keys_int64s", "keys_floats", "keys_tensor")
        values = self.required("values_strings", "values_int64s", "values_floats", "values_tensor")
        kind = one_of(values.dtype.kind, _DEFAULTS, "kind of values")
        default = self.sized(1, "default_tensor") if "default_tensor" in self.attrs else self.attrs[_DEFAULTS[kind]]
        if self.version < 4 and keys.dtype.kind == "f" and len(keys) == len(values):  # NaN matched nothing then
            keys, values = keys[~np.isnan(keys)], values[~np.isnan(keys)]
        self.translates(Translation(keys[::-1], values[::-1], default))


@op("ai.onnx.ml.OneHotEncoder")
class OneHotEncoder(MlOp):
    zeros: int

    def setup(self) -> None:
        categories = self.required("cats_int64s", "cats_strings")
        self.index, self.depth = Index(categories), len(categories)

    def shapes(self, x: Fact) -> Inferred:
        return None if x.dims is None else (*x.dims, self.depth)

    def compute(self, x: Array) -> Value:
        places = self.index.positions(x if x.dtype == object else np.asarray(x).astype(np.int64))
        if not self.zeros and (places == ABSENT).any():
            raise ValueError(f"{np.asarray(x)[places == ABSENT].tolist()[0]!r} is not among its categories")
        return (places[..., None] == np.arange(self.depth)).astype(np.float32)


@op("ai.onnx.ml.ZipMap")
class ZipMap(MlOp):
    """Gives a map from labels to scores for each row. A vector counts as one row."""

    allocates = False

    def setup(self) -> None:
        labels = self.required("classlabels_int64s", "classlabels_strings")
        self.labels = labels.tolist()
        self.gives(DType.holding("sequence", DType.holding("map", DType.of(labels.dtype), FLOAT32)))

    def shapes(self, x: Fact) -> Inferred:
        if x.dims is None:
            return sequence_of(UNKNOWN, ())
        if len(x.dims) not in (1, 2):
            raise ShapeError(f"it needs a row or a matrix of scores, not {x}")
        same(x.dims[-1], len(self.labels), "counts of scores and of labels")
        return sequence_of(x.dims[0] if len(x.dims) == 2 else 1, ())

    def compute(self, x: Array) -> Value:
        self.shapes(Fact.of(x))
        return [dict(zip(self.labels, row, strict=True)) for row in np.atleast_2d(x).tolist()]


@op("ai.onnx.ml.DictVectorizer")
class DictVectorizer(MlOp):
    """Gives one row, with a map's value for each word of its vocabulary. Other keys are ignored."""

    def setup(self) -> None:
        vocabulary = self.required("string_vocabulary", "int64_vocabulary")
        self.words = vocabulary.tolist()
        if self.input_dtypes[0] is not None:
            keys, values = self.input_dtypes[0].contents
            if keys is not DType.of(vocabulary.dtype):
                raise ValueError(f"its vocabulary is {DType.of(vocabulary.dtype)}, but its input's keys are {keys}")
            self.gives(values)

    def shapes(self, pairs: Fact) -> Inferred:
        return 1, len(self.words)

    def compute(self, pairs: Mapping[Any, Any]) -> Value:
        dtype = self.output_dtypes[0]
        if dtype is None:
            raise ValueError("the type of its input's values is not known; declare it in the model")
        blank = "" if dtype is STRING else 0
        return np.array([[pairs.get(word, blank) for word in self.words]], dtype.numpy)


@op("ai.onnx.ml.CastMap")
class CastMap(MlOp):
    """Gives one row of a map's values: in the order of their keys if DENSE, and at their keys if SPARSE."""

    data_dependent = True
    cast_to: str
    map_form: str
    max_map: int

    def setup(self) -> None:
        self.target = _CAST_TO[one_of(self.cast_to, _CAST_TO, "cast_to")]
        self.is_sparse = one_of(self.map_form, ("DENSE", "SPARSE"), "map_form") == "SPARSE"
        if self.is_sparse and self.max_map < 1:
            raise ValueError(f"its max_map must be 1 or more, not {self.max_map}")
        self.gives(self.target)

    def shapes(self, pairs: Fact) -> Inferred:
        return 1, self.max_map if self.is_sparse else UNKNOWN

    def _converted(self, values: list[Any]) -> Array:
        if any(isinstance(value, str) for value in values):
            return cast(np.array(values, object), self.target)
        numbers = np.array(values, np.float32)
        if self.target is STRING:
            return np.array([f"{number:f}" for number in numbers.tolist()], object)
        return cast(numbers, self.target)

    def compute(self, pairs: Mapping[int, Any]) -> Value:
        keys = sorted(key for key in pairs if not self.is_sparse or key < self.max_map)
        values = self._converted([pairs[key] for key in keys])
        if not self.is_sparse:
            return values[None]
        if keys and keys[0] < 0:
            raise ValueError(f"the key {keys[0]} is negative, so it is no position")
        row = np.full(self.max_map, "0.f" if self.target is STRING else 0, self.target.numpy)  # ONNX Runtime's filler
        row[keys] = values
        return row[None]
