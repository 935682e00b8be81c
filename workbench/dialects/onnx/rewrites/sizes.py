"""Merges the tensors that hold the same sizes, however differently they are computed."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from workbench.graph import UNKNOWN, Dim, Node, Size
from workbench.ops import Dims, Fact, Role
from workbench.passes.building import remade
from workbench.passes.editor import Editor
from workbench.passes.identities import bypass
from workbench.passes.quantized import is_in_quantized_group

_READ_OFF = ("Shape", "Gather", "Slice")


def merge_sizes(editor: Editor) -> None:
    _Sizes(editor).run()


class _Sizes:
    """Goes through a graph in order, and knows where each shape and each list of sizes was first seen."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.facts = editor.facts
        self.values: dict[Hashable, str] = {}
        self.shapes: dict[Dims, str] = {}
        self.lists: dict[Size, list[tuple[str, list[Size]]]] = {}  # the results of Shape nodes, by each size in them

    def run(self) -> None:
        for node, op in self.editor.sweep(lambda op: op.role is not Role.CONSTANT and len(op.output_dtypes) == 1):
            tensor = f"{node.name}:0"
            fact = self.facts.get(tensor)
            if fact is None:
                continue
            is_open = any(isinstance(size, Dim) for size in fact.dims or ())
            if fact.dims and is_open and not op.forwards and not is_in_quantized_group(self.editor, node):
                self.shapes.setdefault(fact.dims, tensor)
            if fact.partial is not None and UNKNOWN not in fact.partial.flat and not op.forwards:
                self._visit(node, tensor, fact, list(fact.partial.flat))

    def _visit(self, node: Node, tensor: str, fact: Fact, sizes: list[Size]) -> None:
        key = fact.dtype, fact.dims, tuple(sizes)
        twin = self.values.get(key)
        if twin is not None and self._is_there(twin) and node.inputs:
            same = self.editor.dialect.identity_in_place_of(node, twin, fact.type)
            self.editor.put(same)
            self.editor.commit("common subexpression", f"{node.name} is {sizes}, as {twin} is", [node.name])
            if node.name in self.editor.nodes:
                bypass(self.editor, same, self.editor.bind(same))
            return
        self.values[key] = tensor
        if node.op == "Shape":
            for size in sizes:
                self.lists.setdefault(size, []).append((tensor, sizes))
        elif node.inputs and fact.dtype == "int64" and fact.rank in (0, 1):
            self._read_off(node, fact, sizes)

    def _is_there(self, tensor: str) -> bool:
        return tensor.rpartition(":")[0] in self.editor.nodes

    def _read_off(self, node: Node, fact: Fact, sizes: list[Size]) -> None:
        """Puts one node that reads the sizes off a shape in place of a longer computation."""
        editor, nodes = self.editor, None
        shaped = self.shapes.get(tuple(sizes)) if fact.rank else None
        if shaped is not None and self._is_there(shaped) and shaped != f"{node.name}:0":
            nodes = remade(editor, node, "Shape", [shaped], {})
        elif node.op not in _READ_OFF or editor.source(node.inputs[0]).op != "Shape":
            candidates = self.lists.get(sizes[0], ())
            found = next(((t, all_) for t, all_ in candidates if self._is_there(t) and set(sizes) <= set(all_)), None)
            if found is not None:
                indices = np.array([found[1].index(size) for size in sizes], np.int64).reshape(fact.static or ())
                nodes = remade(editor, node, "Gather", [found[0], indices], {})
        for new in nodes or ():
            editor.put(new)
        editor.commit("algebra", f"{node.name} is {sizes}, which can be read off a shape", [node.name])
