"""Applies passes inside the functions that stay: those of loops, of undecided branches, and of calls not inlined."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable

from workbench.construct.body import Body, function_body, reachable_bodies
from workbench.construct.references import sharing_a_variable
from workbench.construct.state import has_effects, writes_state
from workbench.errors import WorkbenchError
from workbench.graph import Function, FunctionRef, Graph
from workbench.graph.attributes import ARGUMENT_TYPES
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
        templates, done = _called_in_several_forms(graph), set()
        for function in queue:  # which grows as it goes
            name = function.name
            if name not in done and name in graph.functions and name not in templates:
                done.add(name)
                queue += self._rewrite(function, surroundings, name in given_variables)
        return self

    def _rewrite(self, called: FunctionRef, surroundings: Surroundings, is_given_variables: bool) -> list[FunctionRef]:
        """Rewrites one function, and gives those that it then calls."""
        name, body = called.name, _editable_body(self._graph, called)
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


def _editable_body(graph: Graph, called: FunctionRef) -> Body | None:
    """None for a template, a malformed function, and one with an op whose outputs could not be named again."""
    if graph.functions[called.name].signature.attrs.keys() - {ARGUMENT_TYPES}:
        return None
    try:
        body = function_body(graph.context, _with_types_alone(called))
    except WorkbenchError:
        return None
    ops = map(Binder.of(body.graph), body.graph.nodes.values())
    return None if any(isinstance(op, UnknownOp) and not op.output_dtypes for op in ops) else body


def _with_types_alone(function: FunctionRef) -> FunctionRef:
    return FunctionRef(function.name, {name: v for name, v in function.attrs.items() if name == ARGUMENT_TYPES})


def _called_in_several_forms(graph: Graph) -> set[str]:
    """The functions whose callers pass different types. What folds for one of them would be wrong for another."""
    try:
        forms = Counter(function.name for function in set(map(_with_types_alone, reachable_bodies(graph))))
    except WorkbenchError:
        return {name for name, function in graph.functions.items() if ARGUMENT_TYPES in function.signature.attrs}
    return {name for name, count in forms.items() if count > 1}


def _called_by(graph: Graph) -> list[FunctionRef]:
    if not graph.functions:
        return []
    ops = map(Binder.of(graph), graph.nodes.values())
    return [expected.function for op in ops for expected in op.expectations()]


def _given_variables(graph: Graph) -> set[str]:
    """The functions that may be passed a reference variable's memory, where `x * 1` is a copy that matters."""
    sharing = graph.with_nodes(graph.nodes[name] for name in sharing_a_variable(graph))
    try:
        return {function.name for function in reachable_bodies(sharing)}
    except WorkbenchError:
        return set(graph.functions)
