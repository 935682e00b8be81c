"""What a file has besides the graph, kept so that it can be written back."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.formats.flat import Fields
from workbench.graph import Array, Function, Graph, split_tensor


@dataclass(frozen=True)
class Remainder:
    """A context's `extra`."""

    model: Fields = field(default_factory=dict)
    """The version and the description."""
    subgraph: bytes = b""
    """The `record` of the subgraph that is the graph. A function has that of its own as its `extra`."""
    signatures: Sequence[Fields] = ()
    """As the file has them, but with the name of a function in place of each other subgraph's index."""
    library: Mapping[str, Function] = field(default_factory=dict)
    """Every other subgraph, as it was read."""
    entries: Sequence[str] = ()
    """Those of them that no operator calls, such as the subgraphs of other signatures."""
    ends: tuple[Sequence[str], Sequence[str]] = ((), ())
    """The names of the graph's inputs and outputs, as it was read."""
    metadata: Sequence[tuple[str, Array]] = ()
    unnamed_metadata: Sequence[Array] = ()
    appended: Mapping[str, bytes] = field(default_factory=dict)
    """The files of the zip archive after the model, such as its labels."""
    unkept: Sequence[str] = ()
    """What the file had that cannot be written again, in words."""


def remainder_of(graph: Graph) -> Remainder:
    return graph.context.extra or Remainder()


def record(fields: Any) -> bytes:
    """Some of a file's tables as the `extra` of a node or a function."""
    return json.dumps(fields, default=np.ndarray.tolist).encode()


def recorded(extra: bytes) -> Any:
    return json.loads(extra) if extra else {}


def tensor_record(graph: Graph, tensor: str) -> Fields:
    """What the file had for a tensor; nothing for one that is new."""
    name, index = split_tensor(tensor)
    tensors = recorded(graph.nodes[name].extra).get("tensors", [])
    return tensors[index] if index < len(tensors) else {}


def original_position(graph: Graph, tensor: str, *, is_output: bool) -> int | None:
    """Which of the file's inputs or outputs a tensor still is. A pass keeps its name, and a renaming its record."""
    names = remainder_of(graph).ends[is_output]
    ends = graph.outputs if is_output else graph.inputs
    known = [*(key for key in ends if ends[key] == tensor), *tensor_record(graph, tensor).get("ends", ())]
    return next((names.index(name) for name in known if name in names), None)


def has_original_ends(graph: Graph) -> bool:
    """Whether the graph takes and gives what its file did, so that all which describes those still holds."""
    for is_output, ends in enumerate((graph.inputs, graph.outputs)):
        positions = [original_position(graph, tensor, is_output=bool(is_output)) for tensor in ends.values()]
        if None in positions or len(positions) != len(remainder_of(graph).ends[is_output]):
            return False
    return True
