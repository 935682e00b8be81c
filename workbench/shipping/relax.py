"""`relax`: frees a batch that an export has baked in."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.analysis.shapes.inference import InputShapes, given_dims, infer_shapes
from workbench.errors import ArgumentError, ExecutionError, GraphError, ShapeError, listing
from workbench.execution import CallStack, Task
from workbench.feeds.files import by_name
from workbench.feeds.made_up import FeedMaker, Recipe
from workbench.feeds.samples import SampleSource, as_samples
from workbench.graph import Dim, Graph, node_name
from workbench.ops import Dims, Value
from workbench.passes.editor import Editor
from workbench.passes.inputs import pin_shapes
from workbench.passes.pipeline import optimize, without_hints
from workbench.runtime.session import Session
from workbench.runtime.trials import Rerunner, runnable_recipe
from workbench.shipping.following import Follower, RowsMixError
from workbench.shipping.repairs import BatchWriter
from workbench.shipping.rows import are_close

_RUNS = 3
_LARGE_BATCH = 1009
_MOST_GUESSED = 64


class _Batch(NamedTuple):
    """Its name, the size that it had, and its axis in each input that has it."""

    name: str
    size: int
    axes: Mapping[str, int]


def relax(graph: Graph, input_shapes: InputShapes, samples: SampleSource = None) -> Graph:
    """The graph for any batch. `input_shapes` has a name where the inputs have the batch's size:

        free = wb.relax(wb.example("digits.onnx"), {"image": ("batch", 1, 8, 8)})

    Each node must give for several runs at once what it gives for each alone, or it is refused by name. The runs are
    on made-up feeds, unless `samples` has two or more for the graph as it is.
    """
    graph = optimize(graph, passes=["inline"]).graph
    dims = given_dims(graph, input_shapes)
    batch = _batch_in(graph, dims)
    fixed = {tensor: _at(shape, batch.name, batch.size) for tensor, shape in dims.items()}
    runs = _runs(graph, fixed, batch, samples)
    kept = [*filter(graph.is_input, graph.nodes), *graph.context.initializers]
    editor = Editor(without_hints(graph), graph.outputs.values(), kept, record=True)
    pin_shapes(editor, dims)
    follower = Follower(editor.graph, infer_shapes(graph, fixed), batch.axes, batch.size, runs)
    writer = BatchWriter(editor, *next(iter(batch.axes.items())), batch.size)
    for name, outcome in follower.outcomes.items():
        if outcome.repair is not None:
            outcome.repair.write(writer, editor.node(name))
    editor.commit("relax", "the batch is freed")
    for count in {1, len(runs) * batch.size - 1}:
        _check_a_run(editor.graph, follower, runs[0], count)
    large = {tensor: _at(shape, batch.name, _LARGE_BATCH) for tensor, shape in dims.items()}
    _check_a_large_batch(editor.graph, follower, large)
    return editor.graph


def _at(dims: Dims | None, name: str, number: int) -> Dims | None:
    return dims and tuple(number if isinstance(size, Dim) and size.name == name else size for size in dims)


def _batch_in(graph: Graph, dims: Mapping[str, Dims | None]) -> _Batch:
    """The size that gets a name in place of a number. If all are open already, it is the first that has a name."""
    if inner := [tensor for tensor in dims if not graph.is_input(node_name(tensor))]:
        raise ArgumentError(f"{graph.label(inner[0])!r} is no input. The inputs are {listing(graph.inputs)}.")
    facts = infer_shapes(graph).facts
    named = [(size.name, tensor, axis) for tensor, shape in dims.items() for axis, size in _named_axes(shape)]
    for tensor, shape in dims.items():
        old = facts[tensor].dims
        numbers = [(a, b) for a, b in zip(old or (), shape or (), strict=False) if isinstance(a, int)]
        if old and (len(old) != len(shape or ()) or any(isinstance(b, int) and a != b for a, b in numbers)):
            raise ArgumentError(f"{graph.label(tensor)!r} is {facts[tensor]}. Give that, with a name for its batch.")
    freed = {(name, size) for name, t, axis in named if isinstance(size := facts[t].size_of(axis), int)}
    if len(freed) > 1 or not named:
        given = listing(f"{name} for {size}" for name, size in sorted(freed)) or "none"
        raise ArgumentError(f"Give one name, such as 'batch', in place of one fixed size. These shapes have {given}.")
    name, size = freed.pop() if freed else (str(named[0][0]), _size_that_runs(graph, dims, str(named[0][0])))
    places = [(tensor, axis) for own, tensor, axis in named if own == name]
    if len(dict(places)) < len(places) or not size:
        raise ArgumentError(f"A batch has one row or more, along one axis of an input, and {name!r} has not.")
    return _Batch(str(name), size, dict(places))


def _named_axes(dims: Dims | None) -> list[tuple[int, Dim]]:
    return [(axis, size) for axis, size in enumerate(dims or ()) if isinstance(size, Dim) and size.name]


def _size_that_runs(graph: Graph, dims: Mapping[str, Dims | None], name: str) -> int:
    shapes = infer_shapes(graph, dims)
    return next((size for size in range(1, _MOST_GUESSED + 1) if shapes.accepts({name: size}) is not False), 1)


def _runs(graph: Graph, fixed: Mapping[str, Dims | None], batch: _Batch, source: SampleSource) -> list[dict[str, Any]]:
    """The feeds of each run, by tensor. They differ only in the inputs that have the batch."""
    session = Session(graph, optimize=False)
    if source is None:
        feeds = _made_up(graph, fixed)
    elif (samples := as_samples(source)) is not None and len(samples) > 1:
        feeds = [samples[number] for number in range(min(len(samples), _RUNS))]
    else:
        raise ArgumentError("Rows can be told apart only with two samples or more. Give a list, or none at all.")
    tensors = [list(map(graph.tensor, by_name(graph, each))) for each in feeds]
    runs = [dict(zip(own, session.run(own, each), strict=True)) for own, each in zip(tensors, feeds, strict=True)]
    if len({tuple(np.shape(run.get(tensor, ())) for tensor in batch.axes) for run in runs}) > 1:
        raise ArgumentError("The samples differ in their shapes, so they cannot be stacked. Give some of one shape.")
    return [runs[0] | {tensor: run[tensor] for tensor in batch.axes if tensor in run} for run in runs]


def _made_up(graph: Graph, fixed: Mapping[str, Dims | None]) -> list[Any]:
    """By the first recipe with which the graph runs."""
    maker = FeedMaker(graph, [*graph.outputs, *fixed], input_shapes=fixed)
    runner = Rerunner(graph, list(graph.outputs))
    recipe = Recipe()
    try:
        runner.run(maker.make(recipe).feeds, None)
    except (ExecutionError, ShapeError) as error:
        other = runnable_recipe(maker, runner, {})
        if other is None:
            raise ArgumentError(f"The model does not run on made-up feeds. Give it samples. {error}") from None
        recipe = other
    return [maker.make(recipe._replace(seed=seed)).feeds for seed in range(_RUNS)]


class _Checker:
    """Watches a run, and holds each tensor to the rows that it had. It goes on with those, so that no noise adds up."""

    def __init__(self, follower: Follower, count: int) -> None:
        self._follower = follower
        self._count = count
        self.wrong: list[str] = []

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        results = list(compute())
        for index, result in enumerate(() if call_stack.callers else results):
            expected = self._follower.expected(f"{task.node.name}:{index}", self._count)
            if expected is not None and not are_close(np.asarray(result), expected):
                self.wrong.append(task.node.name)
            results[index] = result if expected is None else expected
        return results

    def skip(self, task: Task, call_stack: CallStack) -> None:
        pass


def _check_a_run(relaxed: Graph, follower: Follower, feeds: Mapping[str, Any], count: int) -> None:
    rows = {tensor: follower.expected(tensor, count) for tensor in feeds}
    values = [feeds[tensor] if value is None else value for tensor, value in rows.items()]
    checker = _Checker(follower, count)
    try:
        Session(relaxed).plan(list(relaxed.outputs), list(feeds), (), as_written=True).run(values, checker)
    except ExecutionError as error:
        raise GraphError(f"The batch cannot be freed, since a batch of {count} fails. {error}") from None
    if checker.wrong:
        raise RowsMixError(relaxed.nodes[checker.wrong[0]], f"gives other results in a batch of {count}")


def _check_a_large_batch(relaxed: Graph, follower: Follower, dims: Mapping[str, Dims | None]) -> None:
    """By shapes alone. A slice of the first 100 rows, say, does nothing to a few."""
    shapes = infer_shapes(relaxed, dims)
    for node in relaxed.topology.order:
        tensor = f"{node.name}:0"
        place = follower.size_for(tensor, _LARGE_BATCH)
        size = shapes.facts[tensor].size_of(place[0]) if place else None
        if place and isinstance(size, int) and size != place[1]:
            raise RowsMixError(node, f"gives a size of {size} for a batch of {_LARGE_BATCH}, in place of {place[1]}")
    if shapes.accepts({}) is False and shapes.errors:
        raise GraphError(f"The batch cannot be freed, since a batch of {_LARGE_BATCH} fails. {shapes.errors[0]}")
