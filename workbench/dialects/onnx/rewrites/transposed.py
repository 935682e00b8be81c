"""Stores once a matrix that is also stored transposed, as a language model's embeddings and its last layer are."""

from __future__ import annotations

import numpy as np

from workbench.graph import Array, Node
from workbench.passes.building import remade
from workbench.passes.editor import Editor

_FEWEST_BYTES = 4 << 10
_MOST_BYTES = 1 << 30  # ONNX Runtime folds no larger result
_SAMPLE = 8


def store_once(editor: Editor) -> None:
    """The later one becomes a Transpose of the earlier, which a runtime folds as it loads the model."""
    seen: dict[tuple[object, ...], list[tuple[Node, Array]]] = {}
    for node, _ in editor.sweep():
        matrix = editor.constant(f"{node.name}:0")
        if matrix is None or matrix.ndim != 2 or matrix.dtype != np.float32:
            continue
        if not _FEWEST_BYTES <= matrix.nbytes <= _MOST_BYTES:
            continue
        twins = (twin for twin, value in seen.get(_key(matrix.T), ()) if _have_the_same_bits(value, matrix.T))
        twin = next(twins, None)
        nodes = None if twin is None else remade(editor, node, "Transpose", [f"{twin.name}:0", [1, 0]], {})
        if twin is None or nodes is None:
            seen.setdefault(_key(matrix), []).append((node, matrix))
            continue
        for new in nodes:
            editor.put(new)
        editor.commit("common subexpression", f"{node.name} is {twin.name}, transposed", [twin.name, node.name])


def _key(matrix: Array) -> tuple[object, ...]:
    rows, columns = (max(size // _SAMPLE, 1) for size in matrix.shape)
    return matrix.shape, matrix[::rows, ::columns].tobytes()


def _have_the_same_bits(a: Array, b: Array) -> bool:
    return np.array_equal(a.view(np.uint32), b.view(np.uint32))
