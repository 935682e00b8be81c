"""The functions of a graph's library."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench.graph.attributes import Attrs
from workbench.graph.node import Node
from workbench.graph.signature import Signature


@dataclass(frozen=True, eq=False)
class Function:
    """A function as defined: a template that becomes a graph once its attributes are given.

    Its nodes name their inputs as the dialect's files do. In TensorFlow's, `"x"` is an argument, and `"node:out:0"` is
    the first tensor of that node's output argument `out`. `returns` maps each output of the signature to such a name,
    and `control_returns` maps labels to the nodes that must run. `extra` is whatever else the file had.
    `value_names` are as in a graph's context.
    """

    signature: Signature
    nodes: Mapping[str, Node]
    returns: Mapping[str, str]
    control_returns: Mapping[str, str] = field(default_factory=dict)
    attrs: Attrs = field(default_factory=dict)
    extra: bytes = b""
    value_names: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The name by which the library knows it."""
        return self.signature.name

    def __repr__(self) -> str:
        return f"<Function {self.signature}: {len(self.nodes)} nodes>"

    def __str__(self) -> str:
        ending = f"return {', '.join(self.returns.get(arg.name, '?') for arg in self.signature.outputs)}".rstrip()
        if self.control_returns:
            ending += f" after {', '.join(self.control_returns.values())}"
        return "\n    ".join([f"def {self.signature}:", *map(repr, self.nodes.values()), ending])
