"""Sorts ops into a few broad kinds, which give nodes their colours and tell layers from the rest."""

from __future__ import annotations

from workbench.ops import Category, Op, Role

_KIND_OF_CATEGORY = {
    Category.LAYER: "layer",
    Category.MATH: "math",
    Category.REDUCE: "reduce",
    Category.CONTROL: "control",
    Category.STATE: "state",
}
_ENDS = (Role.INPUT, Role.DEFAULT, Role.ARGUMENT, Role.RETURN)


def kind_of(op: Op) -> str:
    """One of end, constant, control, missing, layer, math, reduce, state and array."""
    if op.role in _ENDS:
        return "end"
    if op.role is Role.CONSTANT:
        return "constant"
    if op.role is not None:
        return "control"
    if not op.has_kernel or op.refusal:
        return "missing"
    return _KIND_OF_CATEGORY.get(op.category, "state" if op.stateful else "array")
