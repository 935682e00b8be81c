"""`shrink`: all that makes a model smaller, in the right order: cutting, pinning, freezing and rewriting."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from workbench.analysis.ends import likely_outputs
from workbench.analysis.shapes.inference import InputShapes
from workbench.construct.extract import Names, as_list, extract, resolve
from workbench.construct.opening import opened
from workbench.errors import ArgumentError, listing
from workbench.graph import Graph, ModelSignature, node_name
from workbench.graph.graph import PINNED
from workbench.passes.freeze import freeze, freeze_unwritten
from workbench.passes.pipeline import optimize
from workbench.passes.rewrite import Rewrite, Step, node_count

_DECIDING_BRANCHES = ("prune", "inline", "fold", "branches")


@dataclass(frozen=True, repr=False)
class Shrunk:
    """What `shrink` made of a model."""

    graph: Graph
    original: Graph
    """The model, cut at the inner tensors that were given a shape or a value. `graph` can be compared with it."""
    rewrite: Rewrite
    """The last stage, which starts from the frozen model."""
    steps: Sequence[Step]
    """Those of every stage."""
    notes: Sequence[str] = ()
    """What the user should know of the way there, a sentence each."""

    def __repr__(self) -> str:
        return f"<Shrunk: {node_count(self.original)} -> {node_count(self.graph)} nodes>"


def shrink(
    graph: Graph,
    outputs: Names | None = None,
    *,
    input_shapes: InputShapes | None = None,
    input_values: Mapping[str, Any] | None = None,
    by: Callable[..., Rewrite] = optimize,
    keep_state: bool = False,
    all_signatures: bool = False,
    **options: Any,
) -> Shrunk:
    """Pins inputs, freezes variables, and then rewrites `by` `optimize` or `fold_constants`, which get the `options`.

    An inner tensor that is given a shape or a value becomes an input. With `keep_state`, the variables that a run
    writes stay variables. With `all_signatures`, each signature is kept, unless one of them feeds an inner tensor.

    The result has the new `graph`, the `original` as it was cut, to compare that with, the `steps`, and `notes` on what
    was frozen or left out.
    """
    chosen = as_list(outputs or ())
    shapes = input_shapes or {}
    pins = input_values or {}
    if all_signatures and (chosen or shapes or pins):
        raise ArgumentError("Outputs, shapes and values are those of one signature. Leave out all_signatures=True.")
    graph = _cut_at_inner_inputs(graph, chosen, [*shapes, *pins])
    rewritten = partial(by, **options)
    frozen = freeze_unwritten if keep_state else freeze
    others = [key for key in graph.context.signatures if key != graph.context.signature]
    if others and all_signatures and _signatures_feed_inputs(graph):
        joint = _shrink(_with_joint_signature(graph), [], {}, {}, frozen, rewritten)
        return replace(joint, original=graph, graph=_with_signatures_of(graph, joint.graph))
    shrunk = _shrink(graph, chosen, shapes, pins, frozen, rewritten)
    if not others:
        return shrunk
    note = f"Kept the signature {graph.context.signature}, and left out {listing(others)}."
    return replace(shrunk, notes=[*shrunk.notes, note])


def _cut_at_inner_inputs(graph: Graph, outputs: list[str], named: list[str]) -> Graph:
    """The model in which each named tensor is an input, without what computed it."""
    whole = opened(graph, named)
    tensors = resolve(whole, (), named).feeds
    inner = [
        name
        for name, tensor in zip(named, tensors, strict=True)
        if not whole.is_input(node_name(tensor)) and tensor not in whole.inputs.values()
    ]
    return extract(graph, outputs or likely_outputs(graph), inner) if inner else graph


def _signatures_feed_inputs(graph: Graph) -> bool:
    fed = [node_name(tensor) for each in graph.context.signatures.values() for tensor in each.inputs.values()]
    return all(name in graph.nodes and graph.is_input(name) for name in fed)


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


def _shrink(
    original: Graph,
    outputs: list[str],
    shapes: InputShapes,
    pins: Mapping[str, Any],
    frozen: Callable[[Graph, Names], Graph],
    rewritten: Callable[..., Rewrite],
) -> Shrunk:
    if not original.context.variables:
        rewrite = rewritten(original, outputs or None, input_shapes=shapes, input_values=pins)
        return Shrunk(rewrite.graph, original, rewrite, rewrite.steps)

    outputs = outputs or likely_outputs(original)
    pinned = original
    steps: Sequence[Step] = ()
    if pins:  # a branch that they rule out may write to a variable, which could then not be frozen
        deciding = optimize(original, outputs, input_shapes=shapes, input_values=pins, passes=_DECIDING_BRANCHES)
        pinned = deciding.graph
        steps = deciding.steps
    graph = frozen(pinned, outputs)
    verb = "needs" if len(outputs) == 1 else "need"
    notes = [f"Froze the variables that {', '.join(outputs)} {verb}."]
    if graph.context.variables:
        notes.append(f"These change in a run, and stay variables: {listing(graph.context.variables)}.")
    if pins:
        shapes = {name: shape for name, shape in shapes.items() if graph.find_tensor(name)}
    rewrite = rewritten(graph, outputs, input_shapes=shapes)
    return Shrunk(_with_pins(rewrite.graph, pinned), original, rewrite, [*steps, *rewrite.steps], notes)


def _with_pins(graph: Graph, source: Graph) -> Graph:
    """The graph with the source's pinned inputs, so that feeds for them still work, and a comparison knows them."""
    lost = [node for node in source.nodes.values() if PINNED in node.attrs and node.name not in graph.nodes]
    return graph.with_nodes([*(node._replace(control_inputs=()) for node in lost), *graph.nodes.values()])
