"""What a session prepares once for each set of fetches, feeds and targets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.construct.extract import Ends, cut, needed_initializers
from workbench.construct.nodes import identity_node
from workbench.errors import ArgumentError
from workbench.execution import Observer
from workbench.graph import FunctionRef, Graph, Node, node_name
from workbench.graph.bulk import bulk_work
from workbench.ops import Binder, Role, Value
from workbench.ops.fact import format_dims
from workbench.ops.families.core import Placeholder
from workbench.runtime.devices import Device, place
from workbench.runtime.frames import Parameter, accepted, handed_out
from workbench.runtime.functions import FunctionRuntime
from workbench.runtime.options import RuntimeOptions
from workbench.runtime.stages import executor_for, optimized


class Plan:
    """`graph` is what really runs. `initializers` have to have run before."""

    def __init__(self, runtime: FunctionRuntime, options: RuntimeOptions, ends: Ends) -> None:
        self.runtime = runtime
        self.options = options
        self.callees: dict[FunctionRef, int] = {}
        self.memo: dict[Any, Any] = {}  # for observers, which see the same constants in every run
        whole = runtime.graph
        with bulk_work():
            nodes, fed = cut(whole, ends)
            self.initializers = needed_initializers(whole, nodes)
            graph = Graph(nodes.values(), runtime.context_for(options))
            arguments = [node_name(fed[tensor]) for tensor in ends.feeds]
            results = [fed.get(tensor, tensor) for tensor in ends.fetches]
            self.parameters = [
                _parameter(whole, graph, tensor, name) for tensor, name in zip(ends.feeds, arguments, strict=True)
            ]
            graph = _with_defaults(whole, graph, set(arguments), as_written=not options.optimize)
            graph, shapes = optimized(graph, results, [*arguments, *(t for t in ends.targets if t in nodes)], options)
            self.graph = place(graph, runtime.device or Device())
            self.executor = executor_for(self.graph, arguments, results, shapes, options)
            used = any(op.needs_context for op in map(Binder.of(self.graph), self.graph.nodes.values()))
        self._spare = None if used else runtime.start(options, self.callees)  # no kernel sees it, so runs can share it

    @np.errstate(all="ignore")
    def run(self, feeds: Sequence[Any], observer: Observer | None = None) -> list[Value]:
        values = accepted("This callable", self.parameters, feeds)
        context = (observer is None and self._spare) or self.runtime.start(self.options, self.callees, None, observer)
        results = self.executor.run(values, context)
        return list(map(handed_out, results, self.executor.owned if observer is None else [False] * len(results)))


def _label(graph: Graph, tensor: str) -> str:
    name = next((key for key, other in graph.inputs.items() if other == tensor), None)
    own = tensor.removesuffix(":0")
    return repr(own) if name in (None, own) else f"{name!r} ({tensor})"


def _parameter(whole: Graph, part: Graph, tensor: str, placeholder: str) -> Parameter:
    op = Binder.of(part)(part.nodes[placeholder])
    dims = op.dims if isinstance(op, Placeholder) else None
    return Parameter(f"The input {_label(whole, tensor)}", op.output_dtypes[0], dims)


def _with_defaults(whole: Graph, part: Graph, fed: set[str], *, as_written: bool) -> Graph:
    """An input that is not fed has its default, which may then fold. One that has none is an error."""
    bind = Binder.of(part)
    unfed = [
        n
        for n in part.nodes.values()
        if bind(n).role in (Role.INPUT, Role.ARGUMENT, Role.DEFAULT) and n.name not in fed
    ]
    if missing := [_wanted(whole, part, node) for node in unfed if bind(node).role is not Role.DEFAULT]:
        raise ArgumentError(f"This run needs a feed for {' and for '.join(missing)}. Pass it as feeds={{name: array}}.")
    if as_written or not unfed:
        return part
    defaults = {node.name: identity_node(node, node.inputs[0], bind(node).output_dtypes[0]) for node in unfed}
    return part.with_nodes({**part.nodes, **defaults}.values())


def _wanted(whole: Graph, part: Graph, node: Node) -> str:
    parameter = _parameter(whole, part, f"{node.name}:0", node.name)
    return f"{_label(whole, f'{node.name}:0')}, which takes {parameter.dtype}{format_dims(parameter.dims)}"
