"""What a model says of the pictures and sounds that it takes: in its metadata, beside its file, or by what it does."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field, replace

import numpy as np

from workbench.analysis.conventions import conventions_of
from workbench.feeds.pixels import RANGES, Pixels
from workbench.feeds.preprocessor import Preprocessor, Resizing
from workbench.feeds.rescaling import rescalings
from workbench.formats.companions import PREPROCESSOR
from workbench.graph import Graph, node_name
from workbench.ops import Binder, dialect_of

_METADATA = "its metadata"


@dataclass(frozen=True)
class PicturePreparation:
    """How an input takes a picture. `source` says where `pixels` is from, or else why they are not known."""

    pixels: Pixels | None = None
    source: str = "the model does not say"
    resizing: Resizing = field(default_factory=Resizing)
    is_bgr: bool = False
    is_linear: bool = False
    has_channels_first: bool = False


@dataclass(frozen=True)
class SoundPreparation:
    """How an input takes a sound. `source` says where `rate` is from, or else why it is not known."""

    rate: int | None = None
    source: str = "the model does not say"
    normalizes: bool = False


def picture_preparation(graph: Graph, tensor: str) -> PicturePreparation:
    """The metadata counts most. A preprocessor that contradicts the graph's own arithmetic leaves the range open."""
    found = PicturePreparation(has_channels_first=dialect_of(graph.context).has_channels_first)
    if tensor not in graph.inputs.values():
        return found
    found = _with_preprocessor(found, graph)
    stated = conventions_of(graph.context).metadata(graph, tensor)
    found = replace(found, is_bgr=found.is_bgr or stated.is_bgr, is_linear=stated.is_linear)
    if stated.pixel_range is not None:
        return replace(found, pixels=Pixels.between(*stated.pixel_range), source=_METADATA)
    if stated.normalization is not None:
        with contextlib.suppress(ValueError):  # numbers that mean nothing say nothing
            return replace(found, pixels=Pixels.normalized(*stated.normalization, factor=1), source=_METADATA)
    rescaling = graph.derived(rescalings).get(tensor)
    if rescaling is None:
        return found if found.pixels else _with_the_range_of_codes(found, graph, tensor)
    found = replace(found, is_bgr=found.is_bgr or rescaling.is_bgr)
    if found.pixels is not None and not found.pixels.is_near(rescaling.pixels):
        doubt = f"its {PREPROCESSOR} says {found.pixels.name}, but it scales them itself from {rescaling.pixels.name}"
        return replace(found, pixels=None, source=doubt)
    return replace(found, pixels=rescaling.pixels, source="its own rescaling")


def _with_the_range_of_codes(found: PicturePreparation, graph: Graph, tensor: str) -> PicturePreparation:
    """A quantized input's codes span the pixels that it was calibrated on, which may be a usual range."""
    dtype, quantization = Binder.of(graph)(graph.nodes[node_name(tensor)]).type_of_output(0)
    if dtype is None or quantization is None or quantization.axis is not None or quantization.scales[0] <= 0:
        return found
    span = Pixels.between(*quantization.real(np.array(dtype.limits)).tolist())
    usual = next((each for each in RANGES if each.is_near(span)), None) if dtype.bits == 8 else None
    return found if usual is None else replace(found, pixels=usual, source="its quantization")


def _with_preprocessor(found: PicturePreparation, graph: Graph) -> PicturePreparation:
    try:
        preprocessor = Preprocessor(graph.context.preprocessor)
        if not preprocessor.is_for_pictures:
            return found
        preprocessor.check_picture_steps()
        return PicturePreparation(
            pixels=preprocessor.pixels,
            source=f"its {PREPROCESSOR}",
            resizing=preprocessor.resizing,
            is_bgr=preprocessor.is_bgr,
            has_channels_first=True,
        )
    except ValueError as error:
        return replace(found, source=_not_followed(error))


def sound_preparation(graph: Graph, tensor: str) -> SoundPreparation:
    """Raises ValueError, with a clause, for a model that takes no samples of sound."""
    if tensor not in graph.inputs.values():
        return SoundPreparation()
    try:
        preprocessor = Preprocessor(graph.context.preprocessor)
        found = SoundPreparation(normalizes=preprocessor.normalizes_sound)
        if preprocessor.rate is not None:
            found = replace(found, rate=preprocessor.rate, source=f"its {PREPROCESSOR}")
    except ValueError as error:
        found = SoundPreparation(source=_not_followed(error))
    else:
        if preprocessor.makes_spectrograms:
            raise ValueError(f"by its {PREPROCESSOR} the model takes a spectrogram, which the workbench does not make")
    rate = conventions_of(graph.context).metadata(graph, tensor).rate
    return found if rate is None else replace(found, rate=rate, source=_METADATA)


def _not_followed(error: ValueError) -> str:
    return f"its {PREPROCESSOR} cannot be followed: {error}"
