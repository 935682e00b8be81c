"""Colours, for still pictures and for the browser alike."""

from __future__ import annotations

from typing import NamedTuple

FONT = "Arial, 'Liberation Sans', Helvetica, sans-serif"


class Kind(NamedTuple):
    meaning: str
    fill: str
    ink: str = "#14181f"


# The fills are Paul Tol's "light" scheme, which readers with any common colour blindness can tell apart.
KINDS = {
    "end": Kind("input, argument, result", "#46536a", "#ffffff"),
    "layer": Kind("convolution, product", "#77aadd"),
    "math": Kind("elementwise", "#99ddff"),
    "reduce": Kind("reduce, pool, normalize", "#44bb99"),
    "array": Kind("reshape, slice, other", "#dddddd"),
    "constant": Kind("constant", "#eedd88"),
    "state": Kind("state, random", "#bbcc33"),
    "control": Kind("control flow, call", "#ffaabb"),
    "missing": Kind("cannot run", "#ee8866"),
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
THEMES = {theme: {name: pair[side] for name, pair in _COLOURS.items()} for side, theme in enumerate(("light", "dark"))}
