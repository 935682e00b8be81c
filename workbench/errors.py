"""Every error that the workbench raises on purpose."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable
from typing import Any


class WorkbenchError(Exception):
    """The base of every error here. Most are also the built-in error that fits."""

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""  # KeyError would put the message in quotes


class UnknownNameError(WorkbenchError, KeyError):
    """No node, tensor, function, op or signature has this name."""


class ArgumentError(WorkbenchError, ValueError):
    """An argument or a feed is not what the call needs."""


class MissingFeedError(ArgumentError):
    """A run needs inputs that were not fed. `inputs` describes each of them."""

    inputs: tuple[str, ...] = ()

    @staticmethod
    def of(inputs: Iterable[str], advice: str = "Pass it as feeds={name: array}.") -> MissingFeedError:
        """The error for these inputs, ending in advice on how to feed them."""
        inputs = tuple(inputs)
        error = MissingFeedError(f"This run needs a feed for {' and for '.join(inputs)}. {advice}")
        error.inputs = inputs
        return error


class GraphError(WorkbenchError, ValueError):
    """A graph is malformed: a dangling input, a duplicate name, an illegal cycle."""


class FileError(WorkbenchError, ValueError):
    """A file cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or folder does not exist."""


class ShapeError(WorkbenchError, ValueError):
    """The shapes that reach a node contradict what its op demands. `node` is that node's name."""

    def __init__(self, message: str, node: str = "") -> None:
        super().__init__(message)
        self.node = node


class UnsupportedOpError(WorkbenchError, NotImplementedError):
    """Something has to run that has no kernel. `ops` names every such op."""

    def __init__(self, message: str, ops: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.ops = tuple(ops)


class ExecutionError(WorkbenchError, RuntimeError):
    """A node failed while running.

    `node` is its name, `stack` the calls that led to it (outermost first), and `iteration` the count of each
    enclosing loop. `trace` is what `Session.trace` had recorded until then.
    """

    def __init__(self, message: str, node: str = "", stack: Iterable[str] = (), iteration: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.node = node
        self.stack = tuple(stack)
        self.iteration = tuple(iteration)
        self.trace: Any = None

    def __str__(self) -> str:
        lines = [super().__str__()]
        if self.stack:
            calls = self.stack if len(self.stack) <= 8 else (*self.stack[:4], "...", *self.stack[-3:])
            lines.append(f"  called through {' > '.join(calls)}")
        if self.iteration:
            lines.append(f"  in iteration {' > '.join(map(str, self.iteration))}")
        return "\n".join(lines)


def did_you_mean(name: str, known: Collection[str]) -> str:
    """A clause that offers the nearest known names, or nothing if none is near."""
    candidates = known
    if len(known) > 2000:  # difflib takes seconds on a large graph, so it gets only names with many pieces in common
        pieces = {name[i : i + 3] for i in range(max(len(name) - 2, 1))}
        candidates = sorted(known, key=lambda k: abs(len(k) - len(name)) - 2 * sum(p in k for p in pieces))[:200]
    near = difflib.get_close_matches(name, candidates, n=3, cutoff=0.6)
    near += [k for k in known if k.lower().endswith(f"/{name.lower()}") or k.lower() == name.lower()][:2]
    return f" (did you mean {' or '.join(map(repr, dict.fromkeys(near)))}?)" if near else ""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Items joined by commas, with a count in place of those past `most`."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def counted(count: int, noun: str) -> str:
    """`1 node`, `2,048 nodes`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
