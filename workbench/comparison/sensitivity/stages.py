"""Cuts a model and its quantized form into the same stages, at the tensors that have a counterpart."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workbench.comparison.aligning import Alignment
from workbench.comparison.flow import Computed, Flow, Match
from workbench.comparison.measuring import arranged
from workbench.comparison.precision import has_coarse_part, is_rounding, is_widening
from workbench.comparison.real_numbers import real, stored
from workbench.comparison.sensitivity.ranges import largest_float
from workbench.comparison.tallying import Probe
from workbench.families.indexing import Indexing
from workbench.graph import Array, TensorType
from workbench.graph.path import NodePath
from workbench.ops import Role
from workbench.ops.base import Category


class Rounding(NamedTuple):
    """A tensor of the quantized model that is rounded to a type inside a stage."""

    name: str
    path: NodePath
    kind: TensorType


class Stage(NamedTuple):
    """The nodes that compute one paired tensor, its `result`, from those of other stages."""

    result: Probe
    name: str
    nodes: tuple[str, ...]
    ops: tuple[str, ...]
    inputs: tuple[int, ...]
    """The numbers of the stages whose results it takes."""
    inner_roundings: tuple[Rounding, ...]
    is_input: bool
    is_quantized: bool
    has_weights: bool

    @property
    def rounds_result(self) -> bool:
        return _is_narrower(self.result.second_kind, self.result.first_kind)

    def from_second(self, value: Array, like: Array) -> Array:
        """The quantized model's result as real numbers, laid out like the float model's."""
        numbers = arranged(real(value, self.result.second_kind), self.result.layout, like)
        return np.asarray(numbers, like.dtype)

    def in_second_order(self, value: Array) -> Array:
        """The float model's result with its axes as the quantized model has them, if it has as many."""
        layout = self.result.layout
        return value.transpose(np.argsort(layout)) if layout and len(layout) == value.ndim else value

    def to_second(self, value: Array, like: Array) -> Array:
        """The float model's result, as near as the quantized model can hold it."""
        layout = self.result.layout or tuple(range(like.ndim))
        kind = self.result.second_kind
        moved = value.reshape([like.shape[axis] for axis in layout]).transpose(np.argsort(layout))
        if kind.quantization is None and self.rounds_result:  # an overflow would spoil the next stage too
            most = largest_float(like.dtype)
            moved = np.where(np.isfinite(moved), moved.clip(-most, most), moved)
        return np.asarray(stored(moved, kind))


def _is_narrower(kind: TensorType, than: TensorType) -> bool:
    return bool(kind.quantization) or bool(kind.dtype and than.dtype and kind.dtype.bits < than.dtype.bits)


class Staging:
    """`stages` is in the quantized model's running order. `outputs` has the stage that gives each output, if one does.

    `weights` has for each stage the constants that the quantized model's nodes take there.
    """

    def __init__(self, first: Flow, second: Flow, inputs: Collection[Match]) -> None:
        self._first = first
        self._second = second
        outputs = zip(first.outputs, second.outputs, strict=True)
        self._layouts = _with_activations_joined(Alignment(first, second, inputs, outputs).pairs, first, second)
        self._numbers = {tensor: number for number, match in enumerate(self._layouts) for tensor in match}
        self._ends = {*self._numbers, *first.inputs.values(), *second.inputs.values()}
        self.stages = list(map(self._stage, self._layouts))
        self.outputs = [self._numbers.get(tensor) for tensor in first.outputs]
        self.weights = [list(_constants(second, self._nodes(second, b))) for _, b in self._layouts]

    def _nodes(self, flow: Flow, last: Computed) -> list[Computed]:
        behind = [each for each in flow.before(last, self._ends.__contains__)[1:] if each not in self._ends]
        return sorted([*behind, last], key=lambda each: each.number)

    def _stage(self, match: Match) -> Stage:
        a, b = match
        ours = self._nodes(self._first, a)
        theirs = self._nodes(self._second, b)
        taken = (self._numbers.get(source) for each in ours for source in each.sources)
        inner = [each for each in theirs if each is not b and is_rounding(each) and each.kind != each.sources[0].kind]
        own_work = [each for each in theirs if not is_widening(each)]
        lookups = filter(_looks_up_weights, _constants(self._first, ours))
        ops = {each.node: each.op_name for each in (*lookups, *ours)}
        return Stage(
            result=Probe.of(match, self._layouts[match]),
            name=a.name,
            nodes=tuple(ops),
            ops=tuple(ops.values()),
            inputs=tuple(dict.fromkeys(number for number in taken if number is not None)),
            inner_roundings=tuple(Rounding(each.sources[0].name, each.sources[0].path, each.kind) for each in inner),
            is_input=a in self._first.inputs.values(),
            is_quantized=has_coarse_part(self._second, own_work),
            has_weights=any(map(_is_weight, _constants(self._first, ours))),
        )


def _constants(flow: Flow, tensors: Iterable[Computed]) -> Iterator[Computed]:
    """All that goes into these tensors and does not vary."""
    for tensor in tensors:
        yield from flow.walk(tensor, lambda each: [parent for parent in each.parents if not parent.varies])[1:]


def _is_weight(constant: Computed) -> bool:
    dtype = constant.kind.dtype
    return dtype is not None and dtype.is_float and constant.nbytes > dtype.numpy.itemsize


def _looks_up_weights(constant: Computed) -> bool:
    """As for an embedding of positions, which varies with the feeds' sizes alone."""
    return isinstance(constant.op, Indexing) and _is_weight(constant)


def _with_activations_joined(
    pairs: Mapping[Match, tuple[int, ...] | None], first: Flow, second: Flow
) -> dict[Match, tuple[int, ...] | None]:
    """Without the cuts between a layer and its bias or activation, where only the last of these is rounded."""
    rounded = {b for a, b in pairs if _is_narrower(b.kind, a.kind)}
    joined = set()
    for a, b in reversed([*pairs]):
        users: Sequence[Computed] = list(second.structure.successors(b))
        if b in rounded or len(users) != 1 or a in first.outputs or a.op.role is Role.INPUT:
            continue
        (user,) = users
        ends = [user, *(each for each in second.structure.successors(user) if is_rounding(each))]
        is_activation = user.op.category is Category.MATH and len(user.sources) == 1
        if is_activation and any(each in rounded or each in joined for each in ends):
            joined.add(b)
    return {match: layout for match, layout in pairs.items() if match[1] not in joined}
