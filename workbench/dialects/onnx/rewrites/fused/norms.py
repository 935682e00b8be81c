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
_WITH_SKIP = {
    Kind.LAYER_NORM: "com.microsoft.SkipLayerNormalization",
    Kind.RMS_NORM: "com.microsoft.SkipSimplifiedLayerNormalization",
}


def write_standard(editor: Editor) -> None:
    kinds = [kind for kind, op in _STANDARD.items() if schema_of(op, editor.context.opsets)]
    if not kinds or editor.context.opsets.get("", 0) < 17:  # before that, only ONNX Runtime has such an op
        return
    for norm in _spelt_out(editor, *kinds):
        if (weights := _weights(editor, norm)) is not None:
            with replacing(editor, norm.nodes, f"the {norm.kind} of {norm.inputs[0]}") as draft:
                draft.finish(_STANDARD[norm.kind], norm.inputs[0], *weights, axis=-len(norm.axes), epsilon=norm.epsilon)


def write_for_runtime(editor: Editor) -> None:
    for norm in [*_spelt_out(editor, *_WITH_SKIP), *_written(editor)]:
        weights, terms = _weights(editor, norm), _residual_sum(editor, norm)
        if weights is None or terms is None or len(norm.axes) > 1:
            continue
        x, skip = terms
        x, bias = biased_product(editor, x) or (x, None)
        nodes = [editor.source(norm.inputs[0]).name, *norm.nodes]
        with replacing(editor, nodes, f"a residual sum and its {norm.kind}") as draft:
            draft.finish(_WITH_SKIP[norm.kind], x, skip, *weights, bias, epsilon=norm.epsilon)


def _spelt_out(editor: Editor, *kinds: Kind) -> list[Norm]:
    return [layer for layer in writable_layers(editor, *kinds) if isinstance(layer, Norm)]


def _written(editor: Editor) -> Iterator[Norm]:
    """The norms along the last axis that are one standard op already."""
    kinds: dict[str | None, Kind] = {op: kind for kind, op in _STANDARD.items()}
    for node, op in editor.sweep():
        kind = kinds.get(op_of(editor, f"{node.name}:0"))
        if kind is None or editor.needs_later_outputs(node) or not is_writable(editor, [node.name]):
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


def _residual_sum(editor: Editor, norm: Norm) -> tuple[str, str] | None:
    """The terms of a sum that only the norm takes. The first has its shape, and the second may have a batch of 1."""
    total = norm.inputs[0]
    node, dims = editor.source(total), dims_of(editor, total)
    if op_of(editor, total) != "Add" or dims is None or len(dims) != 3 or not is_writable(editor, [node.name]):
        return None
    own_uses = sum(editor.node(name).inputs.count(total) for name in norm.nodes)
    if node.name in editor.kept or editor.uses(total) > own_uses:
        return None
    first, second = sorted(node.inputs, key=lambda term: biased_product(editor, term) is None)
    for x, skip in ((first, second), (second, first)):
        if dims_of(editor, x) == dims and (dims_of(editor, skip) or ())[1:] == dims[1:]:
            return x, skip
    return None
