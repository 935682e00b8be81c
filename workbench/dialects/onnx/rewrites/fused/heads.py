"""Follows an operand of attention back through the nodes that split it into heads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from workbench.dialects.onnx.rewrites.fused.drafts import dims_of, is_writable, op_of
from workbench.families.reshaping import Reshaping
from workbench.graph import UNKNOWN, Size
from workbench.graph.dim import unless_empty
from workbench.ops import Dims
from workbench.passes.editor import Editor


class Unsplit(NamedTuple):
    """A tensor of [batch, positions, heads * width], and the factor by which it is scaled on its way."""

    tensor: str
    factor: float


def usual_dims(editor: Editor, tensor: str) -> Dims:
    """A tensor's dims unless it is empty, when the order of its elements is no matter. () if they are not known."""
    return tuple(map(unless_empty, dims_of(editor, tensor) or ()))


def demanded_widths(editor: Editor) -> dict[Size, int]:
    """The formulas that are the width of a dense layer's input, each with the number that its weights demand."""
    widths: dict[Size, int] = {}
    for node, _ in editor.sweep():
        if op_of(editor, f"{node.name}:0") == "MatMul":
            dims, matrix = usual_dims(editor, node.inputs[0]), editor.constant(node.inputs[1])
            if dims and dims[-1] is not UNKNOWN and matrix is not None and matrix.ndim == 2:
                widths[dims[-1]] = len(matrix)
    return widths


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


def unsplit(editor: Editor, tensor: str, order: Sequence[int], features: int) -> Unsplit | None:
    """What a tensor of rank 4 is split from. `order` has its axes for the batch, the positions, heads and width.

    The last two have so many `features` together. With the batch, that settles the positions.
    """
    sizes = usual_dims(editor, tensor)
    wanted = [axis for axis in order if sizes[axis] != 1]
    in_memory: list[int] | None = sorted(wanted)  # a reshape never changes this
    factor = 1.0
    while in_memory is not None and (dims := usual_dims(editor, tensor)):
        if in_memory == wanted and len(dims) == 3 and dims[::2] == (sizes[order[0]], features):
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
