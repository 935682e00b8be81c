"""`explore`, which opens the widget."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from workbench.analysis import Constant
from workbench.graph import node_name
from workbench.graph.bulk import bulk_work
from workbench.views.layout.engine import ENGINE

if TYPE_CHECKING:
    from workbench.analysis.shapes.inference import InputShapes
    from workbench.construct.extract import Names
    from workbench.feeds.files import FeedSource
    from workbench.views.explorer.widget import Explorer


def explore(
    thing: object,
    *,
    input_shapes: InputShapes | None = None,
    feeds: FeedSource = None,
    outputs: Names | None = None,
    mode: str | None = None,
    step: int | None = None,
    height: int | None = None,
) -> Explorer:
    """Shows a graph or a result in a notebook, and steps through it.

    `thing` is a graph, its shapes or costs, a constant, a rewrite, a trace, a comparison, a sensitivity, a diff or a
    function's instantiation. `input_shapes` is as for `infer_shapes`. `feeds` are as for `Session.run`, and the rest
    is made up. `outputs` cuts the graph to what those need; by default the signature's outputs, or the likeliest
    ones, are run and folded.

    `mode` and `step` say where to start. `mode` is "graph", "shapes", "costs", "folding", "execution" or "functions";
    by default it suits `thing`. `height` is in pixels; by default it is 640, or down to 460 in a low window.
    """
    ENGINE.start()  # first, so that Graphviz loads while the widgets do
    with contextlib.nullcontext() if mode == "execution" else bulk_work():  # a long run needs the collector
        from workbench.views.explorer.widget import Explorer
        from workbench.views.workspace.workspace import Workspace

        workspace = Workspace.of(thing, input_shapes, feeds, outputs)
        explorer = Explorer(workspace, workspace.mode if mode is None else mode, step, height)
    if isinstance(thing, Constant) and outputs is None:
        explorer.selection = node_name(thing.tensor)
    return explorer
