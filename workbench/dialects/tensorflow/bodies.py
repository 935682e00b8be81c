"""Builds the graph of a library function, for given attributes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from workbench.construct.names import Namer
from workbench.errors import ArgumentError, GraphError, listing
from workbench.graph import AttrRef, Attrs, Context, DType, Function, FunctionRef, Graph, Node
from workbench.ops import signature_of
from workbench.ops.dialect import FunctionGraph


class BodyBuilder:
    """Substitutes a function's attributes, and gives it an `_Arg` for each argument and a `_Retval` for each result."""

    def __init__(self, context: Context, function: Function, attrs: Attrs) -> None:
        self.context = context
        self.function = function
        self.attrs = {**function.signature.defaults, **attrs}
        if missing := [name for name in function.signature.attrs if name not in self.attrs]:
            raise ArgumentError(f"The function {function.name!r} needs a value for its attribute {listing(missing)}.")
        self.nodes = {name: self._substituted_node(node) for name, node in function.nodes.items()}
        self.namer = Namer(self.nodes)
        self.arguments: dict[str, list[str]] = {}

    def build(self) -> FunctionGraph:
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
        return FunctionGraph(graph, tuple(n.name for n in arguments), tuple(n.name for n in returns), must_run)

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
            outputs = self._outputs(name, rest[0])
            if outputs is None:  # of an unknown op, only the position within one argument is known
                return [f"{name}:{index or 0}"]
            if index is not None and index < len(outputs):
                return [f"{name}:{outputs[index]}"]
            tensors = [f"{name}:{output}" for output in outputs]
        else:
            raise self._malformed(f"{reference!r} is neither an argument nor a node's output")
        if index is not None and index >= len(tensors):
            raise self._malformed(f"the index in {reference!r} is out of range")
        return tensors if index is None else [tensors[index]]

    def _outputs(self, name: str, argument: str) -> range | None:
        """The outputs of a node that make up one of its output arguments; None if its op is unknown."""
        signature = signature_of(self.nodes[name].op, self.context)
        if signature is None:
            return None
        attrs, start = {**signature.defaults, **self.nodes[name].attrs}, 0
        for arg in signature.outputs:
            count = len(arg.dtypes(attrs)) if arg.is_list else 1
            if arg.name == argument or len(signature.outputs) == 1:  # a user's op may name it otherwise
                return range(start, start + count)
            start += count
        raise self._malformed(f"the node {name!r} has no output {argument!r}")
