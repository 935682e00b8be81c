"""Regular expressions. Graphs hold RE2's syntax, which is rewritten for Python's engine."""

from __future__ import annotations

import re
import sys
import unicodedata
from functools import cache, lru_cache
from itertools import groupby

import numpy as np

from workbench.graph import Array
from workbench.ops.base import Value
from workbench.ops.families.common import SameShape
from workbench.ops.families.strings import encoded, mapped
from workbench.ops.registry import op

_TOKEN = re.compile(r"\\Q.*?(?:\\E|\Z)|\\[pPx]\{[^}]*\}|\\[pP]\w|\\.|\[:\w+:\]|\[\^?\]?|.", re.DOTALL)
_POSIX = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\t-\r ",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9A-Fa-f",
}


@cache
def _category(name: str, wanted: bool) -> str:
    """The ranges of code points that are in a Unicode category, or those that are not."""
    runs = groupby(range(sys.maxunicode + 1), lambda point: unicodedata.category(chr(point)).startswith(name))
    spans = [(inside, list(points)) for inside, points in runs]
    if len(spans) == 1:
        raise re.error(f"\\p{{{name}}} is not supported")
    return "".join(f"\\U{points[0]:08x}-\\U{points[-1]:08x}" for inside, points in spans if inside == wanted)


def _translated(token: str, in_class: bool, multiline: bool) -> str:
    if token.startswith(("\\p", "\\P")):
        ranges = _category(token[2:].strip("{}"), token[1] == "p")
        return ranges if in_class else f"[{ranges}]"
    if token.startswith("\\x{"):
        return f"\\U{token[3:-1]:0>8}"
    if token.startswith("\\Q"):
        return re.escape(token[2:].removesuffix("\\E"))
    if in_class:
        return _POSIX.get(token[2:-2]) or (re.escape(token[0]) + token[1:] if token[0] in "[&~|" else token)
    return r"\Z" if token == r"\z" or (token == "$" and not multiline) else token


@lru_cache(maxsize=256)
def _compiled(pattern: bytes) -> re.Pattern[str]:
    text, parts, in_class = _decoded(pattern), [], False
    multiline = bool(re.search(r"\(\?[a-zA-Z]*m", text))
    try:
        for token in _TOKEN.findall(text):
            parts.append(_translated(token, in_class, multiline))
            in_class = (
                not token.endswith("]") or token[0] == "\\" or token[:2] == "[:"
                if in_class
                else token[0] == "[" and token[:2] != "[:"
            )
        return re.compile("".join(parts), re.ASCII)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"the pattern {text[:80]!r} cannot be used: {error}") from None


def _decoded(value: bytes) -> str:
    return value.decode("utf-8", "surrogateescape")


class _Matches(SameShape):
    fresh = True

    def argument(self, name: str, given: tuple[Array, ...], index: int) -> bytes:
        """An input of the dynamic op, or the attribute of the static one."""
        return bytes(given[index].item()) if given else encoded(self.attrs[name])

    def cost(self, x: Array, *given: Array) -> int:
        """Python's engine backtracks, so this is a worst case, which keeps a hostile pattern from being folded."""
        pattern = self.argument("pattern", given, 0)
        longest, repeats = max(map(len, x.flat), default=0) + 2, len(re.findall(rb"[*+{]", pattern))
        choices = pattern.count(b"|") + pattern.count(b"?")
        if re.search(rb"\)[*+{]", pattern):
            choices += longest
        return int(x.size * longest ** min(repeats + 1, 64) * 2 ** min(choices, 64))


@op("RegexFullMatch", "StaticRegexFullMatch")
class RegexFullMatch(_Matches):
    def run(self, x: Array, *given: Array) -> Value:
        pattern = _compiled(self.argument("pattern", given, 0))
        return mapped(lambda value: bool(pattern.fullmatch(_decoded(value))), x, dtype=np.bool_)


@op("RegexReplace", "StaticRegexReplace")
class RegexReplace(_Matches):
    replace_global: bool

    def run(self, x: Array, *given: Array) -> Value:
        pattern, rewrite = _compiled(self.argument("pattern", given, 0)), _decoded(self.argument("rewrite", given, 1))
        pieces = re.split(r"\\([\d\\])", rewrite)  # text and references, by turns

        def replace(value: bytes) -> bytes:
            previous_end = -1

            def expand(match: re.Match[str]) -> str:
                nonlocal previous_end
                if match.end() == previous_end:  # RE2 finds no empty match right after another match
                    return ""
                previous_end = match.end()
                return "".join(match[int(p)] or "" if i % 2 and p != "\\" else p for i, p in enumerate(pieces))

            return encoded(pattern.sub(expand, _decoded(value), 0 if self.replace_global else 1))

        return mapped(replace, x)
