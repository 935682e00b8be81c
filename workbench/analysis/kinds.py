"""Sorts ops into a few broad kinds, which give nodes their colours and tell layers from the rest."""

from __future__ import annotations

from workbench.ops import Op, Role

_FAMILIES = {
    "layer": "convolution products fused linalg spectral",
    "math": "activations binary unary special elementwise quantization colour",
    "reduce": "reductions pooling normalization segments searching detection",
    "control": "control calls transfer",
    "state": "variables tables lists tensor_arrays training sampling",
}
_KIND_OF_FAMILY = {family: kind for kind, families in _FAMILIES.items() for family in families.split()}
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
    family = type(op).__module__.rpartition(".")[2]
    return _KIND_OF_FAMILY.get(family, "state" if op.stateful else "array")
