"""The explorer's JavaScript and style sheet, each as one text, since a widget and a report cannot fetch files."""

from __future__ import annotations

import json
from pathlib import Path

from workbench.views.theme import FONT, KINDS, THEMES

_STATIC = Path(__file__).parents[1] / "static"


def script(entry: str) -> str:
    """A module that holds the sources of all others, runs `entry`, and has the same default export."""
    sources = {path.name: path.read_text(encoding="utf-8") for path in sorted(_STATIC.glob("*.js"))}
    loader = sources.pop("loader.js")
    table = json.dumps(sources).replace("<", "\\u003c")  # so that nothing in it can end a script element
    return f"{loader}\nexport default (await load({table}, {json.dumps(entry)})).default;\n"


def stylesheet() -> str:
    """The style sheet, after the colours that it shares with the still pictures."""
    rules = [
        f".wb {{ {_properties('light')} --font: {FONT}; }}",
        f'.wb[data-theme="dark"] {{ {_properties("dark")} }}',
    ]
    for kind, style in KINDS.items():
        rules.append(f".wb .kind-{kind} {{ --kind: {style.fill}; --kind-ink: {style.ink}; }}")
    for name in ("chrome.css", "panel.css", "canvas.css"):
        rules.append((_STATIC / name).read_text(encoding="utf-8"))
    return "\n".join(rules)


def _properties(theme: str) -> str:
    colours = " ".join(f"--{name}: {colour};" for name, colour in THEMES[theme].items())
    return f"{colours} color-scheme: {theme};"
