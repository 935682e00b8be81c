"""`evaluate_constant` and its result."""

from __future__ import annotations

import dataclasses
from functools import cached_property

import numpy as np

from workbench.analysis.constants.evaluator import CACHE_LIMIT, Evaluation, Evaluator
from workbench.analysis.explanation import Explanation
from workbench.analysis.shapes.inference import Shapes, refine
from workbench.construct.extract import resolve
from workbench.construct.names import Namer
from workbench.construct.opening import opened
from workbench.display import Displayable
from workbench.errors import ArgumentError, listing
from workbench.graph import Array, Graph, ModelSignature, Node, node_name, split_tensor
from workbench.graph.arrays import format_array
from workbench.ops import Binder, Role, dialect_of
from workbench.ops.dialect import typed
from workbench.ops.values import DEAD


class Constant(Displayable):
    """What the constant evaluator made of one tensor.

    `value` is a read-only array, or None, and `why` gives the reason either way. `from_shapes` and `from_cache` name
    the tensors at which the walk could stop.
    """

    def __init__(self, graph: Graph, tensor: str, value: Array | None, why: Explanation, work: Evaluation) -> None:
        self.graph = graph
        self.tensor = tensor
        self.value = value
        self.why = why
        self.from_shapes = tuple(work.from_shapes)
        self.from_cache = tuple(work.from_cache)
        self._work = work

    @cached_property
    def subgraph(self) -> Graph | None:
        """The smallest graph that gives the value, with a constant for each tensor at which the walk stopped."""
        if self.value is None:
            return None
        work, namer, context = self._work, Namer(self.graph.nodes), self.graph.context
        names = {
            tensor: node_name(tensor) if len(self._outputs(tensor)) == 1 else namer(tensor.replace(":", "/output_"))
            for tensor in (*work.from_shapes, *work.from_cache)
        }
        renamed = {tensor: f"{name}:0" for tensor, name in names.items()}
        nodes = [self._as_constant(name, tensor) for tensor, name in names.items()]
        nodes += [n._replace(inputs=tuple(renamed.get(t, t) for t in n.inputs), control_inputs=()) for n in work.nodes]
        outputs = {self.tensor.removesuffix(":0"): renamed.get(self.tensor, self.tensor)}
        signatures = {"constant": ModelSignature({}, outputs)}
        return Graph(
            nodes, dataclasses.replace(context.without_node_names(), signatures=signatures, signature="constant")
        )

    def _as_constant(self, name: str, tensor: str) -> Node:
        source, index = split_tensor(tensor)
        quantization = Binder.of(self.graph)(self.graph.nodes[source]).type_of_output(index).quantization
        return dialect_of(self.graph.context).constant(name, self._work.values[tensor], quantization=quantization)

    def _outputs(self, tensor: str) -> list[object]:
        return list(Binder.of(self.graph)(self.graph.nodes[node_name(tensor)]).output_dtypes)

    def __repr__(self) -> str:
        outcome = "not evaluated" if self.value is None else format_array(self.value)
        return f"<Constant {self.graph.label(self.tensor)}: {outcome}>"


def evaluate_constant(
    graph: Graph, tensor: str, *, shapes: Shapes | None = None, propagate: bool = True, cache_limit: int = CACHE_LIMIT
) -> Constant:
    """The value of a tensor, if it is the same in every run, and the reason.

    With `shapes`, their input shapes count, and results of up to `cache_limit` bytes are remembered from call to
    call. With `propagate=False` only a constant node has a value.
    """
    if shapes is not None and graph is not shapes.graph and graph is not shapes.asked_of:
        raise ArgumentError("These shapes belong to another graph. Pass wb.infer_shapes(graph), or leave them out.")
    if shapes is None:
        graph = opened(typed(graph), [tensor])
    else:
        shapes, tensor = shapes.reaching(tensor)
        graph = shapes.graph
    (tensor,) = resolve(graph, [tensor]).fetches
    name, label, nothing = node_name(tensor), graph.label(tensor), Evaluation({}, [], [], [])
    if not propagate and Binder.of(graph)(graph.nodes[name]).role is not Role.CONSTANT:
        lines = [f"{label} is not evaluated: it is not {_constant_word(graph)}, and propagation is switched off."]
        return Constant(graph, tensor, None, Explanation(lines, [name]), nothing)
    shapes = refine(graph) if shapes is None else shapes
    evaluator = shapes.evaluator(cache_limit)
    if evaluator.is_constant(name) or evaluator.is_answered_by_shapes(tensor):
        work = evaluator.plan([tensor])
        value = evaluator.evaluate([tensor]).values.get(tensor)
        if isinstance(value, np.ndarray):
            return Constant(graph, tensor, value, _how(evaluator, tensor, value, work), work)
        if value is not None:
            kind = "lies in a branch that is never taken" if value is DEAD else "is a handle, not an array"
            return Constant(graph, tensor, None, Explanation([f"{label} has no value: it {kind}."], [name]), nothing)
    why = why_not_constant(evaluator, tensor)
    ops = Binder.of(graph).ops(graph)
    for passed in why.nodes:
        if ops[passed].reads_shapes and shapes.problem(passed):
            raise shapes.error_at(passed)
    return Constant(graph, tensor, None, why, nothing)


def _constant_word(graph: Graph) -> str:
    return f"a {dialect_of(graph.context).word_for(Role.CONSTANT)}"


def _how(evaluator: Evaluator, tensor: str, value: Array, work: Evaluation) -> Explanation:
    label = evaluator.graph.label
    lines = [f"{label(tensor)} is the constant {format_array(value)}."]
    if len(work.nodes) > 1:
        lines.append(f"It is computed by {len(work.nodes)} nodes: {listing(node.name for node in work.nodes)}.")
    elif work.nodes and work.nodes[0].inputs:
        lines.append(f"It is computed by one {work.nodes[0].op} node.")
    elif work.nodes:
        lines.append(f"It is {_constant_word(evaluator.graph)}.")
    lines += [f"{label(t)} {describe_answer_from_shapes(evaluator, t)}." for t in work.from_shapes[:8]]
    if work.from_cache:
        lines.append(f"From the cache: {listing(map(label, work.from_cache))}.")
    stops = map(node_name, (*work.from_shapes, *work.from_cache))
    return Explanation(lines, [*stops, *(node.name for node in work.nodes)])


def describe_answer_from_shapes(evaluator: Evaluator, tensor: str) -> str:
    """A clause that says how a tensor is known although its inputs are not."""
    node, label = evaluator.graph.nodes[node_name(tensor)], evaluator.graph.label
    if not node.inputs:
        return "is known where the function is called"
    if Binder.of(evaluator.graph)(node).reads_shapes:
        source = node.inputs[int(tensor.rpartition(":")[2])]
        return f"follows from the shape of {label(source)}, {evaluator.facts.get(source)}, without its value"
    for source in node.inputs:
        if (fact := evaluator.facts.get(source)) is not None and fact.partial is not None:
            return f"needs only what is known of {label(source)}, which is {fact.partial.tolist()}"
    return "follows from the shapes of its inputs"


def why_not_constant(evaluator: Evaluator, tensor: str) -> Explanation:
    """The path from the node that blocks a tensor."""
    path, blocked = evaluator.path_to_blocker(node_name(tensor))
    label = evaluator.graph.label
    verdict = f"{label(tensor)} {'has no value here' if blocked.may_be_constant else 'is not a constant'}"
    if len(path) == 1:
        return Explanation([f"{verdict}: it {blocked.clause}."], path)
    shown = path if len(path) <= 8 else [*path[:4], f"({len(path) - 7:,} more)", *path[-3:]]
    lines = [f"{verdict}: it depends on {path[0]!r}, which {blocked.clause}.", f"  {' -> '.join(shown)}"]
    graph = evaluator.graph
    ops = Binder.of(graph).ops(graph)
    readers = [graph.nodes[name] for name in path[1:] if ops[name].reads_shapes]
    if readers:
        source = readers[-1].inputs[0]
        lines.append(
            f"Only the shape of {label(source)} is needed, but that is {evaluator.facts.get(source)}; fix it to go on."
        )
    return Explanation(lines, path)
