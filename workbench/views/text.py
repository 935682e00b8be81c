"""Text for pictures. Widths are estimated here, so that a layout does not depend on the fonts installed."""

from __future__ import annotations

import unicodedata
from functools import cache, lru_cache

from workbench.display import printable as printable

_WIDTHS = {  # in ems, for Arial and the fonts that share its metrics
    **dict.fromkeys("ijl'|", 0.24),
    **dict.fromkeys(" ftI.,:;!/\\[]·", 0.29),
    **dict.fromkeys('r-(){}"*', 0.36),
    **dict.fromkeys("cksvxyzJ", 0.51),
    **dict.fromkeys("mwMW%@", 0.88),
    **dict.fromkeys("…→", 1.0),
}


def clipped(text: str, most: int) -> str:
    """Printable text of at most this many characters. The middle goes, since names differ at their ends."""
    if len(text) > 2 * most:
        text = text[:most] + text[-most:]
    text = printable(text)
    if len(text) <= most:
        return text
    head = most // 3
    tail = most - head - 1
    return f"{text[:head]}…{text[-tail:]}"


@lru_cache(maxsize=4096)
def text_width(text: str, size: float, *, bold: bool = False) -> float:
    return sum(map(_character_width, text)) * size * (1.09 if bold else 1.02)


@cache
def _character_width(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    if unicodedata.east_asian_width(character) in "WF":
        return 1.05
    if character.isupper():
        return 0.72
    return 0.57 if character.isascii() else 0.66


def format_seconds(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"
