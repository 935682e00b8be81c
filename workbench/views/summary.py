"""What a user wants to know first about a file that they have never seen."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.analysis import Shapes, infer_shapes
from workbench.construct.body import functions_in_use
from workbench.errors import counted, listing
from workbench.graph import Array, DType, Function, Graph, Node, node_name
from workbench.graph.arrays import format_bytes, stored_bytes
from workbench.graph.bulk import bulk_work
from workbench.ops import Fact, Op, registered_ops
from workbench.views.ends import ranked_ends
from workbench.views.text import printable

_MOST_SHOWN = 8
VARIABLE_OPS = frozenset({"Variable", "VariableV2", "VarHandleOp"})


@dataclass(frozen=True)
class End:
    """An input or an output. In `shape`, text is a formula. `likely` marks those that the suggested call uses."""

    name: str
    tensor: str
    dtype: str | None
    shape: list[int | str] | None
    likely: bool

    @property
    def type(self) -> str:
        return f"{self.dtype or 'unknown'}[{'...' if self.shape is None else ', '.join(map(str, self.shape))}]"


@dataclass(frozen=True, repr=False)
class Summary:
    """`parameters` counts the elements of variables and of floating-point constants that are not scalars.

    `bytes` is the memory that all constants and restored variables take. `cannot_run` gives the reason for each op,
    and `blocking` lists those of them that the likely outputs need.
    """

    source: str
    nodes: int
    functions: int
    inputs: list[End]
    outputs: list[End]
    signature: str | None
    signatures: dict[str, dict[str, dict[str, str]]]
    parameters: int
    bytes: int
    ops: dict[str, int]
    cannot_run: dict[str, str]
    blocking: list[str]
    problems: list[str]
    call: str

    def to_dict(self) -> dict[str, Any]:
        """The same as plain data, ready for `json.dumps`."""
        return dataclasses.asdict(self)

    def __repr__(self) -> str:
        sizes = [counted(self.nodes, "node"), *[counted(self.functions, "function")][: self.functions]]
        sizes += [counted(self.parameters, "parameter"), format_bytes(self.bytes)]
        signatures = [
            f"{key}{' (shown)' * (key == self.signature)}: ({listing(ends['inputs'])}) -> ({listing(ends['outputs'])})"
            for key, ends in self.signatures.items()
        ]
        reasons: dict[str, list[str]] = {}
        for op, reason in self.cannot_run.items():
            reasons.setdefault(reason, []).append(f"{op} ({self.ops[op]:,})")
        refused = [line for why, ops in reasons.items() for line in _wrapped([f"{why}: {ops[0]}", *ops[1:]])]
        sections = {
            "Problems": self.problems,
            "Inputs": _end_lines(self.inputs),
            "Outputs": _end_lines(self.outputs),
            "Signatures": signatures,
            "Ops": _wrapped(f"{op} {count:,}" for op, count in self.ops.items()),
            "Cannot run": refused + [f"The outputs need {listing(self.blocking) or 'none of these'}."] * bool(refused),
            "To run it": self.call.splitlines(),
        }
        lines = [f"{self.source or 'Graph'}: {', '.join(sizes)}"]
        for title, body in sections.items():
            lines += ["", title, *(f"  {line}".rstrip() for line in body)] if body else []
        return "\n".join(map(printable, lines))


def _end_lines(ends: Sequence[End]) -> list[str]:
    shown = ends[: max(_MOST_SHOWN, min(sum(end.likely for end in ends), 40))]
    width = min(max((len(end.name) for end in shown), default=0), 60)
    lines = []
    for end in shown:
        tensor = "" if end.tensor == f"{end.name}:0" else f"  = {end.tensor}"
        lines.append(f"{end.name:{width}}  {end.type}{tensor}{'' if end.likely else '  (less likely)'}")
    return lines + [f"and {len(ends) - len(shown):,} more"] * (len(ends) > len(shown))


def _wrapped(items: Iterable[str], width: int = 96) -> list[str]:
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < width:
            lines[-1] += f", {item}"
        else:
            lines[-1:] = [*(f"{line}," for line in lines[-1:]), item]
    return lines


def summarize(graph: Graph, shapes: Shapes | None = None) -> Summary:
    """Inputs and outputs (likeliest first), sizes, op counts, ops that cannot run, and a call to paste."""
    with bulk_work():
        facts = (infer_shapes(graph) if shapes is None else shapes).facts
        ranked, context = ranked_ends(graph), graph.context
        ops = Counter(node.op for node in _all_nodes(graph))
        weights = list(_weights(graph))
    inputs = [_end(name, t, facts, _is_required(graph, t)) for name, t in ranked.inputs.items()]
    likely = set(ranked.likely)
    cannot_run = {op: reason for op in sorted(ops) if (reason := _why_it_cannot_run(graph, op))}
    outputs = [_end(name, tensor, facts, name in likely) for name, tensor in ranked.outputs.items()]
    return Summary(
        source=context.source,
        nodes=len(graph.nodes),
        functions=len(graph.functions),
        inputs=inputs,
        outputs=outputs,
        signature=context.signature,
        signatures={k: {"inputs": dict(s.inputs), "outputs": dict(s.outputs)} for k, s in context.signatures.items()},
        parameters=_parameters(graph, weights, facts),
        bytes=sum(map(stored_bytes, (*weights, *context.variables.values()))),
        ops=dict(sorted(ops.items(), key=lambda item: (-item[1], item[0]))),
        cannot_run=cannot_run,
        blocking=sorted(cannot_run.keys() & _needed_ops(graph)) if cannot_run else [],
        problems=list(context.problems),
        call=_call(graph, inputs, outputs),
    )


def _why_it_cannot_run(graph: Graph, name: str) -> str:
    """The reason that an op cannot run, or nothing if it can."""
    cls = registered_ops().get(name, Op)
    if name in graph.functions:
        return ""
    return cls.refusal or ("no kernel" if cls.run is Op.run and cls.role is None else "")


def _needed_ops(graph: Graph) -> set[str]:
    ends = ranked_ends(graph)
    fed = set(map(node_name, ends.inputs.values()))
    part = graph.with_nodes(graph.nodes[name] for name in ends.needed if name not in fed)
    return {node.op for node in _all_nodes(part, functions_in_use(part).values())}


def _is_required(graph: Graph, tensor: str) -> bool:
    if graph.context.signature is not None:
        return True
    return node_name(tensor) in ranked_ends(graph).needed


def _all_nodes(graph: Graph, functions: Iterable[Function] | None = None) -> Iterator[Node]:
    yield from graph.nodes.values()
    for function in graph.functions.values() if functions is None else functions:
        yield from function.nodes.values()


def _weights(graph: Graph) -> Iterator[Array]:
    values = (node.attrs.get("value") for node in _all_nodes(graph) if node.op == "Const")
    return (value for value in values if value is not None and hasattr(value, "strides"))


def _parameters(graph: Graph, weights: Iterable[Array], facts: Mapping[str, Fact]) -> int:
    count = sum(value.size for value in weights if value.size > 1 and DType.of(value.dtype).is_float)
    for node in (node for node in graph.nodes.values() if node.op in VARIABLE_OPS):
        fact = facts.get(f"{node.name}:0", Fact(None, None))
        size = Fact(None, fact.held.dims).size if fact.held else fact.size
        restored = graph.context.variables.get(node.name)
        count += restored.size if restored is not None else size if isinstance(size, int) else 0
    return count


def _end(name: str, tensor: str, facts: Mapping[str, Fact], likely: bool) -> End:
    fact = facts.get(tensor, Fact(None, None))
    shape = None if fact.dims is None else [size if isinstance(size, int) else str(size) for size in fact.dims]
    return End(name, tensor, fact.dtype.base.name if fact.dtype else None, shape, likely)


def opening_line(graph: Graph) -> str:
    """The line of Python that makes `g` this graph."""
    return f"g = {graph.opened_by}" if graph.opened_by else "# g is the graph that is shown"


def _call(graph: Graph, inputs: Sequence[End], outputs: Sequence[End]) -> str:
    fetches = [end.name for end in outputs if end.likely][:_MOST_SHOWN]
    if not fetches:
        return ""
    ops = {end.name: node.op for end in inputs if (node := graph.nodes.get(node_name(end.tensor)))}
    feeds = [end for end in inputs if end.likely and ops.get(end.name) != "PlaceholderWithDefault"]
    lines = ["import numpy as np", "import workbench as wb", "", opening_line(graph)]
    lines += ["feeds = {", *(_feed_line(end) for end in feeds), "}"] if feeds else ["feeds = {}"]
    run = f"result = wb.Session(g).run({fetches[0] if len(fetches) == 1 else fetches!r}, feeds)"
    if any(map(_is_guessed, feeds)):  # on this line, since it is the one that a traceback shows
        run += "  # on made-up feeds: put in your own, or inspect with --shape"
    return "\n".join([*lines, run])


def _is_guessed(end: End) -> bool:
    """Whether the file leaves more of an input's shape open than the size of the batch."""
    return end.shape is None or not all(isinstance(size, int) for size in end.shape[1:])


def _feed_line(end: End) -> str:
    line = f"    {end.name!r}: {_sample(end)},"
    if end.shape is None:
        return f"{line}  # made up: the file gives no shape for this"
    if _is_guessed(end):
        return f"{line}  # made up: the file leaves some sizes open"
    return line


def _sample(end: End) -> str:
    sizes = enumerate(end.shape or ())
    shape = tuple(size if isinstance(size, int) else 32 if axis else 1 for axis, size in sizes)
    if end.dtype == "string":
        return f"np.full({shape}, b'', object)"
    return f"np.{'zeros' if shape else 'ones'}({shape}, {end.dtype or 'float32'!r})"
