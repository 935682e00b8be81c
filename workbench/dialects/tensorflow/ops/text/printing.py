"""Ops that print. They write to the standard streams and never to a file."""

from __future__ import annotations

import itertools
import re
import sys

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.text import encoded
from workbench.dialects.tensorflow.registry import op
from workbench.families.checks import SameShape
from workbench.graph import Array
from workbench.graph.arrays import format_array
from workbench.kernels.arrays import widened
from workbench.ops.base import Category, Inferred, Op, RunContext, Value
from workbench.ops.fact import Fact

_NEEDS_ESCAPE = re.compile(rb"""[\x00-\x1f\x7f"'\\]""")
_ESCAPES = {b"\n": rb"\n", b"\r": rb"\r", b"\t": rb"\t", b'"': rb"\"", b"'": rb"\'", b"\\": rb"\\"}


def _printable(text: str) -> str:
    """The text without the control characters with which a graph could drive a terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)


@op("Print")
class Print(SameShape):
    category = Category.TEXT
    needs_context = True
    message: str
    first_n: int

    def run(self, context: RunContext, x: Value, *data: Array) -> Value:
        earlier_calls = next(context.own_state(self.node, itertools.count))
        if self.first_n < 0 or earlier_calls < self.first_n:
            shown = " ".join(format_array(np.asarray(value)) for value in data)
            print(_printable(self.message + shown), file=sys.stderr)
        return x


@op("PrintV2")
class PrintV2(Op):
    category = Category.TEXT
    output_stream: str
    end: str

    def infer(self, text: Fact) -> Inferred:
        return ()

    def run(self, text: Array) -> Value:
        if self.output_stream.startswith("file://"):
            raise ValueError("it would write to a file, which a graph may not do")
        stream = sys.stdout if self.output_stream == "stdout" else sys.stderr
        stream.write(_printable(text.item().decode(errors="replace") + self.end))
        return ()


def _element_text(x: Array) -> bytes:
    """A string quoted as in C, or a number with the digits that it takes to read it back."""
    value = widened(x).item()
    if isinstance(value, bytes):
        return b'"%s"' % _NEEDS_ESCAPE.sub(lambda found: _ESCAPES.get(found[0], b"\\%03o" % ord(found[0])), value)
    if not isinstance(value, float):
        return b"%d" % value
    kind, usual_digits, all_digits = (np.float64, 15, 17) if x.dtype == np.float64 else (np.float32, 6, 9)
    short = b"%.*g" % (usual_digits, value)
    return short if float(kind(float(short))) == value else b"%.*g" % (all_digits, value)


def _nested_text(x: Array, edge: int, depth: int = 0) -> bytes:
    """A tensor in brackets, with `edge` items at each end of each axis."""
    if not x.ndim:
        return _element_text(x)
    head = [_nested_text(x[row, ...], edge, depth + 1) for row in range(min(edge, len(x)))]
    rest = [_nested_text(x[row, ...], edge, depth + 1) for row in range(max(edge, len(x) - edge), len(x))]
    if len(x) > 2 * edge:
        rest.insert(0, b"...")
    gap = b"\n" * (x.ndim - 1) + b" " * (depth + 1) if x.ndim > 1 else b" "
    return b"[%s]" % gap.join([gap.join(head), *rest])


@op("StringFormat")
class StringFormat(Op):
    category = Category.TEXT
    allocates = True
    template: str
    placeholder: str
    summarize: int

    def infer(self, *values: Fact) -> Inferred:
        return ()

    def _text(self, x: Array) -> bytes:
        shown = x.size if self.summarize < 0 else min(self.summarize, x.size)
        if x.dtype.kind == "c":  # TensorFlow does not print complex numbers
            text = b" ".join([b"?" for _ in range(shown)]) + (b"..." if shown < x.size else b"")
            return b"[%s]" % text if x.ndim else text
        if x.dtype == bool and not shown:
            return b""
        return _nested_text(x, shown) if x.ndim or shown else b"..."

    def run(self, *values: Array) -> Value:
        first, *pieces = encoded(self.template).split(encoded(self.placeholder))
        texts = (self._text(np.asarray(value)) + piece for value, piece in zip(values, pieces, strict=True))
        return np.array(first + b"".join(texts), object)
