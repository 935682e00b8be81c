"""Which tensors a run must be fed, and their shapes with a symbol for each open size."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workbench.construct.extract import Ends, cut, with_ends
from workbench.graph import UNKNOWN, Dim, DType, Graph, Shape, Size, node_name, split_tensor
from workbench.ops import Binder, Dims, Role
from workbench.ops.roles import InputOp


class FedTensor(NamedTuple):
    """A tensor that is fed. `asked` is the shape that the user gave, or that of the user's own feed."""

    tensor: str
    placeholder: str
    dtype: DType | None
    declared: Shape
    asked: Dims | None


def needed_part(graph: Graph, fetches: tuple[str, ...], also_fed: Iterable[str]) -> tuple[Graph, dict[str, str]]:
    """The graph that runs for these fetches, and its placeholder for each tensor that must be fed."""
    bind = Binder.of(graph)
    required = [
        tensor for tensor in graph.inputs.values() if bind(graph.nodes[node_name(tensor)]).role is not Role.DEFAULT
    ]
    part, placeholders = cut(graph, Ends(fetches, tuple(dict.fromkeys([*required, *also_fed]))))
    results = {tensor: placeholders.get(tensor, tensor) for tensor in fetches}
    used = {tensor for node in part.values() for tensor in node.inputs}.union(results.values())
    waited_for = {name for node in graph.nodes.values() if node.name in part for name in node.control_inputs}
    needed = {tensor: each for tensor, each in placeholders.items() if each in used or node_name(tensor) in waited_for}
    listed = set(placeholders.values())
    for name, node in part.items():
        if bind(node).role is Role.INPUT and f"{name}:0" not in listed:
            needed[f"{name}:0"] = f"{name}:0"
    return with_ends(graph, part, needed, results), needed


def fed_tensor(graph: Graph, tensor: str, placeholder: str, asked: Dims | None) -> FedTensor:
    """A tensor with the type and the shape that its graph declares."""
    op = Binder.of(graph)(graph.nodes[node_name(tensor)])
    declared = op.declared_shape if isinstance(op, InputOp) else Shape(None)
    return FedTensor(tensor, placeholder, op.output_dtype(split_tensor(tensor)[1]), declared, asked)


def symbolic_dims(inputs: Sequence[FedTensor], trusts_names: bool) -> dict[str, Dims | None]:
    """The shape of each placeholder, with a symbol for each open size.

    Where the user and the file both speak of a size, a number counts before a name, and then the user's word.
    """
    found: dict[str, Dims | None] = {}
    same: dict[str, Size] = {}
    for position, each in enumerate(inputs):
        declared: list[Size] = []
        for axis, size in enumerate(each.declared.dims or ()):
            name = each.declared.name_of(axis) if trusts_names else ""
            declared.append(Dim.symbol(f"file.{name}" if name else f"{position}.{axis}") if size is None else size)
        if each.asked is None:
            found[each.placeholder] = None if each.declared.dims is None else tuple(declared)
            continue
        if len(declared) != len(each.asked):
            declared = [Dim.symbol(f"{position}.{axis}") for axis in range(len(each.asked))]
        dims = []
        for asked, own in zip(each.asked, declared, strict=True):
            is_open = isinstance(asked, Dim) and (asked is UNKNOWN or isinstance(own, int))
            chosen, other = (own, asked) if is_open else (asked, own)
            if isinstance(other, Dim) and other.name:
                same.setdefault(other.name, chosen)
            dims.append(chosen)
        found[each.placeholder] = tuple(dims)
    return {
        placeholder: dims and tuple(size.substitute(same) if isinstance(size, Dim) else size for size in dims)
        for placeholder, dims in found.items()
    }
