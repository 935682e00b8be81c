"""Writes attention as ONNX Runtime's Attention, which also projects its input, or else as its MultiHeadAttention.

A mask becomes the op's `attention_bias`, which is added to the scores just as the mask was. The op's own kinds of mask
would assume that it holds only 0 and 1, or that all padding comes last.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workbench.dialects.onnx.rewrites.fused.drafts import (
    Draft,
    biased_product,
    dims_of,
    is_writable,
    op_of,
    replacing,
    writable_layers,
)
from workbench.dialects.onnx.rewrites.fused.heads import demanded_widths, unsplit, usual_dims
from workbench.dialects.onnx.rewrites.fused.scores import Scores, read_scores, write_bias
from workbench.graph import UNKNOWN, Size
from workbench.passes.building import Operand
from workbench.passes.editor import Editor
from workbench.passes.layers import Kind, Layer

_BY_HEAD = (0, 2, 1, 3)
_BY_HEAD_AND_TRANSPOSED = (0, 3, 1, 2)


class _Block(NamedTuple):
    """An attention whose queries, keys and values are `operands` of [batch, positions, heads * width]."""

    operands: Sequence[str]
    heads: int
    value_width: int
    scale: float
    scores: Scores
    queries: Size
    keys: Size
    stretches_batch: bool
    stretches_queries: bool
    """Whether a mask may be larger than the operands along that axis, so that they are broadcast to it."""


def write_for_runtime(editor: Editor) -> None:
    layers = writable_layers(editor, Kind.ATTENTION)
    widths = demanded_widths(editor) if layers else {}
    for layer in layers:
        block = _block(editor, layer, widths)
        if block is None:
            continue
        with replacing(editor, layer.nodes, f"attention with {block.heads} heads") as draft:
            joined = _attended(draft, block)
            if block.scores.zeroes_nan:
                joined = draft.add("Where", draft.add("IsNaN", joined), np.zeros((), np.float32), joined)
            split = draft.add("Reshape", joined, [0, 0, block.heads, block.value_width])
            draft.finish("Transpose", split, _BY_HEAD)  # the laws cancel these two against those that follow


def _block(editor: Editor, layer: Layer, widths: Mapping[Size, int]) -> _Block | None:
    """None unless the fused op is sure to take the operands, and to give the same."""
    scores = read_scores(editor, layer)
    shapes = [usual_dims(editor, tensor) for tensor in (*layer.inputs[:3], layer.result)]
    if scores is None or any(len(dims) != 4 or UNKNOWN in dims for dims in shapes):
        return None
    (batch, heads, queries, width), key_dims, value_dims, result_dims = shapes
    keys, value_width = value_dims[2:]
    if key_dims != (batch, heads, width, keys) or value_dims[:2] != (batch, heads) or result_dims[1] != heads:
        return None
    if not (isinstance(width, int) and isinstance(value_width, int) and width and value_width):
        return None
    if not isinstance(heads, int):  # a -1 in a reshape's target, which the dense layer that follows may settle
        heads = widths.get(heads * value_width, 0) // value_width
    query = unsplit(editor, layer.inputs[0], _BY_HEAD, heads * width)
    key = unsplit(editor, layer.inputs[1], _BY_HEAD_AND_TRANSPOSED, heads * width)
    value = unsplit(editor, layer.inputs[2], _BY_HEAD, heads * value_width)
    if not heads or query is None or key is None or value is None or value.factor != 1:
        return None
    scale = scores.scale * query.factor * key.factor
    if not 1e-30 < scale < 1e30:  # the op reads a scale of 0 as its default
        return None
    operands = query.tensor, key.tensor, value.tensor
    stretches = result_dims[0] != batch, result_dims[2] != queries
    return _Block(operands, heads, value_width, scale, scores, queries, keys, *stretches)


def _attended(draft: Draft, block: _Block) -> str:
    """The result, with its heads joined."""
    attrs = {"num_heads": block.heads, "scale": block.scale}
    projection = None if block.stretches_queries else _projection(draft.editor, block.operands)
    if projection is not None:
        x, weights, offsets = projection
        bias = _whole_bias(draft, block, x, x)
        x = _stretched(draft, x, bias, block.stretches_batch)
        return draft.add("com.microsoft.Attention", x, weights, offsets, None, None, bias, **attrs)
    query, key, value = block.operands
    bias = _whole_bias(draft, block, query, key)
    query = _stretched(draft, query, bias, block.stretches_batch, block.stretches_queries)
    key = _stretched(draft, key, bias, block.stretches_batch)
    value = _stretched(draft, value, bias, block.stretches_batch)
    return draft.add("com.microsoft.MultiHeadAttention", query, key, value, None, None, bias, **attrs)


def _projection(editor: Editor, operands: Sequence[str]) -> tuple[str, str, Operand] | None:
    """The input, the weights and the bias of one dense layer whose three equal parts these are, and nothing else."""
    split = editor.source(operands[0])
    parts = [f"{split.name}:{index}" for index in range(len(editor.bind(split).output_dtypes))]
    if op_of(editor, operands[0]) != "Split" or parts != list(operands) or split.name in editor.kept:
        return None
    dims = dims_of(editor, parts[0]) or ()
    if any(dims_of(editor, part) != dims or editor.uses(part) > 1 for part in parts):
        return None
    product, bias = biased_product(editor, split.inputs[0]) or (split.inputs[0], None)
    node = editor.source(product)
    if op_of(editor, product) != "MatMul" or not editor.has_one_user(node.name) or not is_writable(editor, [node.name]):
        return None
    x, weights = node.inputs
    matrix = editor.constant(weights)
    if matrix is None or matrix.shape[1:] != (3 * dims[2],) or not matrix.size:
        return None
    return x, weights, bias or np.zeros(matrix.shape[1], np.float32)


def _whole_bias(draft: Draft, block: _Block, query: str, key: str) -> str | None:
    """The op broadcasts its bias only along the batch and the heads."""
    bias = write_bias(draft, block.scores.masks)
    if bias is None:
        return None
    dims = usual_dims(draft.editor, bias)
    if len(dims) == 4 and dims[2:] == (block.queries, block.keys):
        return bias
    lengths = [_size(draft, tensor, 1) for tensor in (query, key)]
    return draft.add("Expand", bias, draft.add("Concat", np.array(0), [1, 1], *lengths))


def _stretched(draft: Draft, x: str, bias: str | None, by_batch: bool, by_queries: bool = False) -> str:
    """An operand, broadcast to the bias along those axes."""
    if bias is None or not (by_batch or by_queries):
        return x
    batch = _size(draft, bias, 0) if by_batch else [1]
    queries = _size(draft, bias, 2) if by_queries else [1]
    return draft.add("Expand", x, draft.add("Concat", np.array(0), batch, queries, [1]))


def _size(draft: Draft, tensor: str, axis: int) -> str:
    return draft.add("Gather", draft.add("Shape", tensor), [axis])
