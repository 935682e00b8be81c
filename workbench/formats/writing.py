"""The one way in which a file is written: whole or not at all, and never at the cost of a model."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from workbench.errors import ArgumentError, FileError
from workbench.formats.format import Holds, format_of, formats
from workbench.formats.hub_cache import is_blob
from workbench.formats.occupants import occupant
from workbench.formats.replacing import NewFile, Permissions, replace_file
from workbench.formats.wire import Chunks
from workbench.graph import Graph
from workbench.graph.dialects import dialect_names

FilePath: TypeAlias = str | os.PathLike[str]
Use: TypeAlias = tuple[str, FilePath]
"""A file that one call reads or writes, after the option that names it: `("--feed", "images.npy")`."""

ANYONE_MAY_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class Saved(NamedTuple):
    """What a save did. `print` gives it in words."""

    written: tuple[Path, ...]
    """Every file that it wrote."""
    left: tuple[Path, ...] = ()
    """The external data of the model that it replaced. Other models may name those files, so they stay."""

    def __str__(self) -> str:
        lines = [f"Saved {path}" for path in self.written]
        lines += [f"Left {path}, the old model's data. Delete it if no other model needs it." for path in self.left]
        return "\n".join(lines)


def write_file(path: FilePath, content: bytes | Callable[[Path], Chunks]) -> None:
    """Writes a file whole or not at all. `content` is the bytes, or makes them once the path has been checked."""
    target = check_destination(path)
    with failure_reported(target):
        chunks: Chunks = content(target) if callable(content) else [content]
        real = Path(os.path.realpath(target))
        replace_file(NewFile(real, chunks, Permissions.of(real) if real.exists() else None))


def write_graph(path: FilePath, graph: Graph) -> Saved:
    """Writes a graph's file, and the files of its weights, whole or not at all."""
    kind = format_of(graph.context.dialect)
    target = check_destination(path, is_graph=True, dialect=graph.context.dialect)
    with failure_reported(target):
        real = Path(os.path.realpath(target))
        old_data = kind.data_files(target) if real.exists() else []
        chunks, data = kind.encode(graph, target)
        own = Permissions.of(real, () if data else old_data) if real.exists() else None
        for_data = Permissions.of(old_data[0], old_data) if old_data else own
        companions = [NewFile(place, content, for_data) for place, content in data.items()]
        replace_file(NewFile(real, chunks, own), companions, graph.check_mapped_files)
    return Saved((real if target.is_symlink() else target, *data), tuple(old_data))


def path_to_write(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"save takes a path to write to, not a {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def check_destination(path: FilePath, *, is_graph: bool = False, dialect: str | None = None) -> Path:
    """The path, if a file may be written there. Only a graph of the same format may replace a model's file."""
    target = path_to_write(path)
    with failure_reported(target):
        saved_as = _dialect_by_suffix(target, dialect) if is_graph else None
        with contextlib.suppress(FileNotFoundError):
            _check_old_file(target, saved_as)
        check_parent(target)
    return target


def check_parent(target: Path) -> None:
    """Refuses a path in whose folder nothing can be made."""
    folder = Path(os.path.realpath(target)).parent
    if not folder.is_dir():
        raise FileError(f"the folder {folder} does not exist. Make it first")
    if not os.access(folder, os.W_OK):
        raise FileError(f"the folder {folder} is read-only. Choose another")


def refuse_blob(path: Path) -> None:
    """Refuses a path that leads into a hub's cache, where other revisions and models may share the file."""
    if is_blob(path):
        raise FileError("it belongs to a Hugging Face cache, whose files must not change. Choose another name")


def check_apart(written: Sequence[Use], read: Sequence[Use]) -> None:
    """Refuses a call that would write twice to one file, or to one that it reads."""
    for position, (option, path) in enumerate(written):
        for other_option, other in (*read, *written[:position]):
            if _is_same_file(path, other):
                raise FileError(f"Cannot save {path}: {option} and {other_option} name one file. Choose another name.")


def _is_same_file(first: FilePath, second: FilePath) -> bool:
    first, second = (os.path.realpath(os.path.expanduser(path)) for path in (first, second))
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return first == second


def _dialect_by_suffix(target: Path, wanted: str | None) -> str:
    """The dialect that is saved under such a name, which must be `wanted` if that is given."""
    found = next((name for name in dialect_names() if target.suffix.lower() in dict(format_of(name).suffixes)), None)
    if found is not None and wanted in (None, found):
        return found
    allowed = [format_of(wanted)] if wanted else list(formats())
    choices = " or ".join(f"{suffix} ({encoding})" for each in allowed for suffix, encoding in each.suffixes)
    folders = "".join(f', unless the format is "{each.folder_format}"' for each in allowed if each.folder_format)
    cause = f"this is {allowed[0].noun}, and nothing is converted to {format_of(found).noun}, so " if found else ""
    raise FileError(f"{cause}the name must end in {choices}{folders}")


def _check_old_file(target: Path, saved_as: str | None) -> None:
    mode = target.stat().st_mode
    if not stat.S_ISREG(mode):
        raise FileError("it is not a regular file. Choose another name")
    refuse_blob(target)
    held = occupant(target)
    if held is not None and not (saved_as and held.holds is Holds.GRAPH and held.dialect in (None, saved_as)):
        raise FileError(f"it is {held.description}, which would be lost. Choose another name, or delete it first")
    if not mode & ANYONE_MAY_WRITE:
        raise FileError("it is read-only. Choose another name, or make it writable")
    os.close(os.open(target, os.O_WRONLY))  # renaming over a file does not ask whether this user may write to it


@contextlib.contextmanager
def failure_reported(target: Path) -> Iterator[None]:
    """Puts the path before the cause of whatever goes wrong in saving."""
    try:
        yield
    except FileError as error:
        raise FileError(f"Cannot save {target}: {error}.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FileError(f"Cannot save {target}: {cause}. Nothing was changed.") from error
