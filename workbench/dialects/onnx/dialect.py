"""ONNX's answers to what the middle asks of a dialect."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.analysis.shapes.inference import infer_shapes
from workbench.dialects.onnx import registry
from workbench.dialects.onnx.bodies import build_body, redefined
from workbench.dialects.onnx.declarations import HINTS, as_declared
from workbench.dialects.onnx.opsets import common_opsets
from workbench.dialects.onnx.paths import path_of
from workbench.dialects.onnx.ports import shared, with_types
from workbench.dialects.onnx.schemas import identity_takes
from workbench.graph import Context, DType, Function, FunctionRef, Graph, Node, Shape
from workbench.graph.arrays import read_only
from workbench.graph.node import Ports
from workbench.ops import Dialect, Role
from workbench.ops.dialect import FunctionGraph

_WORDS = {Role.CONSTANT: "Constant", Role.ARGUMENT: registry.ARGUMENT, Role.RETURN: registry.RETURN}


class OnnxDialect(Dialect):
    """ONNX's ops, in whichever opsets a model imports. Its nodes have their types in their ports."""

    ops = registry.REGISTRY
    current_version = 10
    inert_attributes = frozenset({HINTS})
    text_type = str
    keeps_unused_inputs = True
    has_channels_first = True

    def typed(self, graph: Graph) -> Graph:
        return with_types(graph)

    def can_forward(self, dtype: DType | None, context: Context) -> bool:
        return identity_takes(dtype, context.opsets)

    def shapes_at_a_cut(self, graph: Graph, tensors: Collection[str]) -> Mapping[str, Shape]:
        shapes = infer_shapes(graph)
        return {tensor: as_declared(shapes, tensor) for tensor in tensors}

    def for_both(self, host: Graph, guest: Graph) -> Context:
        ours, theirs = host.context, guest.context
        extra = ours.extra._replace(had_external_data=ours.extra.had_external_data or theirs.extra.had_external_data)
        producer = max(ours.producer, theirs.producer)
        return dataclasses.replace(ours, opsets=common_opsets(host, guest), producer=producer, extra=extra)

    def path_of(self, node: Node) -> str:
        return path_of(node)

    def can_be_output(self, node: Node) -> bool:
        return node.op != registry.RETURN

    def is_implied(self, attribute: str) -> bool:
        return False

    def word_for(self, role: Role) -> str:
        return _WORDS.get(role, "Loop")

    def function_graph(self, context: Context, function: FunctionRef) -> FunctionGraph:
        return build_body(context, context.functions[function.name], function.attrs)

    def with_body(self, function: Function, body: FunctionGraph) -> Function:
        return redefined(function, body)

    def shape_hints(self, node: Node) -> Sequence[Shape] | None:
        return node.attrs.get(HINTS)

    def without_hints(self, node: Node) -> Node:
        if HINTS not in node.attrs:
            return node
        return node._replace(attrs={name: value for name, value in node.attrs.items() if name != HINTS})

    def constant(self, name: str, value: Any, after: Iterable[str] = (), device: str = "") -> Node:
        array = np.asarray(value)
        attrs = {"value": read_only(array) if array.flags.writeable else array}
        return Node(name, registry.INITIALIZER, (), tuple(after), attrs, device, ports=shared(Ports()))

    def input(self, name: str, dtype: DType | None, shape: Shape, device: str = "") -> Node:
        return Node(name, registry.INPUT, (), (), {"shape": shape}, device, ports=shared(Ports((), (dtype,))))

    def identity(
        self, name: str, tensor: str, dtype: DType | None, after: Iterable[str] = (), device: str = ""
    ) -> Node:
        return self.bundle(name, [tensor], [dtype], after, device)._replace(op="Identity")

    def bundle(
        self,
        name: str,
        tensors: Sequence[str],
        dtypes: Sequence[DType | None],
        after: Iterable[str] = (),
        device: str = "",
    ) -> Node:
        ports = shared(Ports(tuple(dtypes), tuple(dtypes)))
        return Node(name, registry.BUNDLE, tuple(tensors), tuple(after), device=device, ports=ports)

    def stays_on_host(self, dtype: DType | None) -> bool:
        return True  # the format says nothing of where a tensor lies, so no edge crosses

    def transfer(self, names: tuple[str, str], tensor: str, dtype: DType, device: str, *, to_host: bool) -> list[Node]:
        return [self.identity(names[1], tensor, dtype, device=device)]


DIALECT = OnnxDialect()
