"""Finds the arguments of a function whose values decide shapes."""

from __future__ import annotations

from collections.abc import Iterator

from workbench.analysis.shapes import Shapes
from workbench.dialects.tensorflow.ops.control.calls import Branching
from workbench.graph import Node, node_name
from workbench.ops import Binder, Op, Role


def deciding_arguments(shapes: Shapes) -> list[Node]:
    """The `_Arg` nodes of a body whose values must be known for every shape to follow from the arguments' shapes."""
    graph, bind = shapes.graph, Binder.of(shapes.graph)
    stack = [node_name(t) for node in graph.nodes.values() for t in _deciding_inputs(shapes, node, bind(node))]
    reached = set(stack)
    while stack:
        node = graph.nodes[stack.pop()]
        if not (bind(node).reads_shapes or (bind(node).stateful and bind(node).role is not Role.CALL)):
            stack += (sources := {node_name(tensor) for tensor in node.inputs} - reached)
            reached |= sources
    return [node for node in graph.nodes.values() if node.name in reached and bind(node).role is Role.ARGUMENT]


def _deciding_inputs(shapes: Shapes, node: Node, op: Op) -> Iterator[str]:
    facts = [shapes.facts[f"{node.name}:{index}"] for index in range(len(op.output_dtypes))]
    settled = all(f.dims is not None and all(shapes.cause(s) != node.name for s in f.symbols) for f in facts)
    if op.role is Role.CALL:
        skipped = int(isinstance(op, Branching))
        for inner in shapes.inside(node.name).values():
            yield from (node.inputs[argument.attrs["index"] + skipped] for argument in deciding_arguments(inner))
        if skipped and not settled and all(shapes.facts[tensor].dims is not None for tensor in node.inputs[1:]):
            yield node.inputs[0]  # the branches differ in shape
    elif not settled and op.role is None:
        yield from node.inputs if op.data_dependent else shapes.asked(node.name)
        if any(shapes.facts[tensor].dims is None for tensor in node.inputs):  # then a rule may not get as far as asking
            names = [arg.name for arg in op.signature.inputs for _ in arg.dtypes(op.attrs)]
            pairs = zip(node.inputs, names, op.input_dtypes, strict=False)
            yield from (t for t, name, dtype in pairs if name in op.host_memory and dtype and dtype.is_integer)
