"""TensorFlow's answers to what loading and saving ask of a dialect. Rarely needed readers are imported on use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from workbench.dialects.tensorflow.files import folders, kinds
from workbench.dialects.tensorflow.files.graph_def import check_size, with_initializer_marks, write_graph
from workbench.dialects.tensorflow.files.model import read_model
from workbench.dialects.tensorflow.files.nesting import TOO_DEEP, is_too_deep
from workbench.errors import FileError, listing
from workbench.formats import limits
from workbench.formats.format import Encoded, FileKind, Format, Holds, Request
from workbench.formats.locations import Location, OnDisk
from workbench.formats.wire import Chunks, DamagedError, Span
from workbench.graph import Graph
from workbench.graph.arrays import format_bytes


class TensorFlowFormat(Format):
    noun = "a TensorFlow graph"
    kinds = ("a GraphDef", "a MetaGraph", "a SavedModel")
    suffixes = ((".pb", "binary"), (".pbtxt", "text"))
    folder_format = "saved_model"

    def by_sure_mark(self, span: Span) -> FileKind | None:
        return kinds.by_sure_mark(span)

    def by_message(self, span: Span) -> FileKind | None:
        return kinds.by_message(span)

    def by_text(self, span: Span) -> FileKind | None:
        from workbench.dialects.tensorflow.files.text import model_kind

        return kinds.MESSAGES.get(model_kind(span) or "")

    def mentions_a_model(self, text: str) -> bool:
        return kinds.mentions_graph(text)

    def model_in(self, folder: Location) -> Location | None:
        return folders.saved_model_in(folder)

    def graph_beside(self, location: Location) -> Location | None:
        return folders.graph_beside(location)

    def unmarked(self, location: Location) -> Holds | None:
        if folders.is_data_shard(location):
            return Holds.WEIGHTS
        return Holds.MODEL if location.name in ("checkpoint", *folders.LESSER_FILES) else None

    def is_litter(self, location: Location) -> bool:
        return location.name in folders.LESSER_FILES

    def latest(self, models: Sequence[Location]) -> Location | None:
        from workbench.dialects.tensorflow.files.events import latest_log

        return folders.latest_version(models) or latest_log(models)

    def part_of_a_model(self, location: OnDisk) -> str | None:
        return folders.part_of_a_model(location)

    def strangers_in(self, folder: OnDisk) -> Sequence[Location]:
        from workbench.dialects.tensorflow.files.overwriting import strangers_in

        return strangers_in(folder)

    def weights_alone(self) -> str:
        return (
            "a checkpoint, which holds weights but no graph. Open the model's .meta file or SavedModel, "
            "or its GraphDef with checkpoint= naming this one"
        )

    def read(self, span: Span, kind: FileKind, location: Location, request: Request) -> Graph:
        if kind.holds is Holds.TEXT:
            from workbench.dialects.tensorflow.files.text import read_text

            span, name = read_text(span, str(location))
            kind = kinds.MESSAGES[name]
        try:
            if kind == kinds.EVENT_LOG:
                from workbench.dialects.tensorflow.files.events import read_log

                return read_log(span, location, request)
            return read_model(span, kind, location, request)
        except DecodeError:
            if is_too_deep(span, kind.name):
                raise FileError(TOO_DEEP) from None
            raise DamagedError("a message in it is garbled") from None

    def read_object(self, source: Any, read: Callable[[bytes, str], Graph]) -> tuple[str, Graph] | None:
        from workbench.dialects.tensorflow.files.live import read_live

        return read_live(source, read)

    def encode(self, graph: Graph, target: Path) -> Encoded:
        from workbench.dialects.tensorflow.files.assets import without_assets

        if restored := [name for name in graph.context.variables if name in graph.nodes]:
            raise FileError(
                f"a GraphDef cannot hold the restored values of its variables ({listing(restored, 3)}). "
                'Turn them into constants with wb.freeze(graph), or save it with format="saved_model"'
            )
        chunks = write_graph(with_initializer_marks(without_assets(graph)))
        check_size(chunks)
        if target.suffix.lower() == ".pb":
            return Encoded(chunks, {})
        from workbench.dialects.tensorflow.files.text import to_text

        text = None if sum(map(len, chunks)) > limits.TEXT_BYTES else to_text(b"".join(chunks), str(target))
        if text is None or len(text) > limits.TEXT_BYTES:
            raise FileError(f"the text is past the limit of {format_bytes(limits.TEXT_BYTES)}. Save as .pb")
        return Encoded([text], {})

    def encode_folder(self, graph: Graph, folder: OnDisk) -> Mapping[str, Chunks]:
        from workbench.dialects.tensorflow.files.saved_model import write_saved_model

        return write_saved_model(graph, folder)
