"""Writes GELU and SiLU as one op each."""

from __future__ import annotations

from workbench.dialects.onnx.rewrites.fused.drafts import (
    biased_product,
    dims_of,
    is_writable,
    op_of,
    replacing,
    writable_layers,
)
from workbench.dialects.onnx.schemas import schema_of
from workbench.passes.editor import Editor
from workbench.passes.layers import Kind, Layer

_APPROXIMATIONS = {Kind.GELU_BY_ERF: "none", Kind.GELU_BY_TANH: "tanh"}
_FOR_RUNTIME = {Kind.GELU_BY_ERF: "com.microsoft.Gelu", Kind.GELU_BY_TANH: "com.microsoft.FastGelu"}


def write_standard(editor: Editor) -> None:
    if schema_of("Gelu", editor.context.opsets) is None:
        return
    for layer in _layers(editor, *_APPROXIMATIONS):
        with replacing(editor, layer.nodes, f"the {layer.kind}") as draft:
            draft.finish("Gelu", *layer.inputs, approximate=_APPROXIMATIONS[layer.kind])


def write_for_runtime(editor: Editor) -> None:
    for layer in _layers(editor, Kind.SILU, *_FOR_RUNTIME):
        with replacing(editor, layer.nodes, f"the {layer.kind}") as draft:
            if layer.kind is Kind.SILU:
                draft.finish("com.microsoft.QuickGelu", *layer.inputs, alpha=1.0)
            else:
                draft.finish(_FOR_RUNTIME[layer.kind], *layer.inputs)
    _take_in_biases(editor)


def _layers(editor: Editor, *kinds: Kind) -> list[Layer]:
    """Those in which no constant of one element adds axes to the result."""

    def keeps_axes(layer: Layer) -> bool:
        rank = len(dims_of(editor, layer.inputs[0]) or ())
        taken = {tensor for name in layer.nodes for tensor in editor.node(name).inputs}
        others = taken - {*layer.inputs, *(f"{name}:0" for name in layer.nodes)}
        return all((dims := dims_of(editor, tensor)) is not None and len(dims) <= rank for tensor in others)

    return list(filter(keeps_axes, writable_layers(editor, *kinds)))


def _take_in_biases(editor: Editor) -> None:
    for node, op in editor.sweep():
        name = op_of(editor, f"{node.name}:0")
        if name not in ("Gelu", *_FOR_RUNTIME.values()) or len(node.inputs) > 1:
            continue
        terms = biased_product(editor, node.inputs[0])
        if terms is not None and is_writable(editor, [node.name]):
            is_by_tanh = name == "com.microsoft.FastGelu" or op.attrs.get("approximate") == "tanh"
            with replacing(editor, [editor.source(node.inputs[0]).name, node.name], "a bias and a GELU") as draft:
                draft.finish("com.microsoft.FastGelu" if is_by_tanh else "com.microsoft.BiasGelu", *terms)
