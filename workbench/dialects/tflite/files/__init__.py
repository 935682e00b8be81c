"""TensorFlow Lite's answers to what loading and saving ask of a dialect."""

from __future__ import annotations

from pathlib import Path

from workbench.errors import FileError
from workbench.formats.format import Encoded, FileKind, Format, Holds, Request
from workbench.formats.locations import Location
from workbench.formats.wire import DamagedError, Span
from workbench.graph import Graph

IDENTIFIER = b"TFL3"


class LiteFormat(Format):
    noun = "a TensorFlow Lite model"
    kinds = (noun,)
    suffixes = ((".tflite", "TensorFlow Lite"),)
    has_one_message = False

    def by_sure_mark(self, span: Span) -> FileKind | None:
        is_marked = span.size >= 8 and span.peek(4, 4) == IDENTIFIER
        return FileKind("tflite", Holds.GRAPH, self.noun, "tflite") if is_marked else None

    def read(self, span: Span, kind: FileKind, location: Location, request: Request) -> Graph:
        from workbench.dialects.tflite.files.reading import read_model

        if request.tags or request.checkpoint:
            raise FileError(f"it is {self.noun}, which has no tags or checkpoint. Leave those options out")
        try:
            return read_model(location.bytes_of(span), request.signature)
        except DamagedError as error:
            raise DamagedError(f"as {self.noun}: {error}") from None

    def encode(self, graph: Graph, target: Path) -> Encoded:
        from workbench.dialects.tflite.files.writing import encode

        return Encoded(encode(graph), {})


FILES = LiteFormat()
