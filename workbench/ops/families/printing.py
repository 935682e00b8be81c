"""Ops that print. They write to the standard streams and never to a file."""

from __future__ import annotations

import sys

import numpy as np

from workbench.graph import Array
from workbench.graph.arrays import format_array
from workbench.ops.base import Inferred, Op, RunContext, Value
from workbench.ops.fact import Fact
from workbench.ops.families.common import SameShape
from workbench.ops.families.strings import encoded
from workbench.ops.registry import op


def _printable(text: str) -> str:
    """The text without the control characters with which a graph could drive a terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)


@op("Print")
class Print(SameShape):
    needs_context = True
    message: str
    first_n: int

    def run(self, context: RunContext, x: Value, *data: Array) -> Value:
        calls = context.resource(("print", self.node.name), lambda: [0])
        calls[0] += 1
        if self.first_n < 0 or calls[0] <= self.first_n:
            print(
                _printable(self.message + " ".join(format_array(np.asarray(value)) for value in data)), file=sys.stderr
            )
        return x


@op("PrintV2")
class PrintV2(Op):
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


@op("StringFormat")
class StringFormat(Op):
    fresh = True
    template: str
    placeholder: str
    summarize: int

    def infer(self, *values: Fact) -> Inferred:
        return ()

    def _text(self, x: Array, depth: int = 0) -> bytes:
        if not x.ndim:
            value = x.item()
            if isinstance(value, bytes):
                return b'"%s"' % value if depth else value
            digits = 9 if x.dtype.itemsize <= 4 else 17
            short = b"%.*g" % (6 if digits == 9 else 15, value) if isinstance(value, float) else b"%d" % value
            return b"%.*g" % (digits, value) if isinstance(value, float) and x.dtype.type(float(short)) != x else short
        edge = self.summarize if 0 <= 2 * self.summarize < len(x) else len(x)
        head, tail = (
            [self._text(x[i, ...], depth + 1) for i in part] for part in (range(edge), range(len(x))[edge:][-edge:])
        )
        gap = b"\n" * (x.ndim - 1) + b" " * (depth + 1) if x.ndim > 1 else b" "
        return b"[%s]" % gap.join([*head, *[b"..."] * (edge < len(x)), *tail])

    def run(self, *values: Array) -> Value:
        first, *pieces = encoded(self.template).split(encoded(self.placeholder))
        texts = (self._text(np.asarray(value)) + piece for value, piece in zip(values, pieces, strict=True))
        return np.array(first + b"".join(texts), object)
