"""What a preprocessor_config.json, as the transformers library writes it, says of a model's pictures or sounds."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from workbench.feeds.pixels import Pixels

_FOLLOWED = {"do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_flip_channel_order", "do_convert_rgb"}
_FOR_LABELS = {"do_reduce_labels", "do_convert_annotations"}
_OTHER_STEPS = re.compile(r"do_\w+|keep_aspect_ratio|rescale_offset|include_top|size_divis\w+|ensure_multiple_of")
# In an older file the size is one number, which the class takes for a square or else for the shorter side.
_BY_SHORTER_SIDE = re.compile(r"Bit|(Chinese)?CLIP|ConvNext|Levit|Mobile|PoolFormer|\w*Detr|Yolos")
_WHOLE_FROM = 384  # ConvNext crops only pictures that are to be smaller than this
_BILINEAR = 2


class Resizing(NamedTuple):
    """A picture gets a `size`, or keeps its proportions with a `shorter` side. Then its middle is cut to `crop`.

    Sizes are width and height, and `filter` is Pillow's number for a way of resampling.
    """

    size: tuple[int, int] | None = None
    shorter: int | None = None
    longest: int | None = None
    crop: tuple[int, int] | None = None
    filter: int = _BILINEAR

    def size_for(self, width: int, height: int) -> tuple[int, int]:
        """The size of such a picture before it is cropped."""
        if self.shorter is None:
            return self.size or (width, height)
        short, long = sorted((width, height))
        wanted: float = self.shorter
        if self.longest is not None and wanted * long / short > self.longest:
            wanted = self.longest * short / long
        new_short = max(round(wanted), 1)
        new_long = int(wanted * long / short)
        return (new_short, new_long) if width <= height else (new_long, new_short)


class Preprocessor:
    """The settings in one file. Asking for any that cannot be followed raises ValueError, with a clause."""

    def __init__(self, contents: bytes) -> None:
        try:
            settings = json.loads(contents or b"{}")
        except (ValueError, RecursionError) as error:
            raise ValueError(f"it is no valid JSON ({error})") from None
        if not isinstance(settings, dict):
            raise ValueError("it holds no settings by name")
        self._settings: Mapping[str, Any] = {key: value for key, value in settings.items() if value is not None}
        self._kind = str(settings.get("image_processor_type") or settings.get("feature_extractor_type"))

    @property
    def is_for_pictures(self) -> bool:
        return not self._settings.keys().isdisjoint({"image_mean", "do_rescale", "rescale_factor", "do_resize", "size"})

    def check_picture_steps(self) -> None:
        """Refuses a file that asks for more than resizing, cropping and scaling."""
        known = _FOLLOWED | _FOR_LABELS | ({"do_pad"} if self._pads_only_batches else set())
        for key, value in self._settings.items():
            if value and key not in known and _OTHER_STEPS.fullmatch(key):
                raise ValueError(f"it asks for {key}, which the workbench does not do")

    @property
    def _pads_only_batches(self) -> bool:
        return bool(re.match(r"\w*Detr|Yolos", self._kind)) and "pad_size" not in self._settings

    @property
    def pixels(self) -> Pixels:
        settings = self._settings
        factor = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
        if not isinstance(factor, int | float) or not factor > 0:
            raise ValueError(f"its rescale_factor is {factor!r}")
        if not settings.get("do_normalize", "image_mean" in settings):
            return Pixels.between(0, 255 * factor)
        try:
            return Pixels.normalized(settings["image_mean"], settings["image_std"], factor=factor)
        except (KeyError, TypeError, ValueError):
            raise ValueError("it has no valid image_mean and image_std") from None

    @property
    def is_bgr(self) -> bool:
        return bool(self._settings.get("do_flip_channel_order"))

    @property
    def resizing(self) -> Resizing:
        settings = self._settings
        resizing = self._before_cropping() if settings.get("do_resize", "size" in settings) else Resizing()
        if settings.get("do_center_crop") and (resizing.crop is None or "crop_size" in settings):
            resizing = resizing._replace(crop=_width_and_height(settings.get("crop_size"), "crop_size"))
        if settings.get("resample", _BILINEAR) not in range(6):
            raise ValueError(f"its resample is {settings['resample']!r}")
        return resizing._replace(filter=int(settings.get("resample", _BILINEAR)))

    def _before_cropping(self) -> Resizing:
        settings = self._settings
        size = settings.get("size")
        share = self._share_kept
        if isinstance(size, int) and (share < 1 or _BY_SHORTER_SIDE.match(self._kind)):
            size = {"shortest_edge": size, "longest_edge": settings.get("max_size")}
        if not (isinstance(size, dict) and size.get("shortest_edge")):
            width, height = _width_and_height(size, "size")
            return Resizing(size=(int(width / share), int(height / share)))
        side = _count(size["shortest_edge"], "size")
        if self._kind.startswith("ConvNext") and side >= _WHOLE_FROM:
            return Resizing(size=(side, side))
        if share < 1:
            return Resizing(shorter=int(side / share), crop=(side, side))
        longest = size.get("longest_edge")
        return Resizing(shorter=side, longest=None if longest is None else _count(longest, "size"))

    @property
    def _share_kept(self) -> float:
        """How much of the shorter side the crop keeps."""
        share = self._settings.get("crop_pct", 224 / 256 if self._kind.startswith(("ConvNext", "Levit")) else 1)
        if not isinstance(share, int | float) or not 0.01 < share <= 1:
            raise ValueError(f"its crop_pct is {share!r}")
        return share

    @property
    def rate(self) -> int | None:
        rate = self._settings.get("sampling_rate")
        return None if rate is None else _count(rate, "sampling_rate")

    @property
    def makes_spectrograms(self) -> bool:
        return "sampling_rate" in self._settings and any(
            self._settings.get(key, 1) != 1 for key in ("feature_size", "num_mel_bins")
        )

    @property
    def normalizes_sound(self) -> bool:
        return "sampling_rate" in self._settings and bool(self._settings.get("do_normalize"))


def _count(value: Any, key: str) -> int:
    if not isinstance(value, int) or not 0 < value < 1 << 20:
        raise ValueError(f"its {key} has {value!r} where a whole number above 0 belongs")
    return value


def _width_and_height(size: Any, key: str) -> tuple[int, int]:
    match size:
        case {"height": height, "width": width} | [height, width]:
            return _count(width, key), _count(height, key)
    return _count(size, key), _count(size, key)
