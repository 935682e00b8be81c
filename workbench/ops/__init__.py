"""Ops: the protocol and the registry."""

from workbench.ops.base import Category, Kernel, Op, Role, RunContext, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.registry import Binder, op, registered_ops, signature_of

__all__ = [
    "Binder",
    "Category",
    "Dims",
    "Fact",
    "Kernel",
    "Op",
    "Role",
    "RunContext",
    "Value",
    "op",
    "registered_ops",
    "signature_of",
]
