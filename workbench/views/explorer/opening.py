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
    """Opens a graph, its shapes or costs, a constant, a rewrite, a trace, a comparison, a sensitivity or an
    instantiation.

    `feeds` are as for `Session.run`, and the rest is generated.
    `outputs` cuts the graph to what those need. `mode` is "graph", "shapes", "costs", "folding", "execution" or
    "functions"; by default it suits `thing`. `height` is in pixels; by default it is 640, or less if the window is low.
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
