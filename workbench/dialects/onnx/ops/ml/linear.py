"""Linear models and support vector machines."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.onnx.ops.ml.common import Model, one_of
from workbench.dialects.onnx.registry import op
from workbench.graph import Array, Size
from workbench.kernels.elementwise.activations import sigmoid
from workbench.kernels.threads import matmul
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Fact

_SMALLEST_CHANCE = 1e-7
_MOST_ROUNDS = 100
_TOLERANCE = 0.005
"""These three are LIBSVM's, whose probabilities the models were fitted to."""


class Weighted(Model):
    def read_weights(self, attribute: str, count: int) -> None:
        """Sets `weights` to so many rows, each with an item for each feature."""
        flat = self.required(attribute)
        if count < 1 or len(flat) % count:
            raise ValueError(f"its {len(flat)} {attribute} do not make {count} rows")
        self.weights = flat.reshape(count, -1)
        self.feature_count = self.weights.shape[1]

    def cost(self, x: Array) -> int:
        return x.size * len(self.weights)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return self.row_count(inputs[0]) * self.weights.size


@op("ai.onnx.ml.LinearRegressor")
class LinearRegressor(Weighted):
    targets: int

    def setup(self) -> None:
        super().setup()
        self.read_weights("coefficients", self.targets)
        self.offsets = self.sized(self.targets, "intercepts", default=0)

    def shapes(self, x: Fact) -> Inferred:
        return self.row_count(x), self.targets

    def compute(self, x: Array) -> Value:
        return self.transformed(matmul(self.rows(x), self.weights.T) + self.offsets)


@op("ai.onnx.ml.LinearClassifier")
class LinearClassifier(Weighted):
    """Two classes may share one row of weights. `multi_class` tells how it was fitted, and changes nothing."""

    def setup(self) -> None:
        super().setup()
        self.labels = self.class_labels("classlabels_ints", "classlabels_strings")
        self.has_one_row = len(self.labels) == 2 and len(self.listed("intercepts")) == 1
        self.read_weights("coefficients", 1 if self.has_one_row else len(self.labels))
        self.offsets = self.sized(len(self.weights), "intercepts", default=0)

    def shapes(self, x: Fact) -> Inferred:
        rows = self.row_count(x)
        return [rows], [rows, len(self.labels)]

    def compute(self, x: Array) -> Value:
        scores = matmul(self.rows(x), self.weights.T) + self.offsets
        if self.has_one_row:
            return self.labels[np.where(scores[:, 0] > 0, 1, 0)], self.for_both_classes(scores, is_probability=True)
        return self.labels[scores.argmax(1)], self.transformed(scores)


class Machine(Weighted):
    """Its `weights` are its support vectors. If it has none it is linear, and they are its coefficients."""

    kernel_type: str

    def setup(self) -> None:
        super().setup()
        one_of(self.kernel_type, ("LINEAR", "POLY", "RBF", "SIGMOID"), "kernel_type")
        self.gamma, self.coef0, self.degree = self.sized(3, "kernel_params", default=0).tolist()

    def linear_scores(self, x: Array) -> Array:
        return np.asarray(matmul(self.rows(x), self.weights.T) + self.required("rho")[0])

    def similarities(self, x: Array) -> Array:
        """Of each row to each support vector. They are float64, in which a distance may be found from products."""
        rows, vectors = self.rows(x).astype(np.float64), self.weights.astype(np.float64)
        products: Array = matmul(rows, vectors.T)
        if self.kernel_type == "RBF":
            distances = np.square(rows).sum(1, keepdims=True) - 2 * products + np.square(vectors).sum(1)
            return np.asarray(np.exp(-self.gamma * np.maximum(distances, 0)))
        if self.kernel_type == "POLY":
            return np.asarray((self.gamma * products + self.coef0) ** self.degree)
        if self.kernel_type == "SIGMOID":
            return np.asarray(np.tanh(self.gamma * products + self.coef0))
        return products


@op("ai.onnx.ml.SVMRegressor")
class SVMRegressor(Machine):
    n_supports: int
    one_class: int

    def setup(self) -> None:
        super().setup()
        one_of(self.transform, ["NONE"], "post_transform")
        self.offset = self.required("rho")[0]
        if self.n_supports:
            self.read_weights("support_vectors", self.n_supports)
            self.duals = self.sized(self.n_supports, "coefficients")[:, None]
        else:
            self.read_weights("coefficients", 1)

    def shapes(self, x: Fact) -> Inferred:
        return self.row_count(x), 1

    def compute(self, x: Array) -> Value:
        scores = matmul(self.similarities(x), self.duals) + self.offset if self.n_supports else self.linear_scores(x)
        return (np.where(scores > 0, 1, -1) if self.one_class else scores).astype(np.float32)


@op("ai.onnx.ml.SVMClassifier")
class SVMClassifier(Machine):
    """Each pair of classes has a duel, and the class that wins most is chosen.

    Its scores are the classes' probabilities if it has `prob_a` and `prob_b`, and otherwise the duels' margins.
    """

    def setup(self) -> None:
        super().setup()
        self.labels = self.class_labels("classlabels_ints", "classlabels_strings")
        self.score_count = classes = len(self.labels)
        self.is_linear = not self.listed("vectors_per_class").any()
        if self.is_linear:
            self.read_weights("coefficients", classes)
            return
        counts = self.sized(classes, "vectors_per_class")
        if classes < 2 or (counts < 0).any():
            raise ValueError("it needs two classes or more, and no negative count of vectors")
        self.read_weights("support_vectors", int(counts.sum()))
        self.class_starts = np.cumsum(counts)[:-1]
        self.duals = self.sized((classes - 1) * len(self.weights), "coefficients").reshape(classes - 1, -1)
        duels = classes * (classes - 1) // 2
        self.offsets = self.sized(duels, "rho")
        self.firsts, self.seconds = np.triu_indices(classes, 1)
        self.has_probabilities = bool(self.listed("prob_a").size or self.listed("prob_b").size)
        if self.has_probabilities:
            self.slopes, self.shifts = self.sized(duels, "prob_a"), self.sized(duels, "prob_b")
        else:
            self.score_count = max(duels, 2)

    def shapes(self, x: Fact) -> Inferred:
        rows = self.row_count(x)
        return [rows], [rows, self.score_count]

    def _margins(self, x: Array) -> Array:
        """By how much the first class of each duel wins. A vector has a dual weight for each class but its own."""
        by_class = [np.split(matrix, self.class_starts, 1) for matrix in (self.similarities(x), self.duals)]
        sums = np.stack([matmul(similarities, duals.T) for similarities, duals in zip(*by_class, strict=True)], 1)
        margins = sums[:, self.firsts, self.seconds - 1] + sums[:, self.seconds, self.firsts] + self.offsets
        return np.asarray(margins, np.float32)

    def _table(self, of_first: Array, of_second: Array) -> Array:
        """For each row, what each class has got against each other."""
        table = np.zeros((len(of_first), len(self.labels), len(self.labels)), of_first.dtype)
        table[:, self.firsts, self.seconds] = of_first
        table[:, self.seconds, self.firsts] = of_second
        return table

    def compute(self, x: Array) -> Value:
        if self.is_linear:
            scores = self.linear_scores(x)
            return self.labels[scores.argmax(1)], self.transformed(scores)
        margins = self._margins(x)
        labels = self.labels[self._table(margins > 0, ~(margins > 0)).sum(2).argmax(1)]
        if self.has_probabilities:
            chances = np.clip(sigmoid(-margins * self.slopes - self.shifts), _SMALLEST_CHANCE, 1 - _SMALLEST_CHANCE)
            return labels, self.transformed(_coupled(self._table(chances, 1 - chances)))
        if len(self.labels) == 2:
            return labels, self.for_both_classes(margins, is_probability=self.transform != "NONE")
        return labels, self.transformed(margins)


def _coupled(chances: Array) -> Array:
    """The classes' probabilities that best explain their chances in the duels, for each row.

    This is the second method of Wu, Lin and Weng (2004): it minimizes a quadratic form, one class at a time.
    """
    rows, classes, _ = chances.shape
    form = -(chances * chances.swapaxes(1, 2)).astype(np.float64)
    form[:, range(classes), range(classes)] = np.square(chances).sum(1)
    result = np.full((rows, classes), 1 / classes)
    going = np.arange(rows)
    for _ in range(_MOST_ROUNDS):
        going = going[np.abs(_excess(form[going], result[going])).max(1) >= _TOLERANCE / classes]
        if not going.size:
            break
        forms, probabilities = form[going], result[going]
        for place in range(classes):
            probabilities[:, place] -= _excess(forms, probabilities)[:, place] / forms[:, place, place]
            probabilities /= probabilities.sum(1, keepdims=True)
        result[going] = probabilities
    return result.astype(np.float32)


def _excess(forms: Array, probabilities: Array) -> Array:
    """How far each class's slope is above the mean slope. At the minimum, none is."""
    slopes = np.einsum("nij,nj->ni", forms, probabilities)
    return np.asarray(slopes - (slopes * probabilities).sum(1, keepdims=True))
