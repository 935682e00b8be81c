"""The full name of a node that may lie inside calls."""

from __future__ import annotations

from typing import NamedTuple


class NodePath(NamedTuple):
    """A node or a tensor, with the calls that lead to it. Its text is the one name that all results have for it.

    Without a `name` it stands for a body, and its text is what comes before the names in that.
    """

    calls: tuple[tuple[str, str], ...] = ()
    """Outermost first: each node that calls, with the label of its function, which is empty if it has only one."""
    name: str = ""

    def at(self, name: str) -> NodePath:
        """The path of a node or a tensor in the same body."""
        return NodePath(self.calls, name)

    def into(self, label: str) -> NodePath:
        """The body of the function with this label, as this node calls it."""
        return NodePath((*self.calls, (self.name, label)))

    def __str__(self) -> str:
        scopes = [part for call in self.calls for part in call if part]
        return "/".join([*scopes, self.name])


TOP = NodePath()
"""The graph itself."""
