"""What a user wants to know first about a file that they have never seen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from workbench.analysis.costs.weights import distinct
from workbench.analysis.ends import ranked_ends
from workbench.analysis.shapes.inference import Shapes, infer_shapes
from workbench.construct.body import functions_in_use
from workbench.construct.extract import needed_initializers
from workbench.graph import Function, Graph, Node, node_name
from workbench.graph.bulk import bulk_work
from workbench.ops import Dims, Fact, Op, dialect_of


@dataclass(frozen=True)
class ModelEnd:
    """An input or an output of a model. `likely` marks those that a first run would feed or fetch."""

    name: str
    tensor: str
    dtype: str | None
    dims: Dims | None
    likely: bool


@dataclass(frozen=True)
class ModelSummary:
    """A model's inputs and outputs, its sizes, its ops, and what keeps it from running.

    `nodes` counts those in functions too. `parameters` and their `bytes` are as `costs` counts them. `cannot_run`
    gives the reason for each op, and `blocking` lists those of them that the likely outputs need.
    """

    source: str
    nodes: int
    functions: int
    inputs: list[ModelEnd]
    outputs: list[ModelEnd]
    signature: str | None
    signatures: dict[str, dict[str, dict[str, str]]]
    parameters: int
    bytes: int
    ops: dict[str, int]
    cannot_run: dict[str, str]
    blocking: list[str]
    problems: list[str]
    opsets: dict[str, int]


def summarize(graph: Graph, shapes: Shapes | None = None, *, only_needed: bool = False) -> ModelSummary:
    """Inputs and outputs (likeliest first), sizes, op counts, and ops that cannot run.

    With `only_needed`, ops are counted among what the likely outputs need: a saver's or an optimizer's are left out.
    """
    with bulk_work():
        shapes = infer_shapes(graph) if shapes is None else shapes
        facts = shapes.facts
        ranked, context = ranked_ends(graph), graph.context
        nodes = list(_needed_nodes(graph) if only_needed and ranked.likely else _all_nodes(graph))
        ops = Counter(node.op for node in nodes)
        weights = [use.weight for use in distinct(shapes.weight_uses)]
    inputs = [_end(name, t, facts, _is_required(graph, t)) for name, t in ranked.inputs.items()]
    likely = set(ranked.likely)
    examples = {node.op: node for node in nodes}
    reasons = {op: _why_it_cannot_run(graph, examples[op]) for op in sorted(ops)}
    cannot_run = {op: reason for op, reason in reasons.items() if reason}
    outputs = [_end(name, tensor, facts, name in likely) for name, tensor in ranked.outputs.items()]
    return ModelSummary(
        source=context.source,
        nodes=len(graph.nodes) + sum(len(function.nodes) for function in graph.functions.values()),
        functions=len(graph.functions),
        inputs=inputs,
        outputs=outputs,
        signature=context.signature,
        signatures={k: {"inputs": dict(s.inputs), "outputs": dict(s.outputs)} for k, s in context.signatures.items()},
        parameters=sum(weight.parameters for weight in weights),
        bytes=sum(weight.bytes for weight in weights),
        ops=dict(sorted(ops.items(), key=lambda item: (-item[1], item[0]))),
        cannot_run=cannot_run,
        blocking=sorted(cannot_run.keys() & {node.op for node in _needed_nodes(graph)}) if cannot_run else [],
        problems=list(context.problems),
        opsets=dict(context.opsets),
    )


def _why_it_cannot_run(graph: Graph, node: Node) -> str:
    """The reason that a node's op cannot run, or nothing if it can."""
    if node.op in graph.functions:
        return ""
    op = dialect_of(graph.context).ops.resolve(node._replace(inputs=(), ports=None), graph.context)[0] or Op
    return op.refusal or ("" if op.defines_kernel() else "no kernel")


def _needed_nodes(graph: Graph) -> Iterator[Node]:
    """The nodes that run for the likely outputs, in functions and initializers too. A fed node does not run."""
    ends = ranked_ends(graph)
    fed = set(map(node_name, ends.inputs.values()))
    roots = [name for name in (node_name(ends.outputs[output]) for output in ends.likely) if name in graph.nodes]
    needed = graph.topology.ancestors(roots, lambda name: () if name in fed else graph.nodes)
    needed |= graph.topology.ancestors(needed_initializers(graph, needed))
    part = graph.with_nodes(graph.nodes[name] for name in needed if name not in fed or graph.is_input(name))
    return _all_nodes(part, functions_in_use(part).values())


def _is_required(graph: Graph, tensor: str) -> bool:
    if graph.context.signature is not None:
        return True
    return node_name(tensor) in ranked_ends(graph).needed


def _all_nodes(graph: Graph, functions: Iterable[Function] | None = None) -> Iterator[Node]:
    yield from graph.nodes.values()
    for function in graph.functions.values() if functions is None else functions:
        yield from function.nodes.values()


def _end(name: str, tensor: str, facts: Mapping[str, Fact], likely: bool) -> ModelEnd:
    fact = facts.get(tensor, Fact(None, None))
    return ModelEnd(name, tensor, fact.dtype.base.name if fact.dtype else None, fact.dims, likely)
