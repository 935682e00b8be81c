"""Has a dialect write recognised layers as single ops: the format's own, or those of one runtime."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.errors import ArgumentError, listing
from workbench.graph import Context
from workbench.passes.dialect import rewrites_of
from workbench.passes.editor import Editor, Pass


def write_layers(editor: Editor) -> None:
    """A session's graph stays as it is: its executor runs each layer as one kernel."""
    if not editor.is_for_a_run:
        for write in rewrites_of(editor.context).layers:
            write(editor)


def passes_for_target(context: Context, target: str | None) -> Sequence[Pass]:
    if target is None:
        return ()
    targets = rewrites_of(context).targets
    if not targets:
        raise ArgumentError(f"There is no target for a {context.dialect} model, so leave out {target!r}.")
    if not isinstance(target, str) or target not in targets:
        raise ArgumentError(f"There is no target {target!r}. Choose from {listing(map(repr, targets))}.")
    return targets[target]
