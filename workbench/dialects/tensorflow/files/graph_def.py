"""Graphs from and to binary GraphDef."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterable

from workbench.dialects.tensorflow.dialect import GRAPH_VERSION
from workbench.dialects.tensorflow.files.functions import read_function, write_function
from workbench.dialects.tensorflow.files.nodes import GRAPH_NODES, NodeReader, write_nodes
from workbench.dialects.tensorflow.files.schema import message
from workbench.dialects.tensorflow.files.versions import version_fault
from workbench.errors import FileError, GraphError
from workbench.formats import limits
from workbench.formats.wire import Chunks, Span, delimited, nested
from workbench.graph import Context, Function, Graph, Node
from workbench.graph.arrays import format_bytes
from workbench.graph.attributes import attr_key

_LIBRARY_FIELD, _FUNCTION_FIELD = 2, 1
_INITIALIZER = "_initializer_order"
"""Our own attribute, by which a GraphDef remembers its initializers. TensorFlow ignores it."""


def read_graph(parts: Iterable[Span]) -> Graph:
    """The graph in a GraphDef, which protobuf allows to come in several parts.

    Nodes that repeat a name are renamed, and `Context.problems` says so. `Context.extra` is a GraphDef of all that is
    neither a node nor a function.
    """
    reader = NodeReader()
    nodes: list[Node] = []
    definitions: list[Span] = []
    rest = message("GraphDef")()
    for part in parts:
        found, others = reader.read(part, GRAPH_NODES)
        nodes += found
        for field in others:
            if field.number == _LIBRARY_FIELD:
                spans, gradients = field.content.split(_FUNCTION_FIELD)
                definitions += spans
                rest.MergeFromString(delimited(_LIBRARY_FIELD, gradients))
            else:
                rest.MergeFromString(field.whole.read())
    problems: list[str] = []
    if fault := version_fault(rest.versions, GRAPH_VERSION):
        problems.append(f"The graph {fault}. Export it again with an older TensorFlow.")
    functions = _read_library(definitions, reader, problems)
    context = Context(functions, rest.versions.producer, problems=tuple(problems), extra=rest.SerializeToString())
    try:
        return Graph(nodes, context)
    except GraphError:
        nodes = _named_apart(nodes, "", problems)
        return Graph(nodes, dataclasses.replace(context, problems=tuple(problems)))


def _read_library(definitions: list[Span], reader: NodeReader, problems: list[str]) -> dict[str, Function]:
    functions: dict[str, Function] = {}
    for span in definitions:
        function, body = read_function(span, reader)
        if len(body) > len(function.nodes):
            body = _named_apart(body, f" of function {function.name!r}", problems)
            function = dataclasses.replace(function, nodes={node.name: node for node in body})
        first = functions.setdefault(function.name, function)
        if first is not function and _content(first) != _content(function):
            problems.append(f"Two different functions are named {function.name!r}; the first is kept.")
    return functions


def _content(function: Function) -> object:
    """Equal for two copies of a function, in whatever order they list their nodes and attributes."""
    nodes = {name: (node.op, node.inputs, attr_key(node.attrs)) for name, node in function.nodes.items()}
    return function.signature.inputs, function.signature.outputs, function.returns, nodes


def _named_apart(nodes: list[Node], where: str, problems: list[str]) -> list[Node]:
    taken = {node.name for node in nodes}
    counts = Counter(node.name for node in nodes)
    problems += [f"{count} nodes{where} have the duplicate name {n!r}." for n, count in counts.items() if count > 1]
    copies: Counter[str] = Counter()
    renamed = []
    for node in nodes:
        copies[node.name] += 1
        if copies[node.name] == 1:
            renamed.append(node)
            continue
        while (name := f"{node.name}_duplicate_{copies[node.name]}") in taken:
            copies[node.name] += 1
        taken.add(name)
        renamed.append(node._replace(name=name))
    return renamed


def write_graph(graph: Graph) -> Chunks:
    """A GraphDef. The pieces refer to the graph's weights and do not copy them."""
    context = graph.context
    rest = message("GraphDef").FromString(context.extra if isinstance(context.extra, bytes) else b"")
    if context.producer != rest.versions.producer or not graph.nodes:
        rest.versions.producer = context.producer
    for index, gradient in reversed(list(enumerate(rest.library.gradient))):
        if gradient.gradient_func not in context.functions or gradient.function_name not in context.functions:
            del rest.library.gradient[index]  # TensorFlow refuses a gradient whose functions are gone
    chunks = write_nodes(graph.nodes.values(), GRAPH_NODES, graph.nodes)
    library = [chunk for each in context.functions.values() for chunk in nested(_FUNCTION_FIELD, write_function(each))]
    if library:
        library.append(rest.library.SerializeToString())
        rest.ClearField("library")
        chunks += nested(_LIBRARY_FIELD, library)
    return [*chunks, rest.SerializeToString()]


def check_size(chunks: Chunks) -> None:
    """Refuses a message that protobuf could not read back."""
    if (size := sum(map(len, chunks))) > limits.MESSAGE_BYTES:
        raise FileError(
            f"the graph takes {format_bytes(size)}, past the limit of {format_bytes(limits.MESSAGE_BYTES)} for a "
            "GraphDef. Save a part with wb.extract"
        )


def with_initializer_marks(graph: Graph) -> Graph:
    """The graph with its initializers noted in their nodes, since a GraphDef has nothing but nodes."""
    marked = {
        name: graph.nodes[name]._replace(attrs={**graph.nodes[name].attrs, _INITIALIZER: position})
        for position, name in enumerate(graph.context.initializers)
        if name in graph.nodes
    }
    return graph.with_nodes({**graph.nodes, **marked}.values()) if marked else graph


def with_marked_initializers(graph: Graph) -> Graph:
    """Undoes `with_initializer_marks`."""
    marked = [node for node in graph.nodes.values() if isinstance(node.attrs.get(_INITIALIZER), int)]
    if not marked:
        return graph
    plain = {
        node.name: node._replace(attrs={name: value for name, value in node.attrs.items() if name != _INITIALIZER})
        for node in sorted(marked, key=lambda node: node.attrs[_INITIALIZER])
    }
    return graph.with_nodes({**graph.nodes, **plain}.values(), initializers=tuple(plain))
