"""The names of the classes that a model's outputs score."""

from __future__ import annotations

import json
from collections.abc import Sequence

from workbench.analysis.conventions import conventions_of
from workbench.formats.companions import CONFIG, LABELS
from workbench.graph import Graph


def labels_for(graph: Graph, tensor: str, classes: int) -> Sequence[str] | None:
    """For an output of so many classes: from the model's file, or else from a file beside it.

    A list of another length is not used, since there is no telling how it lines up.
    """
    own = conventions_of(graph.context).labels(graph, tensor)
    candidates = [own, *graph.derived(_lists_beside)]
    return next((labels for labels in candidates if labels and len(labels) == classes), None)


def _lists_beside(graph: Graph) -> list[list[str]]:
    files = graph.context.label_files
    return [_in_config(files.get(CONFIG, b"")), _in_lines(files.get(LABELS, b""))]


def _in_config(contents: bytes) -> list[str]:
    """Its `id2label`, as the transformers library writes that."""
    try:
        by_number = json.loads(contents)["id2label"]
        return [str(by_number[str(number)]) for number in range(len(by_number))]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []


def _in_lines(contents: bytes) -> list[str]:
    return [line.strip() for line in contents.decode("utf-8-sig", "replace").rstrip().splitlines()]
