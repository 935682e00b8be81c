"""Visits a graph's nodes in order, and works out a fact for every tensor."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from workbench.analysis.constants.evaluator import Evaluator
from workbench.analysis.shapes.deadness import Deadness
from workbench.analysis.shapes.operands import Operand, output_shapes, with_symbols, with_values
from workbench.analysis.shapes.symbols import (
    NONE,
    Equalities,
    Origin,
    Symbols,
    extended,
    input_symbol,
    joined,
    restated,
)
from workbench.analysis.shapes.twins import computation
from workbench.analysis.shapes.wrapping import Wrapping
from workbench.construct.body import Body, function_body
from workbench.construct.calls import call_mismatch
from workbench.construct.loops import loop_by_loop
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Dim, FunctionRef, Graph, Node, Shape, Size, node_name
from workbench.ops import Binder, BrokenOp, Dims, Fact, Op, Role, UnknownOp, dialect_of
from workbench.ops.demands import Demand
from workbench.ops.fact import declared
from workbench.ops.loops import LoopVariable
from workbench.ops.roles import EnterOp, InputOp
from workbench.ops.rules import INFERENCE

T = TypeVar("T")

MOST_NODES_IN_CALLS = 500_000
MOST_NESTED_CALLS = 48
_MOST_RESTARTS = 16
_NOTHING = Fact(None, None)


class Shared:
    """What the refiners of a graph and of the functions that it calls have in common.

    Shapes that are `for_show` may assume what a pass must not: that input sizes of one name are equal, that no size
    is 0 where that would bury a formula, and that no size is so large that an integer overflows.

    `earlier` is that of another inference, whose rules need not be applied to the same facts again.
    """

    def __init__(self, *, for_show: bool = False, hints: bool = False, earlier: Shared | None = None) -> None:
        self.for_show = for_show
        self.hints = hints
        self.used_hints = False
        self.ignored_empty_tensors = False
        self.wrapping = Wrapping(strict=not for_show)
        self.symbols = Symbols(merges_names=for_show)
        self.nodes_left = MOST_NODES_IN_CALLS
        self.lasting: dict[tuple[object, ...], Outcome] = earlier.lasting if earlier else {}
        """The outcomes that hold in any graph, whatever is assumed there. Those of inputs and constants are none."""
        self.outcomes = dict(self.lasting)
        self.bodies: dict[tuple[object, ...], _InferredBody] = {}
        self._facts: dict[Hashable, Fact] = earlier._facts if earlier else {}

    @property
    def has_assumed(self) -> bool:
        """Whether any fact rests on more than what is proved."""
        return self.used_hints or self.ignored_empty_tensors or self.wrapping.was_lenient or self.symbols.has_merged

    def intern(self, fact: Fact) -> Fact:
        """The one object for all facts that say the same, so that a rule's outcome can be looked up by identity."""
        return self._facts.setdefault(fact.key(), fact)


class Outcome(NamedTuple):
    """What a rule made of one set of input facts."""

    outputs: Sequence[Fact]
    asked: tuple[int, ...] = ()  # the inputs whose value the shape rule asked for
    demands: tuple[tuple[str, Size], ...] = ()
    required: tuple[Demand, ...] = ()


class Refiner:
    """The shape refiner: works out a `Fact` for every tensor of one graph or function body.

    It visits the nodes in the order of the graph's topology, and applies each op's shape rule to the facts of its
    inputs. A rule that needs a value gets it from the constant evaluator, and a call gets a refiner for its body.
    Where a loop changes a fact, the users of that node are visited again until nothing changes.

        refiner = Refiner(graph, {}, Shared()).run()
        refiner.fact("conv2/Relu:0")     # float32[image.0, 4, 4, 32]

    `given` fixes the facts of some tensors, as if they were fed. `stack` lists the functions that led here, and
    `outer` is the refiner of the caller.
    """

    def __init__(
        self,
        graph: Graph,
        given: Mapping[str, Fact],
        shared: Shared,
        stack: tuple[str, ...] = (),
        outer: Refiner | None = None,
    ) -> None:
        self.graph = graph
        self.given = dict(given)
        self.shared = shared
        self.stack = stack
        self.outer = outer
        self.order = loop_by_loop(graph)
        self.bind = Binder.of(graph)
        self.ops = self.bind.ops(graph)
        self.facts: dict[str, Fact] = {}
        self.asked: dict[str, tuple[int, ...]] = {}
        self.required: dict[str, tuple[Demand, ...]] = {}
        self.problems: dict[str, str] = {}
        self.hinted: set[str] = set()
        self.calls: dict[str, dict[str, Refiner]] = {}
        self.remembered: dict[tuple[str, Hashable], Any] = {}
        self._fed = [t for t in given if self.bind(graph.nodes[node_name(t)]).role not in (Role.INPUT, Role.ARGUMENT)]
        self.evaluator = self.new_evaluator()
        self._equalities: dict[str, Equalities] = {}
        self._given_nodes: dict[str, list[str]] = {}
        for tensor in given:
            self._given_nodes.setdefault(node_name(tensor), []).append(tensor)
        self._loop_variables: dict[str, tuple[Fact, LoopVariable]] = {}
        self._restarts: Counter[str] = Counter()
        self._twins: dict[Hashable, Outcome] = {}
        # A pass may leave a dead branch in its place, and a feed may bring part of one to life.
        feeds_only_inputs = all(self.bind(graph.nodes[node_name(t)]).role is Role.DEFAULT for t in self._fed)
        self._deadness = Deadness() if shared.for_show and feeds_only_inputs else None

    def new_evaluator(self, **options: int) -> Evaluator:
        return Evaluator(self.graph, self.facts, self._fed, **options)

    def run(self) -> Refiner:
        with np.errstate(all="ignore"):
            for position, node in enumerate(self.order):
                if self._visit(node).role is Role.NEXT:
                    self._settle(self.graph.topology.users(node.name), position)
        return self

    def revise(self, given: Mapping[str, Fact]) -> None:
        """Takes other facts for some of the given tensors, and visits again only what that changes."""
        self.given.update(given)
        self._settle(map(node_name, given), len(self.order))

    def fact(self, tensor: str) -> Fact:
        return self.facts.get(tensor, _NOTHING)

    @cached_property
    def _has_plain_values(self) -> bool:
        """Whether a tensor is what its node computes for all who read it: no feed or variable changes it."""
        dtypes = (dtype for op in set(self.ops.values()) for dtype in op.output_dtypes)
        return not self._fed and not any(dtype and dtype.is_ref for dtype in dtypes)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {node.name: position for position, node in enumerate(self.order)}

    @cached_property
    def enters(self) -> dict[str, list[str]]:
        """The tensors that enter each loop, by its name."""
        found: dict[str, list[str]] = {}
        for node in self.order:
            op = self.bind(node)
            if isinstance(op, EnterOp):
                found.setdefault(op.loop, []).append(f"{node.name}:0")
        return found

    def _settle(self, outdated: Iterable[str], reached: int) -> None:
        """Visits these nodes again, and whatever that changes, as far as the position `reached` in the order."""
        users, positions = self.graph.topology.users, self._positions
        queue = sorted({positions[name] for name in outdated if positions[name] <= reached})
        queued = set(queue)
        while queue:
            node = self.order[position := heapq.heappop(queue)]
            queued.discard(position)
            before = self._state(node)
            self._visit(node)
            if self._state(node) != before:
                self.evaluator = self.new_evaluator()  # its cache may rest on what was just given up
                for position in {positions[name] for name in users(node.name)} - queued:
                    if position <= reached:
                        heapq.heappush(queue, position)
                        queued.add(position)

    def _state(self, node: Node) -> list[object]:
        facts = [self.fact(f"{node.name}:{index}") for index in range(len(self.bind(node).output_dtypes))]
        deadness = self._deadness and self._deadness.state(node.name)
        # A constant that is not at hand may have another value now, and its fact would not show it.
        values = [object() if f.constant and f.known is None else f for f in facts]
        return [self._equalities.get(node.name), deadness, *values]

    def _visit(self, node: Node) -> Op:
        name, facts, shared = node.name, self.facts, self.shared
        op = self.ops[name]
        inputs = [facts.get(tensor, _NOTHING) for tensor in node.inputs]
        if self._deadness is not None:
            inputs = self._deadness.visit(node, op, inputs)
        known = NONE
        if self._equalities:
            sets = [self._equalities.get(node_name(tensor), NONE) for tensor in node.inputs]
            if known := joined(sets, either=op.role is Role.MERGE):
                inputs = [shared.intern(restated(fact, known)) if fact.symbols else fact for fact in inputs]
        key = (op, *inputs)
        outcome = shared.outcomes.get(key)
        if outcome is None or name in self.problems:
            outcome = self._apply(node, op, inputs, key)
        outputs = outcome.outputs
        if outcome.asked:
            self.asked[name] = outcome.asked
        if outcome.required or name in self.required:
            self.required[name] = outcome.required
        if outcome.demands:
            known = extended(known, outcome.demands)
            outputs = [shared.intern(restated(fact, known)) for fact in outputs]
        if known or self._equalities:
            self._equalities[name] = known
        if len(outputs) == 1:
            facts[name + ":0"] = outputs[0]
        else:
            facts.update((f"{name}:{index}", fact) for index, fact in enumerate(outputs))
        if name in self._given_nodes:
            self._override(node)
        return op

    def _override(self, node: Node) -> None:
        for tensor in self._given_nodes[node.name]:
            given, own = self.given[tensor], self.fact(tensor)
            fact = given.but(dtype=given.dtype or own.dtype, quantization=own.quantization)
            self.facts[tensor] = self.shared.intern(with_symbols(fact, partial(self._name_unknown, node)))

    def _name_unknown(self, node: Node, axis: int) -> Dim:
        op, is_given = self.bind(node), node.name in self._given_nodes
        is_input = not self.stack and (is_given or op.role in _INPUT_ROLES)
        name = input_symbol(self.input_names.get(node.name, node.name), axis) if is_input else None
        if name and isinstance(op, InputOp) and not is_given and op.declared_shape.name_of(axis):
            return self.shared.symbols.declare(Origin(self, node.name), op.declared_shape.name_of(axis), name)
        return self.shared.symbols.fresh(Origin(self, node.name), name)

    @cached_property
    def input_names(self) -> dict[str, str]:
        return {node_name(tensor): name for name, tensor in self.graph.inputs.items()}

    def _apply(self, node: Node, op: Op, facts: Sequence[Fact], key: tuple[object, ...]) -> Outcome:
        self.problems.pop(node.name, None)
        if f"{node.name}:0" in self.given and len(op.output_dtypes) == 1:
            return Outcome(op.unknown_outputs())
        visit = _Visit(self, node)
        facts = [self._as_read(node, f) if f.dtype and f.dtype.is_ref and f.symbols else f for f in facts]
        inputs = [
            Operand(fact, partial(visit.evaluate, tensor)) for fact, tensor in zip(facts, node.inputs, strict=True)
        ]
        asked: tuple[int, ...] = ()
        outputs, token = None, INFERENCE.set(visit)
        try:
            self._check_inputs(node, op, facts)
            outputs = self._shapes(node, op, inputs)
            asked = tuple(index for index, x in enumerate(inputs) if x.asked)
            outputs = self._values(visit, op, inputs, outputs)
        except Exception as error:  # attributes and constants come from a file, so a rule can fail in any way
            self.problems[node.name] = str(error).rstrip(". ") or type(error).__name__
            visit.demands.clear()
        finally:
            INFERENCE.reset(token)
        outputs = op.unknown_outputs() if outputs is None else outputs
        interned = [self.shared.intern(fact) for fact in outputs]
        outcome = Outcome(interned, asked, tuple(visit.demands), tuple(visit.required))
        if visit.symbols < len(self.shared.symbols.origins) and op.role is None and self._has_plain_values:
            outcome = self._twins.setdefault((key, computation(self.graph, self.facts, node)), outcome)
        shareable = op.has_rule and op.role not in _NOT_SHARED and node.name not in self.problems
        if shareable and not visit.unique and visit.symbols == len(self.shared.symbols.origins):
            self.shared.outcomes[key] = outcome
            if not visit.rests_on_the_graph and op.role is None:
                self.shared.lasting[key] = outcome
        return outcome

    def _values(self, visit: _Visit, op: Op, inputs: Sequence[Operand], shapes: list[Fact]) -> list[Fact]:
        outputs, wrapping = with_values(op, inputs, shapes), self.shared.wrapping
        if op.reads_shapes:  # a size that does not fit is an error there
            visit.rests_on_the_graph = True
            for tensor in inputs:
                wrapping.shape_is_read(tensor)
            return outputs
        if op.forwards or op.moves is not None or op.role is not None:
            return outputs
        visit.rests_on_the_graph |= any(fact.partial is not None for fact in outputs)
        return [wrapping.within_range(fact) for fact in outputs]

    def _as_read(self, node: Node, reference: Fact) -> Fact:
        """A variable's open sizes may change with each write, so each reader has symbols of its own for them."""
        dims = [
            size if isinstance(size, int) else self._name_unknown(node, axis)
            for axis, size in enumerate(reference.dims or ())
        ]
        return reference.but(dims=dims)

    def _check_inputs(self, node: Node, op: Op, facts: Sequence[Fact]) -> None:
        if isinstance(op, BrokenOp):
            raise ShapeError(op.problem)
        if op.role is Role.CALL and (mismatch := call_mismatch(op)):
            raise ShapeError(mismatch)
        for tensor, fact, wanted in zip(node.inputs, facts, op.input_dtypes, strict=False):
            if wanted and fact.dtype and fact.dtype.base is not wanted.base:
                raise ShapeError(f"it takes {wanted}, but {tensor} is {fact.dtype}")
            source = self.graph.nodes.get(node_name(tensor)) if fact is _NOTHING else None
            if source and self.bind(source).role is not Role.NEXT and self.bind(source).has_rule:
                raise ShapeError(f"it takes {tensor}, but that node has no such output or comes later in a cycle")

    def _shapes(self, node: Node, op: Op, inputs: Sequence[Operand]) -> list[Fact]:
        name_unknown = partial(self._name_unknown, node)
        if not op.has_rule:
            return [with_symbols(fact, name_unknown) for fact in self._hints(node, op)]
        if op.role in (Role.ENTER, Role.CALL):  # beyond this point the evaluator cannot follow
            inputs = [
                Operand(x.fact.but(known=x.value), x.evaluate) if x.is_small and x.constant else x for x in inputs
            ]
        if op.role is Role.MERGE:
            sources = [self.graph.nodes.get(node_name(tensor)) for tensor in node.inputs]
            back = [source is not None and self.bind(source).role is Role.NEXT for source in sources]
            if any(back) and not all(back):
                return [self._loop_variable(node, inputs, back), Fact(op.output_dtypes[1], ())]
        return output_shapes(op, inputs, name_unknown)

    def _hints(self, node: Node, op: Op) -> list[Fact]:
        may_hold = self.shared.hints and node.name not in self._resized
        hints = dialect_of(op.context).shape_hints(node) if may_hold else None
        if hints is None:
            return op.unknown_outputs()
        dtypes = [None] * len(hints) if isinstance(op, UnknownOp) and not op.output_dtypes else op.output_dtypes
        if len(hints) != len(dtypes):
            return op.unknown_outputs()
        self.shared.used_hints = True
        self.hinted.update(f"{node.name}:{index}" for index, hint in enumerate(hints) if hint.dims is not None)
        types = map(op.type_of_output, range(len(hints)))
        pairs = zip(types, map(self._hinted_dims, hints), strict=True)
        return [Fact(each.dtype, dims, quantization=each.quantization) for each, dims in pairs]

    @cached_property
    def _resized(self) -> Collection[str]:
        """The nodes that may have other shapes than the file recorded, since an input was given another."""
        if self.outer is not None:
            return self.graph.nodes if self.outer._resized else ()
        changed = [node_name(tensor) for tensor in self.given if not self._is_as_declared(tensor)]
        return self.graph.topology.descendants(changed)

    def _is_as_declared(self, tensor: str) -> bool:
        """Whether a tensor is an input, and is given each number that it declares."""
        op = self.bind(self.graph.nodes[node_name(tensor)])
        if not isinstance(op, InputOp) or op.dims is None:
            return isinstance(op, InputOp)
        given = self.given[tensor].dims
        if given is None or len(given) != len(op.dims):
            return False
        return all(old is UNKNOWN or old == new for old, new in zip(op.dims, given, strict=True))

    def _hinted_dims(self, hint: Shape) -> Dims | None:
        """A size that is named like one of an input is that size."""
        dims, symbols = declared(hint), self.shared.symbols.declared
        return dims and tuple(symbols.get(hint.name_of(axis), size) for axis, size in enumerate(dims))

    def _loop_variable(self, node: Node, inputs: Sequence[Operand], back: Sequence[bool]) -> Fact:
        entering, *others = (x.fact for x, is_back in zip(inputs, back, strict=True) if not is_back)
        started, variable = self._loop_variables.get(node.name, (None, None))
        if variable is None or (started is not entering and self._restarts[node.name] < _MOST_RESTARTS):
            self._restarts[node.name] += 1
            variable = LoopVariable(entering)
            self._loop_variables[node.name] = entering, variable
        following = (x.fact for x, is_back in zip(inputs, back, strict=True) if is_back and x.fact is not _NOTHING)
        for fact in (entering, *others, *following):
            variable.widen(fact)
        return variable.fact


_INPUT_ROLES = (Role.INPUT, Role.DEFAULT)
_NOT_SHARED = (Role.MERGE, Role.CALL)


class _Visit:
    """One application of a rule: the `Inference` that the rule sees."""

    def __init__(self, refiner: Refiner, node: Node) -> None:
        self.refiner = refiner
        self.node = node
        self.demands: list[tuple[str, Size]] = []
        self.required: list[Demand] = []
        self.symbols = len(refiner.shared.symbols.origins)
        self.unique = False  # the outcome rests on more than the inputs' facts
        self.rests_on_the_graph = False  # it adds to, or depends on, what is known of this graph's sizes as a whole

    def evaluate(self, tensor: str) -> Array | None:
        self.unique = True
        return self.refiner.evaluator.value(tensor)

    def demand(self, symbol: str, size: Size) -> None:
        self.demands.append((symbol, size))

    def require(self, demand: Demand) -> None:
        self.required.append(demand)

    def fresh(self) -> Dim:
        return self.refiner.shared.symbols.fresh(Origin(self.refiner, self.node.name))

    def ignores_empty_tensors(self) -> bool:
        shared = self.refiner.shared
        shared.ignored_empty_tensors = shared.for_show
        self.rests_on_the_graph |= shared.for_show
        return shared.for_show

    def remembered(self, key: Hashable, create: Callable[[], T]) -> T:
        remembered = self.refiner.remembered
        if (self.node.name, key) not in remembered:
            remembered[self.node.name, key] = create()
        found: T = remembered[self.node.name, key]
        return found

    def entering_symbols(self) -> set[str]:
        refiner, tensors = self.refiner, list(self.node.inputs)
        if refiner.bind(self.node).role is Role.MERGE:
            sources = [refiner.bind(refiner.graph.nodes[name]) for name in self.node.data_sources()]
            tensors = [tensor for op in sources if isinstance(op, EnterOp) for tensor in refiner.enters[op.loop]]
        return {symbol for tensor in tensors for symbol in refiner.fact(tensor).symbols}

    def call(self, function: FunctionRef, arguments: Sequence[Fact]) -> Sequence[Fact] | None:
        outer, shared = self.refiner, self.refiner.shared
        if function.name in outer.stack or len(outer.stack) >= MOST_NESTED_CALLS or shared.nodes_left < 0:
            return None
        inferred = outer.remembered.get((self.node.name, function))
        if inferred is not None and inferred.callers == 1:
            inferred.revise(arguments)
        else:
            key = (function, *(_as_argument(fact, shared) for fact in arguments))
            inferred = shared.bodies.get(key) or _InferredBody(outer, function, arguments, key)
            inferred.callers += 1
            outer.remembered[self.node.name, function] = inferred
        outer.calls.setdefault(self.node.name, {})[function.name] = inferred.refiner
        return inferred.results()


def _as_argument(fact: Fact, shared: Shared) -> Fact:
    return shared.intern(fact.but(constant=False))


class _InferredBody:
    """A function's body with its facts for one call. A loop revises it round by round, so a round costs what changes.

    Calls with the same arguments share one, unless symbols arise in it: then each call needs symbols of its own.
    """

    def __init__(
        self, outer: Refiner, function: FunctionRef, arguments: Sequence[Fact], key: tuple[object, ...]
    ) -> None:
        shared = outer.shared
        self.callers = 0
        self._body: Body = function_body(outer.graph.context, function)
        self._results = self._body.results
        self._arguments = list(arguments)
        self._key = key
        given = {f"{name}:0": _as_argument(f, shared) for name, f in zip(self._body.arguments, arguments, strict=True)}
        shared.nodes_left -= len(self._body.graph.nodes)
        symbols = len(shared.symbols.origins)
        self.refiner = Refiner(self._body.graph, given, shared, (*outer.stack, function.name), outer).run()
        if symbols == len(shared.symbols.origins):
            shared.bodies[key] = self

    def revise(self, arguments: Sequence[Fact]) -> None:
        refiner, changed = self.refiner, {}
        for name, old, new in zip(self._body.arguments, self._arguments, arguments, strict=True):
            if new is not old and (fact := _as_argument(new, refiner.shared)) is not refiner.given[f"{name}:0"]:
                changed[f"{name}:0"] = fact
        self._arguments = list(arguments)
        if changed:
            if refiner.shared.bodies.get(self._key) is self:
                del refiner.shared.bodies[self._key]
            self._key = ()
            refiner.revise(changed)

    def results(self) -> list[Fact]:
        return list(map(self.refiner.fact, self._results))
