"""Follows an operand of attention back through the nodes that split it into heads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from workbench.dialects.onnx.rewrites.fused.drafts import dims_of, is_writable, op_of
from workbench.families.reshaping import Reshaping
from workbench.graph import UNKNOWN, Size
from workbench.ops import Dims
from workbench.passes.editor import Editor


class Unsplit(NamedTuple):
    """A tensor of [batch, positions, heads * width], and the factor by which it is scaled on its way."""

    tensor: str
    factor: float


def scaled(editor: Editor, tensor: str) -> tuple[str, float] | None:
    """The tensor of which this is a constant multiple, and that factor."""
    op, inputs = op_of(editor, tensor), editor.source(tensor).inputs
    if op not in ("Mul", "Div"):
        return None
    for x, other in (inputs, inputs[::-1]) if op == "Mul" else (inputs,):
        value = editor.constant(other)
        if value is not None and value.size == 1 and value.item() and dims_of(editor, x) == dims_of(editor, tensor):
            return x, value.item() if op == "Mul" else 1 / value.item()
    return None


def unsplit(editor: Editor, tensor: str, order: Sequence[int]) -> Unsplit | None:
    """What a tensor of rank 4 is split from. `order` has its axes for the batch, the positions, heads and width."""
    sizes = dims_of(editor, tensor) or ()
    batch, positions, heads, width = (sizes[axis] for axis in order)
    wanted = [axis for axis in order if sizes[axis] != 1]
    in_memory: list[int] | None = sorted(wanted)  # a reshape never changes this
    factor = 1.0
    while in_memory is not None and (dims := dims_of(editor, tensor)) is not None:
        if in_memory == wanted and dims == (batch, positions, heads * width):
            return Unsplit(tensor, factor)
        node, op = editor.source(tensor), op_of(editor, tensor)
        if op is None or not is_writable(editor, [node.name]):
            return None
        if step := scaled(editor, tensor):
            tensor = step[0]
            factor *= step[1]
            continue
        if op == "Transpose":
            in_memory = _before_transpose(in_memory, sizes, dims, node.attrs.get("perm", range(len(dims))[::-1]))
        elif not isinstance(editor.bind(node), Reshaping):
            return None
        tensor = node.inputs[0]
    return None


def _before_transpose(in_memory: list[int], sizes: Dims, dims: Dims, perm: Sequence[int]) -> list[int] | None:
    """The order of the axes with these `sizes` before a transpose. None if one of its `dims` cuts through any."""
    left = list(in_memory)
    groups: dict[int, list[int]] = {}
    for source, size in zip(perm, dims, strict=True):
        group = groups[source] = []
        spanned: Size = 1
        while spanned != size and left:
            group.append(left.pop(0))
            spanned *= sizes[group[-1]]
        if spanned != size or size is UNKNOWN:
            return None
    return None if left else [axis for source in sorted(groups) for axis in groups[source]]
