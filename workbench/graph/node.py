"""Nodes, and the names of their tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from workbench.graph.attributes import Attrs, format_attr
from workbench.graph.dialects import DEFAULT_DIALECT, vocabulary_of
from workbench.graph.dtypes import DType
from workbench.graph.types import Quantization, TensorType

T = TypeVar("T")

_NO_ATTRS: Attrs = {}
_MOST_WAITS_SHOWN = 4


class Ports(NamedTuple):
    """How a node is connected, in a format whose attributes do not say. None stands for a type that is not known."""

    input_dtypes: tuple[DType | None, ...] = ()
    declared_outputs: tuple[DType | None, ...] = (None,)
    """An entry for each output: the type that the file declares. It counts only where the op cannot tell."""
    absent_inputs: tuple[int, ...] = ()
    """The positions of the op's optional inputs that the node leaves out."""
    absent_outputs: tuple[int, ...] = ()
    captured: int = 0
    """How many of the last inputs are values that the node's functions read from outside."""
    input_quantization: tuple[Quantization | None, ...] = ()
    """An entry for each input, or none at all if no input is quantized."""
    output_quantization: tuple[Quantization | None, ...] = ()

    def taking(self, types: Sequence[TensorType]) -> Ports:
        """The ports with inputs of these types."""
        dtypes, quantization = _apart(types)
        return shared(self._replace(input_dtypes=dtypes, input_quantization=quantization))

    def giving(self, types: Sequence[TensorType]) -> Ports:
        """The ports with outputs of these types."""
        dtypes, quantization = _apart(types)
        return shared(self._replace(declared_outputs=dtypes, output_quantization=quantization))

    def in_position(self, inputs: Iterable[T]) -> list[T | None]:
        """An item for each of the node's inputs, with None put in for those that it leaves out."""
        positioned: list[T | None] = list(inputs)
        for position in self.absent_inputs:
            positioned.insert(position, None)
        return positioned


def _apart(types: Sequence[TensorType]) -> tuple[tuple[DType | None, ...], tuple[Quantization | None, ...]]:
    quantization = tuple([each.quantization for each in types])
    return tuple([each.dtype for each in types]), quantization if any(quantization) else ()


@lru_cache(maxsize=4096)
def shared(ports: Ports) -> Ports:
    """One object for all equal ports, so that nodes which are alike share their op."""
    return ports


class Node(NamedTuple):
    """One operation. Nodes never change, so graphs share them, and nodes with equal attributes share those.

    `inputs` are tensor names, always with their index (`"x:0"`); `control_inputs` are node names. `attrs` holds what
    the file held, without defaults. `extra` is whatever else the file had for this node, in the file's encoding.
    `ports` is None in a TensorFlow graph, whose nodes have their types among their attributes.
    """

    name: str
    op: str
    inputs: tuple[str, ...] = ()
    control_inputs: tuple[str, ...] = ()
    attrs: Attrs = _NO_ATTRS
    device: str = ""
    extra: bytes = b""
    ports: Ports | None = None

    @property
    def whole_ports(self) -> Ports:
        """Its ports, with a type for each input. A node that a user has made or rewired may lack some."""
        ports = self.ports or Ports()
        if len(ports.input_dtypes) == len(self.inputs):
            return ports
        return ports.taking([TensorType(None)] * len(self.inputs))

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
        if self.ports:
            parts = [part or "None" for part in self.ports.in_position(parts)]
        for key, value in sorted(self.attrs.items()):
            if not key.startswith("_") and (self.ports or not is_implied(key)):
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
