"""Graphs of any size, in the shapes on which work easily grows faster than the graph does."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import onnx

import workbench as wb


def parsed(inputs: str, lines: Iterable[str], outputs: str, **weights: Any) -> wb.Graph:
    text = f'<ir_version: 8, opset_import: ["" : 17]> g ({inputs}) => ({outputs}) {{{" ".join(lines)}}}'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in weights.items())
    return wb.load(model)


def unrolled(count: int, step: str, first: str = "Neg(x)", last: str = "Relu", shape: tuple[int, ...] = ()) -> wb.Graph:
    """A loop on `x` whose step makes `y@` from `y#`. It has a float `c#` of this shape, and the integer `i#`."""
    steps = [step.replace("#", str(index)).replace("@", str(index + 1)) for index in range(count)]
    weights = {f"c{index}": np.full(shape, index + 2, np.float32) for index in range(count)}
    weights |= {f"i{index}": np.int64(index) for index in range(count)}
    return parsed("float[n, 32] x", [f"y0 = {first}", *steps, f"y = {last}(y{count})"], "float[?, ?] y", **weights)


def concats(count: int) -> wb.Graph:
    return unrolled(count, "m# = Mul(x, c#)  k# = Concat<axis=0>(y#, m#)  y@ = Cast<to=1>(k#)")


def appends(count: int) -> wb.Graph:
    step = "m# = Mul(x, c#)  y@ = SequenceInsert(y#, m#)"
    return unrolled(count, step, "SequenceEmpty()", "ConcatFromSequence<axis=0>")


def appends_and_reads(count: int) -> wb.Graph:
    step = "a# = SequenceAt(y#, i#)  m# = Add(a#, c#)  y@ = SequenceInsert(y#, m#)"
    return unrolled(count, step, "SequenceConstruct(x)", "ConcatFromSequence<axis=0>")


def transposes(count: int) -> wb.Graph:
    return unrolled(count, "t# = Transpose(y#)  y@ = Sin(t#)")


def running_constants(count: int) -> wb.Graph:
    return unrolled(count, "k@ = Add(k#, c#)  y@ = Add(y#, k@)", "Neg(x)  k0 = Neg(c0)", shape=(1, 32))


def identities(count: int) -> wb.Graph:
    return unrolled(count, "y@ = Identity(y#)")


def branches(count: int) -> wb.Graph:
    ways = "then_branch = t#() => (float[?, ?] p#) {p# = Sin(y#)},"
    ways += "else_branch = e#() => (float[?, ?] q#) {q# = Cos(y#)}"
    return unrolled(count, f"s# = ReduceSum<keepdims=0>(x)  b# = Greater(s#, c#)  y@ = If(b#) <{ways}>")


def inputs(count: int) -> wb.Graph:
    declared = ", ".join(f"float[n] x{index}" for index in range(count))
    lines = (f"y{index + 1} = Add(y{index}, x{index})" for index in range(count))
    return parsed(f"float[n] y0, {declared}", lines, f"float[n] y{count}")


def parts(count: int) -> wb.Graph:
    names = ", ".join(f"p{index}" for index in range(count))
    return parsed(f"float[{count}, 4] x", [f"{names} = Split(x)", f"y = Sum({names})"], "float[1, 4] y")


def tensorflow_concats(count: int) -> wb.Graph:
    builder = wb.Builder()
    x = y = builder.placeholder("x", shape=(None, 4))
    for index in range(count):
        y = wb.op.ConcatV2([y, x * (index + 2.0)], 0)
    return builder.graph(y=y)


def compare(graph: wb.Graph) -> object:
    return wb.compare(graph, graph)


class Case(NamedTuple):
    work: Callable[[wb.Graph], object]
    graph: Callable[[int], wb.Graph]

    def __str__(self) -> str:
        return f"{self.work.__name__}: {self.graph.__name__.replace('_', ' ')}"


CASES = (
    Case(wb.optimize, concats),
    Case(wb.optimize, tensorflow_concats),
    Case(wb.optimize, appends),
    Case(wb.optimize, appends_and_reads),
    Case(wb.optimize, transposes),
    Case(wb.optimize, running_constants),
    Case(wb.optimize, branches),
    Case(wb.costs, identities),
    Case(wb.costs, parts),
    Case(compare, inputs),
)
