"""Makes what carried a variable's handle carry its value, once that variable is a Const."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.construct.body import functions_in_use, pruned_body
from workbench.construct.names import Namer
from workbench.dialects.tensorflow.define import define_function
from workbench.dialects.tensorflow.dialect import DIALECT
from workbench.dialects.tensorflow.ops.control.calls import DirectCall
from workbench.families.control import While
from workbench.graph import DType, FunctionRef, Graph, Node, node_name
from workbench.graph.dtypes import INT32
from workbench.ops import Binder, Op, Role
from workbench.ops.roles import CallerOp
from workbench.passes.dialect import NotConstantError

_READERS = {  # what each op that reads a variable becomes, and the attribute that gets the variable's dtype
    "ReadVariableOp": ("Identity", "T"),
    "ResourceGather": ("GatherV2", "Tparams"),
    "ResourceGatherNd": ("GatherNd", "Tparams"),
    "VariableShape": ("Shape", "T"),
}
_CARRIED_OVER = ("Tindices", "batch_dims", "out_type")
_STALE = ("_output_shapes", "_handle_dtypes", "_handle_shapes", "_read_only_resource_inputs", "_class")


def by_value(graph: Graph, carried: Mapping[str, DType]) -> Graph:
    """The graph in which these tensors, which were variables, are values of these types."""
    freezer = _Freezer(graph)
    nodes, _ = freezer.by_value(graph, dict(carried))
    frozen = graph.with_nodes(nodes, functions=freezer.functions)
    return frozen.with_nodes(nodes, functions=functions_in_use(frozen))


class _Freezer:
    """Follows the variables through the graph, and into a copy of each function that they are passed to."""

    def __init__(self, graph: Graph) -> None:
        self.context = graph.context
        self.functions = dict(graph.functions)
        self.namer = Namer(self.functions)
        self.copies: dict[tuple[FunctionRef, tuple[DType | None, ...]], tuple[FunctionRef, list[DType]] | None] = {}

    def by_value(self, graph: Graph, carried: dict[str, DType]) -> tuple[list[Node], dict[str, DType]]:
        """The nodes anew, and the tensors that now carry a value, given those that do at the start."""
        bind, changed, axes, namer = Binder.of(graph), {}, [], Namer(graph.nodes)
        for node in graph.topology.order:
            dtypes = [carried.get(tensor) for tensor in node.inputs]
            if any(dtypes) and bind(node).role is not Role.RETURN:
                new, outputs = self._node(node, bind(node), dtypes)
                if node.op == "ResourceGather":  # GatherV2 takes its axis as an input
                    beside = [node_name(node.inputs[1])]  # which puts it in the same loop
                    axes.append(
                        DIALECT.constant(namer(f"{node.name}/axis"), np.int32(bind(node).attrs["batch_dims"]), beside)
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
            return DIALECT.constant(node.name, np.True_, node.sources(), node.device), []
        if node.op == "DisableCopyOnRead":
            return Node(node.name, "NoOp", (), tuple(node.sources())), []
        if node.op in _READERS:
            kind, type_attr = _READERS[node.op]
            attrs = {name: attrs[name] for name in _CARRIED_OVER if name in attrs} | {type_attr: dtype}
            return node._replace(op=kind, attrs=attrs), []
        if isinstance(op, CallerOp):
            return self._call(node._replace(attrs=attrs), op, dtypes)
        if node.op == "IdentityN":
            return node._replace(attrs=attrs | {"T": _overlaid(op.input_dtypes, dtypes)}), dtypes
        if op.forwards or op.role in (Role.SWITCH, Role.MERGE, Role.ENTER, Role.EXIT, Role.NEXT):
            plain = node._replace(op=node.op.removeprefix("Ref"), attrs=attrs | {"T": dtype})
            return plain, [dtype] * (1 if op.role is Role.MERGE else len(op.output_dtypes))
        raise NotConstantError(
            f"The {node.op} node {node.name!r} changes a variable, or uses one in a way that a constant cannot serve. "
            "If only training needs it, name other outputs, or first pin the flag with wb.optimize(input_values=...). "
            'A model that keeps state is optimized without freezing, and saved with format="saved_model".'
        )

    def _call(self, node: Node, op: CallerOp, dtypes: list[DType | None]) -> tuple[Node, list[DType | None]]:
        skipped = op.first_argument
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
            return node._replace(op=copies[op.callee][0].name, attrs={}), carried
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
            declared = map(DType.of, body.result_dtypes)
            results = [
                (tensor, carried.get(tensor, dtype)) for tensor, dtype in zip(body.results, declared, strict=True)
            ]
            name = self.namer(f"{function.name}_frozen")
            context = dataclasses.replace(self.context, functions=self.functions)
            self.functions[name] = define_function(name, context, nodes, results, body.control_returns)
            self.copies[function, dtypes] = FunctionRef(name), [dtype for _, dtype in results]
        copy = self.copies[function, dtypes]
        if copy is None:
            raise NotConstantError(
                f"{caller.name!r} passes a variable to {function.name!r} recursively; that cannot be frozen."
            )
        return copy


def _overlaid(old: list[DType | None], new: list[DType | None]) -> tuple[DType | None, ...]:
    return tuple(changed or same for same, changed in zip(old, new, strict=True))
