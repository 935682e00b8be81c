"""Ensembles of decision trees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from workbench.dialects.onnx.ops.ml.common import TRANSFORMS, Model, one_of
from workbench.dialects.onnx.registry import op
from workbench.graph import Array, Size
from workbench.kernels.forests import MISSING, Forest, Members, Splits, Votes
from workbench.kernels.text.lookup import ABSENT, Index, RowIndex
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Fact

_TESTS = {
    # whether it holds of a feature that is missing, below, equal and above
    "BRANCH_LEQ": (False, True, True, False),
    "BRANCH_LT": (False, True, False, False),
    "BRANCH_GTE": (False, False, True, True),
    "BRANCH_GT": (False, False, False, True),
    "BRANCH_EQ": (False, False, True, False),
    "BRANCH_NEQ": (True, True, False, True),
    "BRANCH_MEMBER": (False, False, True, False),
}
"""In the order of their numbers."""
_MEMBER = list(_TESTS).index("BRANCH_MEMBER")
_AGGREGATES: dict[str, np.ufunc] = {"AVERAGE": np.add, "SUM": np.add, "MIN": np.minimum, "MAX": np.maximum}
"""In the order of their numbers."""


class Ensemble(Model):
    def successors(self, tests: Array, if_true: Array, if_false: Array) -> Array:
        """Where each node leads, for each way in which its comparison can end."""
        holds = np.array(list(_TESTS.values()))[tests]
        holds[:, MISSING] |= self.sized(len(tests), "nodes_missing_value_tracks_true", default=0) != 0
        return np.where(holds, if_true[:, None], if_false[:, None])

    def features(self, x: Array) -> Array:
        return self.rows(x, np.float64 if x.dtype == np.float64 else np.float32)

    def aggregated(self, forest: Forest, aggregate: str, x: Array, bases: Array | None = None) -> Array:
        """As in ONNX Runtime, a target for which no leaf votes is 0, without its base value."""
        scores, has_votes = forest.scores(self.features(x), _AGGREGATES[aggregate])
        if aggregate == "AVERAGE":
            scores /= len(forest.roots)
        if bases is not None and bases.size:
            np.add(scores, bases, out=scores, where=has_votes)
        return scores

    def cost(self, x: Array) -> int:
        return len(np.atleast_2d(x)) * len(self.attrs["nodes_featureids"])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return 0


@op("ai.onnx.ml.TreeEnsemble")
class TreeEnsemble(Ensemble):
    """Lists its inner nodes and its leaves apart. In the forest, the leaves come after the others."""

    in_float32 = True
    aggregate_function: int
    post_transform: int
    n_targets: int

    def setup(self) -> None:
        self.transform = TRANSFORMS[one_of(self.post_transform, range(len(TRANSFORMS)), "post_transform")]
        number = one_of(self.aggregate_function, range(len(_AGGREGATES)), "aggregate_function")
        self.aggregate = list(_AGGREGATES)[number]
        tests, targets = self.required("nodes_modes"), self.required("leaf_targetids")
        if tests.dtype != np.uint8 or tests.max() >= len(_TESTS):
            raise ValueError(f"its nodes_modes must be uint8 and below {len(_TESTS)}")
        count, leaf_count = len(tests), len(targets)
        if_true, if_false = (self._children(side, count) for side in ("true", "false"))
        splits = Splits(
            is_leaf=np.arange(count + leaf_count) >= count,
            features=np.pad(self.sized(count, "nodes_featureids"), (0, leaf_count)),
            thresholds=np.pad(self.sized(count, "nodes_splits"), (0, leaf_count)),
            successors=np.pad(self.successors(tests, if_true, if_false), [(0, leaf_count), (0, 0)]),
            members=self._members(tests == _MEMBER),
        )
        votes = Votes(count + np.arange(leaf_count), targets, self.sized(leaf_count, "leaf_weights"))
        roots = self.required("tree_roots")
        self.forest = Forest(splits, np.where(roots < count, roots, ABSENT), votes, self.n_targets)

    def _children(self, side: str, count: int) -> Array:
        places, is_leaf = self.sized(count, f"nodes_{side}nodeids"), self.sized(count, f"nodes_{side}leafs") != 0
        is_wrong = (places < 0) | (~is_leaf & (places >= count))
        return np.where(is_wrong, ABSENT, np.where(is_leaf, places + count, places))

    def _members(self, is_tested: Array) -> Members | None:
        nodes = np.flatnonzero(is_tested)
        if not nodes.size:
            return None
        values = self.required("membership_values")
        is_end = np.isnan(values)
        set_count = is_end[:-1].sum() + 1  # the last set may do without its NaN
        if set_count != len(nodes):
            raise ValueError(f"its membership_values has {set_count} sets for {len(nodes)} nodes")
        return Members(nodes[np.cumsum(is_end)[~is_end]], values[~is_end], is_tested)

    def shapes(self, x: Fact) -> Inferred:
        return self.row_count(x), self.n_targets

    def compute(self, x: Array) -> Value:
        return self.transformed(self.aggregated(self.forest, self.aggregate, x))


class ListedEnsemble(Ensemble):
    """Names a node by its tree's number and its own. A tree's root is the first of its nodes."""

    votes_prefix: ClassVar[str]

    def read_votes(self, nodes: RowIndex) -> Votes:
        prefix = self.votes_prefix
        targets = self.required(f"{prefix}_ids")
        names = [self.sized(len(targets), f"{prefix}_{part}") for part in ("treeids", "nodeids")]
        weights = self.sized(len(targets), f"{prefix}_weights", f"{prefix}_weights_as_tensor")
        return Votes(nodes.positions(names), targets, weights)

    def read_forest(self, target_count: int) -> Forest:
        trees = self.required("nodes_treeids")
        count = len(trees)
        numbers = self.sized(count, "nodes_nodeids")
        nodes = RowIndex(np.stack([trees, numbers], 1))
        if (nodes.positions([trees, numbers]) != np.arange(count)).any():
            raise ValueError("two nodes of one of its trees have the same number")
        modes = self.sized(count, "nodes_modes")
        tests, is_leaf = Index(np.array(list(_TESTS)[:_MEMBER], object)).positions(modes), modes == "LEAF"
        if (strange := modes[(tests == ABSENT) & ~is_leaf]).size:
            raise ValueError(f"there is no mode {strange[0]!r} for a node of a tree")
        children = [nodes.positions([trees, self.sized(count, f"nodes_{side}nodeids")]) for side in ("true", "false")]
        splits = Splits(
            is_leaf=is_leaf,
            features=self.sized(count, "nodes_featureids"),
            thresholds=self.sized(count, "nodes_values", "nodes_values_as_tensor"),
            successors=self.successors(tests, *children),
        )
        roots = np.sort(np.unique(trees, return_index=True)[1])
        return Forest(splits, roots, self.read_votes(nodes), target_count)

    def read_bases(self, *counts: int) -> Array:
        """The base values, of which there may be none or so many."""
        bases = self.listed("base_values", "base_values_as_tensor")
        if bases.size and len(bases) not in counts:
            raise ValueError(f"its {len(bases)} base values do not fit the targets for which its leaves vote")
        return bases


@op("ai.onnx.ml.TreeEnsembleRegressor")
class TreeEnsembleRegressor(ListedEnsemble):
    votes_prefix = "target"
    aggregate_function: str
    n_targets: int

    def setup(self) -> None:
        super().setup()
        one_of(self.aggregate_function, _AGGREGATES, "aggregate_function")
        self.forest = self.read_forest(self.n_targets)
        self.bases = self.read_bases(self.n_targets)

    def shapes(self, x: Fact) -> Inferred:
        return self.row_count(x), self.n_targets

    def compute(self, x: Array) -> Value:
        scores = self.aggregated(self.forest, self.aggregate_function, x, self.bases)
        return self.transformed(scores).astype(np.float32, copy=False)


@op("ai.onnx.ml.TreeEnsembleClassifier")
class TreeEnsembleClassifier(ListedEnsemble):
    """If there are two classes and all votes are for one, their sum is the second's score, whichever they name.

    That score is a probability if no vote is negative, and otherwise a margin.
    """

    votes_prefix = "class"

    def setup(self) -> None:
        super().setup()
        self.labels = self.class_labels("classlabels_int64s", "classlabels_strings")
        self.forest = self.read_forest(len(self.labels))
        voted_for = np.unique(self.listed("class_ids")).tolist()
        self.only_column = voted_for[0] if len(self.labels) == 2 and len(voted_for) == 1 else None
        self.is_probability = bool((self.listed("class_weights", "class_weights_as_tensor") >= 0).all())
        base_counts = {None: [len(self.labels)], 0: [1], 1: []}[self.only_column]
        self.bases = self.read_bases(*base_counts)

    def shapes(self, x: Fact) -> Inferred:
        rows = self.row_count(x)
        return [rows], [rows, len(self.labels)]

    def compute(self, x: Array) -> Value:
        scores, has_votes = self.forest.scores(self.features(x))
        if self.bases.size:
            scores += self.bases
        if self.only_column is None:
            chosen = (scores if self.bases.size else np.where(has_votes, scores, -np.inf)).argmax(1)
        else:
            chosen = np.where(scores[:, self.only_column] > (0.5 if self.is_probability else 0), 1, 0)
        if self.only_column == 0:
            scores = self.for_both_classes(scores[:, :1], is_probability=self.is_probability)
        else:
            scores = self.transformed(scores)
        return self.labels[chosen], scores.astype(np.float32, copy=False)
