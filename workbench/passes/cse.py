"""Merges nodes that compute the same thing: common subexpression elimination."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from functools import cache

from workbench.graph import Array, Node
from workbench.graph.arrays import compact, fingerprint
from workbench.graph.attributes import attr_key
from workbench.graph.graph import PINNED
from workbench.ops import Op, Role
from workbench.ops.roles import constant_value
from workbench.passes.dialect import rewrites_of
from workbench.passes.editor import Editor

_SAMPLE = 64


class _Numbering:
    """Gives one number to ops that compute the same. A large weight is hashed only if another looks like it."""

    def __init__(self, inert: Collection[str]) -> None:
        self._inert = inert
        self._by_key: dict[Hashable, int] = {}
        self._first_with_sample: dict[Hashable, Array] = {}
        self._whole_of_first: dict[Hashable, Hashable] = {}

    def number(self, op: Op) -> int:
        key = op.node.op, self._key(op), tuple(op.output_dtypes), _connections(op.node)
        return self._by_key.setdefault(key, len(self._by_key))

    def _key(self, op: Op) -> Hashable:
        value = constant_value(op)
        if value is None or value.size <= _SAMPLE:
            return attr_key({name: attr for name, attr in op.attrs.items() if name not in self._inert})
        stored = compact(value)
        sample = value.shape, fingerprint(stored.flat[:: max(stored.size // _SAMPLE, 1)])
        first = self._first_with_sample.setdefault(sample, value)
        if first is value:
            return sample
        if sample not in self._whole_of_first:
            self._whole_of_first[sample] = fingerprint(first)
        whole = fingerprint(value)
        return sample if whole == self._whole_of_first[sample] else whole


def merge_common_subexpressions(editor: Editor) -> None:
    _merge_twins(editor)
    for merge in rewrites_of(editor.context).merging:
        merge(editor)


def _merge_twins(editor: Editor) -> None:
    numbering = _Numbering(editor.dialect.inert_attributes)
    has_references = editor.has_op(lambda op: any(dtype and dtype.is_ref for dtype in op.output_dtypes))

    @cache
    def kind_of(op: Op) -> int | None:
        return numbering.number(op) if _may_merge(editor, op) else None

    first: dict[Hashable, str] = {}
    for node, op in editor.sweep():
        kind = kind_of(op)
        if kind is None or (has_references and _reads_a_reference(editor, node)):
            continue
        inputs = tuple(sorted(node.inputs)) if op.commutative and "string" not in op.output_dtypes else node.inputs
        key = kind, inputs, frozenset(node.control_inputs), node.device
        twin = first.get(key)
        if twin is None or twin not in editor.nodes:
            first[key] = node.name
            continue
        for index in range(len(op.output_dtypes)):
            editor.redirect(f"{node.name}:{index}", f"{twin}:{index}")
        editor.redirect_waiters(node.name, [twin])
        if node.name in editor.kept and node.inputs and len(op.output_dtypes) == 1:
            editor.put(editor.dialect.identity_in_place_of(node, f"{twin}:0", op.type_of_output(0)))
        editor.commit("common subexpression", f"{node.name} is the same as {twin}", [twin, node.name])


def _connections(node: Node) -> Hashable:
    """Which of its op's inputs and outputs a node has, and how it quantizes those."""
    ports = node.ports
    return ports and (ports.absent_inputs, ports.absent_outputs, len(ports.declared_outputs), ports.output_quantization)


def _may_merge(editor: Editor, op: Op) -> bool:
    if op.stateful or op.role not in (None, Role.CONSTANT) or not op.has_kernel or not op.output_dtypes:
        return False
    if not all(editor.dialect.can_forward(dtype, editor.context) for dtype in op.output_dtypes):
        return False  # two results that are one tensor could not be saved
    return not (op.forwards or PINNED in op.node.attrs)


def _reads_a_reference(editor: Editor, node: Node) -> bool:
    return any(dtype is not None and dtype.is_ref for dtype in map(editor.dtype, node.inputs))
