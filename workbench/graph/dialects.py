"""Finds the code of a graph's dialect: the ops, files and rewrites of one format, such as TensorFlow's.

Each dialect is a folder under `workbench/dialects`. No other package imports one. Each layer states what it needs as
a protocol, and asks here for that part by the name in the graph's context.
"""

from __future__ import annotations

import importlib.util
import pkgutil
from collections.abc import Collection, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from workbench.graph.node import Node

DEFAULT_DIALECT = "tensorflow"
_PACKAGE = "workbench.dialects"


class Vocabulary(Protocol):
    """The little that a graph itself must know of its ops."""

    current_version: int
    """The version of the format that a new graph carries."""

    @property
    def input_ops(self) -> Collection[str]:
        """The ops that stand for a value which the caller gives."""

    def can_be_output(self, node: Node) -> bool:
        """Whether a node that nothing uses counts among the graph's outputs. One that runs for its effect does not."""

    def back_edges(self, nodes: Mapping[str, Node]) -> list[tuple[str, str]]:
        """The edges that close a loop, each as the node that starts an iteration and the one that ends it."""

    def is_implied(self, attribute: str) -> bool:
        """Whether an attribute says nothing that a reader could not tell from the node's inputs."""


_REGISTERED: dict[str, Mapping[str, Any]] = {}


def register_dialect(name: str, **parts: Any) -> None:
    """Adds a dialect from outside the package. It needs the parts `dialect` and `files`, and may have the others."""
    _REGISTERED[name] = parts


def dialect_names() -> tuple[str, ...]:
    """The dialects that there are."""
    return (*_own_names(), *_REGISTERED)


def dialect_part(dialect: str, part: str) -> Any:
    """One part of a dialect, imported on first use; None if it has no such part."""
    return _REGISTERED[dialect].get(part) if dialect in _REGISTERED else _own_part(dialect, part)


@cache
def _own_names() -> tuple[str, ...]:
    return tuple(module.name for module in pkgutil.iter_modules(importlib.import_module(_PACKAGE).__path__))


@cache
def _own_part(dialect: str, part: str) -> Any:
    """The part "files" is the object `FILES` of the module `files`."""
    module = f"{_PACKAGE}.{dialect}.{part}"
    return getattr(importlib.import_module(module), part.upper()) if importlib.util.find_spec(module) else None


def vocabulary_of(dialect: str) -> Vocabulary:
    found: Vocabulary = dialect_part(dialect, "dialect")
    return found
