"""Many sets of feeds: a list, or the files in a folder. Each is read only when its turn comes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from workbench.errors import ArgumentError, FileError
from workbench.feeds.files import FeedSource


class Samples:
    """`items` has what stands for each sample, and `read` makes feeds of one."""

    def __init__(self, items: Sequence[Any], read: Callable[[Any], FeedSource] = lambda item: item) -> None:
        if not len(items):
            raise ArgumentError("The list of samples is empty. Give at least one set of feeds.")
        self._items = items
        self._read = read

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, number: int) -> FeedSource:
        return self._read(self._items[number])

    def label(self, number: int) -> str:
        """What a message calls a sample."""
        item = self._items[number]
        return f"sample {number} ({item})" if isinstance(item, str | os.PathLike) else f"sample {number}"


SampleSource: TypeAlias = FeedSource | Iterable[FeedSource] | Samples
"""One set of feeds, several, or a folder with a file for each."""


def files_in(folder: str | os.PathLike[str]) -> list[Path]:
    """The files of a folder in the order of their names, without hidden ones."""
    try:
        files = [path for path in Path(folder).expanduser().iterdir() if path.is_file()]
    except OSError as error:
        raise FileError(f"Cannot read the folder {folder}: {error.strerror}.") from None
    files = sorted(path for path in files if not path.name.startswith("."))
    if not files:
        raise FileError(f"The folder {folder} has no files. Give one with a file for each sample.")
    return files


def is_folder(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isdir(os.path.expanduser(source))


def as_samples(source: Any) -> Samples | None:
    """None for what is only one set of feeds."""
    if isinstance(source, Samples):
        return source
    if is_folder(source):
        return Samples(files_in(source))
    if isinstance(source, Mapping | str | bytes | np.ndarray) or not isinstance(source, Iterable):
        return None
    return Samples(source if isinstance(source, Sequence) else list(source))
