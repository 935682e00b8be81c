"""Decision trees, walked for all rows and all trees at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from workbench.graph import Array
from workbench.kernels.text.lookup import ABSENT, Index, RowIndex

MISSING, BELOW, EQUAL, ABOVE = range(4)
"""How a feature compares with a threshold. At a node that tests for membership, a member is equal and others below."""

_WALKS_AT_ONCE = 1 << 16


class Members:
    """The sets of the nodes that test for membership, given as pairs of a node and a value."""

    def __init__(self, nodes: Array, values: Array, is_tested: Array) -> None:
        self.is_tested = is_tested
        self._values = Index(values)
        self._pairs = RowIndex(np.stack([nodes, self._values.positions(values)], 1))

    def outcomes(self, nodes: Array, values: Array) -> Array:
        is_member = self._pairs.positions([nodes, self._values.positions(values)]) != ABSENT
        return np.where(np.isnan(values), MISSING, np.where(is_member, EQUAL, BELOW))


class Splits(NamedTuple):
    """The nodes of all trees, leaves included. `successors` has a column for each way in which a comparison can end."""

    is_leaf: Array
    features: Array
    thresholds: Array
    successors: Array
    members: Members | None = None

    def has_cycle(self) -> bool:
        """Takes away the nodes to which nothing leads, until only cycles can be left."""
        inner = ~self.is_leaf
        entries = np.bincount(self.successors[inner].ravel(), minlength=len(inner))
        free = np.flatnonzero(inner & (entries == 0))
        while free.size:
            reached, counts = np.unique(self.successors[free], return_counts=True)
            entries[reached] -= counts
            free = reached[inner[reached] & (entries[reached] == 0)]
        return bool(entries.any())

    def next_nodes(self, nodes: Array, values: Array) -> Array:
        thresholds = self.thresholds.take(nodes)
        outcomes = (values < thresholds).view(np.int8) * BELOW
        outcomes += (values == thresholds).view(np.int8) * EQUAL
        outcomes += (values > thresholds).view(np.int8) * ABOVE
        if self.members is not None:
            tested = self.members.is_tested[nodes]
            outcomes[tested] = self.members.outcomes(nodes[tested], values[tested])
        return np.asarray(self.successors.take(nodes * self.successors.shape[1] + outcomes))


class Votes(NamedTuple):
    """Each vote is a leaf's weight for one target. A leaf may have any number of them."""

    leaves: Array
    targets: Array
    weights: Array


class Forest:
    """Trees that vote. Raises ValueError unless every walk from a root ends at a leaf."""

    def __init__(self, splits: Splits, roots: Array, votes: Votes, target_count: int) -> None:
        count, inner = len(splits.is_leaf), ~splits.is_leaf
        if not all(_are_below(nodes, count) for nodes in (roots, splits.successors[inner], votes.leaves)):
            raise ValueError("its trees refer to a node that they do not have")
        if not _are_below(votes.targets, target_count):
            raise ValueError(f"a leaf votes for a target that is not among its {target_count}")
        if (splits.features[inner] < 0).any():
            raise ValueError("a node of its trees tests a feature with a negative number")
        if splits.has_cycle():
            raise ValueError("one of its trees has a cycle")
        self.splits, self.roots, self.target_count = splits, roots, target_count
        self.feature_count = int(splits.features[inner].max(initial=-1)) + 1
        order = np.argsort(votes.leaves, kind="stable")
        self._targets, self._weights = votes.targets[order], votes.weights[order]
        self._vote_counts = np.bincount(votes.leaves, minlength=count)
        self._first_votes = np.cumsum(self._vote_counts) - self._vote_counts

    def scores(self, x: Array, combine: np.ufunc = np.add) -> tuple[Array, Array]:
        """The combined votes of each row for each target, and whether there were any. Without any the score is 0.

        Votes are combined in the order of the trees and in the type of `x`, since rounding decides ties.
        """
        if x.shape[1] < self.feature_count:
            raise ValueError(f"its trees test {self.feature_count} features, but its input has {x.shape[1]}")
        neutral = {np.add: 0, np.minimum: np.inf, np.maximum: -np.inf}[combine]  # type: ignore[index]
        scores = np.full(len(x) * self.target_count, neutral, x.dtype)
        has_votes = np.zeros(scores.shape, bool)
        step = max(_WALKS_AT_ONCE // max(len(self.roots), 1), 1)
        for start in range(0, len(x), step):
            walks, votes = self._votes_of(self._leaves(x[start : start + step]))
            places = (start + walks // len(self.roots)) * self.target_count + self._targets[votes]
            combine.at(scores, places, self._weights[votes].astype(x.dtype))
            has_votes[places] = True
        scores[~has_votes] = 0
        return scores.reshape(len(x), self.target_count), has_votes.reshape(len(x), self.target_count)

    def _leaves(self, x: Array) -> Array:
        """Where each walk ends: those of the first row through every tree, then those of the second, and so on."""
        splits, elements = self.splits, x.ravel()
        ends = np.tile(self.roots, len(x))
        row_starts = np.repeat(np.arange(len(x)) * x.shape[1], len(self.roots))
        going = np.flatnonzero(~splits.is_leaf[ends])
        while going.size:
            nodes = ends.take(going)
            nodes = splits.next_nodes(nodes, elements.take(row_starts.take(going) + splits.features.take(nodes)))
            ends[going] = nodes
            going = going.compress(~splits.is_leaf.take(nodes))
        return ends

    def _votes_of(self, leaves: Array) -> tuple[Array, Array]:
        """For each vote of these leaves, its leaf's position among them and its own number."""
        counts = self._vote_counts[leaves]
        walks = np.repeat(np.arange(len(leaves)), counts)
        shifts = self._first_votes[leaves] - (np.cumsum(counts) - counts)
        return walks, np.arange(len(walks)) + shifts[walks]


def _are_below(numbers: Array, limit: int) -> bool:
    return bool(((numbers >= 0) & (numbers < limit)).all())
