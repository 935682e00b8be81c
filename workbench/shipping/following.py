"""Follows a batch through a graph: each node is run on the rows of several runs at once, and must give theirs."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.analysis import Shapes
from workbench.construct.state import writes_state
from workbench.errors import GraphError, WorkbenchError
from workbench.families.reshaping import Reshaping
from workbench.graph import Array, DType, Graph, Node, node_name
from workbench.ops import Binder, Fact, Role, Value
from workbench.ops.fact import SMALL
from workbench.passes.dialect import rewrites_of
from workbench.runtime.session import Session
from workbench.shipping.repairs import Repair, Repeated, Reshaped, ScaledSize
from workbench.shipping.rows import Rows, rows_in

_RECONSIDERED = 6  # of the choices before a node that fails, the nearest
_MOST_AT_ONCE = 3
_MOST_TRIES = 200
_IN_FRAMES = (Role.SWITCH, Role.MERGE, Role.ENTER)


class RowsMixError(GraphError):
    """A node does not treat the rows of a batch each by itself."""

    def __init__(self, node: Node, why: str) -> None:
        super().__init__(
            f"The batch cannot be freed: the {node.op} node {node.name!r} {why}. Run the model once for each batch of "
            "its own size, cut it before that node with wb.extract, or export it again with an open batch."
        )
        self.node = node.name


class Outcome(NamedTuple):
    """What a node gives for the stacked runs. A result that has no `Rows`, such as a shape, stands as its value."""

    repair: Repair | None
    results: Mapping[str, Rows | Value]


class Follower:
    """`outcomes` has that of each node after the batched inputs. `graph` takes any batch there, but fails on it.

    With a batch of 1, a reshape does not show where the batch goes: [197, 1, 768] to [197, 768] may merge it with
    either neighbour. The smallest axis is tried first, and the others if a later node fails.
    """

    def __init__(
        self, graph: Graph, shapes: Shapes, axes: Mapping[str, int], batch: int, runs: Sequence[Mapping[str, Any]]
    ) -> None:
        self._graph = graph = graph.with_nodes(_without_waits(graph))
        self._facts = shapes.facts
        self._batch = batch
        self._runs = runs
        self._bind = Binder.of(graph)
        self._session = Session(graph, optimize=False)
        inputs = set(map(node_name, axes))
        after = graph.topology.descendants(inputs) - inputs
        self._nodes = [node for node in graph.topology.order if node.name in after]
        self._used = {*graph.outputs.values(), *(tensor for node in self._nodes for tensor in node.inputs)}
        self._with_data = set(inputs)
        for node in self._nodes:
            self._check_stateless(node)
            if not self._bind(node).reads_shapes and self._with_data.intersection(map(node_name, node.inputs)):
                self._with_data.add(node.name)
        tensors = [*axes, *(tensor for node in self._nodes for tensor in self._results_of(node))]
        singles = [self._session.run(tensors, feeds) for feeds in runs]
        self._singles = dict(zip(tensors, zip(*singles, strict=True), strict=True))
        self._results: dict[str, Rows | Value] = {tensor: Rows(axis) for tensor, axis in axes.items()}
        self._choices: dict[str, int] = {}
        self.outcomes: dict[str, Outcome] = {}
        for position, node in enumerate(self._nodes):
            if not (self._settle(node) or self._reconsider(position)):
                raise RowsMixError(node, self._why_not(node))

    def expected(self, tensor: str, count: int) -> Array | None:
        """The last so many rows of a tensor in the stacked runs, if it has rows."""
        rows = self._results.get(tensor)
        if not isinstance(rows, Rows):
            return None
        return rows.last(rows.stacked(self._singles[tensor]), count, self._batch * len(self._runs))

    def size_for(self, tensor: str, count: int) -> tuple[int, int] | None:
        """The axis on which a tensor has its rows, and its size for so many."""
        rows = self._results.get(tensor)
        if not isinstance(rows, Rows):
            return None
        return rows.axis, self._singles[tensor][0].shape[rows.axis] * count // self._batch

    def _check_stateless(self, node: Node) -> None:
        op = self._bind(node)
        sources = [self._bind(self._graph.nodes[name]) for name in map(node_name, node.inputs)]
        states = [each for each in (op, *sources) if each.stateful and each.skippable]
        if op.stateful and writes_state(self._graph.with_nodes([node])):
            raise RowsMixError(node, "carries a state from run to run, for a batch of one size")
        if op.role in _IN_FRAMES:
            raise RowsMixError(node, "is part of a loop or a branch of nodes, through which rows are not followed")
        if not all(any(map(_is_of_a_resource, (*each.input_dtypes, *each.output_dtypes))) for each in states):
            raise RowsMixError(node, "keeps a state or draws random numbers for a batch of one size")

    def _results_of(self, node: Node) -> list[str]:
        tensors = (f"{node.name}:{index}" for index in range(len(self._bind(node).output_dtypes)))
        return [tensor for tensor in tensors if tensor in self._used]

    def _stacked(self, tensor: str) -> Value:
        """A tensor's value in the stacked run."""
        if tensor not in self._results:
            return self._session.run(tensor, self._runs[0])
        result = self._results[tensor]
        return result.stacked(self._singles[tensor]) if isinstance(result, Rows) else result

    def _settle(self, node: Node) -> bool:
        """Takes the outcome that is chosen for a node, if it has that many."""
        outcome = next(itertools.islice(self._outcomes(node), self._choices.get(node.name, 0), None), None)
        if outcome is not None:
            self.outcomes[node.name] = outcome
            self._results.update(outcome.results)
        return outcome is not None

    def _outcomes(self, node: Node) -> Iterator[Outcome]:
        """Those in which each row comes out as it does alone, the likeliest first."""
        found = filter(None, (self._outcome(node, repair) for repair in self._repairs(node)))
        if not self._is_a_choice(node):
            return found
        by_layout: dict[object, Outcome] = {}
        for outcome in found:
            (result,) = outcome.results.values()
            by_layout.setdefault(result if isinstance(result, Rows) else None, outcome)
        return iter(sorted(by_layout.values(), key=self._size_of_the_batch_axis))

    def _is_a_choice(self, node: Node) -> bool:
        has_rows = isinstance(self._results.get(node.inputs[0]), Rows) if node.inputs else False
        return has_rows and isinstance(self._bind(node), Reshaping) and len(self._results_of(node)) == 1

    def _size_of_the_batch_axis(self, outcome: Outcome) -> int:
        ((tensor, result),) = outcome.results.items()
        return int(self._singles[tensor][0].shape[result.axis]) if isinstance(result, Rows) else 0

    def _outcome(self, node: Node, repair: Repair | None) -> Outcome | None:
        try:
            values = self._run(node, repair)
        except (WorkbenchError, ValueError):
            return None
        results: dict[str, Rows | Value] = {}
        for tensor, value in zip(self._results_of(node), values, strict=True):
            is_array = isinstance(value, np.ndarray) and not _is_handle(self._facts.get(tensor))
            rows = rows_in(value, self._singles[tensor], self._batch) if is_array else None
            if rows is None and is_array and node.name in self._with_data:
                return None
            results[tensor] = rows or value
        return Outcome(repair, results)

    def _run(self, node: Node, repair: Repair | None) -> list[Value]:
        if isinstance(repair, Reshaped):
            return [self._stacked(node.inputs[0]).reshape(repair.target)]
        feeds = {tensor: self._stacked(tensor) for tensor in node.inputs if tensor in self._results}
        others = {tensor: value for tensor, value in self._runs[0].items() if tensor not in self._results}
        changed = {} if repair is None else repair.inputs(len(self._runs))
        feeds |= {node.inputs[position]: value for position, value in changed.items()}
        values: list[Value] = self._session.run(self._results_of(node), others | feeds)
        return values

    def _repairs(self, node: Node) -> Iterator[Repair | None]:
        yield None
        shape = self._facts[f"{node.name}:0"].static if self._is_a_choice(node) else None
        if shape is not None:
            yield from (Reshaped((*shape[:axis], -1, *shape[axis + 1 :])) for axis in range(len(shape)))
            return
        values = {at: self._stacked(tensor) for at, tensor in enumerate(node.inputs) if self._is_shared(tensor)}
        values = {at: value for at, value in values.items() if isinstance(value, np.ndarray)}
        size_type = rewrites_of(self._graph.context).as_indices([0]).dtype
        for position, value in values.items():
            if value.dtype == size_type and value.ndim <= 1 and value.size <= SMALL:
                indices = np.flatnonzero((value > 0) & (value % self._batch == 0) & (value < 2**31 // len(self._runs)))
                yield from (ScaledSize(position, value, int(index)) for index in indices)
        yield from self._repetitions(node, values)

    def _is_shared(self, tensor: str) -> bool:
        """Whether a tensor is the same for all rows."""
        return node_name(tensor) not in self._with_data and not isinstance(self._results.get(tensor), Rows)

    def _repetitions(self, node: Node, values: Mapping[int, Array]) -> Iterator[Repeated]:
        """Of the inputs that have an axis as long as one which holds rows: all together, and then each alone."""
        with_rows = filter(None, (self.size_for(tensor, self._batch) for tensor in node.inputs))
        sizes = {size for _, size in with_rows}
        for axis in range(max((value.ndim for value in values.values()), default=0)):
            long = {at: value for at, value in values.items() if axis < value.ndim and value.shape[axis] in sizes}
            fitting = {at: value for at, value in long.items() if self._has_equal_rows(node, at, value, axis)}
            if len(fitting) > 1:
                yield Repeated(fitting, axis)
            yield from (Repeated({at: value}, axis) for at, value in fitting.items())

    def _has_equal_rows(self, node: Node, position: int, value: Array, axis: int) -> bool:
        if self._batch == 1:
            return True
        first, *others = np.split(value, self._batch, axis)
        return self._facts[node.inputs[position]].constant and all(np.array_equal(first, each) for each in others)

    def _reconsider(self, position: int) -> bool:
        """Tries other choices at the nearest reshapes before a node that has failed."""
        topology, failed = self._graph.topology, self._nodes[position]
        before = (self._graph.nodes[name] for name in topology.upstream([failed.name]) if name in self.outcomes)
        with_options = ((node.name, len(list(self._outcomes(node)))) for node in filter(self._is_a_choice, before))
        counts = dict(itertools.islice((each for each in with_options if each[1] > 1), _RECONSIDERED))
        choices, outcomes, results = self._choices, self.outcomes, self._results
        for changes in itertools.islice(_other_choices(counts, choices), _MOST_TRIES):
            self._choices, self.outcomes, self._results = choices | changes, dict(outcomes), dict(results)
            affected = topology.descendants(changes)
            if all(self._settle(node) for node in self._nodes[: position + 1] if node.name in affected):
                return True
        self._choices, self.outcomes, self._results = choices, outcomes, results
        return False

    def _why_not(self, node: Node) -> str:
        if any(len({np.shape(each) for each in self._singles[tensor]}) > 1 for tensor in self._results_of(node)):
            return "gives results whose sizes depend on the data"
        with contextlib.suppress(WorkbenchError):
            self._run(node, None)
            return "mixes rows: it gives other results for several runs at once than for each alone"
        if self._bind(node).functions:
            return "has the batch fixed inside its body, or mixes rows there"
        return "mixes rows, or has a constant that differs from row to row"


def _without_waits(graph: Graph) -> Iterator[Node]:
    """So that each node can run alone. Those of the initializers, which must run in order, keep theirs."""
    setup = graph.topology.ancestors(graph.context.initializers)
    return (node if node.name in setup else node._replace(control_inputs=()) for node in graph.nodes.values())


def _other_choices(counts: Mapping[str, int], present: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """Those that change the fewest nodes come first."""
    for number in range(1, _MOST_AT_ONCE + 1):
        for names in itertools.combinations(counts, number):
            options = [[each for each in range(counts[name]) if each != present.get(name, 0)] for name in names]
            yield from (dict(zip(names, chosen, strict=True)) for chosen in itertools.product(*options))


def _is_handle(fact: Fact | None) -> bool:
    return fact is not None and fact.dtype is not None and fact.dtype.is_handle


def _is_of_a_resource(dtype: DType | None) -> bool:
    return dtype is not None and (dtype.is_handle or dtype.is_ref)
