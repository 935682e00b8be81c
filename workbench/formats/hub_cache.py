"""The layout of a Hugging Face cache.

A model's file is reached by one link or by two:

    CACHE/models--OWNER--NAME/snapshots/COMMIT/FILE    a link to
    CACHE/models--OWNER--NAME/blobs/ETAG               a file, or a link to
    CACHE/blobs/XX/HASH                                a file that repositories share
"""

from __future__ import annotations

import os
from pathlib import Path

_SHARED_MARK = ".huggingface-shared-blobs"


def leads_to_own_blob(link: Path) -> bool:
    """Whether a path is a snapshot's link to a blob of the same repository, which leads nowhere else."""
    if not link.is_symlink():
        return False
    folder = Path(os.path.realpath(link.parent))
    blob = folder / link.readlink()
    blobs = Path(os.path.realpath(blob.parent))
    repository = blobs.parent
    if blobs.name != "blobs" or not folder.parent.is_relative_to(repository / "snapshots"):
        return False
    real = Path(os.path.realpath(blob))
    return real.parent == blobs or (_is_shared_blob(real) and real.parents[2] == repository.parent)


def is_blob(path: Path) -> bool:
    """Whether a path leads to a file that a cache knows by its hash, so that it must never change."""
    real = Path(os.path.realpath(path))
    return _is_shared_blob(real) or (real.parent.name == "blobs" and (real.parent.parent / "snapshots").is_dir())


def main_snapshot(repository: Path) -> Path | None:
    """The snapshot of the main branch, if this is a repository's folder."""
    branch = repository / "refs" / "main"
    if not (branch.is_file() and (repository / "snapshots").is_dir()):
        return None
    commit = branch.read_bytes().strip()
    return next((each for each in (repository / "snapshots").iterdir() if os.fsencode(each.name) == commit), None)


def _is_shared_blob(real: Path) -> bool:
    store = real.parent.parent
    return store.name == "blobs" and (store / _SHARED_MARK).is_file()
