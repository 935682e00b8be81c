"""Pairs the tensors of two runs of unequal precision, in which hardly any two are equal.

Each tensor gets at most one counterpart. Where a result is at once rounded, the rounded tensor stands for it. So the
pairs cut both runs into the same layers, each of which ends with the rounding of its result.
"""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from workbench.comparison.flow import Computed, Flow, Match
from workbench.comparison.measuring import sample_distance
from workbench.comparison.pairing import resemble
from workbench.comparison.precision import is_rounding, is_widening
from workbench.comparison.sketch import Sketch
from workbench.feeds.layouts import channel_orders
from workbench.graph import Array
from workbench.ops.base import Category

_MOST_CANDIDATES = 128
_MOST_EXAMINED = 4
_HARDLY, _SURE, _POSSIBLE = 0.02, 0.25, 1.0  # unlikenesses
_MARGIN = 1e-3
_AS_NEAR = 1.25  # times an unlikeness
_FEWEST_TELLING = 16  # elements. Fewer are often alike by chance


class Likeness(NamedTuple):
    """From 0 for equal tensors to about 1.5 for unrelated ones, in the order of the second's axes that suits best."""

    unlikeness: float
    layout: tuple[int, ...] | None


def likeness(a: Sketch | None, b: Sketch | None) -> Likeness:
    """For two tensors of one size."""
    assert a and b
    to_first, to_last = channel_orders(len(b.shape)) or (None, None)
    layouts = list(zip((None, to_last, to_first), b.samples, strict=False))
    wanted = _long_axes(a.shape, None)
    fitting = [each for each in layouts if _long_axes(b.shape, each[0]) == wanted]
    found = (Likeness(unlikeness(a.samples[0], sample), order) for order, sample in fitting or layouts)
    return min(found, key=lambda each: each.unlikeness)


def _long_axes(shape: Sequence[int], order: Sequence[int] | None) -> list[int]:
    return [shape[axis] for axis in order or range(len(shape)) if shape[axis] != 1]


def unlikeness(a: Array, b: Array) -> float:
    """Of two samples. Their correlation outlasts clipping and a wrong scale, and their distance tells a shift."""
    distance = sample_distance(a, b)
    x = a - a.mean()
    y = b - b.mean()
    spread = float(np.sqrt((x @ x) * (y @ y)))
    return (1 - float(x @ y) / spread if spread and a.size > 2 else distance) + distance / 2


class Alignment:
    """`pairs` has the counterparts in the second's running order, each with the layout of the second's axes."""

    def __init__(self, first: Flow, second: Flow, inputs: Iterable[Match], outputs: Iterable[Match]) -> None:
        self._first = first
        self._second = second
        self._partner: dict[Computed, Computed] = {}
        self._by_size: defaultdict[int, list[Computed]] = defaultdict(list)
        for a in self._standing(first):
            self._by_size[_size(a)].append(a)
        self._named = {name: a for same_size in self._by_size.values() for a in same_size for name in _names(first, a)}
        for a, b in inputs:
            self._add(_rounded(first, a), _rounded(second, b))
        for a, b in outputs:
            if _can_pair(a) and _can_pair(b):
                self._add(_unwidened(a), _unwidened(b))
        standing = self._standing(second)
        self._is_standing = set(standing)
        if first.graph.context.dialect == second.graph.context.dialect:
            for b in standing:
                self._pair_by_name(b)
        for b in standing:
            if b not in self._partner:
                self._pair_by_values(b)
        matches = ((self._partner[b], b) for b in second.tensors if b in self._partner)
        self.pairs = {(a, b): likeness(a.sketch, b.sketch).layout for a, b in matches if _can_pair(a) and _can_pair(b)}

    def _add(self, a: Computed, b: Computed) -> None:
        if a not in self._partner and b not in self._partner and _size(a) == _size(b):
            self._partner[a] = b
            self._partner[b] = a

    @staticmethod
    def _standing(flow: Flow) -> list[Computed]:
        """The tensors that stand for themselves, and not for one that is only rounded or widened."""
        return [each for each in flow.tensors if _can_pair(each) and _rounded(flow, each) is each is _unwidened(each)]

    def _pair_by_name(self, b: Computed) -> None:
        for a in filter(None, map(self._named.get, _names(self._second, b))):
            if _size(a) == _size(b) and (likeness(a.sketch, b.sketch).unlikeness < _POSSIBLE or _end_alike(a, b)):
                self._add(a, b)

    def _pair_by_values(self, b: Computed) -> None:
        behind = self._second.before(b, self._partner.__contains__)
        starts = {self._partner[each] for each in behind if each in self._partner}
        same_size = self._by_size[_size(b)]
        earliest = min((start.number for start in starts), default=0)
        latest = max((start.number for start in starts), default=0)
        begin, middle = (bisect.bisect(same_size, each, key=lambda a: a.number) for each in (earliest, latest))
        window = same_size[max(begin, middle - _MOST_CANDIDATES) : middle + _MOST_CANDIDATES]
        ranked = sorted(
            ((likeness(a.sketch, b.sketch).unlikeness, a) for a in window if a not in self._partner),
            key=lambda each: (round(each[0] / _MARGIN), each[1].number),
        )
        for distance, a in ranked[:_MOST_EXAMINED]:
            ours = self._first.before(a, self._partner.__contains__)
            has_same_place = starts == {each for each in ours if each in self._partner}
            layers = self._layers(ours)
            may_be_reordered = not layers and any(
                each.is_move for each in (*ours, *behind) if each not in self._partner
            )
            is_same_work = has_same_place and layers == self._layers(behind) and not may_be_reordered
            is_sure = distance < _SURE and (has_same_place or _size(b) >= _FEWEST_TELLING)
            if is_sure or (is_same_work and (distance < _POSSIBLE or _end_alike(a, b))):
                self._pair_last(a, b, distance)
                return

    def _layers(self, stretch: Iterable[Computed]) -> int:
        return sum(each.op.category is Category.LAYER for each in stretch if each not in self._partner)

    def _pair_last(self, a: Computed, b: Computed, distance: float) -> None:
        """Where one run does in one node what the other does in several, only the last of these has a counterpart."""
        later = {each: likeness(a.sketch, each.sketch).unlikeness for each in self._soon_after(b)}
        if any(each < distance - _MARGIN for each in later.values()):
            return
        as_near = _AS_NEAR * distance + _MARGIN
        goes_on_alike = any(
            each <= as_near for tensor, each in later.items() if not tensor.is_move and len(tensor.sources) == 1
        )
        while not goes_on_alike and (user := self._only_step_after(a)):
            changes_much = likeness(a.sketch, user.sketch).unlikeness > _HARDLY
            if changes_much or likeness(user.sketch, b.sketch).unlikeness > as_near:
                break
            a = user
        self._add(a, b)

    def _soon_after(self, b: Computed) -> list[Computed]:
        """The second's unpaired tensors of the same size that soon follow one."""

        def onward(each: Computed) -> Iterable[Computed]:
            return () if each in self._partner else self._second.structure.successors(each)

        later = self._second.walk(b, onward, near=True)[1:_MOST_CANDIDATES]
        return [each for each in later if each in self._is_standing and _size(each) == _size(b)]

    def _only_step_after(self, a: Computed) -> Computed | None:
        """The one node that takes a tensor of the first run, if that is such as a bias, a norm or an activation."""
        users = list(self._first.structure.successors(a))
        if len(users) != 1 or users[0] in self._partner or not _can_pair(users[0]) or _size(users[0]) != _size(a):
            return None
        (user,) = users
        is_step = len(user.sources) == 1 and not user.is_move and user.op.category is not Category.LAYER
        return user if is_step and not (is_rounding(user) or is_widening(user)) else None


def _size(tensor: Computed) -> int:
    return tensor.sketch.size if tensor.sketch else -1


def _can_pair(tensor: Computed) -> bool:
    """Whether it holds real numbers, and has one value in a run."""
    dtype, quantization = tensor.kind
    is_real = bool(quantization) or (dtype is not None and dtype.is_float and not tensor.op.quantizes)
    return is_real and _size(tensor) > 0 and not tensor.is_in_loop


def _rounded(flow: Flow, tensor: Computed) -> Computed:
    """The tensor's rounded form if nothing else takes it, or else the tensor."""
    if flow.structure.out_degree(tensor) != 1 or tensor in flow.outputs:
        return tensor
    (user,) = flow.structure.successors(tensor)
    return user if is_rounding(user) else tensor


def _unwidened(tensor: Computed) -> Computed:
    return tensor.sources[0] if is_widening(tensor) else tensor


def _names(flow: Flow, tensor: Computed) -> list[str]:
    """Its own name, and those of its other forms."""
    before = tensor.sources if is_rounding(tensor) and _rounded(flow, tensor.sources[0]) is tensor else []
    after = [user for user in flow.structure.successors(tensor) if is_widening(user)]
    return [each.name for each in (*after, tensor, *before)]


def _end_alike(a: Computed, b: Computed) -> bool:
    a, b = (each.sources[0] if is_rounding(each) else each for each in (a, b))
    return resemble(a, b) or a.op.category is b.op.category is Category.LAYER
