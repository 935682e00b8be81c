"""Applies passes inside the functions that stay: those of loops, of undecided branches, and of calls not inlined."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from workbench.construct.body import Body, function_body, reachable_bodies
from workbench.construct.references import sharing_a_variable
from workbench.construct.state import has_effects, writes_state
from workbench.errors import WorkbenchError
from workbench.graph import Function, FunctionRef, Graph
from workbench.ops import Binder, UnknownOp
from workbench.passes.editor import Editor, Surroundings
from workbench.passes.rewrite import Step


class BodyRewriter:
    """Rewrites each function that a graph may call, once for all its callers, and so for any arguments.

    `apply` runs the passes on an editor. It is told whether the body may be passed the memory of a reference variable.
    A function that takes attributes is a template, and stays as it is.
    """

    def __init__(self, graph: Graph, apply: Callable[[Editor, bool], None], limit: int) -> None:
        self.functions: dict[str, Function] = dict(graph.functions)
        self.steps: list[Step] = []
        self._graph = graph
        self._apply = apply
        self._limit = limit

    def run(self) -> BodyRewriter:
        graph = self._graph
        queue = _called_by(graph)
        if not queue:
            return self
        surroundings = Surroundings(has_effects(graph), writes_state(graph))
        given_variables = _given_variables(graph)
        done = set()
        for name in queue:  # which grows as it goes
            if name not in done and name in graph.functions:
                done.add(name)
                queue += self._rewrite(name, surroundings, name in given_variables)
        return self

    def _rewrite(self, name: str, surroundings: Surroundings, is_given_variables: bool) -> list[str]:
        """Rewrites one function, and gives those that it then calls."""
        body = _editable_body(self._graph, name)
        if body is None:
            return []
        kept = [*body.arguments, *body.returns, *body.effects]
        editor = Editor(body.graph, (), kept, record=True, limit=self._limit, surroundings=surroundings)
        self._apply(editor, is_given_variables)
        if editor.steps:
            self.functions |= {
                new: function for new, function in editor.context.functions.items() if new not in self.functions
            }
            self.functions[name] = body.with_graph(editor.graph).as_function(self.functions[name])
            self.steps += [dataclasses.replace(step, function=name) for step in editor.steps]
        return _called_by(editor.graph)


def _editable_body(graph: Graph, name: str) -> Body | None:
    """None for a template, a malformed function, and one with an op whose outputs could not be named again."""
    if graph.functions[name].signature.attrs:
        return None
    try:
        body = function_body(graph.context, FunctionRef(name))
    except WorkbenchError:
        return None
    is_known = not any(isinstance(op, UnknownOp) for op in map(Binder.of(body.graph), body.graph.nodes.values()))
    return body if is_known else None


def _called_by(graph: Graph) -> list[str]:
    if not graph.functions:
        return []
    ops = map(Binder.of(graph), graph.nodes.values())
    return [expected.function.name for op in ops for expected in op.expectations()]


def _given_variables(graph: Graph) -> set[str]:
    """The functions that may be passed a reference variable's memory, where `x * 1` is a copy that matters."""
    sharing = graph.with_nodes(graph.nodes[name] for name in sharing_a_variable(graph))
    try:
        return {function.name for function in reachable_bodies(sharing)}
    except WorkbenchError:
        return set(graph.functions)
