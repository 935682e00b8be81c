"""Writing a graph to a file, all or nothing."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

from workbench.errors import ArgumentError, FileError, listing
from workbench.formats import limits
from workbench.formats.tensorflow.graph_def import write_graph
from workbench.formats.wire import Chunks
from workbench.graph import Graph
from workbench.graph.arrays import format_bytes


def save(graph: Graph, path: str | os.PathLike[str]) -> None:
    """Writes a graph as a GraphDef: binary if `path` ends in `.pb`, text if in `.pbtxt`.

    A failure leaves any old file whole. A GraphDef has no place for the values of variables, so a graph that has
    restored ones is refused: `wb.freeze` it first.
    """
    if not isinstance(graph, Graph):
        hint = " Pass its .graph." if isinstance(getattr(graph, "graph", None), Graph) else ""
        raise ArgumentError(f"save takes a Graph and then a path, not a {type(graph).__name__}.{hint}")
    write_atomically(path, lambda target: _encode(graph, target))


def write_atomically(path: str | os.PathLike[str], content: bytes | Callable[[Path], Chunks]) -> None:
    """Writes a file whole or not at all. `content` is the bytes, or makes them for the path."""
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"save takes a path to write to, not a {type(path).__name__}.")
    target = Path(os.path.expanduser(path))
    try:
        _replace(target, content(target) if callable(content) else [content])
    except FileError as error:
        raise FileError(f"Cannot save {target}: {error}.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        if isinstance(error, FileNotFoundError):
            cause = f"the folder {target.parent} does not exist"
        raise FileError(f"Cannot save {target}: {cause}. Nothing was changed.") from error


def _encode(graph: Graph, target: Path) -> Chunks:
    suffix = target.suffix.lower()
    if suffix not in (".pb", ".pbtxt"):
        raise FileError("the name must end in .pb (binary) or .pbtxt (text)")
    if restored := [name for name in graph.context.variables if name in graph.nodes]:
        raise FileError(
            f"a GraphDef cannot hold the restored values of its variables ({listing(restored, 3)}). "
            "Turn them into constants with wb.freeze(graph), and save that"
        )
    chunks = write_graph(graph)
    if (size := sum(map(len, chunks))) > limits.MESSAGE_BYTES:
        raise FileError(
            f"the graph takes {format_bytes(size)}, and a GraphDef holds at most 2 GiB. Save a part with wb.extract"
        )
    if suffix == ".pb":
        return chunks
    from workbench.formats.tensorflow.text import to_text

    if size > limits.TEXT_BYTES or len(text := to_text(b"".join(chunks), str(target))) > limits.TEXT_BYTES:
        raise FileError(f"the text is past the limit of {format_bytes(limits.TEXT_BYTES)}. Save as .pb")
    return [text]


def _replace(target: Path, chunks: Chunks) -> None:
    """Writes beside the file and renames. A link is written through, and an old file's permissions are kept."""
    real = Path(os.path.realpath(target))
    if real.exists() and not real.is_file():
        raise FileError("it is not a regular file. Choose another name")
    temporary = real.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            temporary.chmod(stat.S_IMODE(real.stat().st_mode))
        os.replace(temporary, real)
    finally:
        temporary.unlink(missing_ok=True)
