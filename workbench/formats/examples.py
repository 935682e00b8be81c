"""The graphs that ship with the package."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from workbench.errors import UnknownNameError, listing
from workbench.formats.loading import load
from workbench.graph import Array, Graph

FOLDER = Path(__file__).parents[1] / "data"
_FILES = {"digits": "digits.pb", "digits.onnx": "digits.onnx"}


def example(name: str = "digits") -> Graph:
    """A bundled graph. "digits" is a small classifier of handwritten digits, from `image` to `probabilities`.

    "digits.onnx" is the same in ONNX, and takes its images with the channel first.
    """
    graph = load(_file_of(name))
    graph.opened_by = f"wb.example({name!r})"
    return graph


def example_feeds(name: str = "digits") -> dict[str, Array]:
    """Real inputs for a bundled graph. For "digits" they are ten images, of 0 to 9, that it was not trained on."""
    with np.load(_file_of(name).with_name(f"{name}.npz")) as arrays:
        return dict(arrays)


def _file_of(name: str) -> Path:
    if name not in _FILES:
        raise UnknownNameError(f"There is no example {name!r}; there are {listing(map(repr, _FILES))}.")
    return FOLDER / _FILES[name]
