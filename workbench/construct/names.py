"""Finds names that are not taken."""

from __future__ import annotations

from collections.abc import Container


class Namer:
    """Hands out `name`, then `name_1`, `name_2` and so on, never one that is in `taken` or was handed out before."""

    def __init__(self, taken: Container[str] = ()) -> None:
        self._taken = taken
        self._counts: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._counts or name in self._taken

    def __call__(self, wanted: str) -> str:
        name, count = wanted, self._counts.get(wanted, 0)
        while name in self:
            count += 1
            name = f"{wanted}_{count}"
        self._counts[name] = 0
        self._counts[wanted] = count
        return name
