"""A part of a graph as a file, for another runtime to run."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from workbench.comparison.sides.runtimes import RunBy
from workbench.construct.extract import extract
from workbench.construct.names import Namer
from workbench.errors import ExecutionError, WorkbenchError, counted
from workbench.formats import load, save
from workbench.formats.saving import usual_file_name
from workbench.graph import Array, Graph, Node, node_name, split_tensor
from workbench.ops import Binder, Value, dialect_of
from workbench.ops.roles import CallOp
from workbench.passes import optimize
from workbench.passes.freeze import freeze_unwritten


def flattened(graph: Graph, outputs: Sequence[str]) -> Graph:
    """The graph with its restored variables as constants, and its calls inlined, so that each node can be cut out."""
    if graph.context.variables:
        graph = freeze_unwritten(graph, outputs)
    bind = Binder.of(graph)
    has_calls = any(isinstance(bind(node), CallOp) for node in graph.nodes.values())
    return optimize(graph, outputs, passes=["prune", "inline"]).graph if has_calls else graph


class Piece:
    """The part of a graph that computes some tensors from others, which are `fed`. `graph` has just those `outputs`."""

    def __init__(self, whole: Graph, outputs: Sequence[str], fed: Sequence[str]) -> None:
        if not whole.context.value_names:
            whole, outputs = _with_own_ends(whole, outputs)
        needed = whole.topology.ancestors(list(map(node_name, outputs)))
        self.fed = [tensor for tensor in fed if node_name(tensor) in needed]
        self.graph = extract(whole, outputs, self.fed)
        self.outputs = list(outputs)
        self.names: dict[str, str] = {}
        """What the file calls each fed tensor, once it has been written."""

    @contextmanager
    def in_runtime(self, runtime: RunBy) -> Iterator[Callable[[Mapping[str, Array]], list[Value]]]:
        """A function from the values of the fed tensors to those of the outputs, as the runtime computes them."""
        with tempfile.TemporaryDirectory(prefix="workbench-", ignore_cleanup_errors=True) as folder:
            path = Path(folder, usual_file_name(self.graph, "model"))
            with warnings.catch_warnings(action="ignore"):  # they are about a file that the user never sees
                save(self.graph, path)
            file = load(path)
            self.names = {tensor: self._name_in(file, tensor, fetched=False) for tensor in self.fed}
            places = {name: place for place, name in enumerate(file.outputs)}
            order = [places[self._name_in(file, tensor, fetched=True)] for tensor in self.outputs]
            with _failure_reported(runtime):
                opened = runtime.open(path)

            def run(values: Mapping[str, Array]) -> list[Value]:
                with _failure_reported(runtime):
                    results = opened({name: np.array(values[tensor], order="C") for tensor, name in self.names.items()})
                _check_count(runtime, results, len(places))
                return [_as_value(results[place]) for place in order]

            yield run

    def _name_in(self, file: Graph, tensor: str, *, fetched: bool) -> str:
        own = self.graph.find_tensor(tensor, fetched=fetched) or tensor
        ours, theirs = (graph.outputs if fetched else graph.inputs for graph in (self.graph, file))
        label = self.graph.label(own)
        keys = [key for key, each in ours.items() if each == own and key in theirs]
        return keys[0] if keys else next(key for key, each in theirs.items() if file.label(each) == label)


def _with_own_ends(graph: Graph, outputs: Sequence[str]) -> tuple[Graph, list[str]]:
    """For a format whose files list no outputs: there they are the nodes that nothing takes, in their order."""
    namer = Namer(graph.nodes)
    bind = Binder.of(graph)
    ends: list[Node] = []
    for tensor in outputs:
        node, port = split_tensor(tensor)
        kind = bind(graph.nodes[node]).type_of_output(port)
        ends.append(dialect_of(graph.context).identity(namer(f"output_{len(ends)}"), tensor, kind))
    return graph.with_nodes([*graph.nodes.values(), *ends]), [f"{end.name}:0" for end in ends]


@contextmanager
def _failure_reported(runtime: RunBy) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error).strip().rstrip(".") or type(error).__name__
        raise ExecutionError(f"The model failed in {runtime.name}: {cause}.") from error


def _check_count(runtime: RunBy, results: object, count: int) -> None:
    if not isinstance(results, list | tuple) or len(results) != count:
        given = counted(len(results), "value") if isinstance(results, list | tuple) else f"a {type(results).__name__}"
        raise WorkbenchError(
            f"The file has {counted(count, 'output')}, but {runtime.name} gave {given}. "
            "It must run the file at the path that it is given, and return a list of all its outputs in order."
        )


def _as_value(result: object) -> Value:
    return result if isinstance(result, list | dict | None) else np.asarray(result)
