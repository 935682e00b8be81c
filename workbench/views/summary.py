"""A model's summary as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from workbench.analysis import Shapes
from workbench.analysis.summary import ModelEnd, ModelSummary
from workbench.errors import counted, listing
from workbench.graph import Graph
from workbench.graph.arrays import format_bytes
from workbench.ops.fact import format_dims
from workbench.views.costs import requirement_json, requirement_lines
from workbench.views.example_call import example_call
from workbench.views.text import printable

_MOST_SHOWN = 8
_MOST_LIKELY_SHOWN = 40
_LINE_WIDTH = 96


def summary_json(graph: Graph, summary: ModelSummary, shapes: Shapes | None = None) -> dict[str, Any]:
    """The summary, ready for `json.dumps`. In a shape, text is a formula."""
    return {
        **vars(summary),
        "inputs": [_end_json(end) for end in summary.inputs],
        "outputs": [_end_json(end) for end in summary.outputs],
        "requirements": list(map(requirement_json, shapes.requirements if shapes else ())),
        "call": example_call(graph, summary, shapes),
    }


def _end_json(end: ModelEnd) -> dict[str, Any]:
    shape = None
    if end.dims is not None:
        shape = [size if isinstance(size, int) else str(size) for size in end.dims]
    return {"name": end.name, "tensor": end.tensor, "dtype": end.dtype, "shape": shape, "likely": end.likely}


def summary_text(graph: Graph, summary: ModelSummary, shapes: Shapes | None = None) -> str:
    """The summary as a page for a terminal."""
    sizes = [counted(summary.nodes, "node")]
    if summary.functions:
        sizes.append(counted(summary.functions, "function"))
    sizes += [counted(summary.parameters, "parameter"), format_bytes(summary.bytes)]
    sections = {
        "Problems": summary.problems,
        "Inputs": _end_lines(graph, summary.inputs),
        "Input sizes": requirement_lines(shapes.requirements if shapes else ()),
        "Outputs": _end_lines(graph, summary.outputs),
        "Signatures": [] if summary.opsets else _signature_lines(summary),
        "Opsets": _wrapped(f"{domain or 'default'} {version}" for domain, version in summary.opsets.items()),
        "Ops": _wrapped(f"{op} {count:,}" for op, count in summary.ops.items()),
        "Cannot run": _cannot_run_lines(summary),
        "To run it": example_call(graph, summary, shapes).splitlines(),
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
