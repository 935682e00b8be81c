"""Gives a graph the saver through which TensorFlow restores its variables."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from workbench.construct.names import Namer
from workbench.construct.references import variables_of
from workbench.dialects.tensorflow.dialect import DIALECT
from workbench.dialects.tensorflow.files.schema import message
from workbench.dialects.tensorflow.rewrites.settling import assignment
from workbench.graph import Array, DType, Graph, Node, TensorType
from workbench.graph.dtypes import STRING
from workbench.ops.roles import HandleOp, VariableOp

_BUNDLE_FORMAT = b"\x38\x02"  # `version: V2`, a field that our schema leaves out


class Saver(NamedTuple):
    """A graph with a saver, the messages that tell TensorFlow of it and of the variables, and what it restores."""

    graph: Graph
    saver_def: Any
    variable_defs: list[bytes]
    tensors: dict[str, Array]


def with_saver(graph: Graph) -> Saver:
    """Adds nodes that save and restore the variables which have a value, each under the name of its node."""
    variables = variables_of(graph)
    tensors = {name: np.asarray(value) for name, value in graph.context.variables.items() if name in variables}
    nodes, namer = dict(graph.nodes), Namer(graph.nodes)
    for name, op in variables.items():
        if op.owns_state:  # in TensorFlow, handles without a shared name do not each get a variable
            nodes[name] = nodes[name]._replace(attrs={**nodes[name].attrs, "shared_name": name})
    if not tensors:
        return Saver(graph.with_nodes(nodes.values()), None, [], {})

    def add(node: Node) -> str:
        name = namer(f"save/{node.name}")
        nodes[name] = node._replace(name=name)
        return name

    def text(name: str, value: Any) -> str:
        return f"{add(DIALECT.constant(name, np.array(value, object)))}:0"

    filename = text("Const", b"model")
    listed = text("tensor_names", [name.encode() for name in tensors]), text("slices", [b"" for _ in tensors])
    dtypes = tuple(DType.of(value.dtype) for value in tensors.values())
    restore = add(Node("RestoreV2", "RestoreV2", (filename, *listed), attrs={"dtypes": dtypes}))
    holders = _holder_counts(graph)
    assigns, reads, variable_defs = [], [], []
    for position, name in enumerate(tensors):
        op = variables[name]
        assigns.append(add(assignment("Assign", name, op, f"{restore}:{position}")))
        reads.append(f"{add(_read(name, op))}:0")
        if holders[DIALECT.shared_state(graph.nodes[name])] <= 1:  # TensorFlow 2 would part those that it is told of
            variable_def = message("VariableDef")(
                variable_name=f"{name}:0",
                initializer_name=assigns[-1],
                snapshot_name=reads[-1],
                is_resource=isinstance(op, HandleOp),
            )
            variable_defs.append(variable_def.SerializeToString())
    save = add(Node("SaveV2", "SaveV2", (filename, *listed, *reads), attrs={"dtypes": dtypes}))
    saver_def = message("Saver")(
        filename_tensor_name=filename,
        save_tensor_name=add(DIALECT.identity("control_dependency", filename, TensorType(STRING), [save])) + ":0",
        restore_op_name=add(DIALECT.bundle("restore_all", (), (), assigns)),
    )
    saver_def.MergeFromString(_BUNDLE_FORMAT)
    return Saver(graph.with_nodes(nodes.values()), saver_def, variable_defs, tensors)


def _holder_counts(graph: Graph) -> Counter[Any]:
    """How many nodes stand for each piece of shared state."""
    parts = [graph.nodes, *(function.nodes for function in graph.functions.values())]
    return Counter(filter(None, (DIALECT.shared_state(node) for nodes in parts for node in nodes.values())))


def _read(variable: str, op: VariableOp) -> Node:
    if isinstance(op, HandleOp):
        return Node("Read", "ReadVariableOp", (f"{variable}:0",), attrs={"dtype": op.value_dtype})
    return DIALECT.identity("Read", f"{variable}:0", TensorType(op.value_dtype))
