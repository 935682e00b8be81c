"""What all of ONNX's ops have in common."""

from __future__ import annotations

from collections.abc import Mapping

from workbench.dialects.onnx.registry import REGISTRY
from workbench.dialects.onnx.schemas import schema_of
from workbench.graph import Context, DType, Node, Signature
from workbench.ops.operands import OperandOp


class OnnxOp(OperandOp):
    """An op of ONNX's, written once for the newest form of its schema, whose inputs are its operands.

    An attribute of an old version that is an input now is among its `attribute_operands`. `version` is the opset in
    which the op last changed, as the model sees it. An output's type follows from the schema; where it depends on an
    attribute, `setup` says so with `gives`.
    """

    def __init__(self, node: Node, signature: Signature, context: Context) -> None:
        schema = schema_of(node.op, context.opsets)
        assert schema is not None
        schema.check(node)
        self.version = schema.version
        self.gives_several = schema.output_counts.stop > 2
        super().__init__(node, signature, context)

    def gives(self, *dtypes: DType | None) -> None:
        """Sets the types of the first outputs. None leaves one as the schema or the file has it."""
        for index, dtype in enumerate(dtypes[: self.output_count]):
            self.output_dtypes[index] = dtype or self.output_dtypes[index]

    def has_output(self, position: int) -> bool:
        """Whether the node asks for an optional output."""
        return position < self.output_count and position not in self.ports.absent_outputs


def register_families(families: Mapping[str, type[OperandOp]], **attributes: object) -> None:
    """Makes each family an op of ONNX's, under its key and with these class attributes."""
    ops = {names: type(family.__name__, (OnnxOp, family), {}) for names, family in families.items()}
    REGISTRY.register_families(ops, **attributes)
