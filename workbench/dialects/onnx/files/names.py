"""Names for ops and nodes. In a file, nodes and values are named apart, and a node's name may be empty or repeated."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from onnx import FunctionProto, NodeProto

from workbench.construct.names import Namer
from workbench.dialects.onnx.registry import OWN_OPS
from workbench.formats.wire import DamagedError
from workbench.graph import split_tensor


def checked(*names: object) -> None:
    """Protobuf gives bytes for a name that is not UTF-8."""
    if not all(isinstance(name, str) for name in names):
        raise DamagedError("a name in it is no text")


def domain_name(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def op_name(message: NodeProto | FunctionProto) -> str:
    """`Conv`, `com.microsoft.Gelu`, or with an overload `local.Twice:int`."""
    op_type = message.op_type if isinstance(message, NodeProto) else message.name
    checked(op_type, message.domain, message.overload)
    domain = domain_name(message.domain)
    if not domain and (op_type in OWN_OPS or "." in op_type):
        domain = "ai.onnx"  # so that it passes neither for an op of our own nor for one of another domain
    name = f"{domain}.{op_type}" if domain else op_type
    return f"{name}:{message.overload}" if message.overload else name


class NodeNamer:
    """Names the nodes of one graph, so that no name of a node or of its tensors is that of another tensor's value."""

    def __init__(self, values: Collection[str]) -> None:
        self._values = values
        self._namer = Namer()
        self._look_alikes: dict[str, list[str]] = {}  # the values that read as `node` or `node:1`, by that node
        for value in values:
            self._look_alikes.setdefault(split_tensor(value)[0], []).append(value)

    def __call__(self, wanted: str, outputs: Sequence[str] = ()) -> str:
        """A name for a node that gives these values."""
        own = dict(enumerate(outputs))
        while True:
            name = self._namer(wanted)
            is_anothers_value = name in self._values and name != own.get(0)
            look_alikes = self._look_alikes.get(name, ())
            if not is_anothers_value and all(own.get(split_tensor(value)[1]) == value for value in look_alikes):
                return name

    def after_value(self, outputs: Sequence[str], otherwise: str = "node") -> str:
        """A name for a node that has none: that of its first value."""
        first = next(filter(None, outputs), otherwise)
        return self(first.removesuffix(":0") or otherwise, outputs)
