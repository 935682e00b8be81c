"""Regular expressions in RE2's syntax, which match in linear time."""

from __future__ import annotations

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=32)
def compiled(pattern: bytes) -> Any:
    """The expression, for UTF-8 bytes. Raises ValueError if it is not valid."""
    import re2  # few graphs need it

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"the pattern {pattern[:80]!r} is not valid in RE2's syntax: {reason[:160]}") from None
