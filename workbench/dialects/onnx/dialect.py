"""ONNX's answers to what the middle asks of a dialect."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping

from workbench.analysis.shapes.declarations import declared_shapes
from workbench.construct.dialect import PortsDialect
from workbench.dialects.onnx import registry
from workbench.dialects.onnx.bodies import body_nodes
from workbench.dialects.onnx.opsets import common_opsets
from workbench.dialects.onnx.paths import path_of
from workbench.dialects.onnx.schemas import identity_takes
from workbench.graph import Context, DType, Function, FunctionRef, Graph, Node, Shape
from workbench.ops import Role
from workbench.ops.dialect import FunctionGraph

_WORDS = {Role.CONSTANT: "Constant", Role.ARGUMENT: registry.ARGUMENT, Role.RETURN: registry.RETURN}


class OnnxDialect(PortsDialect):
    """ONNX's ops, in whichever opsets a model imports. Its nodes have their types in their ports."""

    ops = registry.REGISTRY
    current_version = 10
    text_type = str
    keeps_unused_inputs = True
    has_channels_first = True

    def can_forward(self, dtype: DType | None, context: Context) -> bool:
        return identity_takes(dtype, context.opsets)

    def shapes_at_a_cut(self, graph: Graph, tensors: Collection[str]) -> Mapping[str, Shape]:
        return declared_shapes(graph, tensors)

    def for_both(self, host: Graph, guest: Graph) -> Context:
        ours, theirs = host.context, guest.context
        extra = ours.extra._replace(had_external_data=ours.extra.had_external_data or theirs.extra.had_external_data)
        producer = max(ours.producer, theirs.producer)
        return dataclasses.replace(ours, opsets=common_opsets(host, guest), producer=producer, extra=extra)

    def path_of(self, node: Node) -> str:
        return path_of(node)

    def word_for(self, role: Role) -> str:
        return _WORDS.get(role, "Loop")

    def function_graph(self, context: Context, function: FunctionRef) -> FunctionGraph:
        defined = context.functions[function.name]
        return self.with_returns(context, defined, body_nodes(defined, function.attrs))

    def with_body(self, function: Function, body: FunctionGraph) -> Function:
        changed = super().with_body(function, body)
        nodes = {name: node for name, node in changed.nodes.items() if name not in body.arguments}
        return dataclasses.replace(changed, nodes=nodes, control_returns={})


DIALECT = OnnxDialect()
