"""Puts into words why a size is unknown, and where a contradiction comes from. Nothing here is worked out ahead."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import filterfalse
from typing import NamedTuple

from workbench.analysis.constants.obstacles import Obstacle
from workbench.analysis.explanation import Explanation
from workbench.analysis.shapes.refiner import Refiner
from workbench.graph import UNKNOWN, Dim, Node, node_name
from workbench.ops import Fact, Role, UnknownOp
from workbench.ops.roles import LoopOp

_FURTHEST = 1000  # nodes searched for the origin of a shape in an error


def explain_shape(refiner: Refiner, tensor: str) -> Explanation:
    fact, inquiry = refiner.fact(tensor), _Inquiry(refiner)
    label = refiner.graph.label
    lines = [f"{label(tensor)} is {fact}."]
    if fact.dims is None:
        lines += _sentence("Its rank is unknown", inquiry.rank(refiner, tensor))
    told: dict[str, int] = {}
    for axis, size in enumerate(fact.dims or ()):
        if isinstance(size, Dim):
            lines += _axis_lines(inquiry, tensor, axis, size, told)
    origin = _origin(refiner, tensor)
    if origin[-1] in refiner.hinted:
        lines.append(
            f"This is a hint, not a proof: {label(origin[-1])} has no shape rule, and the file recorded its shape."
        )
    elif fact.static is not None:
        lines.append(f"Every size is known: the shape {_where_from(refiner, origin[-1])}.")
    if fact.static is not None:
        inquiry.nodes += map(node_name, reversed(origin))
    return Explanation([*lines, *inquiry.advice()], inquiry.nodes)


class _Trail(NamedTuple):
    """The way from an axis back to the cause of a symbol in it."""

    value: str | None  # the tensor through whose value it came
    axis: tuple[int, str] | None  # the axis, and its tensor, at which it began
    cause: list[str]

    def clauses(self) -> list[str]:
        clauses = [] if self.value is None else [f"it comes from the value of {self.value}"]
        if self.axis is not None:
            subject = "which" if clauses else "it"
            clauses.append(f"{subject} comes from axis {self.axis[0]} of {self.axis[1]}")
        return [*clauses, f"and {self.cause[0]}", *self.cause[1:]] if clauses else self.cause


def _axis_lines(inquiry: _Inquiry, tensor: str, axis: int, size: Dim, told: dict[str, int]) -> list[str]:
    """`told` has the axis at which each symbol was explained."""
    if size.name is not None and told.setdefault(size.name, axis) != axis:
        return [f"Axis {axis} is unknown for the same reason as axis {told[size.name]}."]
    if size.name is not None:
        return _sentence(f"Axis {axis} is unknown", inquiry.size(tensor, size.name).clauses())
    lines, last_value = [f"Axis {axis} is {size}."], None
    for symbol in sorted(size.symbols):
        if told.setdefault(symbol, axis) != axis:
            continue
        trail = inquiry.size(tensor, symbol)
        came_the_same_way = trail.value == last_value and trail.axis is not None
        last_value = trail.value
        if came_the_same_way:
            trail = trail._replace(value=None)
        lines += _sentence(f"In that, {symbol} is unknown", trail.clauses())
    return lines


def _sentence(opening: str, clauses: list[str]) -> list[str]:
    first, *rest = clauses
    lines = [f"{opening} because {first}", *(f"  {clause}" for clause in rest)]
    return [*(f"{line}," for line in lines[:-1]), f"{lines[-1]}."]


def _axis_with(fact: Fact, symbol: str) -> int | None:
    return next((i for i, d in enumerate(fact.dims or ()) if isinstance(d, Dim) and symbol in d.symbols), None)


def _is_only_in_value(fact: Fact, symbol: str) -> bool:
    is_plain = fact.partial is None and fact.ratios is None  # so that it can have the symbol only in its shape
    return not is_plain and fact.held is None and _axis_with(fact, symbol) is None


def _carriers(refiner: Refiner, tensor: str, symbol: str) -> list[str]:
    """The inputs through which a symbol comes to a tensor, first those that have it in their value."""
    key = tensor, (_carriers, symbol)
    if key not in refiner.remembered:
        name = node_name(tensor)
        is_the_origin = refiner.shared.symbols.origins[symbol] == (refiner, name)
        inputs = () if is_the_origin else refiner.graph.nodes[name].inputs
        found = [each for each in inputs if symbol in refiner.fact(each).symbols]
        refiner.remembered[key] = sorted(found, key=lambda each: refiner.fact(each).partial is None)
    carriers: list[str] = refiner.remembered[key]
    return carriers


def _counts_trips(refiner: Refiner, node: Node, symbol: str) -> bool:
    """Whether a symbol is the length of what a loop stacks up, a row for each iteration. Its body never sees that."""
    op = refiner.bind(node)
    if not isinstance(op, LoopOp) or node.name in refiner.problems:
        return False
    bodies = refiner.calls.get(node.name, {}).values()
    if any(symbol in argument.symbols for body in bodies for argument in body.given.values()):
        return False
    outputs = (refiner.fact(f"{node.name}:{index}") for index in range(len(op.output_dtypes)))
    return any(_axis_with(output, symbol) == 0 for output in outputs)


class _Inquiry:
    """Follows causes back, collecting the nodes passed (cause first) and the inputs whose shape would help."""

    def __init__(self, top: Refiner) -> None:
        self.top = top
        self.nodes: list[str] = []
        self.inputs: dict[str, None] = {}

    def _passed(self, refiner: Refiner, chain: list[str]) -> None:
        if refiner is self.top:
            self.nodes[:0] = [node_name(tensor) for tensor in reversed(chain)]

    def size(self, tensor: str, symbol: str) -> _Trail:
        """The way from an axis of a tensor to the cause of a symbol in it."""
        earlier, self.nodes = self.nodes, []
        refiner, chain = self.top, [tensor]
        origin = refiner.shared.symbols.origins[symbol]
        seen = {tensor}
        while carrier := next(filterfalse(seen.__contains__, _carriers(refiner, chain[-1], symbol)), None):
            chain.append(carrier)
            seen.add(carrier)
        self._passed(refiner, chain)
        value = next((t for t in chain if _is_only_in_value(refiner.fact(t), symbol)), None)
        axis = _axis_with(refiner.fact(chain[-1]), symbol)
        start = (axis, refiner.graph.label(chain[-1])) if len(chain) > 1 and axis is not None else None
        source = origin.refiner.graph.nodes[origin.node]
        if _counts_trips(origin.refiner, source, symbol):
            cause = [f"it is the trip count of the {source.op} {source.name!r}, which only a run decides"]
        else:
            cause = self._cause(origin.refiner, source)
        if origin.refiner is not refiner:
            where = f"the function {origin.refiner.stack[-1]}" if origin.refiner.stack else "the caller"
            cause[0] = f"in {where}, {cause[0]}"
        self.nodes = [*earlier[:-1], *self.nodes]
        return _Trail(value and refiner.graph.label(value), start, cause)

    def rank(self, refiner: Refiner, tensor: str) -> list[str]:
        """Clauses that lead from a tensor of unknown rank to the cause."""
        chain, seen = [tensor], {tensor}
        while (node := refiner.graph.nodes.get(node_name(chain[-1]))) and not self._is_a_start(refiner, node):
            source = next((t for t in node.inputs if t not in seen and refiner.fact(t).dims is None), None)
            if source is None:
                break
            chain.append(source)
            seen.add(source)
        self._passed(refiner, chain)
        if node is None:
            return [f"{chain[-1]} does not exist"]
        cause = self._cause(refiner, node, of_rank=True)
        return (
            [f"that of {refiner.graph.label(chain[-1])} is", f"and {cause[0]}", *cause[1:]] if len(chain) > 1 else cause
        )

    @staticmethod
    def _is_a_start(refiner: Refiner, node: Node) -> bool:
        op = refiner.bind(node)
        given = f"{node.name}:0" in refiner.given
        return given or node.name in refiner.problems or not op.has_rule or op.role is Role.DEFAULT

    def _cause(self, refiner: Refiner, node: Node, *, of_rank: bool = False) -> list[str]:
        op, name, what = refiner.bind(node), node.name, "rank" if of_rank else "size"
        if op.role is Role.ARGUMENT:
            return [f"the {what} of the argument {name!r} is not known where the function is called"]
        if op.role in (Role.INPUT, Role.DEFAULT) or f"{name}:0" in refiner.given:
            self.inputs[name] = None
            lack = "declares no shape" if of_rank else "leaves that size open"
            return [f"the input {refiner.input_names.get(name, name)!r} {lack}"]
        if name in refiner.problems:
            return [f"the {node.op} node {name!r} cannot run: {refiner.problems[name]}"]
        if not op.has_rule:
            return [f"{node.op} {'is an unknown op' if isinstance(op, UnknownOp) else 'has no shape rule'}"]
        if op.role is Role.MERGE or op.role is Role.CALL:
            return [self._control_flow_cause(refiner, node, what)]
        if op.data_dependent and not of_rank:
            return [f"the size of what {node.op} gives depends on the data"]
        unranked = [t for t in node.inputs if refiner.fact(t).dims is None]
        if unranked and not of_rank:
            clauses = self.rank(refiner, unranked[0])
            return [
                f"the {node.op} node {name!r} takes {refiner.graph.label(unranked[0])}",
                f"whose rank is unknown because {clauses[0]}",
                *clauses[1:],
            ]
        for index in refiner.asked.get(name, ()):
            tensor = node.inputs[index]
            fact = refiner.fact(tensor)
            if fact.known is None and (fact.partial is None or UNKNOWN in fact.partial.flat):
                return [
                    f"the {node.op} node {name!r} takes it from the value of {refiner.graph.label(tensor)}",
                    self._value(refiner, tensor),
                ]
        if op.stateful:
            return [f"the {node.op} node {name!r} reads state whose {what} is not declared"]
        return [f"no formula gives the {what} of what the {node.op} node {name!r} makes of its inputs"]

    @staticmethod
    def _control_flow_cause(refiner: Refiner, node: Node, what: str) -> str:
        sources = (refiner.graph.nodes.get(node_name(tensor)) for tensor in node.inputs)
        starts_an_iteration = any(source and refiner.bind(source).role is Role.NEXT for source in sources)
        if starts_an_iteration or isinstance(refiner.bind(node), LoopOp):
            return f"the {what} may change from one iteration to the next at {node.name!r}"
        if refiner.bind(node).role is Role.MERGE or len(refiner.calls.get(node.name, ())) > 1:
            return f"the branches that meet at {node.name!r} do not agree on the {what}"
        if node.name not in refiner.calls:
            return f"the call {node.name!r} is recursive, or lies too deep to be followed"
        return f"the {what} is lost inside the function that {node.name!r} calls; see shapes.inside({node.name!r})"

    def _value(self, refiner: Refiner, tensor: str) -> str:
        evaluator = refiner.evaluator
        if evaluator.value(tensor) is not None or evaluator.is_constant(node_name(tensor)):
            return "from which no formula follows"
        path, blocked = evaluator.path_to_blocker(node_name(tensor))
        self._passed(refiner, [f"{name}:0" for name in reversed(path)])
        readers = [refiner.graph.nodes[name] for name in path if refiner.bind(refiner.graph.nodes[name]).reads_shapes]
        if readers and blocked.kind is Obstacle.INPUT:
            self.inputs[path[0]] = None
            read = refiner.graph.label(readers[-1].inputs[0])
            return f"which is computed from the shape of {read} in a way that has no formula"
        if len(path) == 1:
            return f"which {blocked.clause}"
        return f"which depends on {path[0]!r}, and that {blocked.clause}"

    def advice(self) -> Iterator[str]:
        """Which input shapes would settle it."""
        names = self.top.input_names
        examples = []
        for name in self.inputs:
            if self.top.stack or name not in self.top.graph.nodes:
                continue
            dims = self.top.fact(f"{name}:0").dims
            sizes = ["..."] if dims is None else [str(size) if isinstance(size, int) else "<size>" for size in dims]
            comma = "," if dims is not None and len(dims) == 1 else ""
            examples.append(f"{names.get(name, name)!r}: ({', '.join(sizes)}{comma})")
        if examples:
            inputs = "inputs" if len(examples) > 1 else "input"
            yield f"To settle what comes from the {inputs}: input_shapes={{{', '.join(examples)}}}."


def _origin(refiner: Refiner, tensor: str) -> list[str]:
    """The tensors back to the one that first had this shape."""
    chain, dims = [tensor], refiner.fact(tensor).dims
    while len(chain) < _FURTHEST and chain[-1] not in refiner.given and chain[-1] not in refiner.hinted:
        node = refiner.graph.nodes.get(node_name(chain[-1]))
        source = next((t for t in node.inputs if refiner.fact(t).dims == dims), None) if node else None
        if source is None or source in chain[-8:]:
            break
        chain.append(source)
    return chain


def _where_from(refiner: Refiner, tensor: str) -> str:
    node = refiner.graph.nodes.get(node_name(tensor))
    if node is None:
        return "comes from a node that does not exist"
    if tensor in refiner.given:
        return f"is that of the argument {node.name!r}" if refiner.stack else f"was given for {node.name!r}"
    if tensor in refiner.hinted:
        return f"is a hint that the file has for {node.name!r}"
    return f"{'comes from' if node.inputs else 'is declared by'} the {node.op} node {node.name!r}"


def explain_problem(refiner: Refiner, node: Node) -> str:
    """Why a node contradicts its rule, and where the shapes that reach it come from."""
    lines = [f"The {node.op} node {node.name!r} cannot run: {refiner.problems[node.name]}."]
    for tensor in node.inputs[:8]:
        origin = _where_from(refiner, _origin(refiner, tensor)[-1])
        lines.append(f"  {refiner.graph.label(tensor)} is {refiner.fact(tensor)}; that shape {origin}.")
    return "\n".join(lines)
