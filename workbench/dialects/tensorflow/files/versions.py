"""A file's own word on which readers may read it."""

from __future__ import annotations

from typing import Any

CHECKPOINT_VERSION = 1
"""Both formats of checkpoint are still at their first version."""


def version_fault(versions: Any, reader: int) -> str | None:
    """Why a reader of this version must refuse a file with this VersionDef, as a clause; None if it need not."""
    if versions.min_consumer > reader:
        return f"needs a reader of version {versions.min_consumer} or later (min_consumer), and this one is {reader}"
    if reader in versions.bad_consumers:
        return f"rules out readers of version {reader} (bad_consumers), which this one is"
    if versions.producer < 0:
        return f"has the producer version {versions.producer}, and the lowest is 0"
    return None
