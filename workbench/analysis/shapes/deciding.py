"""Finds the arguments of a function whose values decide shapes."""

from __future__ import annotations

from collections.abc import Iterator

from workbench.analysis.shapes.inference import Shapes
from workbench.graph import Graph, Node, node_name
from workbench.ops import Binder, Op, Role
from workbench.ops.roles import BranchOp, CallerOp


def deciding_arguments(shapes: Shapes) -> list[Node]:
    """The argument nodes of a body whose values must be known for every shape to follow from the arguments' shapes."""
    graph, bind = shapes.graph, Binder.of(shapes.graph)

    def deciding_sources(name: str) -> list[str]:
        op = bind(graph.nodes[name])
        if op.reads_shapes or (op.stateful and op.role is not Role.CALL):
            return []
        return graph.nodes[name].data_sources()

    deciding = [node_name(t) for node in graph.nodes.values() for t in _deciding_inputs(shapes, node, bind(node))]
    reached = graph.topology.ancestors(deciding, deciding_sources)
    return [node for node in _arguments(graph) if node.name in reached]


def _arguments(body: Graph) -> list[Node]:
    """A body lists these in the order in which they are passed."""
    return [node for node in body.nodes.values() if Binder.of(body)(node).role is Role.ARGUMENT]


def _deciding_inputs(shapes: Shapes, node: Node, op: Op) -> Iterator[str]:
    facts = [shapes.facts[f"{node.name}:{index}"] for index in range(len(op.output_dtypes))]
    settled = all(f.dims is not None and all(shapes.cause(s) != node.name for s in f.symbols) for f in facts)
    if isinstance(op, CallerOp):
        passed = op.passed(node)
        for inner in shapes.inside(node.name).values():
            tensors = dict(zip(_arguments(inner.graph), passed, strict=True))
            yield from filter(None, (tensors[argument] for argument in deciding_arguments(inner)))
        are_ranked = all(shapes.facts[tensor].dims is not None for tensor in filter(None, passed))
        if isinstance(op, BranchOp) and not settled and are_ranked:
            yield node.inputs[0]  # the branches differ in shape
    elif not settled and op.role is None:
        yield from node.inputs if op.data_dependent else shapes.asked(node.name)
        if any(shapes.facts[tensor].dims is None for tensor in node.inputs):  # then a rule may not get as far as asking
            names = [arg.name for arg in op.signature.inputs for _ in arg.dtypes(op.attrs)]
            pairs = zip(node.inputs, names, op.input_dtypes, strict=False)
            yield from (t for t, name, dtype in pairs if name in op.host_memory and dtype and dtype.is_integer)
