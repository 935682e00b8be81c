"""A model's costs and size requirements as text, as JSON and as HTML."""

from __future__ import annotations

import base64
from collections import Counter
from collections.abc import Sequence
from typing import Any

from workbench.analysis.costs.counting import Costs, format_size_in_bytes
from workbench.analysis.requirements.finding import Requirement
from workbench.errors import listing
from workbench.graph import UNKNOWN, Dim
from workbench.graph.arrays import format_bytes
from workbench.table import Table, as_html
from workbench.views.text import printable

_MOST_LISTED = 12


def costs_json(costs: Costs, table: Table) -> dict[str, Any]:
    """The totals and a table's rows, ready for `json.dumps`. Text is a formula, and null is not known."""
    return {
        "parameters": costs.parameters,
        "weight_bytes": costs.weight_bytes,
        "scale_bytes": costs.scale_bytes,
        "cache_bytes": _figure(costs.cache_bytes),
        "multiply_adds": _figure(costs.multiply_adds),
        "activation_bytes": _figure(costs.activation_bytes),
        "peak_bytes": costs.peak_bytes,
        "peak_node": costs.peak_node,
        "not_integer": [{"node": node, "op": op} for node, op in costs.not_integer.items()],
        "uncounted": [each._asdict() for each in costs.uncounted],
        "rows": [{column: _figure(cell) for column, cell in row.items()} for row in table],
    }


def _figure(cell: Any) -> Any:
    if cell is UNKNOWN:
        return None
    return str(cell) if isinstance(cell, Dim) else cell


def costs_text(costs: Costs, table: Table, shape_option: str) -> str:
    """The totals and a table, as a page for a terminal."""
    lines = [f"{name + ':':15}{printable(text)}" for name, text in cost_totals(costs, shape_option).items()]
    if costs.uncounted:
        lines += ["", "Not counted", *(f"  {printable(line)}" for line in _first_few(costs.uncounted))]
    return "\n".join([*lines, "", str(table)])


def costs_html(costs: Costs) -> str:
    """The totals, what is missing from them, and the table by scope."""
    totals = cost_totals(costs, "input_shapes").items()
    page = "<p>" + "<br>".join(f"<b>{name}:</b> {as_html(text)}" for name, text in totals) + "</p>"
    if costs.uncounted:
        page += _html_list("Not counted", costs.uncounted)
    return page + costs.outline()._repr_html_()


def cost_totals(costs: Costs, shape_option: str) -> dict[str, str]:
    """By their titles. `shape_option` is how the reader can give sizes."""
    work = f"{costs.multiply_adds:,}" if isinstance(costs.multiply_adds, int) else str(costs.multiply_adds)
    if costs.peak_bytes is not None:
        peak = format_bytes(costs.peak_bytes) + (f", at {costs.peak_node}" if costs.peak_node else "")
    elif costs.shapes.open_sizes:
        peak = f"not known while a size is open: give numbers with {shape_option}"
    else:
        peak = "not known, since the inputs' shapes do not decide that of every tensor"
    scales = f", and {format_bytes(costs.scale_bytes)} of scales and zero points" if costs.scale_bytes else ""
    totals = {
        "Parameters": f"{costs.parameters:,} ({format_bytes(costs.weight_bytes)}{scales})",
        "Multiply-adds": f"{work}, and what is not counted" if costs.uncounted else work,
        "Peak memory": peak,
    }
    if costs.cache_bytes != 0:
        totals["Cache"] = format_size_in_bytes(costs.cache_bytes)
    if costs.is_quantized:
        ops = Counter(costs.not_integer.values()).most_common()
        totals["Not integer"] = listing([f"{count} {op}" for op, count in ops], _MOST_LISTED) or "no node"
    return totals


def requirement_json(requirement: Requirement) -> dict[str, Any]:
    fields = {name: getattr(requirement, name) for name in ("statement", "node", "op", "sizes", "when")}
    return {"text": str(requirement), **fields}


def requirement_lines(requirements: Sequence[Requirement]) -> list[str]:
    return _first_few(requirements)


def with_requirements(bundle: dict[str, Any], requirements: Sequence[Requirement]) -> dict[str, Any]:
    """A notebook's display of shapes, with what the input sizes must meet above the picture."""
    if not requirements:
        return bundle
    page = _html_list("Input sizes", requirements)
    if "image/svg+xml" in bundle:
        picture = base64.b64encode(bundle["image/svg+xml"].encode()).decode()
        page += f'<img alt="The shapes" src="data:image/svg+xml;base64,{picture}">'
    text = "\n".join([bundle["text/plain"], *map(printable, _first_few(requirements))])
    return {**bundle, "text/plain": text, "text/html": page}


def _first_few(items: Sequence[object]) -> list[str]:
    lines = list(map(str, items[:_MOST_LISTED]))
    if len(items) > _MOST_LISTED:
        lines.append(f"and {len(items) - _MOST_LISTED:,} more")
    return lines


def _html_list(title: str, items: Sequence[object]) -> str:
    return f"<p><b>{title}</b></p><ul>{''.join(f'<li>{as_html(line)}</li>' for line in _first_few(items))}</ul>"
