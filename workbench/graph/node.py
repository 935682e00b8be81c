"""Nodes, and the names of their tensors."""

from __future__ import annotations

from typing import NamedTuple

from workbench.graph.attributes import Attrs, format_attr
from workbench.graph.dialects import DEFAULT_DIALECT, vocabulary_of

_NO_ATTRS: Attrs = {}
_MOST_WAITS_SHOWN = 4


class Node(NamedTuple):
    """One operation. Nodes never change, so graphs share them, and nodes with equal attributes share those.

    `inputs` are tensor names, always with their index (`"x:0"`); `control_inputs` are node names. `attrs` holds what
    the file held, without defaults. `extra` is whatever else the file had for this node, in the file's encoding.
    """

    name: str
    op: str
    inputs: tuple[str, ...] = ()
    control_inputs: tuple[str, ...] = ()
    attrs: Attrs = _NO_ATTRS
    device: str = ""
    extra: bytes = b""

    def sources(self) -> list[str]:
        """The names of the nodes that this one waits for, by data or by control."""
        names = [tensor.rpartition(":")[0] for tensor in self.inputs] if self.inputs else []
        names += self.control_inputs
        return names

    def data_sources(self) -> list[str]:
        """The names of the nodes whose tensors this one takes."""
        return [tensor.rpartition(":")[0] for tensor in self.inputs]

    def __eq__(self, other: object) -> bool:
        return self is other  # attributes hold arrays, which `==` cannot compare

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        is_implied = vocabulary_of(DEFAULT_DIALECT).is_implied
        parts = [tensor.removesuffix(":0") for tensor in self.inputs]
        for key, value in sorted(self.attrs.items()):
            if not key.startswith("_") and not is_implied(key):
                parts.append(f"{key}={format_attr(value)}")
        text = f"{self.name} = {self.op}({', '.join(parts)})"
        if self.control_inputs:
            text += f" after {', '.join(self.control_inputs[:_MOST_WAITS_SHOWN])}"
        if len(self.control_inputs) > _MOST_WAITS_SHOWN:
            text += ", ..."
        if self.device:
            text += f" on {self.device}"
        return text


def split_tensor(tensor: str) -> tuple[str, int]:
    """A tensor's node and output index. A bare node name means output 0."""
    name, colon, index = tensor.rpartition(":")
    return (name, int(index)) if colon and index.isascii() and index.isdigit() and len(index) < 19 else (tensor, 0)


def tensor_name(tensor: str) -> str:
    """The name with its index spelt out."""
    name, index = split_tensor(tensor)
    return f"{name}:{index}"


def node_name(tensor: str) -> str:
    """The node of a tensor whose name has its index."""
    return tensor.rpartition(":")[0]
