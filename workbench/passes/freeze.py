"""Turns a model's variables into constants."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.construct.body import functions_in_use, pruned_body
from workbench.construct.define import define_function
from workbench.construct.extract import Names, extract, inner_inputs
from workbench.construct.names import Namer
from workbench.construct.nodes import constant_node, converted
from workbench.construct.order import topological
from workbench.construct.validate import check_whole
from workbench.dialects.tensorflow.ops.control.calls import Branching, DirectCall, While
from workbench.dialects.tensorflow.ops.state.variables import VariableOp
from workbench.errors import ArgumentError, ShapeError, UnknownNameError, listing
from workbench.graph import Array, DType, FunctionRef, Graph, Node, node_name
from workbench.graph.dtypes import INT32
from workbench.ops import Binder, Op, Role
from workbench.ops.fact import format_dims
from workbench.ops.rules import same_dims

_READERS = {  # what each op that reads a variable becomes, and the attribute that gets the variable's dtype
    "ReadVariableOp": ("Identity", "T"),
    "ResourceGather": ("GatherV2", "Tparams"),
    "ResourceGatherNd": ("GatherNd", "Tparams"),
    "VariableShape": ("Shape", "T"),
}
_CARRIED_OVER = ("Tindices", "batch_dims", "out_type")
_STALE = ("_output_shapes", "_handle_dtypes", "_handle_shapes", "_read_only_resource_inputs", "_class")


def freeze(graph: Graph, outputs: Names | None = None, *, values: Mapping[str, Any] | None = None) -> Graph:
    """The part of a model that computes `outputs`, with a Const for each variable: a graph that `save` can write whole.

    The values are those restored from the checkpoint, or else `values` by the variables' names, such as a session's
    `variables()`. A model that writes to a variable on the way to its outputs cannot be frozen.
    """
    check_whole(graph)
    if unknown := [graph.misspelt(name) for name in values or () if name not in graph.nodes]:
        raise UnknownNameError(f"values= takes the names of variable nodes, and there is no node {listing(unknown)}.")
    if others := [
        repr(name) for name in values or () if not isinstance(Binder.of(graph)(graph.nodes[name]), VariableOp)
    ]:
        raise ArgumentError(f"values= takes the names of variable nodes, but {listing(others)} is none.")
    part = extract(graph, list(graph.outputs) if outputs is None else outputs, inner_inputs(graph))
    bind, known = Binder.of(part), {**part.context.variables, **(values or {})}
    variables = {name: op for name, node in part.nodes.items() if isinstance(op := bind(node), VariableOp)}
    shared = {variables[name].key: value for name, value in known.items() if name in variables}
    given = {variables[name].key for name in values or () if name in variables}
    if missing := [repr(name) for name, op in variables.items() if op.key not in shared]:
        raise ArgumentError(
            f"There is no value for the variable {listing(missing)}. Load the model with its checkpoint, "
            "or run its initializer in a session and pass values=session.variables()."
        )
    constants: dict[str, Array] = {}
    for name, op in variables.items():
        try:
            value = converted(shared[op.key], op.dtype)
            if op.key in given:
                same_dims(op.dims, value.shape)
            constants[name] = value.copy() if op.key in given else value
        except ShapeError:
            raise ArgumentError(
                f"The variable {name!r} has the shape {format_dims(op.dims)}, but its value {format_dims(value.shape)}."
            ) from None
        except ValueError as error:
            raise ArgumentError(f"The variable {name!r} holds {op.dtype}, but its value is {error}.") from None
    freezer = _Freezer(part)
    nodes = [
        constant_node(n.name, constants[n.name], n.control_inputs, n.device) if n.name in constants else n
        for n in part.nodes.values()
    ]
    nodes, _ = freezer.by_value(part.with_nodes(nodes), {f"{name}:0": op.dtype for name, op in variables.items()})
    frozen = part.with_nodes(nodes, functions=freezer.functions, variables={})
    return frozen.with_nodes(nodes, functions=functions_in_use(frozen))


class _Freezer:
    """Makes what carried a variable's handle carry its value, in the graph and in copies of its functions."""

    def __init__(self, graph: Graph) -> None:
        self.context = graph.context
        self.functions = dict(graph.functions)
        self.namer = Namer(self.functions)
        self.copies: dict[tuple[FunctionRef, tuple[DType | None, ...]], tuple[FunctionRef, list[DType]] | None] = {}

    def by_value(self, graph: Graph, carried: dict[str, DType]) -> tuple[list[Node], dict[str, DType]]:
        """The nodes anew, and the tensors that now carry a value, given those that do at the start."""
        bind, changed, axes, namer = Binder.of(graph), {}, [], Namer(graph.nodes)
        for node in topological(graph):
            dtypes = [carried.get(tensor) for tensor in node.inputs]
            if any(dtypes) and bind(node).role is not Role.RETURN:
                new, outputs = self._node(node, bind(node), dtypes)
                if node.op == "ResourceGather":  # GatherV2 takes its axis as an input
                    beside = [node_name(node.inputs[1])]  # which puts it in the same loop
                    axes.append(
                        constant_node(namer(f"{node.name}/axis"), np.int32(bind(node).attrs["batch_dims"]), beside)
                    )
                    new = new._replace(inputs=(*new.inputs, f"{axes[-1].name}:0"), attrs={**new.attrs, "Taxis": INT32})
                changed[node.name] = new
                carried.update((f"{node.name}:{index}", dtype) for index, dtype in enumerate(outputs) if dtype)
        return [*(changed.get(name, node) for name, node in graph.nodes.items()), *axes], carried

    def _node(self, node: Node, op: Op, dtypes: list[DType | None]) -> tuple[Node, list[DType | None]]:
        attrs = {name: value for name, value in node.attrs.items() if name not in _STALE}
        dtype = next(filter(None, dtypes))
        takes = [wanted for wanted, given in zip(op.input_dtypes, dtypes, strict=False) if given]
        if not any(wanted and (wanted.is_ref or wanted.is_handle) for wanted in takes):
            return node._replace(attrs=attrs), []  # it reads a reference as a value anyway
        if node.op in ("VarIsInitializedOp", "IsVariableInitialized"):
            return constant_node(node.name, np.True_, node.sources(), node.device), []
        if node.op == "DisableCopyOnRead":
            return Node(node.name, "NoOp", (), tuple(node.sources())), []
        if node.op in _READERS:
            kind, type_attr = _READERS[node.op]
            attrs = {name: attrs[name] for name in _CARRIED_OVER if name in attrs} | {type_attr: dtype}
            return node._replace(op=kind, attrs=attrs), []
        if op.role is Role.CALL:
            return self._call(node._replace(attrs=attrs), op, dtypes)
        if node.op == "IdentityN":
            return node._replace(attrs=attrs | {"T": _overlaid(op.input_dtypes, dtypes)}), dtypes
        if op.forwards or op.role in (Role.SWITCH, Role.MERGE, Role.ENTER, Role.EXIT, Role.NEXT):
            plain = node._replace(op=node.op.removeprefix("Ref"), attrs=attrs | {"T": dtype})
            return plain, [dtype] * (1 if op.role is Role.MERGE else len(op.output_dtypes))
        raise ArgumentError(
            f"The {node.op} node {node.name!r} changes a variable, or uses one in a way that a constant cannot serve. "
            "Choose outputs that do not need it, such as those of the serving signature."
        )

    def _call(self, node: Node, op: Op, dtypes: list[DType | None]) -> tuple[Node, list[DType | None]]:
        skipped = int(isinstance(op, Branching))
        arguments = _overlaid(op.input_dtypes, dtypes)[skipped:]
        copies = {function: self._copy(function, tuple(dtypes[skipped:]), node) for function in op.functions}
        results = copies[op.body if isinstance(op, While) else op.functions[0]][1]

        def swapped(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(swapped, value))
            return copies[value][0] if isinstance(value, FunctionRef) and value in copies else value

        carried = [
            new if old == "resource" and new != old else None
            for old, new in zip(op.output_dtypes, results, strict=True)
        ]
        if isinstance(op, DirectCall):
            return node._replace(op=copies[op.f][0].name, attrs={}), carried
        attrs = {name: swapped(value) for name, value in node.attrs.items()}
        attrs |= {"T": arguments} if isinstance(op, While) else {"Tin": arguments, "Tout": tuple(results)}
        if any(carried):
            attrs.pop("output_shapes", None)  # they give a handle's shape
        return node._replace(attrs=attrs), carried

    def _copy(
        self, function: FunctionRef, dtypes: tuple[DType | None, ...], caller: Node
    ) -> tuple[FunctionRef, list[DType]]:
        if (function, dtypes) not in self.copies:
            self.copies[function, dtypes] = None
            body = pruned_body(self.context, function)
            given = {name: dtype for name, dtype in zip(body.arguments, dtypes, strict=True) if dtype}
            nodes, carried = self.by_value(body.graph, {f"{name}:0": dtype for name, dtype in given.items()})
            nodes = [n._replace(attrs={**n.attrs, "T": given[n.name]}) if n.name in given else n for n in nodes]
            declared = [body.graph.nodes[name].attrs["T"] for name in body.returns]
            results = [
                (tensor, carried.get(tensor, dtype)) for tensor, dtype in zip(body.results, declared, strict=True)
            ]
            name, context = (
                self.namer(f"{function.name}_frozen"),
                dataclasses.replace(self.context, functions=self.functions),
            )
            self.functions[name] = define_function(name, context, nodes, results, body.control_returns)
            self.copies[function, dtypes] = FunctionRef(name), [dtype for _, dtype in results]
        copy = self.copies[function, dtypes]
        if copy is None:
            raise ArgumentError(
                f"{caller.name!r} passes a variable to {function.name!r} recursively; that cannot be frozen."
            )
        return copy


def _overlaid(old: list[DType | None], new: list[DType | None]) -> tuple[DType | None, ...]:
    return tuple(changed or same for same, changed in zip(old, new, strict=True))
