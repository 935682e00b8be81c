"""Runs a graph exactly as it is given. Nothing here optimizes, so folding can use it."""

from workbench.execution.context import CallContext, CallStack, Observer, Rendezvous, Resources, Run
from workbench.execution.executors import Executor, create_executor, register_executor
from workbench.execution.pools import Runner, ThreadPool
from workbench.execution.program import Program, Task

__all__ = [
    "CallContext",
    "CallStack",
    "Executor",
    "Observer",
    "Program",
    "Rendezvous",
    "Resources",
    "Run",
    "Runner",
    "Task",
    "ThreadPool",
    "create_executor",
    "register_executor",
]
