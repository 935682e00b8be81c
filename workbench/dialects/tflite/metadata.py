"""What a model's TFLITE_METADATA says of its pictures, sounds and labels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.analysis.conventions import MediaMetadata
from workbench.dialects.tflite.files.remainders import original_position, remainder_of
from workbench.formats.flat import Fields, Reader, Schema
from workbench.formats.wire import DamagedError
from workbench.graph import Graph

DESCRIPTION = "TFLITE_METADATA"
_LABELS_OF_AN_AXIS = 2  # among the types of an associated file
_TEXTS = [["name", "string"], ["description", "string"]]
SCHEMA = Schema(  # the first fields of the tables that matter here, as in the metadata schema 1.3
    enums={},
    unions={"Properties": ["Other", "Other", "Other", "Audio"], "Step": ["Normalization"]},
    tables={
        "Model": [*_TEXTS, ["version", "string"], ["subgraphs", "[Subgraph]"]],
        "Subgraph": [*_TEXTS, ["inputs", "[Tensor]"], ["outputs", "[Tensor]"]],
        "Tensor": [
            *_TEXTS,
            ["axes", "[string]"],
            ["content", "Content"],
            ["steps", "[Unit]"],
            ["statistics", "Other"],
            ["files", "[File]"],
        ],
        "Content": [["properties", "Properties"]],
        "Audio": [["rate", "uint"]],
        "Unit": [["step", "Step"]],
        "Normalization": [["mean", "[float]"], ["deviation", "[float]"]],
        "File": [*_TEXTS, ["type", "byte"]],
        "Other": [],
    },
)


def _described(graph: Graph, tensor: str, *, is_output: bool) -> Fields:
    """The entry for an input or an output; nothing if the metadata has none, or is damaged."""
    data = dict(remainder_of(graph).metadata).get(DESCRIPTION)
    position = original_position(graph, tensor, is_output=is_output)
    if data is None or position is None:
        return {}
    try:
        subgraph = Reader(SCHEMA, data).root("Model")["subgraphs"][0]
        found: Fields = subgraph["outputs" if is_output else "inputs"][position]
    except (DamagedError, LookupError):
        return {}
    return found


def media_metadata(graph: Graph, tensor: str) -> MediaMetadata:
    described = _described(graph, tensor, is_output=False)
    _, properties = described.get("content", {}).get("properties", ("", {}))
    found = MediaMetadata(rate=properties.get("rate"))
    for _, step in (unit["step"] for unit in described.get("steps", []) if "step" in unit):
        mean, deviation = (np.asarray(step.get(part, ()), float).tolist() for part in ("mean", "deviation"))
        found = found._replace(normalization=(mean, deviation))
    return found


def labels(graph: Graph, tensor: str) -> Sequence[str] | None:
    files = remainder_of(graph).appended
    for file in _described(graph, tensor, is_output=True).get("files", []):
        if file.get("type") == _LABELS_OF_AN_AXIS and file.get("name") in files:
            return files[file["name"]].decode("utf-8-sig", "replace").splitlines()
    return None
