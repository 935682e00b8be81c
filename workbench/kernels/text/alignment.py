"""Aligning sequences: connectionist temporal classification (CTC), whose last class is the blank, and edit distance.

Scores are logarithms of probabilities, with a row for each step and a column for each class.
"""

from __future__ import annotations

import heapq
import math
from typing import NamedTuple

import numpy as np

from workbench.graph import Array

Labels = tuple[int, ...]
_NEVER = -math.inf


class _Score(NamedTuple):
    """Of the paths that spell some labels: all, those that end in a blank, and those that end in the last label."""

    total: float
    blank: float
    label: float


def _either(a: float, b: float) -> float:
    """The score of one or the other."""
    return a if b == _NEVER else max(a, b) + math.log1p(math.exp(-abs(a - b)))


def beam_search(scores: Array, width: int) -> list[tuple[Labels, float]]:
    """The sequences that are left in a beam of this width with their scores, the best first."""
    beam: dict[Labels, _Score] = {(): _Score(0, 0, _NEVER)}
    for step in scores:
        grown = _grown(beam, _carried(beam, step.tolist()), step[:-1], width)
        beam = dict(sorted(grown.items(), key=lambda entry: -entry[1].total))
    return [(labels, score.total) for labels, score in beam.items()]


def _carried(beam: dict[Labels, _Score], step: list[float]) -> dict[Labels, _Score]:
    """The scores of the same sequences one step later."""
    carried = {}
    for labels, score in beam.items():
        label = score.label
        if labels:
            parent = beam.get(labels[:-1])
            if parent is not None:
                is_repeat = labels[-2:-1] == labels[-1:]
                label = _either(label, parent.blank if is_repeat else parent.total)
            label += step[labels[-1]]
        blank = score.total + step[-1]
        carried[labels] = _Score(_either(blank, label), blank, label)
    return carried


def _grown(old: dict[Labels, _Score], beam: dict[Labels, _Score], step: Array, width: int) -> dict[Labels, _Score]:
    """The beam after each old sequence has offered itself with one more label, which may push out the worst.

    As in TensorFlow, a sequence makes no offers once it has been pushed out and its parent has offered it in vain.
    """
    worst_first = [(score.total, labels) for labels, score in beam.items()]
    heapq.heapify(worst_first)
    old_children: dict[Labels, list[int]] = {}
    for labels in filter(None, old):
        old_children.setdefault(labels[:-1], []).append(labels[-1])
    silenced = set()

    def bar() -> float:
        return worst_first[0][0] if len(beam) == width else _NEVER

    for labels, score in old.items():
        if labels in silenced or not score.total > bar():
            continue
        offers = step + score.total
        if labels:
            offers[labels[-1]] = step[labels[-1]] + score.blank
        for label in sorted({*np.flatnonzero(offers > bar()).tolist(), *old_children.get(labels, ())}):
            child, offer = (*labels, label), float(offers[label])
            if child in beam:
                continue
            if not offer > bar():
                silenced.add(child)
                continue
            if len(beam) == width:
                del beam[heapq.heappop(worst_first)[1]]
            beam[child] = _Score(offer, _NEVER, offer)
            heapq.heappush(worst_first, (offer, child))
    return beam


def ctc_loss(scores: Array, labels: Array, *, merge_repeated: bool) -> tuple[float, Array]:
    """The negative score of all paths that spell the labels, and its gradient with respect to the logits."""
    blank = scores.shape[1] - 1
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    emitted = scores[:, states]
    before = _arrivals(emitted, states, merge_repeated)
    after = _arrivals(emitted[::-1, ::-1], states[::-1], merge_repeated)[::-1, ::-1]
    through = before + emitted + after
    total = np.logaddexp.reduce(through[0])
    gradient = np.exp(scores)
    if total > _NEVER:
        np.subtract.at(gradient.T, states, np.exp(through - total).T)
    return float(-total), gradient


def _arrivals(emitted: Array, states: Array, merge_repeated: bool) -> Array:
    """The score of reaching each state at each step, before it emits. Blanks and labels take turns in `states`."""
    is_label = np.arange(len(states)) % 2 == 1
    may_stay = ~is_label | merge_repeated
    may_skip_blank = is_label & (states != np.roll(states, 2)) if merge_repeated else is_label
    arrivals = np.full(emitted.shape, _NEVER)
    arrivals[0, :2] = 0
    for step in range(1, len(emitted)):
        left = np.concatenate([[_NEVER, _NEVER], arrivals[step - 1] + emitted[step - 1]])
        moved = np.logaddexp(left[1:-1], np.where(may_skip_blank, left[:-2], _NEVER))
        arrivals[step] = np.logaddexp(moved, np.where(may_stay, left[2:], _NEVER))
    return arrivals


def edit_distance(a: Array, b: Array) -> int:
    """The least number of insertions, deletions and replacements that turn one vector into the other."""
    places = np.arange(len(b) + 1)
    distances = places
    for index in range(len(a)):
        without_insertions = np.minimum(distances[1:] + 1, distances[:-1] + (b != a[index : index + 1]))
        row = np.concatenate([[index + 1], without_insertions])
        distances = np.minimum.accumulate(row - places) + places
    return int(distances[-1])
