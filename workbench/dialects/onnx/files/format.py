"""ONNX's answers to what loading and saving ask of a dialect."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.dialects.onnx.files import kinds
from workbench.errors import FileError
from workbench.formats.detection import decode
from workbench.formats.format import TEXT, Encoded, FileKind, Format, Holds, Request
from workbench.formats.locations import Location, OnDisk
from workbench.formats.wire import Span
from workbench.graph import Graph

_DATA_ENDINGS = (".onnx.data", ".onnx_data")


class OnnxFormat(Format):
    noun = "an ONNX model"
    kinds = ("an ONNX model",)
    suffixes = ((".onnx", "ONNX"), (".textproto", "ONNX as text"))

    def by_sure_mark(self, span: Span) -> FileKind | None:
        return TEXT if kinds.by_text(span) else None

    def by_message(self, span: Span) -> FileKind | None:
        return kinds.by_message(span)

    def by_text(self, span: Span) -> FileKind | None:
        return kinds.by_text(span)

    def mentions_a_model(self, text: str) -> bool:
        return kinds.text_format(text) is not None

    def graph_beside(self, location: Location) -> Location | None:
        if not location.name.endswith(_DATA_ENDINGS):
            return None
        name = location.name[: -len(".data")]
        models = (location.parent / each for each in (name, re.sub(r"\.[0-9]+\.onnx$", ".onnx", name)))
        return next((model for model in models if model.is_file()), None)

    def unmarked(self, location: Location) -> Holds | None:
        return Holds.WEIGHTS if location.name.endswith(_DATA_ENDINGS) else None

    def part_of_a_model(self, location: OnDisk) -> str | None:
        return "the external data of an ONNX model" if location.name.endswith(_DATA_ENDINGS) else None

    def weights_alone(self) -> str:
        return "an ONNX model: its external data, which holds weights but no graph. Open the .onnx file"

    def read(self, span: Span, kind: FileKind, location: Location, request: Request) -> Graph:
        from workbench.dialects.onnx.files.reading import read_model
        from workbench.dialects.onnx.files.text import from_text

        if request.signature or request.tags or request.checkpoint:
            raise FileError("it is an ONNX model, which has no signatures, tags or checkpoint. Leave those options out")
        if kind.holds is Holds.TEXT:
            span = Span.of(from_text(decode(span.read())))
        return read_model(span, location, request.strict)

    def read_object(self, source: Any, read: Callable[[bytes, str], Graph]) -> tuple[str, Graph] | None:
        if getattr(getattr(source, "DESCRIPTOR", None), "full_name", None) != "onnx.ModelProto":
            return None
        from workbench.dialects.onnx.files.reading import serialized

        return "the given ModelProto", read(serialized(source), "the given ModelProto")

    def with_shapes_declared(self, graph: Graph) -> Graph:
        remainder = graph.context.extra._replace(declares_all_shapes=True)
        return graph.with_nodes(graph.nodes.values(), extra=remainder)

    def data_files(self, model: Path) -> list[Path]:
        from workbench.dialects.onnx.files.data_names import data_files

        return data_files(model)

    def encode(self, graph: Graph, target: Path) -> Encoded:
        from workbench.dialects.onnx.files.saving import encode

        return encode(graph, target)
