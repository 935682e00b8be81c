"""The graphs that ship with the package."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from workbench.errors import UnknownNameError, listing
from workbench.formats.loading import load
from workbench.graph import Array, Graph

FOLDER = Path(__file__).parents[1] / "data"
_MODELS = ("digits", "digits.onnx", "digits.tflite", "digits_int8.tflite")


def example(name: str = "digits") -> Graph:
    """A bundled graph. "digits" is a small classifier of handwritten digits, from `image` to `probabilities`.

    "digits.onnx" is the same in ONNX, and takes its images with the channel first. "digits.tflite" and
    "digits_int8.tflite" are the same in TensorFlow Lite, in float and quantized.
    """
    _check(name)
    graph = load(FOLDER / (name if "." in name else f"{name}.pb"))
    graph.opened_by = f"wb.example({name!r})"
    return graph


def example_feeds(name: str = "digits") -> dict[str, Array]:
    """Real inputs for a bundled graph. For "digits" they are ten images, of 0 to 9, that it was not trained on."""
    _check(name)
    with np.load(FOLDER / "digits.npz") as arrays:
        images = arrays["image"]
    return {"image": images.transpose(0, 3, 1, 2) if name.endswith(".onnx") else images}


def _check(name: str) -> None:
    if name not in _MODELS:
        raise UnknownNameError(f"There is no example {name!r}; there are {listing(map(repr, _MODELS))}.")
