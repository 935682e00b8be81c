"""The model: graphs, nodes, functions, dtypes and sizes. What an op means is left to the graph's dialect."""

from workbench.graph.attributes import AttrRef, Attrs, FunctionRef, Opaque, Shape
from workbench.graph.dim import UNKNOWN, Dim, Size
from workbench.graph.dtypes import Array, DType
from workbench.graph.function import Function
from workbench.graph.graph import Context, Graph, ModelSignature
from workbench.graph.node import Node, node_name, split_tensor, tensor_name
from workbench.graph.path import NodePath
from workbench.graph.signature import NO_DEFAULT, ArgSpec, AttrSpec, Signature
from workbench.graph.types import Quantization, TensorType

__all__ = [
    "NO_DEFAULT",
    "UNKNOWN",
    "ArgSpec",
    "Array",
    "AttrRef",
    "AttrSpec",
    "Attrs",
    "Context",
    "DType",
    "Dim",
    "Function",
    "FunctionRef",
    "Graph",
    "ModelSignature",
    "Node",
    "NodePath",
    "Opaque",
    "Quantization",
    "Shape",
    "Signature",
    "Size",
    "TensorType",
    "node_name",
    "split_tensor",
    "tensor_name",
]
