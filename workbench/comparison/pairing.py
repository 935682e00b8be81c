"""Finds each tensor's counterpart in the other run, whatever it is called.

Tensors with the same elements are paired first. From those, the rest are paired in running order by where they lie
and by how near their values are, which is all that is left after a difference.
"""

from __future__ import annotations

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from workbench.comparison.flow import Computed, Flow
from workbench.ops.base import Category, Op

_MOST_CANDIDATES = 24
_EQUAL, _VERY_NEAR, _NEAR = 1e-4, 0.1, 0.25  # distances between sketches


def resemble(a: Computed, b: Computed) -> bool:
    """Whether two tensors come from the same op, as far as can be told across formats."""
    if a.op.context.dialect == b.op.context.dialect:
        return a.op_name == b.op_name
    if a.op.role or b.op.role:
        return a.op.role is b.op.role
    if a.op.category is b.op.category is Category.LAYER:
        return True
    family = _family(type(a.op))
    if family is not None and family == _family(type(b.op)):
        return True
    return _stem(a.op_name) == _stem(b.op_name)


def _family(op: type[Op]) -> Hashable | None:
    """What an op is in any format: its family, with the function that it applies. None if it has no family."""
    family = next((base for base in op.__mro__ if base.__module__.startswith("workbench.families.")), None)
    return None if family is None else (family, getattr(op, "function", None))


def _stem(op: str) -> str:
    """An op's name without its version and rank, and without the words that formats add or shorten."""
    return re.sub(r"v\d+$|\dd|^(fused|reduce|bias|real)|alization", "", op.lower()).replace("average", "avg")


def _distance(a: Computed, b: Computed) -> float:
    return a.sketch.distance(b.sketch) if a.sketch and b.sketch else 1.0


def _size(tensor: Computed) -> int:
    return tensor.sketch.size if tensor.sketch else -1


class _ByElements:
    """The tensors of one run, ordered so that those with the same elements lie together."""

    def __init__(self, tensors: Iterable[Computed]) -> None:
        entries = sorted((t.sketch.size, t.sketch.key, t.number, t) for t in tensors if t.sketch)
        self._keys = [entry[:2] for entry in entries]
        self._tensors = [entry[-1] for entry in entries]

    def near(self, tensor: Computed) -> list[Computed]:
        assert tensor.sketch
        middle = bisect.bisect_left(self._keys, (tensor.sketch.size, tensor.sketch.key))
        return self._tensors[max(middle - _MOST_CANDIDATES, 0) : middle + _MOST_CANDIDATES]


class Pairing:
    """`pairs` has tensors of the first run with their counterparts. Each tensor's best one comes before any other."""

    def __init__(self, first: Flow, second: Flow, inputs: Iterable[tuple[Computed, Computed]]) -> None:
        self.first, self.second = first, second
        self.pairs: list[tuple[Computed, Computed]] = []
        self._partner: dict[Computed, Computed] = {}
        self._equal: set[Computed] = set()
        self._unmoved: dict[Computed, Computed] = {}
        for tensor in (*first.tensors, *second.tensors):
            self._unmoved[tensor] = self._unmoved[tensor.sources[0]] if tensor.is_move else tensor
        self._kin: defaultdict[Computed, list[Computed]] = defaultdict(list)  # the partners, with moves undone
        self._named = {tensor.name: tensor for tensor in second.tensors if tensor.sketch}
        for a, b in inputs:
            self._add(a, b, is_equal=True)
        in_first, in_second = _ByElements(first.tensors), _ByElements(second.tensors)
        for a in self._unpaired(first):
            nearby = [*in_second.near(a), *self._namesake(a), *self._after_partners(a.sources)]
            self._pair_equal([(a, b) for b in nearby if b not in self._partner])
        for a in self._unpaired(first):
            if first.structure.out_degree(a) or a in first.outputs:  # a result that nothing takes has no place
                self._pair_by_place(a)
        for a in self._unpaired(first):  # a duplicate, or a move that only one graph makes
            self._pair_equal([(a, b) for b in in_second.near(a)])
        for b in self._unpaired(second):
            self._pair_equal([(a, b) for a in in_first.near(b)])

    def _unpaired(self, flow: Flow) -> Iterator[Computed]:
        return (tensor for tensor in flow.tensors if tensor.sketch and tensor not in self._partner)

    def _add(self, a: Computed, b: Computed, *, is_equal: bool) -> None:
        self.pairs.append((a, b))
        self._partner.setdefault(a, b)
        self._partner.setdefault(b, a)
        self._kin[self._unmoved[a]].append(self._unmoved[b])
        if is_equal:
            self._equal.add(self._unmoved[a])

    def _namesake(self, a: Computed) -> list[Computed]:
        b = self._named.get(a.name)
        return [b] if b and resemble(a, b) else []

    def _free_users(self, flow: Flow, tensor: Computed) -> list[Computed]:
        users = itertools.islice(flow.structure.successors(tensor), 8 * _MOST_CANDIDATES)
        return [user for user in users if user not in self._partner or user.is_move][:_MOST_CANDIDATES]

    def _after_partners(self, tensors: Iterable[Computed]) -> list[Computed]:
        partners = [self._partner[tensor] for tensor in tensors if tensor in self._partner]
        return [user for partner in partners for user in self._free_users(self.second, partner)]

    def _free_after(self, flow: Flow, start: Computed) -> list[Computed]:
        """The unpaired tensors that soon follow one."""
        reached = flow.walk(start, lambda each: self._free_users(flow, each), near=True)
        return [each for each in reached[1 : 4 * _MOST_CANDIDATES] if each.sketch and each not in self._partner]

    def _is_adjacent(self, a: Computed, b: Computed) -> bool:
        """Whether the two are made directly from counterparts."""
        theirs = {self._unmoved[source] for source in b.sources}
        own = {self._unmoved[source] for source in a.sources}
        return len(own) == len(theirs) and all(theirs.intersection(self._kin[source]) for source in own)

    def _pair_equal(self, candidates: Iterable[tuple[Computed, Computed]]) -> None:
        def unlikeliness(pair: tuple[Computed, Computed]) -> tuple[bool | int, ...]:
            a, b = pair
            is_elsewhere = not self._is_adjacent(a, b)
            return not resemble(a, b), is_elsewhere, a.name != b.name, _distance(a, b) > _EQUAL, a.number + b.number

        equal = [(a, b) for a, b in candidates if a.sketch and b.sketch and a.sketch.has_same_elements(b.sketch)]
        if equal:
            self._add(*min(equal, key=unlikeliness), is_equal=True)

    def _pair_by_place(self, a: Computed) -> None:
        behind = self.first.before(a, self._partner.__contains__, near=True)
        starts = dict.fromkeys(kin for each in behind for kin in self._kin[self._unmoved[each]])
        candidates = [b for start in starts for b in self._free_after(self.second, start)]
        candidates += [b for b in self._namesake(a) if b not in self._partner]
        ranked = [(self._rank(a, b), _distance(a, b), b) for b in dict.fromkeys(candidates)]
        fitting = [(rank, distance, b) for rank, distance, b in ranked if rank is not None]
        if not fitting:
            return
        _, distance, best = min(fitting, key=lambda entry: (entry[0], entry[2].name != a.name, entry[1]))
        # Where one graph does in one node what the other does in several, only the last of these has a counterpart.
        nearer = min(distance / 2, _VERY_NEAR)
        later = min(self._free_after(self.second, best), key=lambda b: _distance(a, b), default=best)
        if _distance(a, later) < nearer:
            best = later
        elif any(_distance(each, best) < nearer for each in self._free_after(self.first, a)):
            return
        if _distance(a, best) >= _VERY_NEAR and self._is_folded_into(a, best):
            return
        self._add(a, best, is_equal=False)

    def _is_folded_into(self, a: Computed, b: Computed) -> bool:
        """Whether `a` only scales or pads the input of a layer that the other graph has in one node, `b`."""
        if b.op.category is not Category.LAYER or a.op.category is Category.LAYER:
            return False
        return any(resemble(user, b) and _size(user) == _size(b) for user in self._free_users(self.first, a))

    def _rank(self, a: Computed, b: Computed) -> int | None:
        """How good a reason there is to pair the two, the lower the better; None if there is none."""
        is_adjacent, is_alike = self._is_adjacent(a, b), resemble(a, b) and a.port == b.port
        if is_adjacent and is_alike:
            return 0
        if a.is_move != b.is_move:
            return None
        distance, is_one_size = _distance(a, b), _size(a) == _size(b)
        has_equal_inputs = is_adjacent and all(self._unmoved[source] in self._equal for source in a.sources)
        reasons = [
            distance < _VERY_NEAR,
            has_equal_inputs and is_one_size,
            distance < _NEAR,
            is_alike and is_one_size,
            has_equal_inputs,
        ]
        return next((rank for rank, holds in enumerate(reasons, 1) if holds), None)
