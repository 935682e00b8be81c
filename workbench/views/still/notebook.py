"""How graphs and results show themselves in a notebook."""

from __future__ import annotations

from typing import Any

from workbench.analysis import Shapes
from workbench.analysis.costs.counting import Costs
from workbench.comparison import Comparison
from workbench.comparison.sensitivity import Sensitivity
from workbench.errors import WorkbenchError
from workbench.shipping.diff import Diff
from workbench.views.costs import costs_html, with_requirements
from workbench.views.still.drawing import draw
from workbench.views.still.error_plot import error_plot, plot_bundle
from workbench.views.still.sensitivity_plot import sensitivity_plot


def mime_bundle(thing: object) -> dict[str, Any]:
    """Text, SVG, and a PNG for readers that show no SVG. The text is the object's own `repr`."""
    if isinstance(thing, Costs):
        return {"text/plain": str(thing), "text/html": costs_html(thing)}
    if isinstance(thing, Diff):
        return {"text/plain": str(thing), "text/html": f"<p>{thing.headline}</p>{thing.table()._repr_html_()}"}
    try:
        if isinstance(thing, Comparison):
            return plot_bundle(thing, error_plot(thing))
        if isinstance(thing, Sensitivity):
            return plot_bundle(thing, sensitivity_plot(thing))
        bundle = {**draw(thing)._repr_mimebundle_(), "text/plain": repr(thing)}
    except WorkbenchError as error:
        bundle = {"text/plain": f"{thing!r}\n(no picture: {error})"}
    return with_requirements(bundle, thing.requirements) if isinstance(thing, Shapes) else bundle
