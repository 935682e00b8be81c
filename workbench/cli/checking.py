"""What `fold --check` compares."""

from __future__ import annotations

import dataclasses
from argparse import Namespace

from workbench.cli import feeding, values
from workbench.cli.feeding import FLAGS
from workbench.errors import MissingFeedError
from workbench.graph import Graph
from workbench.runtime.compare import Comparison, compare_for


def checked(original: Graph, result: Graph, args: Namespace) -> Comparison:
    """The comparison of a folded model with its original, in every signature that it kept."""
    feeds = feeding.feeds(original, args) or None
    try:
        check = compare_for(FLAGS, original, result, feeds, input_shapes=values.shapes(args.shape))
    except MissingFeedError as error:
        raise MissingFeedError.of(error.inputs, "Give --feed NAME=PATH for every input, or for none.") from None
    return _with_other_signatures(check, original, result)


def _with_other_signatures(check: Comparison, original: Graph, result: Graph) -> Comparison:
    """Extends a comparison to the result's other signatures, on made-up feeds."""
    for key in result.context.signatures:
        if check and key != result.context.signature:
            first, second = (graph.with_nodes(graph.nodes.values(), signature=key) for graph in (original, result))
            further = compare_for(FLAGS, first, second)
            check = dataclasses.replace(
                further, errors={**check.errors, **further.errors}, outputs=check.outputs + further.outputs
            )
    return check
