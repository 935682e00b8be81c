"""`infer_shapes` and its result."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count, islice, takewhile
from numbers import Integral
from typing import Any, TypeAlias

from workbench.analysis.calls.execution_order import ExecutionOrder
from workbench.analysis.calls.sites import CallSite
from workbench.analysis.constants.evaluator import Evaluator
from workbench.analysis.costs.weights import WeightUse, weight_uses
from workbench.analysis.explanation import Explanation
from workbench.analysis.requirements.finding import Requirement, Requirements
from workbench.analysis.shapes.contradictions import Contradictions, find_contradictions
from workbench.analysis.shapes.pinning import pinned_facts
from workbench.analysis.shapes.refiner import MOST_NODES_IN_CALLS, Refiner, Shared
from workbench.analysis.shapes.symbols import restated
from workbench.analysis.shapes.why import explain_problem, explain_shape
from workbench.construct.extract import check_output, resolve
from workbench.construct.opening import opened
from workbench.construct.paths import find_inlined, find_inside
from workbench.display import Displayable
from workbench.errors import ArgumentError, ShapeError, UnknownNameError, WorkbenchError, counted, did_you_mean, listing
from workbench.graph import UNKNOWN, Array, Dim, Graph, Size, node_name
from workbench.graph.bulk import bulk_work
from workbench.ops import Dims, Fact, Op, Role
from workbench.ops.dialect import typed
from workbench.ops.fact import format_dims
from workbench.ops.roles import LoopOp, constant_value
from workbench.table import Table

InputShapes: TypeAlias = Mapping[str, Sequence[int | str | Dim | None] | None]


class Shapes(Displayable, Mapping[str, Fact]):
    """What is proved of each tensor: `shapes["y"]` has `.dtype` and `.dims`, and `shapes.why("y")` gives the reason."""

    def __init__(self, refiner: Refiner) -> None:
        self._refiner = refiner
        self._evaluators: dict[int, Evaluator] = {}
        self.graph = refiner.graph
        self.asked_of = refiner.graph
        """The caller's graph. It differs from `graph` if calls were opened, to give a shape to a tensor inside."""

    def __getitem__(self, name: str) -> Fact:
        refiner, tensor = self._find(name)
        return refiner.fact(tensor)

    def _find(self, name: str) -> tuple[Refiner, str]:
        """A tensor's full name, and the refiner of the graph or the function body in which it lies."""
        name = self._present_name(name)
        tensor = self.graph.find_tensor(name, fetched=True)
        if tensor is not None and tensor in self.facts:
            return self._refiner, tensor
        inner = None if tensor else find_inside(self.graph, name)
        if inner is None:
            return self._refiner, resolve(opened(self.graph, [name]), [name]).fetches[0]
        refiner = self._refiner
        for hop in inner.hops:
            followed = refiner.calls.get(hop.caller, {}).get(hop.function.name)
            if followed is None:
                raise UnknownNameError(
                    f"{inner.path!r} has no shape: {hop.caller!r} never takes that branch, cannot run, or lies too "
                    "deep in calls to be followed."
                )
            refiner = followed
        check_output(refiner.graph, inner.tensor)
        return refiner, inner.tensor

    def _present_name(self, name: str) -> str:
        """The path of a tensor that the caller knows by a shorter name, if calls were opened since."""
        if self.asked_of is self.graph or self.graph.find_tensor(name) is not None:
            return name
        inner = find_inside(self.asked_of, name)
        return inner.path if inner and self.asked_of.find_tensor(inner.path) is None else name

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        tensor = self.graph.find_tensor(name, fetched=True)
        if tensor is not None:
            return tensor in self.facts
        try:
            if not self.graph.functions:
                return find_inlined(self.graph, name) is not None
            return bool(self._find(name))
        except WorkbenchError:
            return False

    def __iter__(self) -> Iterator[str]:
        return iter(self._refiner.facts)

    def __len__(self) -> int:
        return len(self._refiner.facts)

    @property
    def errors(self) -> list[ShapeError]:
        """The contradictions, in the order in which they were met. One inside a function is laid at its caller."""
        return self._contradictions.certain

    @property
    def conditional_errors(self) -> list[ShapeError]:
        """Those that count only if a branch is taken which the inputs leave open. They are not among the `errors`."""
        return self._contradictions.conditional

    @cached_property
    def _contradictions(self) -> Contradictions:
        refiner = self._refiner
        may_look_up = any(type(op).lookup is not Op.lookup for op in set(refiner.ops.values()))
        if refiner.problems or refiner.calls or may_look_up:
            return find_contradictions(self.execution_order)
        return Contradictions([], [])

    @cached_property
    def requirements(self) -> list[Requirement]:
        """What the input sizes must meet for the outputs to run. Each prints as a sentence, and has `.node`."""
        shapes = self._without_hints({}) if self._refiner.shared.used_hints else self
        return Requirements(shapes.execution_order, shapes.open_sizes).listed

    def accepts(self, sizes: Mapping[str, int]) -> bool | None:
        """Whether these sizes, by name, meet all that the ops demand; None if they do not decide it.

        That is so while a size that matters is missing, or if they fail only in a branch that the data may not take.
        """
        shapes = self._without_hints(self._checked_sizes(sizes))
        return Requirements(shapes.execution_order, shapes.open_sizes).verdict

    def _checked_sizes(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """By symbol. A caller may also use the name that the file gives a size."""
        if not isinstance(sizes, Mapping):
            raise ArgumentError("accepts takes sizes by name, such as {'h': 96, 'w': 64}.")
        symbols = {name: name for name in self.open_sizes}
        names = {text: str(size) for text, size in self._refiner.shared.symbols.declared.items()} | symbols
        checked: dict[str, int] = {}
        for name, size in sizes.items():
            if name not in names:
                advice = f"The open sizes are {listing(symbols)}" if symbols else "Name some with input_shapes"
                raise UnknownNameError(f"The inputs have no size {name!r}{did_you_mean(str(name), names)}. {advice}.")
            if not isinstance(size, Integral) or isinstance(size, bool) or not 0 <= size < 2**63:
                raise ArgumentError(f"The size given for {name!r} is {size!r}. It must be a whole number from 0 on.")
            checked[names[name]] = int(size)
        return checked

    @cached_property
    def _inputs(self) -> dict[str, Fact]:
        refiner = self._refiner
        ends = [f"{node.name}:0" for node in refiner.order if refiner.ops[node.name].role in (Role.INPUT, Role.DEFAULT)]
        return {tensor: refiner.fact(tensor) for tensor in (*ends, *refiner.given)}

    def _without_hints(self, sizes: Mapping[str, int]) -> Shapes:
        """The shapes that are proved once some of the input sizes are numbers."""
        old = self._refiner
        given = {t: restated(fact, sizes) for t, fact in self._inputs.items() if fact.symbols or t in old.given}
        return _refined(self.graph, given, Shared(for_show=True), old.stack)

    @property
    def hinted(self) -> frozenset[str]:
        """The tensors whose shape is not proved, but taken from what the file recorded."""
        return frozenset(self._refiner.hinted)

    def why(self, name: str) -> Explanation:
        """Traces each unknown size of a tensor to its cause."""
        return explain_shape(*self._find(name))

    def inside(self, node: str) -> Mapping[str, Shapes]:
        """The shapes in the body of each function that a node calls, by its name, for the arguments that it passes."""
        inner = None if node in self.graph.nodes else find_inside(self.graph, node)
        if inner is None:
            refiner, node = self._refiner, self.graph.nodes[node].name
        else:
            refiner, node = self._find(node)[0], node_name(inner.tensor)
        return {name: Shapes(body) for name, body in refiner.calls.get(node, {}).items()}

    def table(self) -> Table:
        """A row for each tensor, in running order. One inside a function goes by its path."""
        rows = []
        for site, tensor in self._all_tensors():
            fact = site.refiner.facts[tensor]
            name = site.path_of(site.graph.label(tensor))
            op = site.graph.nodes[node_name(tensor)].op
            dtype = fact.dtype.name if fact.dtype else None
            rows.append((name, op, dtype, format_dims(fact.dims), tensor in site.refiner.hinted))
        return Table(["name", "op", "dtype", "shape", "hint"], rows)

    def _all_tensors(self) -> Iterator[tuple[CallSite, str]]:
        """Those of the graph, and of each body as often as it is called."""
        top = CallSite(self._refiner)
        if not self._refiner.calls:
            yield from ((top, tensor) for tensor in self.facts)
            return
        for site, node in islice(top.with_bodies(), len(self.graph.nodes) + MOST_NODES_IN_CALLS):
            tensors = (f"{node.name}:{index}" for index in count())
            yield from ((site, tensor) for tensor in takewhile(site.refiner.facts.__contains__, tensors))

    # The rest is for the other layers.

    def reaching(self, name: str) -> tuple[Shapes, str]:
        """Shapes of a graph in which a tensor lies inside no call, and its name there."""
        name = self._present_name(name)
        whole = opened(self.graph, [name])
        return self if whole is self.graph else refine(whole, self._refiner.given), name

    @property
    def open_sizes(self) -> list[str]:
        """The symbols in the shapes of the inputs."""
        return sorted({symbol for fact in self._inputs.values() for symbol in fact.symbols})

    @cached_property
    def execution_order(self) -> ExecutionOrder:
        """The nodes that run for the outputs."""
        return ExecutionOrder(self._refiner)

    @cached_property
    def weight_uses(self) -> list[WeightUse]:
        """Where those nodes compute with parameters."""
        with bulk_work():
            return weight_uses(self.execution_order)

    @property
    def facts(self) -> Mapping[str, Fact]:
        """By full tensor name, with no look-up of other names."""
        return self._refiner.facts

    @property
    def input_shapes(self) -> dict[str, Dims | None]:
        """The shapes that were given, by full tensor name."""
        return {tensor: fact.dims for tensor, fact in self._refiner.given.items() if fact.known is None}

    @property
    def input_values(self) -> dict[str, Array]:
        """The values that were given, by full tensor name."""
        return {tensor: fact.known for tensor, fact in self._refiner.given.items() if fact.known is not None}

    @property
    def given(self) -> Mapping[str, Fact]:
        """The facts that the inference started from: in a function's body, those of the arguments."""
        return self._refiner.given

    def failing_node(self) -> str | None:
        """A node that contradicts its rule, or whose every possible branch has such a node; None if there is none."""
        if self._refiner.problems:
            return next(iter(self._refiner.problems))
        for name in self._refiner.calls:
            may_not_run = isinstance(self._refiner.bind(self.graph.nodes[name]), LoopOp)
            if not may_not_run and all(body.failing_node() for body in self.inside(name).values()):
                return name
        return None

    @property
    def order(self) -> list[str]:
        """The nodes in the order in which the refiner first visited them."""
        return [node.name for node in self._refiner.order]

    def asked(self, node: str) -> list[str]:
        """The inputs whose value the node's shape rule asked for."""
        return [self.graph.nodes[node].inputs[index] for index in self._refiner.asked.get(node, ())]

    def cause(self, symbol: str) -> str | None:
        """The node of this graph at which a symbol arose; None if that lies in another function."""
        origin = self._refiner.shared.symbols.origins.get(symbol)
        return origin.node if origin and origin.refiner is self._refiner else None

    def declared_name(self, size: Dim) -> str:
        """The name that the file gives a size of its inputs; empty for any other size."""
        return next((name for name, symbol in self._refiner.shared.symbols.declared.items() if symbol == size), "")

    def problem(self, node: str) -> str | None:
        """What contradicts the node's own rule."""
        return self._refiner.problems.get(node)

    def error_at(self, node: str) -> ShapeError:
        """The error of a node that has a `problem`, whether or not a run gets there."""
        return ShapeError(explain_problem(self._refiner, self.graph.nodes[node]), node)

    def evaluator(self, cache_limit: int) -> Evaluator:
        """The evaluator whose cache lives as long as these shapes. It trusts no hint."""
        if cache_limit not in self._evaluators:
            self._evaluators[cache_limit] = self.new_evaluator(cache_limit)
        return self._evaluators[cache_limit]

    def new_evaluator(self, cache_limit: int) -> Evaluator:
        return self._proved.new_evaluator(cache_limit=cache_limit)

    @cached_property
    def _proved(self) -> Refiner:
        refiner = self._refiner
        if not refiner.shared.has_assumed:
            return refiner
        given = {} if refiner.stack else refiner.given
        return _refined(self.graph, given, Shared(earlier=refiner.shared), refiner.stack)._refiner

    def for_kernels(self) -> dict[str, Fact]:
        """The facts on which a kernel may rely: with each constant's value, and without nodes that must fail."""
        facts = {t: f for t, f in self.facts.items() if node_name(t) not in self._refiner.problems}
        for tensor, fact in facts.items():
            if fact.constant and fact.known is None:
                value = constant_value(self._refiner.ops[node_name(tensor)])
                facts[tensor] = fact if value is None else Fact.of(value)
        return facts

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<{self.headline}>"

    @property
    def headline(self) -> str:
        """How much is known, in one line."""
        facts = [site.refiner.facts[tensor] for site, tensor in self._all_tensors()]
        static = sum(fact.static is not None for fact in facts)
        unranked = sum(fact.dims is None for fact in facts)
        counts = f"{static:,} static, {len(facts) - static - unranked:,} symbolic, {unranked:,} of unknown rank"
        if self.errors:
            counts += f", {counted(len(self.errors), 'contradiction')}"
        if self.conditional_errors:
            counts += f", {counted(len(self.conditional_errors), 'fault')} in a branch that may not be taken"
        return f"Shapes of {counted(len(facts), 'tensor')}: {counts}"

    def __str__(self) -> str:
        label, hinted = self.graph.label, self.hinted
        width = min(max((len(label(tensor)) for tensor in self.facts), default=0), 60)
        lines = []
        for tensor, fact in self.facts.items():
            mark = "  (hint)" if tensor in hinted else ""
            lines.append(f"{label(tensor):{width}}  {fact}{mark}")
        return "\n".join(lines)


def infer_shapes(
    graph: Graph,
    input_shapes: InputShapes | None = None,
    *,
    input_values: Mapping[str, Any] | None = None,
    strict: bool = False,
) -> Shapes:
    """Works out the dtype and shape of every tensor, as formulas in the sizes that are not known.

    `input_shapes` replaces the declared shape of an input, or of any tensor that is to be fed. A size is a number,
    a name such as `"batch"`, or None. `input_values` pins inputs, which decides the branches that depend on them.
    Contradictions are listed in `.errors`; with `strict` the first is raised.
    """
    graph.check_mapped_files()
    whole = opened(typed(graph), input_shapes if isinstance(input_shapes, Mapping) else ())
    given = {tensor: Fact(None, dims) for tensor, dims in given_dims(whole, input_shapes).items()}
    given |= pinned_facts(whole, input_values)
    shapes = _refined(whole, given, Shared(for_show=True, hints=True))
    shapes.asked_of = graph
    if strict and shapes.errors:
        raise shapes.errors[0]
    return shapes


def refine(
    graph: Graph, given: Mapping[str, Fact] | None = None, *, for_show: bool = False, earlier: Shapes | None = None
) -> Shapes:
    """Shapes for the passes and the runtime. They use no hint, and assume nothing unless they are `for_show`.

    `earlier` shapes, of another version of the graph, save work.
    """
    return _refined(
        graph, given or {}, Shared(for_show=for_show, earlier=None if earlier is None else earlier._refiner.shared)
    )


def _refined(graph: Graph, given: Mapping[str, Fact], shared: Shared, stack: tuple[str, ...] = ()) -> Shapes:
    with bulk_work():
        refiner = Refiner(graph, given, shared, stack)
        for tensor, fact in given.items():
            shared.symbols.adopt(fact.symbols, refiner, node_name(tensor))
        return Shapes(refiner.run())


def given_dims(graph: Graph, input_shapes: InputShapes | None) -> dict[str, Dims | None]:
    """A caller's `input_shapes`, checked, by full tensor name."""
    if input_shapes is None:
        return {}
    if not isinstance(input_shapes, Mapping):
        raise ArgumentError("input_shapes must map names to shapes, such as {'x': ('batch', 224, 224, 3)}.")
    tensors = resolve(graph, (), list(input_shapes)).feeds
    return {tensor: _dims(name, shape) for tensor, (name, shape) in zip(tensors, input_shapes.items(), strict=True)}


def _dims(name: str, shape: Sequence[int | str | Dim | None] | None) -> Dims | None:
    def size(given: int | str | Dim | None) -> Size:
        if isinstance(given, Dim):
            return given
        if isinstance(given, str) and given.isidentifier():
            return Dim.symbol(given)
        number = -1 if given is None else operator.index(given)  # type: ignore[arg-type]
        if number < -1:
            raise TypeError
        return UNKNOWN if number == -1 else number

    try:
        if isinstance(shape, str):
            raise TypeError
        return None if shape is None else tuple(map(size, shape))
    except TypeError:
        raise ArgumentError(
            f"The shape given for {name!r} is {shape!r}. It must be a sequence whose sizes are numbers, "
            "names such as 'batch', or None."
        ) from None
