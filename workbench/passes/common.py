"""Merges nodes that compute the same thing."""

from __future__ import annotations

from collections.abc import Hashable

from workbench.construct.nodes import identity_node
from workbench.graph import Array, Node, split_tensor
from workbench.graph.arrays import compact, fingerprint
from workbench.graph.attributes import attr_key
from workbench.graph.graph import PINNED
from workbench.ops import Op, Role
from workbench.passes.editor import Editor

_SAMPLE = 64


def merge_common_subexpressions(editor: Editor) -> None:
    first: dict[Hashable, str] = {}
    keys: dict[Op, int] = {}
    numbers: dict[Hashable, int] = {}
    samples: dict[Hashable, tuple[Array, Hashable]] = {}

    def number(op: Op) -> int:
        """The same for ops whose attributes are equal. A large weight is hashed only if another one looks like it."""
        value = op.attrs["value"] if op.role is Role.CONSTANT else None
        if value is None or value.size <= _SAMPLE:
            key = attr_key({name: attr for name, attr in op.attrs.items() if name not in ("_output_shapes", "_class")})
        else:
            stored = compact(value)
            key = value.shape, fingerprint(stored.flat[:: max(stored.size // _SAMPLE, 1)])
            other, _ = samples.setdefault(key, (value, None))
            if other is not value:
                if samples[key][1] is None:
                    samples[key] = other, fingerprint(other)
                key = key if (whole := fingerprint(value)) == samples[key][1] else whole
        return numbers.setdefault(key, len(numbers))

    for node, op in editor.sweep():
        if op.stateful or op.role not in (None, Role.CONSTANT) or not op.has_kernel or not op.output_dtypes:
            continue
        if op.forwards or PINNED in node.attrs or _reads_a_reference(editor, node):
            continue
        if op not in keys:
            keys[op] = number(op)
        inputs = tuple(sorted(node.inputs)) if op.commutative and "string" not in op.output_dtypes else node.inputs
        key = node.op, keys[op], inputs, frozenset(node.control_inputs), node.device
        twin = first.get(key)
        if twin is None or twin not in editor.nodes:
            first[key] = node.name
            continue
        for index in range(len(op.output_dtypes)):
            editor.redirect(f"{node.name}:{index}", f"{twin}:{index}")
        editor.redirect_waiters(node.name, [twin])
        if node.name in editor.kept and node.inputs and len(op.output_dtypes) == 1:
            editor.put(identity_node(node, f"{twin}:0", op.output_dtypes[0]))
        editor.commit("common subexpression", f"{node.name} is the same as {twin}", [twin, node.name])


def _reads_a_reference(editor: Editor, node: Node) -> bool:
    for name, index in map(split_tensor, node.inputs):
        dtype = editor.bind(editor.nodes[name]).output_dtypes[index : index + 1]
        if dtype and dtype[0] is not None and dtype[0].is_ref:
            return True
    return False
