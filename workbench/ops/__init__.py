"""What an op is: the protocol, the roles, facts about tensors, and how a node finds its op in a dialect."""

from workbench.ops.base import Category, Kernel, Op, Role, RunContext, Value
from workbench.ops.binder import Binder, BrokenOp, UnknownOp
from workbench.ops.dialect import Dialect, dialect_of, registered_ops, signature_of
from workbench.ops.fact import Dims, Fact

__all__ = [
    "Binder",
    "BrokenOp",
    "Category",
    "Dialect",
    "Dims",
    "Fact",
    "Kernel",
    "Op",
    "Role",
    "RunContext",
    "UnknownOp",
    "Value",
    "dialect_of",
    "registered_ops",
    "signature_of",
]
