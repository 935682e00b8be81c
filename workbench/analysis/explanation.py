"""An answer to "why?"."""

from __future__ import annotations

from collections.abc import Iterable


class Explanation:
    """Prints as sentences. `nodes` is the chain of node names that they are about, cause first."""

    def __init__(self, lines: Iterable[str], nodes: Iterable[str] = ()) -> None:
        self.text = "\n".join(lines)
        self.nodes = tuple(dict.fromkeys(nodes))

    def __repr__(self) -> str:
        return self.text
