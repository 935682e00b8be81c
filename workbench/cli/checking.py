"""What `fold --check` compares."""

from __future__ import annotations

import dataclasses
from argparse import Namespace
from functools import partial

from workbench.analysis.shapes.inference import given_dims
from workbench.cli import feeding, values
from workbench.cli.feeding import FLAGS
from workbench.comparison import Comparison, compare_for
from workbench.errors import MissingFeedError
from workbench.graph import Graph, Shape, node_name
from workbench.ops import Binder
from workbench.ops.roles import InputOp


def checked(original: Graph, result: Graph, args: Namespace) -> Comparison:
    """The comparison of a folded model with its original, in every signature that it kept."""
    original = _taking_the_shapes(original, args)
    try:
        check = compare_for(
            FLAGS,
            original,
            result,
            feeding.files(original, args) or None,
            outputs=args.fetch or None,
            input_shapes=values.shapes(args.shape),
            tell=partial(feeding.tell, args),
        )
    except MissingFeedError as error:
        raise MissingFeedError.of(error.inputs, "Give --feed NAME=PATH for every input, or for none.") from None
    return _with_other_signatures(check, original, result)


def _taking_the_shapes(graph: Graph, args: Namespace) -> Graph:
    """The graph with inputs that take what --shape gives those of the result, even where they had fixed a size."""
    changed = {}
    for tensor, dims in given_dims(graph, values.shapes(args.shape)).items():
        node = graph.nodes[node_name(tensor)]
        op = Binder.of(graph)(node)
        if isinstance(op, InputOp) and dims is not None:
            changed[node.name] = op.with_shape(node, Shape(tuple(n if isinstance(n, int) else None for n in dims)))
    return graph.with_nodes({**graph.nodes, **changed}.values()) if changed else graph


def _with_other_signatures(check: Comparison, original: Graph, result: Graph) -> Comparison:
    """Extends a comparison to the result's other signatures, on made-up feeds."""
    for key in result.context.signatures:
        if check and key != result.context.signature:
            first, second = (graph.with_nodes(graph.nodes.values(), signature=key) for graph in (original, result))
            further = compare_for(FLAGS, first, second)
            check = dataclasses.replace(
                further,
                errors={**check.errors, **further.errors},
                outputs=check.outputs + further.outputs,
                made_up=check.made_up + further.made_up,
            )
    return check
