"""Ops: the protocol, the registry, and one module for each family."""

from workbench.ops.base import Kernel, Op, Role, RunContext, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.registry import Binder, op, registered_ops, signature_of

__all__ = [
    "Binder",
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
