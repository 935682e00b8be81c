"""A model's summary as text and as JSON, with the Python that runs the model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from workbench.analysis.requirements import Requirement
from workbench.analysis.summary import ModelEnd, ModelSummary
from workbench.errors import counted, listing
from workbench.feeds.parsed import PLAIN_TEXT, text_for
from workbench.feeds.sizes import Sizing, choose_sizes, shape_for
from workbench.graph import DType, Graph, node_name
from workbench.graph.arrays import format_bytes
from workbench.ops import Binder, Role
from workbench.ops.fact import format_dims
from workbench.views.costs import requirement_json, requirement_lines
from workbench.views.text import printable

_LONGEST_TEXT = 400  # bytes of a made-up string that are still written out
_MOST_SHOWN = 8
_MOST_LIKELY_SHOWN = 40
_LINE_WIDTH = 96
_EMPTY = {"sequence": "[]", "map": "{}", "optional": "None"}


def summary_json(graph: Graph, summary: ModelSummary, requirements: Sequence[Requirement] = ()) -> dict[str, Any]:
    """The summary, ready for `json.dumps`. In a shape, text is a formula."""
    return {
        **vars(summary),
        "inputs": [_end_json(end) for end in summary.inputs],
        "outputs": [_end_json(end) for end in summary.outputs],
        "requirements": list(map(requirement_json, requirements)),
        "call": example_call(graph, summary, requirements),
    }


def _end_json(end: ModelEnd) -> dict[str, Any]:
    shape = None
    if end.dims is not None:
        shape = [size if isinstance(size, int) else str(size) for size in end.dims]
    return {"name": end.name, "tensor": end.tensor, "dtype": end.dtype, "shape": shape, "likely": end.likely}


def summary_text(graph: Graph, summary: ModelSummary, requirements: Sequence[Requirement] = ()) -> str:
    """The summary as a page for a terminal."""
    sizes = [counted(summary.nodes, "node")]
    if summary.functions:
        sizes.append(counted(summary.functions, "function"))
    sizes += [counted(summary.parameters, "parameter"), format_bytes(summary.bytes)]
    sections = {
        "Problems": summary.problems,
        "Inputs": _end_lines(graph, summary.inputs),
        "Input sizes": requirement_lines(requirements),
        "Outputs": _end_lines(graph, summary.outputs),
        "Signatures": [] if summary.opsets else _signature_lines(summary),
        "Opsets": _wrapped(f"{domain or 'default'} {version}" for domain, version in summary.opsets.items()),
        "Ops": _wrapped(f"{op} {count:,}" for op, count in summary.ops.items()),
        "Cannot run": _cannot_run_lines(summary),
        "To run it": example_call(graph, summary, requirements).splitlines(),
    }
    lines = [f"{summary.source or 'Graph'}: {', '.join(sizes)}"]
    for title, body in sections.items():
        if body:
            lines += ["", title, *(f"  {line}".rstrip() for line in body)]
    return "\n".join(map(printable, lines))


def _end_lines(graph: Graph, ends: Sequence[ModelEnd]) -> list[str]:
    likely = min(sum(end.likely for end in ends), _MOST_LIKELY_SHOWN)
    shown = ends[: max(_MOST_SHOWN, likely)]
    width = min(max((len(end.name) for end in shown), default=0), 60)
    lines = []
    for end in shown:
        line = f"{end.name:{width}}  {end.dtype or 'unknown'}{format_dims(end.dims)}"
        if graph.label(end.tensor) not in (end.name, f"{end.name}:0"):
            line += f"  = {end.tensor}"
        if not end.likely:
            line += "  (less likely)"
        lines.append(line)
    if len(ends) > len(shown):
        lines.append(f"and {len(ends) - len(shown):,} more")
    return lines


def _signature_lines(summary: ModelSummary) -> list[str]:
    lines = []
    for key, ends in summary.signatures.items():
        name = f"{key} (shown)" if key == summary.signature else key
        lines.append(f"{name}: ({listing(ends['inputs'])}) -> ({listing(ends['outputs'])})")
    if len(lines) > 1:
        lines.append("Choose one with --signature NAME.")
    return lines


def _cannot_run_lines(summary: ModelSummary) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for op, reason in summary.cannot_run.items():
        by_reason.setdefault(reason, []).append(f"{op} ({summary.ops[op]:,})")
    lines = []
    for reason, (first, *others) in by_reason.items():
        lines += _wrapped([f"{reason}: {first}", *others])
    if lines:
        lines.append(f"The outputs need {listing(summary.blocking) or 'none of these'}.")
    return lines


def _wrapped(items: Iterable[str]) -> list[str]:
    """Items joined by commas, on lines that never break inside an item."""
    lines: list[str] = []
    for item in items:
        if not lines:
            lines.append(item)
        elif len(lines[-1]) + len(item) < _LINE_WIDTH:
            lines[-1] += f", {item}"
        else:
            lines[-1] += ","
            lines.append(item)
    return lines


def opening_line(graph: Graph) -> str:
    """The line of Python that makes `g` this graph."""
    return f"g = {graph.opened_by}" if graph.opened_by else "# g is the graph that is shown"


def example_call(graph: Graph, summary: ModelSummary, requirements: Sequence[Requirement] = ()) -> str:
    """Python that runs the likely outputs on made-up feeds; nothing if the graph has no outputs."""
    fetches = [end.name for end in summary.outputs if end.likely][:_MOST_SHOWN]
    if not fetches:
        return ""
    feeds = [end for end in summary.inputs if end.likely and not _has_default(graph, end)]
    lines = ["import numpy as np", "import workbench as wb", "", opening_line(graph)]
    if feeds:
        sizes = choose_sizes([end.dims for end in feeds], requirements, Sizing())
        lines += ["feeds = {", *(_feed_line(graph, end, shape_for(end.dims, sizes)) for end in feeds), "}"]
    else:
        lines.append("feeds = {}")
    fetched = fetches[0] if len(fetches) == 1 else fetches
    run = f"result = wb.Session(g).run({fetched!r}, feeds)"
    if any(map(_is_guessed, feeds)):  # on this line, since it is the one that a traceback shows
        run += "  # on made-up feeds: put in your own, or inspect with --shape"
    return "\n".join([*lines, run])


def has_open_sides(summary: ModelSummary) -> bool:
    """Whether an input leaves a size open that is no batch, so that the requirements are worth working out."""
    return any(end.dims and not all(isinstance(n, int) for n in end.dims[1:] or end.dims) for end in summary.inputs)


def _has_default(graph: Graph, end: ModelEnd) -> bool:
    node = graph.nodes.get(node_name(end.tensor))
    return node is not None and Binder.of(graph)(node).role is Role.DEFAULT


def _is_guessed(end: ModelEnd) -> bool:
    """Whether the file leaves more of an input's shape open than the size of the batch."""
    return end.dims is None or not all(isinstance(size, int) for size in end.dims[1:])


def _feed_line(graph: Graph, end: ModelEnd, shape: tuple[int, ...]) -> str:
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
    if end.dtype == "string":
        return f"np.full({shape}, {text!r}, object)"
    function = "zeros" if shape else "ones"
    return f"np.{function}({shape}, {end.dtype or 'float32'!r})"
