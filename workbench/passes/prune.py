"""Drops the nodes that nothing needs."""

from __future__ import annotations

from workbench.construct.extract import ancestors
from workbench.errors import listing
from workbench.passes.editor import Editor


def prune(editor: Editor) -> None:
    needed = ancestors(editor.graph.nodes, editor.kept)
    unneeded = [name for name in editor.nodes if name not in needed]
    for name in unneeded:
        editor.remove(name)
    editor.commit("prune", f"no output needs {listing(unneeded, 3)}", unneeded)
