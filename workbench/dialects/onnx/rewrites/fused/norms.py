"""Writes a layer norm or an RMS norm as one op, and for ONNX Runtime together with the residual sum before it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from workbench.dialects.onnx.rewrites.fused.drafts import (
    biased_product,
    dims_of,
    is_writable,
    op_of,
    replacing,
    writable_layers,
)
from workbench.dialects.onnx.schemas import schema_of
from workbench.passes.building import Operand
from workbench.passes.editor import Editor
from workbench.passes.layers import Kind
from workbench.passes.layers.layer import Norm

_STANDARD = {Kind.LAYER_NORM: "LayerNormalization", Kind.RMS_NORM: "RMSNormalization"}
_USUAL_SPELLING = ["ReduceMean", "Sub", "Pow", "ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add"]


def write_standard(editor: Editor) -> None:
    kinds = [kind for kind, op in _STANDARD.items() if schema_of(op, editor.context.opsets)]
    if not kinds or editor.context.opsets.get("", 0) < 17:  # before that, only ONNX Runtime has such an op
        return
    for norm in _spelt_out(editor, *kinds):
        if (weights := _weights(editor, norm)) is not None:
            with replacing(editor, norm.nodes, f"the {norm.kind} of {norm.inputs[0]}") as draft:
                draft.finish(_STANDARD[norm.kind], norm.inputs[0], *weights, axis=-len(norm.axes), epsilon=norm.epsilon)


def write_for_runtime(editor: Editor) -> None:
    """Not for an RMS norm, which ONNX Runtime serves faster apart from the sum."""
    for norm in [*_spelt_out(editor, Kind.LAYER_NORM), *_written(editor)]:
        weights, terms = _weights(editor, norm), _residual_sum(editor, norm)
        if weights is None or terms is None or len(norm.axes) > 1:
            continue
        product, bias, skip = terms
        nodes = [editor.source(norm.inputs[0]).name, *norm.nodes]
        with replacing(editor, nodes, "a bias, a residual sum and a layer norm") as draft:
            draft.finish("com.microsoft.SkipLayerNormalization", product, skip, *weights, bias, epsilon=norm.epsilon)


def _spelt_out(editor: Editor, *kinds: Kind) -> list[Norm]:
    norms = [layer for layer in writable_layers(editor, *kinds) if isinstance(layer, Norm)]
    return [norm for norm in norms if not _is_faster_spelt_out(editor, norm)]


def _is_faster_spelt_out(editor: Editor, norm: Norm) -> bool:
    """ONNX Runtime joins a layer norm to a sum of rank 3 before it, and on a CPU that takes longer than the small ops.

    It does so with the usual spelling anyway, so nothing is lost by writing that as one op.
    """
    x = norm.inputs[0]
    if norm.kind is not Kind.LAYER_NORM or op_of(editor, x) != "Add" or len(dims_of(editor, x) or ()) != 3:
        return False
    return [editor.node(name).op for name in norm.nodes] != _USUAL_SPELLING


def _written(editor: Editor) -> Iterator[Norm]:
    """The layer norms along the last axis that are one standard op already."""
    kind = Kind.LAYER_NORM
    for node, op in editor.sweep():
        if op_of(editor, f"{node.name}:0") != _STANDARD[kind]:
            continue
        if editor.needs_later_outputs(node) or not is_writable(editor, [node.name]):
            continue
        if op.attrs["stash_type"] == 1 and op.attrs["axis"] in (-1, len(dims_of(editor, node.inputs[0]) or ()) - 1):
            offset = node.inputs[2] if len(node.inputs) > 2 else None
            yield Norm(kind, (node.name,), node.inputs, (-1,), op.attrs["epsilon"], node.inputs[1], offset)


def _weights(editor: Editor, norm: Norm) -> list[Operand] | None:
    """The scale, and for a layer norm the offset. None unless the norm is over the last axes, and these span them."""
    dims, count = dims_of(editor, norm.inputs[0]), len(norm.axes)
    if not dims or dims_of(editor, norm.result) != dims:
        return None
    if sorted(axis % len(dims) for axis in norm.axes) != list(range(len(dims) - count, len(dims))):
        return None
    shape = tuple(size for size in dims[-count:] if isinstance(size, int) and size)
    if len(shape) < count or (norm.kind is Kind.RMS_NORM and norm.offset is not None):
        return None
    if any(dims_of(editor, weight) != shape for weight in (norm.scale, norm.offset) if weight is not None):
        return None
    scale = norm.scale or np.ones(shape, np.float32)
    return [scale] if norm.kind is Kind.RMS_NORM else [scale, norm.offset]


def _residual_sum(editor: Editor, norm: Norm) -> tuple[str, str, str] | None:
    """The terms of `product + bias + skip`, if only the norm takes that. The last may have a batch of 1."""
    total = norm.inputs[0]
    node, dims = editor.source(total), dims_of(editor, total)
    if op_of(editor, total) != "Add" or dims is None or len(dims) != 3 or not is_writable(editor, [node.name]):
        return None
    own_uses = sum(editor.node(name).inputs.count(total) for name in norm.nodes)
    if node.name in editor.kept or editor.uses(total) > own_uses:
        return None
    for x, skip in (node.inputs, node.inputs[::-1]):
        terms = biased_product(editor, x)
        if terms is not None and dims_of(editor, x) == dims and (dims_of(editor, skip) or ())[1:] == dims[1:]:
            return *terms, skip
    return None
