"""Drops the nodes that nothing needs."""

from __future__ import annotations

from collections.abc import Container

from workbench.construct.loops import has_loops
from workbench.errors import listing
from workbench.passes.editor import Editor


def prune(editor: Editor) -> None:
    if editor.has_an_unused_node() or has_loops(editor.graph):  # the nodes of a loop keep each other in use
        drop_all_but(editor, editor.graph.topology.ancestors(editor.kept))


def drop_all_but(editor: Editor, needed: Container[str]) -> None:
    unneeded = [name for name in editor.nodes if name not in needed]
    for name in unneeded:
        editor.remove(name)
    editor.commit("prune", f"no output needs {listing(unneeded, 3)}", unneeded)
