"""Reads a recognised attention as `softmax(queries @ keys * scale + bias) @ values`, and writes that bias."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from workbench.dialects.onnx.rewrites.fused.drafts import Draft, op_of
from workbench.dialects.onnx.rewrites.fused.heads import scaled
from workbench.passes.building import Operand
from workbench.passes.editor import Editor
from workbench.passes.layers import Layer

_SWALLOWS_A_SCORE = -1e30
"""Adding a score to a float32 below this changes nothing, so it may as well be added as put in the score's place."""


class Mask(NamedTuple):
    """A node that adds a tensor to the scores, or that selects between them and a very low number."""

    op: str
    inputs: tuple[str, ...]
    scores_at: int


@dataclass
class Scores:
    """What happens between an attention's two products."""

    scale: float = 1.0
    masks: list[Mask] = field(default_factory=list)
    zeroes_nan: bool = False
    """Whether a query that is hidden from all keys by infinities gets zeros, and not NaN."""


def read_scores(editor: Editor, layer: Layer) -> Scores | None:
    """None if anything else happens to them."""
    first, *between, last = map(editor.node, layer.nodes)
    ops = [node.op for node in between]
    if first.op != "MatMul" or last.op != "MatMul" or last.inputs[1] != layer.inputs[2]:
        return None
    softmax = ops.index("Softmax")
    scores = Scores()
    tensor = f"{first.name}:0"
    for node in between[:softmax]:
        if node.inputs.count(tensor) != 1:
            return None
        position, step = node.inputs.index(tensor), scaled(editor, f"{node.name}:0")
        if step is not None and not scores.masks:
            scores.scale *= step[1]
        elif node.op == "Add" or (node.op == "Where" and _is_very_low(editor, node.inputs[3 - position])):
            scores.masks.append(Mask(node.op, node.inputs, position))
        else:
            return None
        tensor = f"{node.name}:0"
    if ops[softmax:] == ["Softmax"]:
        return scores
    if ops[softmax:] != ["Softmax", "IsNaN", "Where"]:
        return None
    weights, test, selection = between[softmax:]
    zero = editor.constant(selection.inputs[1])
    is_guard = selection.inputs[::2] == (f"{test.name}:0", f"{weights.name}:0")
    if not is_guard or zero is None or zero.size != 1 or zero.any():
        return None
    scores.zeroes_nan = len(scores.masks) > 1 or not all(_is_finite(editor, mask) for mask in scores.masks)
    return scores


def _is_very_low(editor: Editor, tensor: str) -> bool:
    value = editor.constant(tensor)
    return value is not None and bool((value <= _SWALLOWS_A_SCORE).all())


def _is_finite(editor: Editor, mask: Mask) -> bool:
    other = mask.inputs[(1 if mask.op == "Add" else 3) - mask.scores_at]
    choices = editor.source(other).inputs[1:] if op_of(editor, other) == "Where" else [other]
    return all(value is not None and np.isfinite(value).all() for value in map(editor.constant, choices))


def write_bias(draft: Draft, masks: list[Mask]) -> str | None:
    """What the masks make of scores that are 0."""
    bias: str | None = None
    for op, inputs, position in masks:
        if op == "Add" and bias is None:
            bias = inputs[1 - position]
            continue
        operands: list[Operand] = list(inputs)
        operands[position] = bias or np.zeros((), np.float32)
        bias = draft.add(op, *operands)
    return bias
