"""Holds a call to the types that its functions declare."""

from __future__ import annotations

from workbench.construct.body import function_body
from workbench.errors import counted
from workbench.graph import DType, split_tensor
from workbench.ops import Binder, Op
from workbench.ops.base import Expectation


def call_mismatch(op: Op) -> str | None:
    """How a node and a function that it calls disagree, as a clause about "it"; None if they agree."""
    for expected in op.expectations():
        mismatch = _wrong_argument(op, expected) or _wrong_result(op, expected)
        if mismatch:
            return mismatch
    return None


def _wrong_argument(op: Op, expected: Expectation) -> str | None:
    body, name = function_body(op.context, expected.function), expected.function.name
    if len(expected.arguments) != len(body.arguments):
        return f"it passes {counted(len(expected.arguments), 'argument')}, but {name!r} takes {len(body.arguments)}"
    for argument, given, declared in zip(body.arguments, expected.arguments, body.argument_dtypes, strict=True):
        if _differ(given, declared):
            return f"it passes {given} for the argument {argument!r} of {name!r}, which takes {declared}"
    return None


def _wrong_result(op: Op, expected: Expectation) -> str | None:
    body, name = function_body(op.context, expected.function), expected.function.name
    if len(expected.results) != len(body.returns):
        return f"it expects {counted(len(expected.results), 'result')}, but {name!r} returns {len(body.returns)}"
    bind = Binder.of(body.graph)
    for position, (tensor, declared) in enumerate(zip(body.results, body.result_dtypes, strict=True)):
        source, index = split_tensor(tensor)
        computed = bind(body.graph.nodes[source]).output_dtype(index)
        if _differ(computed, declared):
            return f"{name!r} declares {declared} for its result {position}, but computes {computed}"
        if _differ(expected.results[position], declared):
            return f"it expects {expected.results[position]} for the result {position} of {name!r}, which is {declared}"
    return None


def _differ(one: DType | None, other: DType | None) -> bool:
    return one is not None and other is not None and one.base is not other.base
