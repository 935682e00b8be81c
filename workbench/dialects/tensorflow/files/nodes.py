"""Nodes from and to NodeDef. This is the inner loop of loading, and is written for speed."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from workbench.dialects.tensorflow.files.attributes import ATTR_FIELD, AttrReader, write_attr
from workbench.dialects.tensorflow.files.schema import message
from workbench.errors import FileError
from workbench.formats import limits
from workbench.formats.wire import DELIMITED, Chunks, Field, Span, check_field_count, delimited, nested
from workbench.graph import Attrs, Node, tensor_name
from workbench.graph.attributes import attr_key

GRAPH_NODES, FUNCTION_NODES = 1, 3
"""The field in which a graph, and a function, has its nodes."""

_RUNS = {GRAPH_NODES: "RawGraphNodes", FUNCTION_NODES: "RawFunctionNodes"}
_WINDOW = 1 << 16
_SHARED_BYTES = 1 << 10
"""A larger attribute is not looked up among those seen before, since that would keep a second copy of it."""


def _run_length(window: bytes, tag: int) -> int:
    """How many bytes at the start are whole fields with this tag, each of less than 16 KiB."""
    at, last = 0, len(window) - 2
    while at < last and window[at] == tag:
        size = window[at + 1]
        if size < 128:
            end = at + 2 + size
        elif window[at + 2] < 128:
            end = at + 3 + (size & 127 | window[at + 2] << 7)
        else:
            break
        if end > last + 2:
            break
        at = end
    return at


def _leftover(raw: Any) -> bytes:
    for name in ("name", "op", "input", "device", "attr", "origins", "type"):
        raw.ClearField(name)
    return bytes(raw.SerializeToString())


class NodeReader:
    """Decodes the nodes of one file. Nodes whose attributes are encoded alike share one mapping.

    A node's `extra` holds the fields that `Node` lacks, and the encoding of any attribute with unknown fields in it.
    """

    def __init__(self) -> None:
        self.attrs = AttrReader()
        self._count = 0
        self._entries: dict[bytes, tuple[str, Any, bool]] = {}
        self._mappings: dict[tuple[bytes, ...], tuple[Attrs, bytes]] = {}

    def read(self, parent: Span, number: int) -> tuple[list[Node], list[Field]]:
        """The nodes of a graph or a function, and its other fields."""
        nodes: list[Node] = []
        others: list[Field] = []
        offset, tag = 0, number << 3 | DELIMITED
        while offset < parent.size:
            field = parent.field(offset)
            size = field.whole.size
            if field.number != number:
                others.append(field)
                check_field_count(len(others))
            else:
                window = parent.peek(offset, _WINDOW) if size < 1 << 14 else b""
                run = _run_length(window, tag)
                if run:
                    nodes += self._read_run(window[:run], number)
                    size = run
                else:
                    nodes.append(self._read_large(field.content, number))
            offset += size
            if self._count + len(nodes) > limits.NODES:
                raise FileError(f"it has more than the limit of {limits.NODES:,} nodes")
        self._count += len(nodes)
        return nodes, others

    def _read_run(self, encoded: bytes, number: int) -> list[Node]:
        parse = message(_RUNS[number]).FromString
        run = parse(encoded)
        mappings, indexed, new = self._mappings, number == GRAPH_NODES, tuple.__new__
        nodes = []
        for raw in run.node[:]:
            inputs, controls = [], []
            for source in raw.input[:]:
                if source[:1] == "^":
                    controls.append(source[1:])
                elif indexed:
                    inputs.append(tensor_name(source) if ":" in source else source + ":0")
                else:
                    inputs.append(source)
            entries = tuple(raw.attr[:])
            attrs, extra = mappings.get(entries) or self._read_attrs(entries, raw.name)
            if raw.type or raw.origins:
                extra += message("RawNode")(origins=raw.origins, type=raw.type).SerializeToString()
            nodes.append(new(Node, (raw.name, raw.op, tuple(inputs), tuple(controls), attrs, raw.device, extra, None)))
        run.DiscardUnknownFields()
        if run.ByteSize() < len(encoded):
            for index, leftover in enumerate(map(_leftover, parse(encoded).node)):
                if leftover:
                    nodes[index] = nodes[index]._replace(extra=nodes[index].extra + leftover)
        return nodes

    def _read_attrs(self, entries: tuple[bytes, ...], node: str) -> tuple[Attrs, bytes]:
        attrs, extra, shared = {}, b"", True
        for encoded in entries:
            entry = self._entries.get(encoded)
            if entry is None:
                try:
                    entry = self.attrs.entry(encoded)
                except FileError as error:
                    raise FileError(f"in node {node!r}, {error}") from None
                if len(encoded) <= _SHARED_BYTES:
                    self._entries[encoded] = entry
                else:
                    shared = False
            name, attrs[name], has_more = entry
            if has_more:
                extra += delimited(ATTR_FIELD, encoded)
        if shared:
            self._mappings[entries] = attrs, extra
        return attrs, extra

    def _read_large(self, span: Span, number: int) -> Node:
        weights, rest = [], []
        for field in span.fields():
            is_large = field.number == ATTR_FIELD and field.content.size > _SHARED_BYTES
            weight = self.attrs.weight(field.content) if is_large else None
            if weight:
                weights.append(weight)
            else:
                rest.append(field.whole.read())
        [node] = self._read_run(delimited(number, b"".join(rest)), number)
        return node._replace(attrs={**node.attrs, **dict(weights)}) if weights else node


def write_nodes(nodes: Iterable[Node], number: int, names: Collection[str]) -> Chunks:
    """The nodes of a graph or a function, all of whose nodes and arguments are in `names`."""
    raw_node = message("RawNode")
    written: dict[int, Chunks] = {}
    chunks: Chunks = []
    for node in nodes:
        inputs = list(map(_short, node.inputs) if number == GRAPH_NODES else node.inputs)
        inputs += [f"^{name}" for name in node.control_inputs]
        try:
            head = raw_node(name=node.name, op=node.op, input=inputs, device=node.device).SerializeToString()
            if node.extra:
                tail = _write_with_extra(node, names)
            elif id(node.attrs) in written:
                tail = written[id(node.attrs)]
            else:
                tail = written[id(node.attrs)] = _write_attrs(node.attrs, names, {})
        except (TypeError, ValueError) as error:
            raise FileError(f"in node {node.name!r}, {error}") from None
        chunks += nested(number, [head, *tail])
    return chunks


def _short(tensor: str) -> str:
    return tensor.removesuffix(":0") if tensor.count(":") == 1 else tensor


def _write_with_extra(node: Node, names: Collection[str]) -> Chunks:
    entries, leftover = Span.of(node.extra).split(ATTR_FIELD)
    originals = {}
    for encoded in map(Span.read, entries):
        name, value, _ = AttrReader().entry(encoded)
        if name in node.attrs and attr_key(node.attrs[name]) == attr_key(value):
            originals[name] = delimited(ATTR_FIELD, encoded)
    return [*_write_attrs(node.attrs, names, originals), leftover]


def _write_attrs(attrs: Attrs, names: Collection[str], originals: dict[str, bytes]) -> Chunks:
    chunks: Chunks = []
    for name, value in attrs.items():
        if name == "_class" and isinstance(value, tuple) and value:
            # TensorFlow refuses a graph in which a node is to be placed with one that is gone.
            value = tuple(v for v in value if not (isinstance(v, str) and v.startswith("loc:@") and v[5:] not in names))
            if not value:
                continue
        chunks += [originals[name]] if name in originals else write_attr(ATTR_FIELD, name, value)
    return [b"".join(chunks)] if sum(map(len, chunks)) <= _SHARED_BYTES else chunks
