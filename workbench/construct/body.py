"""Builds a function's body, as a graph, for given attributes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from workbench.construct.extract import ancestors
from workbench.construct.names import Namer
from workbench.construct.validate import check_whole
from workbench.errors import ArgumentError, GraphError, UnknownNameError, did_you_mean, listing
from workbench.graph import AttrRef, Attrs, Context, DType, Function, FunctionRef, Graph, Node
from workbench.ops import Binder, Role, signature_of


@dataclass(frozen=True)
class Body:
    """A function's nodes as a graph. Each field but `graph` names nodes: `_Arg`s, `_Retval`s and what must run."""

    graph: Graph
    arguments: tuple[str, ...]
    returns: tuple[str, ...]
    control_returns: tuple[str, ...]

    @property
    def results(self) -> list[str]:
        """The tensors that are returned."""
        return [self.graph.nodes[name].inputs[0] for name in self.returns]

    @property
    def argument_dtypes(self) -> list[DType]:
        return [self.graph.nodes[name].attrs["T"] for name in self.arguments]

    @property
    def result_dtypes(self) -> list[DType]:
        return [self.graph.nodes[name].attrs["T"] for name in self.returns]

    @property
    def effects(self) -> list[str]:
        """The nodes that must run although no result may need them: control returns and stateful nodes."""
        bind, ends = Binder.of(self.graph), (Role.ARGUMENT, Role.RETURN)
        stateful = [n.name for n in self.graph.nodes.values() if bind(n).stateful and bind(n).role not in ends]
        return list(dict.fromkeys([*self.control_returns, *stateful]))

    def with_graph(self, graph: Graph) -> Body:
        return Body(graph, self.arguments, self.returns, tuple(n for n in self.control_returns if n in graph.nodes))

    def pruned(self) -> Body:
        """Without the nodes that reach no return value, control return or stateful node. Arguments stay."""
        kept = ancestors(self.graph.nodes, [*self.arguments, *self.returns, *self.effects])
        return self.with_graph(self.graph.with_nodes(node for node in self.graph.nodes.values() if node.name in kept))


def library_context(context: Context) -> Context:
    """The context of a function's body: the library, and nothing that names nodes."""
    if library_context not in context.memo:
        inner = Context(context.functions, context.producer, declared_ops=context.declared_ops, assets=context.assets)
        context.memo[library_context] = inner.memo[library_context] = inner
    found: Context = context.memo[library_context]
    return found


def find_function(context: Context, name: str) -> Function:
    if name not in context.functions:
        raise UnknownNameError(f"The library has no function {name!r}{did_you_mean(name, context.functions)}.")
    return context.functions[name]


def function_body(context: Context, function: FunctionRef) -> Body:
    """The body of a library function as defined, with the attributes substituted."""
    context = library_context(context)
    if function not in context.memo:
        context.memo[function] = _Instantiation(context, find_function(context, function.name), function.attrs).body()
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
        for op in (op for op in map(bind, caller.nodes.values()) if op.role is Role.CALL):
            for function in (function for function in op.functions if function not in bodies):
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


class _Instantiation:
    def __init__(self, context: Context, function: Function, attrs: Attrs) -> None:
        self.context = context
        self.function = function
        self.attrs = {**function.signature.defaults, **attrs}
        if missing := [name for name in function.signature.attrs if name not in self.attrs]:
            raise ArgumentError(f"The function {function.name!r} needs a value for its attribute {listing(missing)}.")
        self.nodes = {name: self._substituted_node(node) for name, node in function.nodes.items()}
        self.namer = Namer(self.nodes)
        self.arguments: dict[str, list[str]] = {}

    def body(self) -> Body:
        arguments: list[Node] = []
        for arg in self.function.signature.inputs:
            self.arguments[arg.name] = []
            for position, dtype in enumerate(arg.dtypes(self.attrs)):
                name = self.namer(f"{arg.name}_{position}" if arg.is_list else arg.name)
                arguments.append(Node(name, "_Arg", attrs={"T": self._typed(dtype, arg.name), "index": len(arguments)}))
                self.arguments[arg.name].append(f"{name}:0")
        nodes = [self._wired(node) for node in self.nodes.values()]
        returns: list[Node] = []
        for arg in self.function.signature.outputs:
            dtypes = arg.dtypes(self.attrs)
            tensors = self._tensors(self.function.returns[arg.name]) if arg.name in self.function.returns else []
            if len(tensors) != len(dtypes):
                raise self._malformed(f"its output {arg.name!r} is given {len(tensors)} tensors, not {len(dtypes)}")
            for position, (tensor, dtype) in enumerate(zip(tensors, dtypes, strict=True)):
                name = self.namer(f"{arg.name}_{position}_RetVal" if arg.is_list else f"{arg.name}_RetVal")
                attrs = {"T": self._typed(dtype, arg.name), "index": len(returns)}
                returns.append(Node(name, "_Retval", (tensor,), attrs=attrs))
        must_run = tuple(source for name in self.function.control_returns.values() for source in self._waits(name))
        graph = Graph([*arguments, *nodes, *returns], self.context)
        check_whole(graph, f"The function {self.function.name!r} is malformed.")
        return Body(graph, tuple(n.name for n in arguments), tuple(n.name for n in returns), must_run)

    def _malformed(self, problem: str) -> GraphError:
        return GraphError(f"The function {self.function.name!r} is malformed: {problem}.")

    def _typed(self, dtype: DType | None, name: str) -> DType:
        if dtype is None:
            raise self._malformed(f"the attributes give its argument {name!r} no type")
        return dtype

    def _substituted_node(self, node: Node) -> Node:
        if not any(isinstance(value, AttrRef | FunctionRef | tuple) for value in node.attrs.values()):
            return node
        return node._replace(attrs=self._substituted(node.attrs))

    def _substituted(self, value: Any) -> Any:
        if isinstance(value, AttrRef):
            if value.name not in self.attrs:
                raise self._malformed(f"its body uses the attribute {value.name!r}, which it does not declare")
            return self.attrs[value.name]
        if isinstance(value, FunctionRef):
            return FunctionRef(value.name, self._substituted(value.attrs))
        if isinstance(value, Mapping):
            return {name: self._substituted(item) for name, item in value.items()}
        return tuple(map(self._substituted, value)) if isinstance(value, tuple) else value

    def _wired(self, node: Node) -> Node:
        inputs = tuple(tensor for name in node.inputs for tensor in self._tensors(name))
        controls = tuple(source for name in node.control_inputs for source in self._waits(name))
        return node._replace(inputs=inputs, control_inputs=controls)

    def _waits(self, name: str) -> list[str]:
        return [name] if name in self.nodes else [tensor.removesuffix(":0") for tensor in self._tensors(name)]

    def _tensors(self, reference: str) -> list[str]:
        """Reads `arg`, `arg:1`, `node:out` and `node:out:1`; those without an index may be whole lists."""
        name, *rest = reference.split(":")
        index = int(rest.pop()) if rest and rest[-1].isdecimal() and len(rest[-1]) < 7 else None
        if name in self.arguments and not rest:
            tensors = self.arguments[name]
        elif name in self.nodes and len(rest) == 1:
            signature = signature_of(self.nodes[name].op, self.context)
            if signature is None:  # of an unknown op, only the position within one argument is known
                return [f"{name}:{index or 0}"]
            attrs, start, tensors = {**signature.defaults, **self.nodes[name].attrs}, 0, []
            for arg in signature.outputs:
                count = len(arg.dtypes(attrs)) if arg.is_list else 1
                if arg.name == rest[0] or len(signature.outputs) == 1:  # a user's op may name it otherwise
                    if index is not None and index < count:
                        return [f"{name}:{start + index}"]
                    tensors = [f"{name}:{start + position}" for position in range(count)]
                    break
                start += count
            else:
                raise self._malformed(f"the node {name!r} has no output {rest[0]!r}")
        else:
            raise self._malformed(f"{reference!r} is neither an argument nor a node's output")
        if index is not None and index >= len(tensors):
            raise self._malformed(f"the index in {reference!r} is out of range")
        return tensors if index is None else [tensors[index]]
