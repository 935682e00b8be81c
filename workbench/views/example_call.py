"""The Python that opens a model and runs it on made-up feeds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from workbench.analysis import Shapes
from workbench.analysis.summary import ModelEnd, ModelSummary
from workbench.feeds.domains import domains_of
from workbench.feeds.parsed import PLAIN_TEXT, text_for
from workbench.feeds.sizes import Sizing, choose_sizes, shape_for
from workbench.graph import DType, Graph, node_name
from workbench.ops import Binder, Role

_LONGEST_TEXT = 400  # bytes of a made-up string that are still written out
_MOST_FETCHES = 8
_EMPTY = {"sequence": "[]", "map": "{}", "optional": "None"}


def opening_line(graph: Graph) -> str:
    """The line of Python that makes `g` this graph."""
    return f"g = {graph.opened_by}" if graph.opened_by else "# g is the graph that is shown"


def example_call(graph: Graph, summary: ModelSummary, shapes: Shapes | None = None) -> str:
    """Python that runs the likely outputs on made-up feeds; nothing if the graph has no outputs."""
    fetches = [end.name for end in summary.outputs if end.likely][:_MOST_FETCHES]
    if not fetches:
        return ""
    feeds = [end for end in summary.inputs if end.likely and not _has_default(graph, end)]
    lines = ["import numpy as np", "import workbench as wb", "", opening_line(graph)]
    if feeds:
        sizes = _sizes(feeds, shapes)
        numbers = _numbers(feeds, shapes)
        lines += ["feeds = {", *(_feed_line(graph, end, shape_for(end.dims, sizes), numbers) for end in feeds), "}"]
    else:
        lines.append("feeds = {}")
    fetched = fetches[0] if len(fetches) == 1 else fetches
    run = f"result = wb.Session(g).run({fetched!r}, feeds)"
    if any(map(_is_guessed, feeds)):  # on this line, since it is the one that a traceback shows
        run += "  # on made-up feeds: put in your own, or inspect with --shape"
    return "\n".join([*lines, run])


def _sizes(feeds: Sequence[ModelEnd], shapes: Shapes | None) -> Mapping[str, int]:
    """The requirements take a while to work out, and seldom concern a batch."""
    has_open_sides = any(not isinstance(n, int) for end in feeds if end.dims for n in end.dims[1:] or end.dims)
    requirements = shapes.requirements if shapes and has_open_sides else ()
    return choose_sizes([end.dims for end in feeds], requirements, Sizing())


def _numbers(feeds: Sequence[ModelEnd], shapes: Shapes | None) -> Mapping[str, float]:
    """By tensor: for each lone integer that is compared with a number, such as a rate, that number."""
    lone = [end.tensor for end in feeds if end.dims in ((), (1,)) and DType.named(end.dtype or "variant").is_integer]
    domains = domains_of(shapes.execution_order, lone) if shapes and lone else {}
    firsts = {tensor: next(iter(domain.landmarks), 0) for tensor, domain in domains.items()}
    return {tensor: int(number) for tensor, number in firsts.items() if number > 1}


def _has_default(graph: Graph, end: ModelEnd) -> bool:
    node = graph.nodes.get(node_name(end.tensor))
    return node is not None and Binder.of(graph)(node).role is Role.DEFAULT


def _is_guessed(end: ModelEnd) -> bool:
    """Whether the file leaves more of an input's shape open than the size of the batch."""
    return end.dims is None or not all(isinstance(size, int) for size in end.dims[1:])


def _feed_line(graph: Graph, end: ModelEnd, shape: tuple[int, ...], numbers: Mapping[str, float]) -> str:
    if end.tensor in numbers:
        return f"    {end.name!r}: np.full({shape}, {numbers[end.tensor]}, {end.dtype!r}),  # made up"
    if container := DType.named(end.dtype or "variant").container:
        return f"    {end.name!r}: {_EMPTY[container]},  # made up: it takes {end.dtype}"
    is_text = end.dtype == "string" and node_name(end.tensor) in graph.nodes
    text = text_for(graph, end.tensor) if is_text else PLAIN_TEXT
    if len(text) > _LONGEST_TEXT:
        advice = "it is decoded or parsed: put in a file's bytes or a record"
        return f"    {end.name!r}: {_sample(end, shape, b'')},  # {advice}"
    line = f"    {end.name!r}: {_sample(end, shape, b'' if text == PLAIN_TEXT else text)},"
    if end.dims is None:
        return f"{line}  # made up: the file gives no shape for this"
    if _is_guessed(end):
        return f"{line}  # made up: the file leaves some sizes open"
    return line


def _sample(end: ModelEnd, shape: tuple[int, ...], text: bytes) -> str:
    """Zero is an index into any table, and a flag that is off. But a lone number may be a count or a divisor."""
    if end.dtype == "string":
        return f"np.full({shape}, {text!r}, object)"
    function = "ones" if shape in ((), (1,)) and end.dtype != "bool" else "zeros"
    return f"np.{function}({shape}, {end.dtype or 'float32'!r})"
