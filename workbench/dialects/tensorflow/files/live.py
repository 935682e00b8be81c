"""Graphs from the objects of a running TensorFlow, which are known by what they offer: it is never imported."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from workbench.dialects.tensorflow.files.dtypes import dtype_for
from workbench.dialects.tensorflow.files.tensors import shaped
from workbench.errors import ArgumentError
from workbench.graph import Array, DType, Graph, ModelSignature, Node, Shape, node_name
from workbench.graph.dtypes import RESOURCE


def read_live(source: Any, read: Callable[[bytes, str], Graph]) -> tuple[str, Graph]:
    """A name for the object, and its graph. `read` makes a graph of a binary message and such a name."""
    kind = type(source).__name__
    if hasattr(source, "captured_inputs") and hasattr(source, "graph"):
        name = str(source.graph.name)
        return name, _with_captures(read(source.graph.as_graph_def().SerializeToString(), name), source)
    if hasattr(source, "as_graph_def"):
        return "tf.Graph", read(source.as_graph_def().SerializeToString(), "tf.Graph")
    if hasattr(source, "SerializeToString"):
        return kind, read(source.SerializeToString(), kind)
    hint = ""
    if hasattr(source, "get_concrete_function"):
        hint = " Pass its .get_concrete_function(...)."
    elif hasattr(source, "signatures"):
        hint = " Pass one of its .signatures, or the SavedModel's path."
    elif hasattr(source, "layers"):
        hint = " Pass tf.function(model).get_concrete_function(...)."
    raise ArgumentError(f"load takes a path, bytes, a tf.Graph, a GraphDef or a concrete function, not a {kind}.{hint}")


def _with_captures(graph: Graph, function: Any) -> Graph:
    """The last inputs of a concrete function stand for what it captured. They become variables and constants."""
    captured = list(function.captured_inputs)
    placeholders = [tensor.name for tensor in function.inputs]
    count = len(placeholders) - len(captured)
    by_handle = {id(variable.handle): variable for variable in function.variables}
    nodes, values = dict(graph.nodes), {}
    for name, outer in zip(map(node_name, placeholders[count:]), captured, strict=True):
        if (variable := by_handle.get(id(outer))) is not None:
            value = values[name] = _value(variable, name)
            shape = Shape(None if variable.shape.rank is None else tuple(variable.shape.as_list()))
            attrs = {"dtype": DType.of(value.dtype), "shape": shape, "shared_name": name}
            nodes[name] = Node(name, "VarHandleOp", attrs=attrs)
        else:
            value = _value(outer, name)
            nodes[name] = Node(name, "Const", attrs={"dtype": DType.of(value.dtype), "value": value})
    signature = ModelSignature({node_name(tensor): tensor for tensor in placeholders[:count]}, _outputs(function))
    key = "serving_default"
    return graph.with_nodes(nodes.values(), variables=values, signatures={key: signature}, signature=key)


def _value(tensor: Any, name: str) -> Array:
    dtype = dtype_for(tensor.dtype.as_datatype_enum)
    if dtype.is_handle or not hasattr(tensor, "numpy"):
        what = "a table or another resource" if dtype is RESOURCE else "a tensor"
        raise ArgumentError(
            f"The function captures {what} whose content cannot be read from outside ({name!r}). "
            "Write it with tf.saved_model.save, and load that folder."
        )
    value = np.array(tensor.numpy(), dtype.numpy)
    return shaped(value, list(value.shape))


def _outputs(function: Any) -> dict[str, str]:
    """The outputs under their keys if the function returns a plain dictionary, else under their nodes' names."""
    tensors = [tensor.name for tensor in function.outputs]
    returned = function.structured_outputs
    if isinstance(returned, Mapping) and len(returned) == len(tensors):
        is_flat = all(isinstance(key, str) and hasattr(value, "dtype") for key, value in returned.items())
        if is_flat:
            return dict(zip(sorted(returned), tensors, strict=True))
    return {tensor.removesuffix(":0"): tensor for tensor in tensors}
