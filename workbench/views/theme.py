"""Colours, for still pictures and for the browser alike."""

from __future__ import annotations

from typing import NamedTuple

FONT = "Arial, 'Liberation Sans', Helvetica, sans-serif"


class KindStyle(NamedTuple):
    """How the legend names a kind of op, and the colours of its header."""

    meaning: str
    fill: str
    ink: str = "#14181f"


# The fills are Paul Tol's "light" scheme, which readers with any common colour blindness can tell apart.
KINDS = {
    "end": KindStyle("input, argument, result", "#46536a", "#ffffff"),
    "layer": KindStyle("convolution, product", "#77aadd"),
    "math": KindStyle("elementwise", "#99ddff"),
    "reduce": KindStyle("reduce, pool, normalize", "#44bb99"),
    "array": KindStyle("reshape, slice, other", "#dddddd"),
    "constant": KindStyle("constant", "#eedd88"),
    "state": KindStyle("state, random", "#bbcc33"),
    "control": KindStyle("control flow, call", "#ffaabb"),
    "missing": KindStyle("cannot run", "#ee8866"),
}

_COLOURS = {  # light, dark
    "canvas": ("#fbfcfd", "#15181e"),
    "panel": ("#ffffff", "#1d2129"),
    "card": ("#ffffff", "#262b35"),
    "scope": ("#e9eef6", "#2c3546"),
    "frame": ("#f1f4f9", "#1c212a"),
    "line": ("#dfe3ea", "#333a47"),
    "border": ("#a9b3c2", "#566176"),
    "edge": ("#6b7789", "#8d99ad"),
    "ink": ("#1b2230", "#e6eaf1"),
    "muted": ("#5b6678", "#a2adbf"),
    "accent": ("#0b66c3", "#62aefc"),
    "lit": ("#d98200", "#f5b13d"),
    "unknown": ("#9a5b00", "#f5c26b"),
    "error": ("#cc2f1e", "#ff7b6b"),
    "added": ("#00795c", "#46d3a9"),
    "loop": ("#a23b8f", "#e58fd4"),
}
THEMES = {
    "light": {name: light for name, (light, _) in _COLOURS.items()},
    "dark": {name: dark for name, (_, dark) in _COLOURS.items()},
}
