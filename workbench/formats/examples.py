"""The graphs that ship with the package."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from workbench.errors import UnknownNameError, listing
from workbench.formats.loading import load
from workbench.graph import Array, Graph

FOLDER = Path(__file__).parents[1] / "data"


def example(name: str = "digits") -> Graph:
    """A bundled graph. "digits" is a small classifier of handwritten digits, from `image` to `probabilities`."""
    known = sorted(path.stem for path in FOLDER.glob("*.pb"))
    if name not in known:
        raise UnknownNameError(f"There is no example {name!r}; there is {listing(map(repr, known))}.")
    graph = load(FOLDER / f"{name}.pb")
    graph.opened_by = f"wb.example({name!r})"
    return graph


def example_feeds(name: str = "digits") -> dict[str, Array]:
    """Real inputs for a bundled graph. For "digits" they are ten images, of 0 to 9, that it was not trained on."""
    example(name)
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return dict(arrays)
