"""The ways in which a node may hold a fixed batch. Each can be tried on values, and then written into the graph."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from workbench.errors import GraphError
from workbench.families import functions, indexing, layout, reshaping, shapes
from workbench.graph import Array, Node
from workbench.ops.operands import OperandOp
from workbench.passes.building import Operand, remade
from workbench.passes.dialect import rewrites_of
from workbench.passes.editor import Editor


class BatchWriter:
    """Adds the nodes that compute with the batch: the size of `axis` of the input `tensor`, which was `fixed`."""

    def __init__(self, editor: Editor, tensor: str, axis: int, fixed: int) -> None:
        self.editor = editor
        self.fixed = fixed
        self._tensor = tensor
        self._axis = axis
        self._zero = rewrites_of(editor.context).as_indices([0]).reshape(())
        self._formulas: dict[tuple[object, ...], str] = {}

    def put(self, like: Node, family: type[OperandOp], *operands: Operand) -> str:
        """Puts a node of a family in, with the name and the type of `like`."""
        nodes = remade(self.editor, like, family, operands, {})
        if nodes is None:
            raise GraphError(f"To free the batch at {like.name!r} needs an op that this model's version lacks.")
        for node in nodes:
            self.editor.put(node)
        return f"{like.name}:0"

    def sizes(self, name: str, family: type[OperandOp], *operands: Operand) -> str:
        return self.put(self.editor.dialect.constant(self.editor.namer(name), self._zero), family, *operands)

    @cached_property
    def _batch(self) -> str:
        shape = self.sizes("batch/shape", shapes.Shape, self._tensor)
        return self.sizes("batch/size", indexing.Gather, shape, np.full_like(self._zero, self._axis))

    def formula(self, factors: Array, terms: Array) -> str:
        """The tensor `factors * batch + terms`."""
        key = factors.shape, *factors.flat, *terms.flat
        if key not in self._formulas:
            scaled = self.sizes("batch/scaled", functions.MULTIPLY, self._batch, self._as_sizes(factors))
            self._formulas[key] = self.sizes("batch/sizes", functions.ADD, scaled, self._as_sizes(terms))
        return self._formulas[key]

    def _as_sizes(self, numbers: Array) -> Array:
        return np.array(numbers, self._zero.dtype)

    def rewire(self, node: Node, position: int, tensor: str) -> None:
        node = self.editor.node(node.name)
        self.editor.put(node._replace(inputs=(*node.inputs[:position], tensor, *node.inputs[position + 1 :])))


class Reshaped(NamedTuple):
    """A node that only reshapes gets a target whose size on one axis follows from the number of elements."""

    target: tuple[int, ...]

    def write(self, writer: BatchWriter, node: Node) -> None:
        writer.put(node, reshaping.Reshape, node.inputs[0], self.target)


@dataclass(frozen=True, eq=False)
class ScaledSize:
    """One of the `sizes` that an input holds grows with the batch."""

    position: int
    sizes: Array
    index: int

    @property
    def _chosen(self) -> Array:
        return np.asarray(np.arange(self.sizes.size) == self.index, self.sizes.dtype).reshape(self.sizes.shape)

    def inputs(self, runs: int) -> dict[int, Array]:
        """What the node takes in place of some inputs, for a batch that many times as large."""
        return {self.position: np.asarray(self.sizes * (1 + self._chosen * (runs - 1)))}

    def write(self, writer: BatchWriter, node: Node) -> None:
        chosen, others, old = self._chosen, np.asarray(1 - self._chosen), node.inputs[self.position]
        if writer.editor.constant(old) is not None:
            new = writer.formula(np.asarray(self.sizes * chosen // writer.fixed), np.asarray(self.sizes * others))
        else:
            new = writer.sizes(f"{node.name}/sizes", functions.MULTIPLY, old, writer.formula(chosen, others))
            if writer.fixed > 1:
                floors = writer.editor.dialect.ops.name_in(functions.FLOOR_DIVIDE)
                divide = functions.FLOOR_DIVIDE if floors else functions.Divide
                new = writer.sizes(f"{node.name}/sizes", divide, new, np.asarray(others + chosen * writer.fixed))
        writer.rewire(node, self.position, new)


@dataclass(frozen=True, eq=False)
class Repeated:
    """Some inputs that are the same for each row are repeated along an axis. `values` has them by their positions."""

    values: dict[int, Array]
    axis: int

    def inputs(self, runs: int) -> dict[int, Array]:
        return {position: np.concatenate([value] * runs, self.axis) for position, value in self.values.items()}

    def write(self, writer: BatchWriter, node: Node) -> None:
        editor = writer.editor
        for position, value in self.values.items():
            tensor = old = node.inputs[position]
            if writer.fixed > 1:
                one_row = np.split(value, writer.fixed, self.axis)[0].copy()
                editor.put(row := editor.constant_for(old, editor.namer(f"{node.name}/row"), one_row))
                tensor = f"{row.name}:0"
            if not (editor.bind(node).elementwise and value.shape[self.axis] == writer.fixed):
                chosen = np.arange(value.ndim) == self.axis
                like = editor.dialect.identity(editor.namer(f"{node.name}/rows"), tensor, editor.type(old))
                tensor = writer.put(like._replace(attrs={}), layout.Tile, tensor, writer.formula(chosen, ~chosen))
            writer.rewire(node, position, tensor)


Repair: TypeAlias = Reshaped | ScaledSize | Repeated
