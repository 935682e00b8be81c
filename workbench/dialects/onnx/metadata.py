"""What a model's metadata says of its pictures, by the keys of ONNX's standard, and of its sounds."""

from __future__ import annotations

import re

from onnx import ModelProto

from workbench.analysis.conventions import MediaMetadata
from workbench.graph import Graph

_RANGES = {
    "nominalrange_0_255": (0, 255),
    "normalized_0_1": (0, 1),
    "normalized_1_1": (-1, 1),
    "nominalrange_16_235": (16, 235),
}


def media_metadata(graph: Graph, tensor: str) -> MediaMetadata:
    """The standard ignores the case of these keys and values. It has no key for a rate, so that one is a custom."""
    context = graph.context
    entries = ModelProto.FromString(context.extra.model).metadata_props if context.extra else ()
    stated = {str(entry.key).lower(): str(entry.value).lower() for entry in entries}
    rate = stated.get("sample_rate", "")
    return MediaMetadata(
        pixel_range=_RANGES.get(stated.get("image.nominalpixelrange", "")),
        is_bgr=stated.get("image.bitmappixelformat", "").startswith("bgr"),
        is_linear=stated.get("image.colorspacegamma") == "linear",
        rate=int(rate) if re.fullmatch(r"[1-9][0-9]{2,5}", rate) else None,
    )
