"""The files that a command writes."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from workbench.cli.values import feed_source
from workbench.formats import save
from workbench.formats.saving import check_saving
from workbench.formats.writing import Saved, check_apart, check_destination
from workbench.graph import Graph


def check_outputs(args: Namespace, outputs: Mapping[str, str | None], *, is_graph: bool = False) -> None:
    """Refuses, before any work is done, the paths (by flag) that cannot be written or at which a file would be lost."""
    written = [(flag, path) for flag, path in outputs.items() if path is not None]
    for _, path in written:
        if is_graph:
            check_saving(path, args.format)
        else:
            check_destination(path)
    read = [("--feed", feed_source(text)[1]) for text in getattr(args, "feed", ())]
    if args.file is not None and not is_graph:
        read.append(("FILE", args.file))
    if getattr(args, "second", None) is not None:
        read.append(("the second model", args.second))
    if args.checkpoint is not None and not is_graph:
        read.append(("--checkpoint", args.checkpoint))
    check_apart(written, read)


def save_model(graph: Graph, args: Namespace) -> Saved:
    """Saves a graph as -o and --format ask."""
    return save(graph, args.output, format=args.format, shapes=getattr(args, "write_shapes", False))


def saved_json(saved: Saved) -> dict[str, Any]:
    return {"written": list(map(str, saved.written)), "left": list(map(str, saved.left))}
