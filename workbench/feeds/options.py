"""How each front end spells the options that a message about feeds points to."""

from __future__ import annotations

from dataclasses import dataclass

from workbench.errors import ArgumentError


@dataclass(frozen=True)
class FeedOptions:
    """The options by which a user gives a shape, a feed, the range of pixels and a rate, as that user types them."""

    shape: str
    feed: str
    pixels: str
    rate: str


IN_PYTHON = FeedOptions("input_shapes=", "feeds=", "wb.picture(path, pixels=...)", "wb.sound(path, rate=...)")


class MissingSettingError(ArgumentError):
    """Neither the user nor the model says the range of a picture's pixels, or the rate of a sound."""
