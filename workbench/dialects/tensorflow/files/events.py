"""Finds the graph in a TensorBoard event log: a run of records, each a length, an Event and their checksums."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from workbench.dialects.tensorflow.dialect import DIALECT
from workbench.dialects.tensorflow.files import kinds
from workbench.dialects.tensorflow.files.model import read_model
from workbench.dialects.tensorflow.files.schema import message
from workbench.dialects.tensorflow.files.table import checksum
from workbench.errors import FileError
from workbench.formats.format import FileKind, Request
from workbench.formats.locations import Location
from workbench.formats.wire import DamagedError, Span
from workbench.graph import DType, Graph, Node, Shape, TensorType

_LENGTH, _CHECKSUM = 8, 4  # bytes
_GRAPH_FIELDS = {4: kinds.GRAPH, 9: kinds.META_GRAPH}
_SUMMARY_FIELD = 5
_TRACE_PLUGINS = ("graph_run_metadata_graph", "graph_run_metadata")


def read_log(log: Span, location: Location, request: Request) -> Graph:
    """The last graph in a log. A traced function's arguments become inputs, and its results outputs."""
    graph = read_model(*_logged_graph(log), location, request)
    return graph.with_nodes(map(_outside_a_function, graph.nodes.values()))


def _outside_a_function(node: Node) -> Node:
    dtype = node.attrs.get("T")
    if node.op == "_Arg" and isinstance(dtype, DType):
        hints = DIALECT.shape_hints(node)
        return DIALECT.input(node.name, TensorType(dtype), hints[0] if hints else Shape(None))
    if node.op == "_Retval" and isinstance(dtype, DType) and node.inputs:
        return DIALECT.identity_in_place_of(node, node.inputs[0], TensorType(dtype))
    return node


def _logged_graph(log: Span) -> tuple[Span, FileKind]:
    """The last graph in a log, and the kind of message that it is."""
    found = None
    for event, stated in _records(log):
        if graph := _graph_in(event):
            found = event, stated, graph
    if found is None:
        raise FileError(
            "it is a TensorBoard event log with no graph in it. Open the log of the run that wrote one "
            "(with tf.summary.graph, trace_export or a FileWriter), or the model itself"
        )
    event, stated, graph = found
    if checksum(event.read()) != stated:
        raise DamagedError("its graph fails its checksum")
    return graph


def latest_log(files: Sequence[Location]) -> Location | None:
    """Of event logs, the one to open: the latest that has a graph, unless several runs have one."""
    with_graph = []
    for location in files:
        with location.open() as span:
            if kinds.by_sure_mark(span) != kinds.EVENT_LOG:
                return None
            if any(_graph_in(event) for event, _ in _records(span)):
                with_graph.append(location)
    if len({location.parent for location in with_graph}) > 1:
        return None
    return max(with_graph or files, key=lambda location: location.name)  # a name starts with the time of writing


def _records(log: Span) -> Iterator[tuple[Span, int]]:
    """Each event with its stated checksum. A log that is still being written may end in the middle of one."""
    offset = 0
    while offset + _LENGTH + _CHECKSUM <= log.size:
        header = log.peek(offset, _LENGTH + _CHECKSUM)
        if checksum(header[:_LENGTH]) != int.from_bytes(header[_LENGTH:], "little"):
            raise DamagedError(f"the record at byte {offset:,} fails its checksum")
        start, size = offset + len(header), int.from_bytes(header[:_LENGTH], "little")
        offset = start + size + _CHECKSUM
        if offset <= log.size:
            yield log.part(start, size), int.from_bytes(log.peek(start + size, _CHECKSUM), "little")


def _graph_in(event: Span) -> tuple[Span, FileKind] | None:
    for field in event.fields():
        if field.number in _GRAPH_FIELDS:
            return field.content, _GRAPH_FIELDS[field.number]
        if field.number == _SUMMARY_FIELD and (traced := _traced_graph(field.content.read())):
            return Span.of(traced), kinds.GRAPH
    return None


def _traced_graph(summary: bytes) -> bytes:
    """The largest of the functions that `tf.summary.trace_export` wrote into a summary; nothing for another summary."""
    graphs = [
        function.pre_optimization_graph
        for value in message("Summary").FromString(summary).value
        if value.metadata.plugin_data.plugin_name in _TRACE_PLUGINS
        for run in value.tensor.string_val
        for function in message("RunMetadata").FromString(run).function_graphs
    ]
    return max(graphs, key=len, default=b"")
