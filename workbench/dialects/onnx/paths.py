"""Where a node lies among a model's layers, as far as its exporter has said."""

from __future__ import annotations

from onnx import NodeProto

from workbench.graph import Node

_NO_MODULE = "_empty_nn_module_stack"


def path_of(node: Node) -> str:
    """A node's name after its scopes, as in `encoder/layer.0/MatMul`."""
    name = node.name.lstrip("/") or node.name
    if ";" in name:  # tf2onnx joins the names of the nodes that it fuses
        name = name.rpartition(";")[2] or name
    metadata = NodeProto.FromString(node.extra).metadata_props if node.extra else ()
    namespace = next((entry.value for entry in metadata if entry.key == "namespace"), None)
    if not isinstance(namespace, str) or "/" in name:
        return name
    return "/".join([*_modules(namespace), name])


def _modules(namespace: str) -> list[str]:
    """The modules around a node, each by its name within the one before.

    PyTorch's exporter writes `: Model/encoder: Encoder/encoder.layers.0: Layer/add_3: aten.add.Tensor`.
    """
    names = [part.partition(": ")[0] for part in namespace.split("/")[:-1] if not part.startswith(_NO_MODULE)]
    return [name.removeprefix(f"{outer}.") for outer, name in zip(["", *names], names, strict=False) if name]
