"""Connectionist temporal classification (CTC), and the edit distance by which its results are judged."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.rows import sparse_rows
from workbench.dialects.tensorflow.ops.helpers.sparse import (
    by_component,
    check_order,
    entry_counts,
    flat_places,
    sparse_dims,
)
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.families.checks import checked, length
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import maximum
from workbench.kernels.layout.indexing import check_indices
from workbench.kernels.text.alignment import beam_search, ctc_loss, edit_distance
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import axis_of, dims_from, same, unknown


def _batch(logits: Fact, lengths: Fact) -> Size:
    return same(logits.with_rank(3)[1], length(lengths), "batch sizes")


def _scores(logits: Array, lengths: Array) -> list[Array]:
    """For each item of the batch, the logarithms of the classes' probabilities at each of its steps."""
    if not logits.size:
        raise ValueError(f"its logits must not be empty, but have the shape {list(logits.shape)}")
    check_indices(lengths, len(logits) + 1, "length")
    shifted = logits.astype(np.float64) - logits.max(2, keepdims=True)
    scores = shifted - np.log(np.exp(shifted).sum(2, keepdims=True))
    return [scores[:steps, item] for item, steps in enumerate(lengths)]


def _sequences(indices: Array, values: Array, shape: Array) -> list[Array]:
    """The values along the last axis of a sparse tensor, for each place in the axes before it."""
    places = flat_places(indices, shape)
    check_order(places)
    starts = np.arange(np.prod(shape[:-1])) * shape[-1]
    return np.split(values, np.searchsorted(places, starts))[1:]


@op("CTCGreedyDecoder")
class GreedyDecoder(Op):
    allocates = True
    data_dependent = True
    merge_repeated: bool
    blank_index: int

    def infer(self, logits: Fact, lengths: Fact) -> Inferred:
        return *sparse_dims(2), (_batch(logits, lengths), 1)

    def run(self, logits: Array, lengths: Array) -> Value:
        checked(self, logits, lengths)
        check_indices(lengths, len(logits) + 1, "length")
        best, within = logits.argmax(2).T, np.arange(len(logits)) < lengths[:, None]
        kept = within & (best != axis_of(self.blank_index, logits.shape[2]))
        if self.merge_repeated:
            kept &= np.diff(best, prepend=-1) != 0
        rows = [row[mask] for row, mask in zip(best, kept, strict=True)]
        return *sparse_rows(rows, np.int64), -logits.max(2).T.sum(1, keepdims=True, where=within)


@op("CTCBeamSearchDecoder")
class BeamSearchDecoder(Op):
    allocates = True
    data_dependent = True
    beam_width: int
    top_paths: int
    merge_repeated: bool

    def infer(self, logits: Fact, lengths: Fact) -> Inferred:
        paths = [sparse_dims(2) for _ in range(self.top_paths)]
        return [*by_component(paths), (_batch(logits, lengths), self.top_paths)]

    def run(self, logits: Array, lengths: Array) -> Value:
        checked(self, logits, lengths)
        if not 1 <= self.top_paths <= self.beam_width:
            raise ValueError(f"its top_paths must be from 1 to its beam_width of {self.beam_width}")
        beams = [beam_search(scores, self.beam_width)[: self.top_paths] for scores in _scores(logits, lengths)]
        found = min(map(len, beams))
        if found < self.top_paths:
            raise ValueError(f"its top_paths is {self.top_paths}, but an item of the batch has only {found}")
        paths = [
            sparse_rows([self._spelt(beam[rank][0]) for beam in beams], np.int64) for rank in range(self.top_paths)
        ]
        return [*by_component(paths), np.array([[score for _, score in beam] for beam in beams], logits.dtype)]

    def _spelt(self, labels: tuple[int, ...]) -> list[int]:
        return [label for label, _ in groupby(labels)] if self.merge_repeated else list(labels)

    def cost(self, logits: Array, lengths: Array) -> int:
        return logits.size * max(self.beam_width, 1) * 100


@op("CTCLoss")
class Loss(Op):
    allocates = True
    preprocess_collapse_repeated: bool
    ctc_merge_repeated: bool
    ignore_longer_outputs_than_inputs: bool

    def infer(self, logits: Fact, indices: Fact, labels: Fact, lengths: Fact) -> Inferred:
        entry_counts(indices, labels, Fact(None, (2,)))
        steps, _, classes = logits.with_rank(3)
        batch = _batch(logits, lengths)
        return (batch,), (steps, batch, classes)

    def run(self, logits: Array, indices: Array, labels: Array, lengths: Array) -> Value:
        checked(self, logits, indices, labels, lengths)
        losses, gradient = np.zeros(len(lengths), logits.dtype), np.zeros(logits.shape, logits.dtype)
        rows = _sequences(indices, labels, np.array([len(lengths), indices[:, 1].max(initial=0) + 1]))
        for item, (scores, row) in enumerate(zip(_scores(logits, lengths), rows, strict=True)):
            wanted = self._wanted(row, blank=logits.shape[2] - 1)
            if len(row) > len(scores):
                if self.ignore_longer_outputs_than_inputs:
                    continue
                raise ValueError(
                    f"item {item} has {len(row)} labels but only {len(scores)} steps. "
                    "Set ignore_longer_outputs_than_inputs to skip such items"
                )
            losses[item], gradient[: len(scores), item] = ctc_loss(
                scores, wanted, merge_repeated=self.ctc_merge_repeated
            )
        return losses, gradient

    def _wanted(self, labels: Array, blank: int) -> Array:
        """The labels without the blanks that may pad them at the end."""
        if not labels.size:
            raise ValueError("each item of the batch needs a label")
        if self.preprocess_collapse_repeated:
            labels = labels[np.diff(labels, prepend=labels[:1] - 1) != 0]
        wanted = labels[: np.count_nonzero(labels < blank)]
        check_indices(wanted, blank, "label")
        return wanted


@op("EditDistance")
class EditDistance(Op):
    """Its inputs are two sparse tensors, the hypothesis and the truth."""

    allocates = True
    normalize: bool

    def infer(self, *inputs: Fact) -> Inferred:
        rank = same(entry_counts(*inputs[:3])[1], entry_counts(*inputs[3:])[1], "ranks")
        if rank in (0, 1):
            raise ShapeError(f"its sequences must have rank 2 or more, not {rank}")
        first, second = dims_from(inputs[2]), dims_from(inputs[5])
        if first is None or second is None:
            return None if rank is UNKNOWN else unknown(rank - 1)
        return tuple(map(maximum, first[:-1], second[:-1]))

    def run(self, *inputs: Array) -> Value:
        dims, shape = checked(self, *inputs), np.maximum(inputs[2], inputs[5])
        hypotheses, truths = _sequences(inputs[0], inputs[1], shape), _sequences(inputs[3], inputs[4], shape)
        distances = np.array(list(map(edit_distance, hypotheses, truths)), np.float32)
        if self.normalize:
            np.divide(distances, np.array(list(map(len, truths)), np.float32), out=distances, where=distances > 0)
        return distances.reshape(dims)
