"""What `fold` does to a model: pins inputs, freezes variables, and folds."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from workbench.cli import values
from workbench.construct.extract import extract, resolve
from workbench.construct.opening import opened
from workbench.errors import listing
from workbench.graph import Graph, ModelSignature, node_name
from workbench.graph.graph import PINNED
from workbench.passes import fold_constants, freeze, optimize
from workbench.passes.freeze import freeze_unwritten
from workbench.passes.rewrite import Step

_DECIDING_BRANCHES = ("prune", "inline", "fold", "branches")


class Shrunk(NamedTuple):
    """The graph that was folded, what became of it, and what the user should know of the way there."""

    start: Graph
    result: Graph
    steps: Sequence[Step]
    notes: list[str]


def is_for_all_signatures(args: Namespace) -> bool:
    """Whether the result can hold several signatures, and no option speaks of a single one."""
    return bool(args.format) and not (args.signature or args.fetch or args.shape or args.value)


def cut_at_inner_inputs(graph: Graph, args: Namespace) -> Graph:
    """The model in which each tensor that --shape or --value names is an input, without what computed it."""
    named = list(values.shapes(args.shape) | values.values(args.value))
    whole = opened(graph, named)
    tensors = resolve(whole, (), named).feeds
    inner = [
        name
        for name, tensor in zip(named, tensors, strict=True)
        if not whole.is_input(node_name(tensor)) and tensor not in whole.inputs.values()
    ]
    return extract(graph, values.likely_outputs(graph, args), inner) if inner else graph


def shrink(graph: Graph, args: Namespace) -> Shrunk:
    """The model as the options of `fold` ask for it."""
    signatures, chosen = graph.context.signatures, graph.context.signature
    others = [key for key in signatures if key != chosen]
    if not others:
        return _shrink(graph, args)
    inputs = [node_name(tensor) for each in signatures.values() for tensor in each.inputs.values()]
    if is_for_all_signatures(args) and all(name in graph.nodes and graph.is_input(name) for name in inputs):
        joint = _shrink(_with_joint_signature(graph), args)
        return joint._replace(result=_with_signatures_of(graph, joint.result))
    shrunk = _shrink(graph, args)
    shrunk.notes.append(f"Kept the signature {chosen}, and left out {listing(others)}.")
    return shrunk


def _with_joint_signature(graph: Graph) -> Graph:
    """The graph with one signature for the inputs and outputs of all, each named `signature/name`."""
    inputs: dict[str, str] = {}
    outputs: dict[str, str] = {}
    for key, signature in graph.context.signatures.items():
        inputs |= {f"{key}/{name}": tensor for name, tensor in signature.inputs.items()}
        outputs |= {f"{key}/{name}": tensor for name, tensor in signature.outputs.items()}
    return graph.with_nodes(graph.nodes.values(), signatures={"all": ModelSignature(inputs, outputs)}, signature="all")


def _with_signatures_of(source: Graph, graph: Graph) -> Graph:
    """Undoes `_with_joint_signature`. Passes keep the names of inputs and outputs, but drop an unused input."""
    signatures = source.context.signatures
    inputs = [source.nodes[node_name(tensor)] for each in signatures.values() for tensor in each.inputs.values()]
    nodes = {node.name: node._replace(control_inputs=()) for node in inputs} | dict(graph.nodes)
    return graph.with_nodes(nodes.values(), signatures=signatures, signature=source.context.signature)


def _shrink(graph: Graph, args: Namespace) -> Shrunk:
    shapes, pins = values.shapes(args.shape), values.values(args.value)
    passes = partial(optimize if args.optimize else fold_constants, pin_defaults=args.pin_defaults)
    notes: list[str] = []
    if not graph.context.variables:
        rewrite = passes(graph, args.fetch or None, input_shapes=shapes, input_values=pins)
        return Shrunk(graph, rewrite.graph, rewrite.steps, notes)

    outputs = values.likely_outputs(graph, args)
    steps: list[Step] = []
    if pins:  # a branch that they rule out may write to a variable, which could then not be frozen
        pinned = optimize(graph, outputs, input_shapes=shapes, input_values=pins, passes=_DECIDING_BRANCHES)
        graph, steps = pinned.graph, list(pinned.steps)
    frozen = freeze_unwritten(graph, outputs) if args.format else freeze(graph, outputs)
    verb = "needs" if len(outputs) == 1 else "need"
    notes.append(f"Froze the variables that {', '.join(outputs)} {verb}.")
    if frozen.context.variables:
        notes.append(f"These change in a run, and stay variables: {listing(frozen.context.variables)}.")
    if pins:
        shapes = {name: shape for name, shape in shapes.items() if frozen.find_tensor(name)}
    rewrite = passes(frozen, outputs, input_shapes=shapes)
    result = _with_pins(rewrite.graph, graph)
    return Shrunk(frozen, result, [*steps, *rewrite.steps], notes)


def _with_pins(graph: Graph, source: Graph) -> Graph:
    """The graph with the source's pinned inputs, so that feeds for them still work, and a comparison knows them."""
    lost = [node for node in source.nodes.values() if PINNED in node.attrs and node.name not in graph.nodes]
    return graph.with_nodes([*(node._replace(control_inputs=()) for node in lost), *graph.nodes.values()])
