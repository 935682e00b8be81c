"""TensorFlow's answers to what the middle asks of a dialect."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from workbench.construct.names import Namer
from workbench.dialects.tensorflow.bodies import BodyBuilder
from workbench.dialects.tensorflow.define import redefined
from workbench.dialects.tensorflow.registry import NO_SHARED_NAME, REGISTRY
from workbench.graph import Context, DType, Function, FunctionRef, Graph, Node, Quantization, Shape, TensorType
from workbench.graph.arrays import read_only
from workbench.ops import Dialect, Role
from workbench.ops.dialect import FunctionGraph

GRAPH_VERSION = 2474
"""The GraphDef version of the TensorFlow whose semantics we follow."""

_HINTS = "_output_shapes"
_NAMES_OF_STATE = ("shared_name", "frame_name")
_RUN_FOR_THEIR_EFFECT = frozenset(
    {"NoOp", "Assert", "ControlTrigger", "AssignVariableOp", "Save", "SaveV2", "SaveSlices"}
)
_WORDS = {
    Role.CONSTANT: "Const",
    Role.ARGUMENT: "_Arg",
    Role.RETURN: "_Retval",
    Role.SWITCH: "Switch",
    Role.MERGE: "Merge",
    Role.ENTER: "Enter",
    Role.EXIT: "Exit",
    Role.NEXT: "NextIteration",
}


class TensorFlowDialect(Dialect):
    """TensorFlow 2.21's ops. Its nodes carry their types in attributes, and its functions are templates."""

    ops = REGISTRY
    current_version = GRAPH_VERSION
    inert_attributes = frozenset({_HINTS, "_class"})
    hints_attribute = _HINTS
    has_checkpoints = True

    def shared_state(self, node: Node) -> Hashable | None:
        name = node.attrs.get("shared_name")
        if not name and node.attrs.get("use_node_name_sharing"):
            name = node.name
        return (str(node.attrs.get("container", "")), name) if isinstance(name, str | bytes) and name else None

    def function_title(self, name: str) -> str:
        return re.sub(r"^__inference_+(?=.)", "", name)

    def allows_name(self, name: str) -> bool:
        return re.fullmatch(r"[A-Za-z0-9.][A-Za-z0-9_.\-/>]*", name) is not None

    def traced(self, function: Callable[..., Any], dtypes: Sequence[DType | None]) -> Graph:
        from workbench.dialects.tensorflow.builder.tracing import graph_of

        return graph_of(function, dtypes)

    def with_state_apart_from(self, host: Graph) -> Callable[[Node], Node]:
        parts = [host.nodes, *(function.nodes for function in host.functions.values())]
        taken = {str(node.attrs.get(name)) for nodes in parts for node in nodes.values() for name in _NAMES_OF_STATE}
        renamed = cache(Namer(taken))

        def set_apart(node: Node) -> Node:
            attrs = dict(node.attrs)
            if attrs.get("use_node_name_sharing") and not attrs.get("shared_name"):
                attrs["shared_name"] = node.name
            named = [name for name in _NAMES_OF_STATE if attrs.get(name) and attrs[name] != NO_SHARED_NAME]
            return node._replace(attrs=attrs | {name: renamed(attrs[name]) for name in named}) if named else node

        return set_apart

    def can_be_output(self, node: Node) -> bool:
        return node.op not in _RUN_FOR_THEIR_EFFECT

    def is_implied(self, attribute: str) -> bool:
        return attribute.startswith("T") or attribute == "N"  # they repeat the inputs' types and count

    def word_for(self, role: Role) -> str:
        return _WORDS[role]

    def function_graph(self, context: Context, function: FunctionRef) -> FunctionGraph:
        return BodyBuilder(context, context.functions[function.name], function.attrs).build()

    def with_body(self, function: Function, body: FunctionGraph) -> Function:
        return redefined(function, body)

    def constant(
        self,
        name: str,
        value: Any,
        after: Iterable[str] = (),
        device: str = "",
        quantization: Quantization | None = None,
    ) -> Node:
        array = np.asarray(value)
        attrs = {"dtype": DType.of(array.dtype), "value": read_only(array) if array.flags.writeable else array}
        return Node(name, "Const", (), tuple(after), attrs, device)

    def input(self, name: str, kind: TensorType, shape: Shape, device: str = "") -> Node:
        attrs = {"shape": shape} if kind.dtype is None else {"dtype": kind.dtype.base, "shape": shape}
        return Node(name, "Placeholder", attrs=attrs, device=device)

    def identity(self, name: str, tensor: str, kind: TensorType, after: Iterable[str] = (), device: str = "") -> Node:
        return Node(name, "Identity", (tensor,), tuple(after), {"T": kind.dtype.base} if kind.dtype else {}, device)

    def bundle(
        self,
        name: str,
        tensors: Sequence[str],
        types: Sequence[TensorType],
        after: Iterable[str] = (),
        device: str = "",
    ) -> Node:
        if not tensors:
            return Node(name, "NoOp", (), tuple(after), {}, device)
        return Node(name, "IdentityN", tuple(tensors), tuple(after), {"T": tuple(each.dtype for each in types)}, device)

    def stays_on_host(self, dtype: DType | None) -> bool:
        return dtype in ("int32", "string", "resource")  # TensorFlow takes every int32 for shape arithmetic

    def transfer(self, names: tuple[str, str], tensor: str, dtype: DType, device: str, *, to_host: bool) -> list[Node]:
        send, receive = names
        send_op, receive_op = ("_Send", "_HostRecv") if to_host else ("_HostSend", "_Recv")
        attrs = {"tensor_name": send, "send_device": device, "recv_device": device, "send_device_incarnation": 0}
        return [
            Node(send, send_op, (tensor,), (), {"T": dtype, **attrs}, device),
            Node(receive, receive_op, (), (send,), {"tensor_type": dtype, **attrs}, device),
        ]


DIALECT = TensorFlowDialect()
