"""Applies passes inside the functions that stay: those of loops, of undecided branches, and of calls not inlined."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from workbench.construct.body import Body, function_body, reachable_bodies
from workbench.construct.names import Namer
from workbench.construct.references import sharing_a_variable
from workbench.construct.state import call_sites, has_effects, writes_state
from workbench.errors import WorkbenchError
from workbench.graph import Context, FunctionRef, Graph
from workbench.graph.arrays import format_array
from workbench.graph.attributes import ARGUMENT_TYPES
from workbench.ops import Binder, Fact, UnknownOp
from workbench.passes.editor import Editor, Surroundings


class _Call(NamedTuple):
    """A function, and what holds of its arguments at the one place where it is called."""

    function: FunctionRef
    given: Mapping[str, Fact]


class BodyRewriter:
    """Rewrites each function that an editor's graph may call, once for all its callers. The steps join the editor's.

    `apply` runs the passes on the editor of a body. It is told whether that may be passed the memory of a reference
    variable. A function that takes attributes is a template, and stays as it is. One that takes its types from its
    caller, and has just one, takes that one's shapes and small values too.
    """

    def __init__(self, editor: Editor, apply: Callable[[Editor, bool], None]) -> None:
        self._editor = editor
        self._apply = apply
        self._namers: dict[str, Namer] = {}  # they last from round to round, so that no step reuses a name

    def run(self) -> bool:
        """One round. Returns whether it changed anything."""
        editor = self._editor
        graph, steps = editor.graph, editor.steps
        assert steps is not None
        if not graph.functions:
            return False
        self._functions = dict(graph.functions)
        self._surroundings = Surroundings(has_effects(graph), writes_state(graph))
        self._sites = _site_counts(graph)
        given_variables, templates = _given_variables(graph), _called_in_several_forms(graph)
        before, done, queue = len(steps), set(), self._calls_in(editor)
        for call in queue:  # which grows as it goes
            name = call.function.name
            if name not in done and name in graph.functions and name not in templates:
                done.add(name)
                queue += self._rewrite(graph.context, call, name in given_variables)
        if len(steps) == before:
            return False
        editor.forget_facts(dataclasses.replace(editor.context, functions=self._functions))
        return True

    def _rewrite(self, context: Context, call: _Call, is_given_variables: bool) -> list[_Call]:
        """Rewrites one function, and gives the calls that it then makes."""
        outer, name, body = self._editor, call.function.name, _editable_body(context, call.function)
        if body is None:
            return []
        kept = [*body.arguments, *body.returns, *body.effects]
        editor = Editor(
            body.graph,
            (),
            kept,
            record=True,
            limit=outer.limit,
            surroundings=self._surroundings,
            given=call.given,
            allowance=outer.allowance,
            scratch=outer.scratch,
        )
        editor.function = name
        editor.namer = self._namers.setdefault(name, editor.namer)
        _put_in_known_arguments(editor)
        self._apply(editor, is_given_variables)
        if editor.steps and outer.steps is not None:
            if editor.context.functions is not body.graph.context.functions:  # a user's pass has added some
                self._functions = {**editor.context.functions, **self._functions}
            self._functions[name] = body.with_graph(editor.graph).as_function(self._functions[name])
            outer.steps += [dataclasses.replace(step, function=name) for step in editor.steps]
        return self._calls_in(editor)

    def _calls_in(self, editor: Editor) -> list[_Call]:
        has_inlined = editor is not self._editor and any(step.rule == "inline" for step in editor.steps or ())
        calls = []
        for node in editor.graph.nodes.values():
            for function in (expected.function for expected in editor.bind(node).expectations()):
                is_the_only_call = self._sites[function.name] == 1 and not has_inlined
                inside = (
                    editor.shapes.inside(node.name) if is_the_only_call and ARGUMENT_TYPES in function.attrs else {}
                )
                calls.append(_Call(function, inside[function.name].given if function.name in inside else {}))
        return calls


def _put_in_known_arguments(editor: Editor) -> None:
    for tensor, fact in editor.given.items():
        if fact.known is not None and editor.uses(tensor):
            name = editor.source(tensor).name
            constant = editor.constant_for(tensor, editor.namer(f"{name}/known"), fact.known)
            editor.put(constant)
            editor.redirect(tensor, f"{constant.name}:0")
            editor.commit("fold", f"{name} is {format_array(fact.known)} in every call", [name], fact.known)


def _editable_body(context: Context, called: FunctionRef) -> Body | None:
    """None for a template, a malformed function, and one with an op whose outputs could not be named again."""
    if context.functions[called.name].signature.attrs.keys() - {ARGUMENT_TYPES}:
        return None
    try:
        body = function_body(context, _with_types_alone(called))
    except WorkbenchError:
        return None
    ops = map(Binder.of(body.graph), body.graph.nodes.values())
    return None if any(isinstance(op, UnknownOp) and not op.output_dtypes for op in ops) else body


def _with_types_alone(function: FunctionRef) -> FunctionRef:
    return FunctionRef(function.name, {name: v for name, v in function.attrs.items() if name == ARGUMENT_TYPES})


def _site_counts(graph: Graph) -> Counter[str]:
    try:
        return Counter(function.name for function in call_sites(graph).elements())
    except WorkbenchError:
        return Counter()


def _called_in_several_forms(graph: Graph) -> set[str]:
    """The functions whose callers pass different types. What folds for one of them would be wrong for another."""
    try:
        forms = Counter(function.name for function in set(map(_with_types_alone, reachable_bodies(graph))))
    except WorkbenchError:
        return {name for name, function in graph.functions.items() if ARGUMENT_TYPES in function.signature.attrs}
    return {name for name, count in forms.items() if count > 1}


def _given_variables(graph: Graph) -> set[str]:
    """The functions that may be passed a reference variable's memory, where `x * 1` is a copy that matters."""
    sharing = graph.with_nodes(graph.nodes[name] for name in sharing_a_variable(graph))
    try:
        return {function.name for function in reachable_bodies(sharing)}
    except WorkbenchError:
        return set(graph.functions)
