"""Inputs, constants and states, and the ops that hand their input on."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tflite import registry
from workbench.dialects.tflite.registry import op, register_families
from workbench.graph import DType, Shape
from workbench.ops import ends
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import declared

register_families(
    {
        registry.INPUT: ends.Input,
        registry.IDENTITY: ends.Identity,
        registry.BUNDLE: ends.Bundle,
        registry.ARGUMENT: ends.Argument,
        registry.RETURN: ends.Return,
    }
)


@op(registry.CONSTANT)
class Constant(ends.Constant):
    def setup(self) -> None:
        super().setup()
        self.stored_bytes = self.attrs.get(registry.STORED_BYTES)


@op(registry.STATE)
class State(Op):
    """A variable tensor, as it is before the first run. The op that takes it keeps what it becomes."""

    category = Category.STATE
    is_initial_state = True
    skippable = True
    shape: Shape

    def setup(self) -> None:
        self.stateful = True

    def infer(self) -> Inferred:
        return declared(self.shape)

    def run(self) -> Value:
        sizes = [1 if size is None else size for size in self.shape.dims or ()]
        return np.broadcast_to(np.array(self.zero, DType.of(self.output_dtypes[0]).numpy), sizes)


@op(registry.UNREAD)
class UnreadWeight(ends.UnreadConstant):
    refusal = "its values lie in another file, or have scales for blocks or several axes, which are not supported"
