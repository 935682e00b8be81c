"""Function bodies as graphs, and the functions that a graph may call."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from workbench.construct.validate import check_whole
from workbench.errors import UnknownNameError, did_you_mean
from workbench.graph import Context, DType, Function, FunctionRef, Graph, TensorType
from workbench.ops import Binder, Op, Role, dialect_of
from workbench.ops.dialect import FunctionGraph


@dataclass(frozen=True)
class Body:
    """A function's nodes as a graph. Each field but `graph` names nodes: arguments, returns and what must run."""

    graph: Graph
    arguments: tuple[str, ...]
    returns: tuple[str, ...]
    control_returns: tuple[str, ...]
    runs_all_state: bool = True
    """Whether every stateful node must run, and not just the control returns."""

    @property
    def results(self) -> list[str]:
        """The tensors that are returned."""
        return [self.graph.nodes[name].inputs[0] for name in self.returns]

    @property
    def argument_types(self) -> list[TensorType]:
        return [self._op(name).type_of_output(0) for name in self.arguments]

    @property
    def result_types(self) -> list[TensorType]:
        return [self._op(name).types_of_inputs[0] for name in self.returns]

    @property
    def argument_dtypes(self) -> list[DType | None]:
        return [each.dtype for each in self.argument_types]

    @property
    def result_dtypes(self) -> list[DType | None]:
        return [each.dtype for each in self.result_types]

    @property
    def effects(self) -> list[str]:
        """The nodes that must run although no result may need them: control returns and stateful nodes."""
        if not self.runs_all_state:
            return list(self.control_returns)
        bind, ends = Binder.of(self.graph), (Role.ARGUMENT, Role.RETURN)
        stateful = [n.name for n in self.graph.nodes.values() if bind(n).stateful and bind(n).role not in ends]
        return list(dict.fromkeys([*self.control_returns, *stateful]))

    def _op(self, name: str) -> Op:
        return Binder.of(self.graph)(self.graph.nodes[name])

    def with_graph(self, graph: Graph) -> Body:
        return Body(graph, self.arguments, self.returns, tuple(n for n in self.control_returns if n in graph.nodes))

    def as_function(self, original: Function) -> Function:
        """The function `original`, which takes no attributes, with this as its body."""
        parts = FunctionGraph(self.graph, self.arguments, self.returns, self.control_returns)
        return dialect_of(self.graph.context).with_body(original, parts)

    def pruned(self) -> Body:
        """Without the nodes that reach no return value, control return or stateful node. Arguments stay."""
        kept = self.graph.topology.ancestors([*self.arguments, *self.returns, *self.effects])
        if len(kept) == len(self.graph.nodes):
            return self
        return self.with_graph(self.graph.with_nodes(node for node in self.graph.nodes.values() if node.name in kept))


def library_context(context: Context) -> Context:
    """The context of a function's body: the library, and nothing that names nodes."""
    if library_context not in context.memo:
        inner = context.without_node_names()
        context.memo[library_context] = inner.memo[library_context] = inner
    found: Context = context.memo[library_context]
    return found


def body_context(library: Context, function: Function) -> Context:
    """The context for a body whose values have names of their own."""
    own = dataclasses.replace(library, value_names=function.value_names)
    own.memo[library_context] = library
    return own


def find_function(context: Context, name: str) -> Function:
    if name not in context.functions:
        raise UnknownNameError(f"The library has no function {name!r}{did_you_mean(name, context.functions)}.")
    return context.functions[name]


def function_body(context: Context, function: FunctionRef) -> Body:
    """The body of a library function as defined, with the attributes substituted."""
    context = library_context(context)
    if function not in context.memo:
        find_function(context, function.name)
        built = Body(*dialect_of(context).function_graph(context, function))
        check_whole(built.graph, f"The function {function.name!r} is malformed.")
        context.memo[function] = built
    body: Body = context.memo[function]
    return body


def pruned_body(context: Context, function: FunctionRef) -> Body:
    """The part of a library function that a call runs."""
    memo, key = library_context(context).memo, (pruned_body, function)
    if key not in memo:
        memo[key] = function_body(context, function).pruned()
    body: Body = memo[key]
    return body


def reachable_bodies(graph: Graph) -> dict[FunctionRef, Body]:
    """The pruned body of every function that running this graph may call."""
    bodies: dict[FunctionRef, Body] = {}
    stack = [graph] if graph.functions else []
    while stack:
        caller = stack.pop()
        bind = Binder.of(caller)
        called = [
            function for op in map(bind, caller.nodes.values()) if op.role is Role.CALL for function in op.functions
        ]
        for function in called:
            if function not in bodies:
                bodies[function] = pruned_body(graph.context, function)
                stack.append(bodies[function].graph)
    return bodies


def functions_in_use(graph: Graph) -> dict[str, Function]:
    """The functions that the nodes name, directly or through other functions, whether or not they would run."""
    library, used = graph.context.functions, set[str]()
    stack: list[Any] = [value for node in graph.nodes.values() for value in (node.op, node.attrs)] if library else []
    while stack:
        value = stack.pop()
        if isinstance(value, FunctionRef):
            stack += [value.name, value.attrs]
        elif isinstance(value, Mapping | tuple):
            stack += value.values() if isinstance(value, Mapping) else value
        elif isinstance(value, str) and value in library and value not in used:
            used.add(value)
            stack += [item for node in library[value].nodes.values() for item in (node.op, node.attrs)]
    return {name: function for name, function in library.items() if name in used}
