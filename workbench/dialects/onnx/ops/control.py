"""The ops that run a subgraph or a local function."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.analysis.shapes.inference import refine
from workbench.construct.body import Body, function_body
from workbench.dialects.onnx import registry
from workbench.dialects.onnx.bodies import LEFT_OUT, declared_ranks, taking
from workbench.dialects.onnx.ops.containers import element_of, length_of, sequence_of
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.schemas import schema_of
from workbench.dialects.onnx.types import container_of
from workbench.errors import counted
from workbench.graph import UNKNOWN, Array, Dim, DType, FunctionRef, Node, Size
from workbench.graph.attributes import ARGUMENT_TYPES
from workbench.graph.dim import maximum
from workbench.graph.dtypes import BOOL, INT64
from workbench.ops.base import Expectation, Inferred, RunContext, Sharing, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.loops import loop_variables
from workbench.ops.roles import BranchOp, CallerOp, CallOp, LoopOp
from workbench.ops.rules import axis_of, fresh, replaced, same

_TRUE = np.array(True)


class SubgraphOp(CallerOp):
    """Calls functions for the types of its own inputs, and has the types and the state that their bodies then have."""

    def setup(self) -> None:
        self.ports = self.node.whole_ports
        self._typed: dict[str, FunctionRef] = {}
        schema = schema_of(self.node.op, self.context.opsets)
        self.version = schema.version if schema else 0
        if schema is not None:
            schema.check(self.node)

    def typed(self, attribute: str, function: FunctionRef, dtypes: Sequence[DType | str | None]) -> FunctionRef:
        """One of its functions, for arguments of these types."""
        self._typed[attribute] = function = taking(function, dtypes)
        body = self.body_of(function)
        wanted = len(self.context.functions[function.name].signature.inputs)
        if len(dtypes) != wanted:
            raise ValueError(f"it passes {counted(len(dtypes), 'argument')}, but its {attribute} takes {wanted}")
        self.stateful |= bool(body.effects)
        return function

    def body_of(self, function: FunctionRef) -> Body:
        return function_body(self.context, function)

    def operand_types(self) -> list[DType | str | None]:
        """The type of each input in its position, those that are left out included."""
        dtypes: list[DType | str | None] = list(self.ports.in_position(self.input_dtypes))
        for position in self.ports.absent_inputs:
            dtypes[position] = LEFT_OUT
        return dtypes

    def gives(self, dtypes: Sequence[DType | None]) -> None:
        if len(dtypes) != len(self.output_dtypes):
            raise ValueError(f"it has {counted(len(self.output_dtypes), 'output')}, but its body gives {len(dtypes)}")
        self.output_dtypes = [dtype or declared for dtype, declared in zip(dtypes, self.output_dtypes, strict=True)]

    def as_result(self, results: Sequence[Any]) -> Any:
        return results[0] if self.signature.has_one_output else results

    @property
    def function_attrs(self) -> list[tuple[str, FunctionRef]]:
        return list(self._typed.items())

    def expectations(self) -> list[Expectation]:
        """A body has the types that it is given, so there is nothing left to disagree about."""
        bodies = [(function, self.body_of(function)) for function in self.functions]
        return [Expectation(function, [None] * len(b.arguments), [None] * len(b.returns)) for function, b in bodies]

    def results(self, function: FunctionRef, arguments: Sequence[Fact]) -> Sequence[Fact]:
        results = super().results(function, arguments)
        dtypes = self.body_of(function).result_dtypes
        return results if len(results) == len(dtypes) else [Fact(dtype, None) for dtype in dtypes]


@op(registry.CALL)
class Call(SubgraphOp, CallOp):
    """A node whose op is one of the model's local functions."""

    def setup(self) -> None:
        super().setup()
        attrs = {name: value for name, value in self.attrs.items() if name in self.signature.attrs}
        del attrs[ARGUMENT_TYPES]
        dtypes = self.operand_types()
        dtypes += [LEFT_OUT] * (len(self.context.functions[self.node.op].signature.inputs) - len(dtypes))
        self._callee = self.typed("function", FunctionRef(self.node.op, attrs), dtypes)
        self.gives(self.body_of(self._callee).result_dtypes)

    @property
    def callee(self) -> FunctionRef:
        return self._callee

    @property
    def sharing(self) -> Sharing:
        return Sharing.NEVER


@op("If")
class If(SubgraphOp, BranchOp):
    then_branch: FunctionRef
    else_branch: FunctionRef

    def setup(self) -> None:
        super().setup()
        self.then_branch = self.typed("then_branch", self.then_branch, self.operand_types()[1:])
        self.else_branch = self.typed("else_branch", self.else_branch, self.operand_types()[1:])
        one, other = (self.body_of(branch).result_dtypes for branch in self.choices)
        if len(one) != len(other) or any(a and b and a is not b for a, b in zip(one, other, strict=True)):
            raise ValueError(f"one of its branches gives {one}, and the other {other}")
        self.gives([a or b for a, b in zip(one, other, strict=True)])

    @property
    def choices(self) -> Sequence[FunctionRef]:
        return self.then_branch, self.else_branch

    def label_of(self, function: FunctionRef) -> str:
        return "then" if function == self.then_branch else "else"

    def choose(self, selector: Array) -> FunctionRef:
        if selector.size != 1:
            raise ValueError(f"its condition must have one element, not {selector.size}")
        return self.then_branch if selector.item() else self.else_branch

    def infer(self, selector: Fact, *arguments: Fact) -> Inferred:
        return self.as_result(super().infer(selector, *arguments))

    def run(self, context: RunContext, selector: Array, *arguments: Value) -> Value:
        return self.as_result(super().run(context, selector, *arguments))


class Repeating(SubgraphOp, LoopOp):
    """Runs its body many times. Some results are carried to the next iteration, and the rest are stacked."""

    body: FunctionRef

    @property
    def repeated(self) -> FunctionRef:
        return self.body

    def settled(
        self, before: Sequence[Fact], entering: Sequence[Fact], after: Sequence[Fact]
    ) -> tuple[list[Fact], Sequence[Fact]]:
        """What holds of the carried values in every iteration, and of the body's other results.

        The body takes the carried values between the arguments `before` and `after`, and returns them first.
        """
        variables = loop_variables(entering)
        while True:
            results = self.results(self.body, [*before, *(variable.fact for variable in variables), *after])
            widened = [variable.widen(result) for variable, result in zip(variables, results, strict=False)]
            if not any(widened):
                return [variable.fact for variable in variables], results[len(variables) :]

    def stacked(self, rows: Sequence[Sequence[Value]], first: int, arguments: Sequence[Value]) -> list[Array]:
        """The results from the position `first` on, each stacked over all iterations. `arguments` are the first's."""
        if rows:
            return [np.stack(column) for column in zip(*rows, strict=True)]
        body = self.body_of(self.body)
        given = {f"{name}:0": _as_fact(value) for name, value in zip(body.arguments, arguments, strict=True)}
        facts = refine(body.graph, given).facts
        return [_no_rows(facts[tensor]) for tensor in body.results[first:]]


def _as_fact(value: Value) -> Fact:
    if isinstance(value, Fact):
        return value
    return Fact.of(value) if isinstance(value, np.ndarray | np.generic) else Fact(None, ())


def _no_rows(row: Fact) -> Array:
    sizes = [size if isinstance(size, int) else 0 for size in row.dims or ()]
    return np.zeros((0, *sizes), row.dtype.numpy if row.dtype else np.float32)


def _row_dims(row: Fact, inputs: Sequence[Fact | None]) -> Dims | None:
    """The shape of a result that is stacked. A size that arises in the body means nothing if that never runs."""
    if row.dims is None:
        return None
    lasting = frozenset[str]().union(*(fact.symbols for fact in inputs if fact is not None))
    return tuple(UNKNOWN if isinstance(size, Dim) and not size.symbols <= lasting else size for size in row.dims)


@op("Loop")
class Loop(Repeating):
    """As in ONNX Runtime, the counter and the first condition are vectors of one element if the body declares so."""

    def setup(self) -> None:
        super().setup()
        passed = self.operand_types()[2:]
        self.carried_count = len(passed) - self.ports.captured
        self.body = self.typed("body", self.body, [INT64, BOOL, *passed])
        results = self.body_of(self.body).result_dtypes
        if len(results) <= self.carried_count:
            raise ValueError(f"its body must give a condition and {counted(self.carried_count, 'carried value')}")
        self.gives(results[1:])
        ranks = declared_ranks(self.context.functions[self.body.name])
        self.counter_shape = (1,) if ranks[0] else ()
        self.condition_shape = None if ranks[1] is None else (1,) if ranks[1] else ()

    def _first_condition(self, given: Array) -> Array:
        return given if self.condition_shape is None else given.reshape(self.condition_shape)

    def _first_condition_fact(self, given: Fact) -> Fact:
        if given.known is not None and given.known.size == 1:
            return Fact.of(self._first_condition(given.known))
        return given if self.condition_shape is None else Fact(BOOL, self.condition_shape)

    def passed(self, node: Node) -> Sequence[str | None]:
        return [None, *self.ports.in_position(node.inputs)[1:]]

    def infer(self, *inputs: Fact) -> Inferred:
        most, condition, *passed = self.ports.in_position(inputs)
        arguments = [fact for fact in passed if fact is not None]
        entering = [self._first_condition_fact(condition or Fact.of(_TRUE)), *arguments[: self.carried_count]]
        counter = Fact(INT64, self.counter_shape)
        (going_on, *carried), rows = self.settled([counter], entering, arguments[self.carried_count :])
        never_stops = going_on.known is not None and bool(going_on.known.all())
        trips = maximum(most.scalar, 0) if most is not None and never_stops else UNKNOWN
        trips = fresh() if trips is UNKNOWN else trips
        dims = [_row_dims(row, inputs) for row in rows]
        return self.as_result([*carried, *(None if row is None else (trips, *row) for row in dims)])

    def run(self, context: RunContext, *inputs: Value) -> Value:
        most, condition, *passed = self.ports.in_position(inputs)
        passed = [value for position, value in enumerate(passed, 2) if position not in self.ports.absent_inputs]
        count = self.carried_count
        carried, captured = passed[:count], passed[count:]
        going_on = self._first_condition(_TRUE if condition is None else condition)
        first_arguments = [self._counter(0), going_on, *passed]
        body, rows = self.opened(context, self.body, loop=True), []
        for trip in itertools.count() if most is None else range(most.item()):
            if not going_on.item():
                break
            going_on, *results = body(self._counter(trip), going_on, *carried, *captured)
            carried = results[:count]
            rows.append(results[count:])
        if len(self.output_dtypes) == count:
            return self.as_result(carried)
        return self.as_result([*carried, *self.stacked(rows, 1 + count, first_arguments)])

    def _counter(self, trip: int) -> Value:
        return np.array([trip], np.int64) if self.counter_shape else np.int64(trip)

    @property
    def condition(self) -> tuple[FunctionRef, int] | None:
        return self.body, 0

    def starts(self, *inputs: Fact) -> bool:
        condition = self.ports.in_position(inputs)[1]
        return condition is None or condition.scalar == 1

    def most_trips(self, *inputs: Fact) -> Size | None:
        most = self.ports.in_position(inputs)[0]
        return None if most is None else maximum(most.scalar, 0)

    def carried_by(self, argument: int) -> int | None:
        return argument - 1 if 1 <= argument <= self.carried_count + 1 else None


@op("Scan")
class Scan(Repeating):
    """In opset 8 every tensor has a batch axis first, and an optional first input gives each entry's length."""

    num_scan_inputs: int

    def setup(self) -> None:
        super().setup()
        self.is_batched = self.version < 9
        passed = self.operand_types()[int(self.is_batched) :]
        self.state_count = len(passed) - self.ports.captured - self.num_scan_inputs
        if self.num_scan_inputs < 1 or self.state_count < 0:
            raise ValueError(f"num_scan_inputs is {self.num_scan_inputs}, which its inputs do not allow")
        self.body = self.typed("body", self.body, passed)
        self.gives(self.body_of(self.body).result_dtypes)
        stacks = len(self.output_dtypes) - self.state_count
        directions = "directions" if self.is_batched else "scan_input_directions"
        self.input_axes = self._listed("scan_input_axes", self.num_scan_inputs)
        self.input_directions = self._listed(directions, self.num_scan_inputs)
        self.output_axes = self._listed("scan_output_axes", stacks)
        self.output_directions = self._listed("scan_output_directions", stacks)

    def _listed(self, attribute: str, count: int) -> tuple[int, ...]:
        listed: tuple[int, ...] = self.attrs.get(attribute, (0,) * count)
        if len(listed) != count:
            raise ValueError(f"{attribute} has {counted(len(listed), 'item')}, not {count}")
        return listed

    def passed(self, node: Node) -> Sequence[str | None]:
        return self.ports.in_position(node.inputs)[int(self.is_batched) :]

    def _parts(self, inputs: Sequence[Any]) -> tuple[Any, Sequence[Any], Sequence[Any], Sequence[Any]]:
        """The lengths, the first states, the scanned inputs and the captured values."""
        has_lengths = self.is_batched and 0 not in self.ports.absent_inputs
        lengths, rest = (inputs[0], inputs[1:]) if has_lengths else (None, inputs)
        scanned_end = self.state_count + self.num_scan_inputs
        return lengths, rest[: self.state_count], rest[self.state_count : scanned_end], rest[scanned_end:]

    def infer(self, *inputs: Fact) -> Inferred:
        _, states, scanned, captured = self._parts(inputs)
        if not self.is_batched:
            return self.as_result(self._shapes(states, scanned, captured))
        batch = (scanned[0].with_min_rank(2) or (UNKNOWN,))[0]
        entries = [[Fact(x.dtype, x.dims and x.dims[1:]) for x in part] for part in (states, scanned)]
        results = self._shapes(entries[0], entries[1], captured)
        return self.as_result([None if x.dims is None else (batch, *_row_dims(x, inputs)) for x in results])  # type: ignore[misc]

    def _shapes(self, states: Sequence[Fact], scanned: Sequence[Fact], captured: Sequence[Fact]) -> list[Fact]:
        steps: Size = UNKNOWN
        slices = []
        for fact, axis in zip(scanned, self.input_axes, strict=True):
            dims = fact.with_min_rank(1)
            if dims is not None:
                axis = axis_of(axis, len(dims))
                steps = same(steps, dims[axis], "scanned inputs' lengths")
                dims = replaced(dims, axis, ())
            slices.append(Fact(fact.dtype, dims))
        results, rows = self.settled([], states, [*slices, *captured])
        steps = fresh() if steps is UNKNOWN else steps
        for row, axis in zip(rows, self.output_axes, strict=True):
            dims = _row_dims(row, [*states, *scanned, *captured])
            if dims is not None:
                axis = axis_of(axis, len(dims) + 1)
                dims = (*dims[:axis], steps, *dims[axis:])
            results.append(Fact(row.dtype, dims))
        return results

    def run(self, context: RunContext, *inputs: Value) -> Value:
        lengths, states, scanned, captured = self._parts(inputs)
        body = self.opened(context, self.body, loop=True)
        if not self.is_batched:
            return self.as_result(self._scan(body, states, scanned, captured))
        batch, longest = scanned[0].shape[:2]
        _check_batch([*states, *scanned], lengths, longest)
        entries = []
        for entry in range(batch):
            length = longest if lengths is None else int(lengths[entry])
            results = self._scan(body, [x[entry, ...] for x in states], [x[entry, :length] for x in scanned], captured)
            for position in range(self.state_count, len(results)):
                stack = results[position]
                rest = np.full((longest - length, *stack.shape[1:]), "" if stack.dtype == object else 0, stack.dtype)
                results[position] = np.concatenate([stack, rest])
            entries.append(results)
        return self.as_result([np.stack(column) for column in zip(*entries, strict=True)])

    def _scan(
        self, body: Any, states: Sequence[Value], scanned: Sequence[Array], captured: Sequence[Value]
    ) -> list[Value]:
        ordered = [np.moveaxis(x, axis, 0) for x, axis in zip(scanned, self.input_axes, strict=True)]
        ordered = [x[::-1] if backwards else x for x, backwards in zip(ordered, self.input_directions, strict=True)]
        if len({len(x) for x in ordered}) > 1:
            raise ValueError(f"its scanned inputs have different lengths: {[len(x) for x in ordered]}")
        first_arguments = [*states, *(Fact(DType.of(x.dtype), x.shape[1:]) for x in ordered), *captured]
        rows = []
        for step in range(len(ordered[0])):
            results = body(*states, *[x[step, ...] for x in ordered], *captured)
            states = results[: self.state_count]
            rows.append(results[self.state_count :])
        stacks = self.stacked(rows, self.state_count, first_arguments)
        placed = zip(stacks, self.output_directions, self.output_axes, strict=True)
        return [*states, *(np.moveaxis(x[::-1] if backwards else x, 0, axis) for x, backwards, axis in placed)]

    def most_trips(self, *inputs: Fact) -> Size | None:
        lengths, _, scanned, _ = self._parts(inputs)
        first: Fact = scanned[0]
        if not self.is_batched:
            return first.size_of(self.input_axes[0])
        return first.size_over(slice(2)) if lengths is None else UNKNOWN

    def carried_by(self, argument: int) -> int | None:
        return argument if argument < self.state_count else None


def _check_batch(tensors: Sequence[Array], lengths: Array | None, longest: int) -> None:
    sizes = {x.shape[:1] for x in tensors}
    if lengths is not None:
        sizes.add(lengths.shape)
        if ((lengths < 0) | (lengths > longest)).any():
            raise ValueError(f"its lengths must be 0 to {longest}, but are {lengths.tolist()}")
    if len(sizes) > 1:
        raise ValueError(f"its inputs have different batch sizes: {sorted(map(list, sizes))}")


@op("SequenceMap")
class SequenceMap(Repeating):
    """Runs its body for each element of its sequences. An input that is a tensor is passed as it is."""

    def setup(self) -> None:
        super().setup()
        own = len(self.input_dtypes) - self.ports.captured
        self.mapped = [
            position < own and (position == 0 or bool(dtype and dtype.container == "sequence"))
            for position, dtype in enumerate(self.input_dtypes)
        ]
        pairs = zip(self.input_dtypes, self.mapped, strict=True)
        self.body = self.typed("body", self.body, [d.contents[0] if d and is_mapped else d for d, is_mapped in pairs])
        self.gives([container_of("sequence", dtype) for dtype in self.body_of(self.body).result_dtypes])

    def infer(self, *inputs: Fact) -> Inferred:
        arguments = [element_of(x) if is_mapped else x for x, is_mapped in zip(inputs, self.mapped, strict=True)]
        rows = self.results(self.body, arguments)
        return self.as_result([sequence_of(length_of(inputs[0]), _row_dims(row, inputs)) for row in rows])

    def run(self, context: RunContext, *inputs: Value) -> Value:
        pairs = list(zip(inputs, self.mapped, strict=True))
        lengths = {len(value) for value, is_mapped in pairs if is_mapped}
        if len(lengths) > 1:
            raise ValueError(f"its sequences have different lengths: {sorted(lengths)}")
        body = self.opened(context, self.body, loop=True)
        rows = [body(*[x[index] if is_mapped else x for x, is_mapped in pairs]) for index in range(len(inputs[0]))]
        return self.as_result([[np.asarray(row[output]) for row in rows] for output in range(len(self.output_dtypes))])

    def most_trips(self, *inputs: Fact) -> Size | None:
        return length_of(inputs[0])

    def carried_by(self, argument: int) -> int | None:
        return None
