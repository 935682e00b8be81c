"""Makes the nodes of a graph compute in float16, with a cast wherever the two widths meet."""

from __future__ import annotations

from collections.abc import Container, Sequence

import numpy as np

from workbench.graph import DType, Node, TensorType, node_name
from workbench.ops import Op
from workbench.passes.dialect import Halving
from workbench.passes.editor import Editor

HALF = DType.named("float16")
SINGLE = DType.named("float32")


def half_inputs(halving: Halving, op: Op) -> Sequence[int]:
    """The inputs that a node would take in float16; none if it cannot compute in that."""
    has_handles = any(dtype is None or dtype.is_handle for dtype in (*op.input_dtypes, *op.output_dtypes))
    keeps_its_types = has_handles or op.role is not None or op.functions or op.quantizes or op.dequantizes
    return () if keeps_its_types or not op.has_kernel else halving.inputs(op)


class Halver:
    """Converts all nodes but those that are `kept`. What is fetched or handed to a body keeps its type."""

    def __init__(self, editor: Editor, halving: Halving, kept: Container[str]) -> None:
        self._editor = editor
        self._halving = halving
        self._nodes = list(editor.graph.topology.order)
        converted = (node for node in self._nodes if node.name not in kept)
        self._half = {node.name: half_inputs(halving, editor.bind(node)) for node in converted}
        self._wide = {tensor for node in self._nodes for tensor in self._taken_wide(node)}
        self._forms: dict[tuple[str, DType], str] = {}

    def _taken_wide(self, node: Node) -> list[str]:
        return [tensor for at, tensor in enumerate(node.inputs) if at not in self._half.get(node.name, ())]

    def run(self) -> list[str]:
        """Gives the names of the nodes that now compute in float16."""
        types = {node.name: self._editor.bind(node).input_dtypes for node in self._nodes}
        for node in self._nodes:
            half = self._half.get(node.name, ())
            wanted = [HALF if at in half else dtype for at, dtype in enumerate(types[node.name])]
            inputs = tuple(map(self._in_type, node.inputs, wanted))
            if half or inputs != node.inputs:
                self._put(node, inputs, wanted)
        return [name for name, half in self._half.items() if half]

    def _put(self, node: Node, inputs: tuple[str, ...], dtypes: Sequence[DType | None]) -> None:
        editor, old = self._editor, self._editor.bind(node).types_of_outputs
        new = node._replace(inputs=inputs, ports=node.whole_ports.taking(list(map(TensorType, dtypes))))
        if node.name not in editor.kept or editor.bind(new).types_of_outputs == old:
            editor.overwrite(new)
            return
        editor.put(inner := new._replace(name=editor.namer(f"{node.name}/float16")))
        results = [f"{inner.name}:{index}" for index in range(len(old))]
        if len(old) == 1:
            editor.overwrite(self._cast(node.name, results[0], SINGLE))
        else:
            widened = [self._in_type(tensor, kind.dtype) for tensor, kind in zip(results, old, strict=True)]
            editor.overwrite(editor.dialect.bundle(node.name, widened, old))
        self._forms |= {(f"{node.name}:{at}", HALF): t for at, t in enumerate(results) if editor.dtype(t) == HALF}

    def _in_type(self, tensor: str, dtype: DType | None) -> str:
        editor = self._editor
        if dtype not in (HALF, SINGLE) or dtype is None or editor.dtype(tensor) in (dtype, None):
            return tensor
        if (tensor, dtype) not in self._forms:
            self._forms[tensor, dtype] = f"{self._converted(tensor, dtype).name}:0"
        return self._forms[tensor, dtype]

    def _converted(self, tensor: str, dtype: DType) -> Node:
        """A weight that is only taken in float16 keeps its name. One that is taken in both widths is stored once."""
        editor, name = self._editor, node_name(tensor)
        value = editor.constant(tensor)
        if value is not None and tensor not in self._wide and name not in editor.kept:
            node = editor.dialect.constant(name, editor.scratch.kept(value.astype(np.float16)))
        else:
            node = self._cast(editor.namer(f"{name}/{dtype}"), tensor, dtype)
        editor.overwrite(node)
        return node

    def _cast(self, name: str, tensor: str, dtype: DType) -> Node:
        node = self._halving.cast(name, tensor, dtype)
        return node._replace(ports=node.whole_ports.taking([self._editor.type(tensor)]))
