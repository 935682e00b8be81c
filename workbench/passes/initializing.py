"""Runs a model's initializers as they are written, for whoever needs the state that they leave."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from workbench.construct.body import pruned_body
from workbench.construct.extract import Ends, cut
from workbench.construct.references import variables_of
from workbench.errors import MissingFeedError
from workbench.execution import CallContext, Executor, Program, Run, create_executor
from workbench.graph import Array, FunctionRef, Graph, node_name
from workbench.ops import Binder, Role, Value


class InitialState:
    """The variables and tables of a model, once it is restored and its initializers have run."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._variables = variables_of(graph)
        self._run = Run(cache(self._function), assets=graph.context.assets)
        for name, op in self._variables.items():
            if name in graph.context.variables:
                self._run.resources.get(op.key, op.create).assign(graph.context.variables[name])
        for initializer in graph.context.initializers:
            self._execute((), (initializer,))

    def variables(self) -> dict[str, Array]:
        """The value of each variable that has one, by the name of its node."""
        found = {name: self._run.resources.get(op.key, op.create).value for name, op in self._variables.items()}
        return {name: value for name, value in found.items() if value is not None}

    def fetch(self, tensors: Sequence[str]) -> Sequence[Value]:
        """Computes tensors of the graph that need no input."""
        return self._execute(tuple(tensors), ())

    @np.errstate(all="ignore")
    def _execute(self, fetches: tuple[str, ...], targets: tuple[str, ...]) -> Sequence[Value]:
        graph = self._graph
        needed = graph.topology.ancestors([*map(node_name, fetches), *targets])
        assets = {tensor: name for tensor, name in graph.context.asset_feeds.items() if node_name(tensor) in needed}
        nodes, fed = cut(graph, Ends(fetches, tuple(assets), targets))
        arguments, bind = [node_name(fed[tensor]) for tensor in assets], Binder.of(graph)
        if unfed := [repr(n.name) for n in nodes.values() if bind(n).role is Role.INPUT and n.name not in arguments]:
            raise MissingFeedError.of(unfed, "The model's initializer needs it, and so cannot run by itself.")
        executor = create_executor("compiled", Program(graph.with_nodes(nodes.values()), arguments, fetches))
        return executor.run([np.array(name, object) for name in assets.values()], CallContext(self._run))

    def _function(self, function: FunctionRef) -> Executor:
        body = pruned_body(self._graph.context, function)
        return create_executor("compiled", Program(body.graph, body.arguments, body.results))
