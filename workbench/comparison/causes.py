"""Tells why two stretches of nodes make different results of the same inputs: a weight, an attribute, or the op."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from workbench.comparison.flow import Computed, Flow
from workbench.comparison.measuring import (
    differs_by_channel,
    error_between,
    is_array,
    is_inexact,
    is_rescaled,
    measured,
)
from workbench.comparison.pairing import resemble
from workbench.comparison.result import Cause
from workbench.errors import listing
from workbench.graph import FunctionRef
from workbench.graph.arrays import format_array
from workbench.graph.attributes import attr_key, format_attr
from workbench.ops import Role, Value, dialect_of
from workbench.ops.base import Category

Values: TypeAlias = Mapping[Computed, Value]

_SAME_WEIGHT = 1e-6
_MOST_SPELT_OUT = 3
_LARGEST_SETTING = 16  # elements: a few whole numbers are axes, sizes or paddings


class Stretch(NamedTuple):
    """The `nodes` by which one run gets from some `inputs` to the tensor `last`, in running order."""

    flow: Flow
    last: Computed
    nodes: list[Computed]
    inputs: list[Computed]

    @property
    def steps(self) -> list[Computed]:
        """The nodes that do more than move elements, or else all."""
        return [node for node in self.nodes if not node.is_move] or self.nodes

    @property
    def ops(self) -> str:
        return listing((node.op_name for node in self.steps), 5) or "nothing"

    def values(self, others: Sequence[Computed]) -> dict[Computed, Value]:
        """The values of the last tensor, of all the constants that go into it here, and of some others."""
        constants = [each for node in self.nodes for each in self.flow.walk(node, _constants_of)[1:]]
        return self.flow.values([self.last, *constants, *others])


def _constants_of(tensor: Computed) -> list[Computed]:
    return [parent for parent in tensor.parents if not parent.varies]


def cause_of(own: Stretch, other: Stretch, values: Values) -> Cause:
    """`values` has those of both stretches, with the second's result in the layout of the first's."""
    is_one_format = own.last.op.context.dialect == other.last.op.context.dialect
    for ours, theirs in ((own.nodes, other.nodes), (own.steps, other.steps)) if is_one_format else ():
        if [node.op_name for node in ours] == [node.op_name for node in theirs]:
            causes = (_between_twins(a, b, values) for a, b in zip(ours, theirs, strict=True))
            return next(filter(None, causes), None) or _unseen(own, other) or Cause("rounding")
    return _between_forms(own, other, values, is_one_format=is_one_format)


def _between_twins(a: Computed, b: Computed, values: Values) -> Cause | None:
    """What differs between two nodes of one op. A computed constant is followed back to the one that differs."""
    cause = None
    while a.op_name == b.op_name:
        if a.op.role is Role.CONSTANT or (not a.parents and not a.varies and a in values):
            return cause or _constant_cause(a, b, values)
        if attribute := attribute_cause(a, b):
            return attribute
        ours, theirs = _constants_of(a), _constants_of(b)
        if len(ours) != len(theirs):
            return cause or Cause("weight", _names(ours), _names(theirs))
        differing = [(x, y) for x, y in zip(ours, theirs, strict=True) if _differ(values[x], values[y])]
        if not differing:
            break
        a, b = differing[0]
        cause = _constant_cause(a, b, values)
    return cause


def _differ(a: Value, b: Value) -> bool:
    return is_array(a) and is_array(b) and error_between(a, b) > _SAME_WEIGHT


def _is_setting(value: Value) -> bool:
    return is_array(value) and not is_inexact(value) and value.size <= _LARGEST_SETTING


def _constant_cause(a: Computed, b: Computed, values: Values) -> Cause | None:
    if not _differ(values[a], values[b]):
        return None
    if _is_setting(values[a]) and _is_setting(values[b]):
        texts = [format_array(np.asarray(values[each]), _LARGEST_SETTING) for each in (a, b)]
        return Cause("attribute", texts[0], texts[1], _stored_name(a))
    return Cause("weight", _stored_name(a), _stored_name(b))


def _stored_name(constant: Computed) -> str:
    """The name of the constant or variable of which this one is only a reading."""
    while len(constant.parents) == 1 or (constant.parents and constant.op.view):
        constant = constant.parents[0]
    return constant.name.removesuffix(":0")


def _names(constants: Sequence[Computed]) -> str:
    return listing(map(_stored_name, constants), 5) or "none"


def _attributes(tensor: Computed) -> dict[str, Any]:
    """Those that bear on a node's result. The functions that it calls are compared by their own nodes."""
    dialect = dialect_of(tensor.op.context)
    if tensor.op.role is not None:
        return {}
    return {
        name: value
        for name, value in tensor.op.attrs.items()
        if not (name.startswith("_") or name in dialect.inert_attributes or dialect.is_implied(name))
        and not isinstance(value, FunctionRef)
    }


def attribute_cause(a: Computed, b: Computed) -> Cause | None:
    """An attribute that both nodes set goes before one that is left out, which may only be a default spelt out."""
    ours, theirs = _attributes(a), _attributes(b)
    differing = [name for name in {**ours, **theirs} if attr_key(ours.get(name)) != attr_key(theirs.get(name))]
    if not differing:
        return None
    name = min(differing, key=lambda name: name not in ours or name not in theirs)
    texts = [format_attr(attrs[name]) if name in attrs else "not set" for attrs in (ours, theirs)]
    return Cause("attribute", texts[0], texts[1], name)


def _unseen(own: Stretch, other: Stretch) -> Cause | None:
    """A cause that no weight or attribute shows."""
    nodes = [*own.nodes, *other.nodes]
    if any(node.is_random and not node.repeats_a_draw for node in other.nodes):
        return Cause("random", next(node.op_name for node in other.nodes if node.is_random))
    hidden = [node for node in nodes if node.op.role in (Role.CALL, Role.EXIT) or _has_state(node)]
    return Cause("state", hidden[0].op_name) if hidden else None


def _has_state(node: Computed) -> bool:
    return node.op.stateful and not node.is_random


def _between_forms(own: Stretch, other: Stretch, values: Values, *, is_one_format: bool) -> Cause:
    """The cause where the ops are not simply the same: they are fused, folded, of two formats, or really differ."""
    other_ops = Cause("op", own.ops, other.ops)
    alike = [(a, b) for a in own.steps for b in other.steps if resemble(a, b) or _are_layers(a, b, values)]
    if not alike:
        return other_ops
    a, b = next((pair for pair in alike if pair[0].op.category is Category.LAYER), alike[0])
    is_layer = a.op.category is Category.LAYER
    if unseen := _unseen(own, other):
        return unseen
    if a.op_name == b.op_name and is_one_format and (attribute := attribute_cause(a, b)):
        return attribute
    ours, theirs = _without_equals(_weights(own, values), _weights(other, values), values)
    sized_alike = [(x, y) for x in ours for y in theirs if values[x].size == values[y].size]
    if sized_alike:
        x, y = max(sized_alike, key=lambda pair: values[pair[0]].size)
        is_only_folded = is_layer and values[x].ndim > 1 and is_rescaled(values[x], values[y])
        if not is_only_folded and (len(ours) == len(theirs) or values[x].ndim > 1):
            return Cause("weight", _stored_name(x), _stored_name(y))
        if is_only_folded:
            ours, theirs = [each for each in ours if each is not x], [each for each in theirs if each is not y]
    if is_layer and not sized_alike:
        for x, y in itertools.product(ours, theirs):
            if _is_changed_part(values[x], values[y]) or _is_changed_part(values[y], values[x]):
                return Cause("weight", _stored_name(x), _stored_name(y))
    results = values[own.last], values[other.last]
    have_one_shape = all(map(is_array, results)) and results[0].shape == results[1].shape
    if is_layer and (ours or theirs) and have_one_shape and differs_by_channel(*results):
        return Cause("weight", _names(ours), _names(theirs))
    has_same_steps = len(own.steps) == len(other.steps) and all(map(resemble, own.steps, other.steps))
    if is_one_format or not (has_same_steps or is_layer):
        return other_ops
    texts = [" then ".join(_spelt_out(node, values) for node in side.steps[-_MOST_SPELT_OUT:]) for side in (own, other)]
    return Cause("attribute", texts[0], texts[1])


def _is_changed_part(part: Value, whole: Value) -> bool:
    """Whether a weight has the size of one of several that were joined, but elements that none of them has."""
    has_the_size = part.ndim == whole.ndim > 1 and 0 < part.size < whole.size and whole.size % part.size == 0
    return bool(has_the_size and part.dtype == whole.dtype and not np.isin(part, whole).all())


def _are_layers(a: Computed, b: Computed, values: Values) -> bool:
    """Whether both are products or convolutions with weights of one type, as an op is before and after fusing."""
    if not a.op.category is b.op.category is Category.LAYER:
        return False
    dtypes = [{values[each].dtype for each in _constants_of(node) if is_array(values[each])} for node in (a, b)]
    return dtypes[0] == dtypes[1]


def _weights(stretch: Stretch, values: Values) -> list[Computed]:
    constants = dict.fromkeys(each for node in stretch.steps for each in _constants_of(node))
    arrays = [each for each in constants if is_array(values[each]) and values[each].dtype != object]
    return [each for each in arrays if not _is_setting(values[each])]


def _without_equals(
    ours: Sequence[Computed], theirs: Sequence[Computed], values: Values
) -> tuple[list[Computed], list[Computed]]:
    """Each side's weights that the other side does not have in any layout."""

    def are_equal(a: Value, b: Value) -> bool:
        return a.size == b.size and any(measured(x, y, _SAME_WEIGHT).error <= _SAME_WEIGHT for x, y in ((a, b), (b, a)))

    equal = {each for x in ours for y in theirs if are_equal(values[x], values[y]) for each in (x, y)}
    return [each for each in ours if each not in equal], [each for each in theirs if each not in equal]


def _spelt_out(node: Computed, values: Values) -> str:
    """An op with its attributes, for a reader to hold against that of another format."""
    settings = [np.asarray(values[each]) for each in _constants_of(node) if _is_setting(values[each])]
    parts = [format_array(setting, _LARGEST_SETTING) for setting in settings]
    for name, value in _attributes(node).items():
        is_usual = attr_key(value) == attr_key(node.op.signature.defaults.get(name))
        if isinstance(value, float) or not is_usual:  # formats differ in their defaults for numbers
            parts.append(f"{name}={format_attr(value)}")
    return f"{node.op_name}({', '.join(parts)})"
