"""The options of an op that its kernel leaves out."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import ClassVar

from workbench.dialects.onnx.schemas import Schema
from workbench.errors import listing
from workbench.graph import Node
from workbench.graph.attributes import format_attr


class PartlySupported:
    """An op with options that its kernel lacks. A node that uses one is refused, by the option's name."""

    unsupported_inputs: ClassVar[Collection[str]] = ()
    """By their names in the schema."""
    supported_values: ClassVar[Mapping[str, tuple[object, ...]]] = {}
    """For each attribute that may not have any value: those that it may have."""

    @classmethod
    def refusal_of(cls, node: Node, schema: Schema) -> str:
        """Why the node cannot run; empty if it uses no such option."""
        options = [
            f"{name}={format_attr(node.attrs[name])}"
            for name, values in cls.supported_values.items()
            if name in node.attrs and node.attrs[name] not in values
        ]
        given = [formal.name for formal in schema.formal_inputs(node)]
        options += [f"the input {name}" for name in given if name in cls.unsupported_inputs]
        return f"there is no support for {listing(options)}" if options else ""
