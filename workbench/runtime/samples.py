"""Makes up feeds from a graph's input shapes."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from workbench.analysis.shapes import InputShapes, given_dims
from workbench.construct.extract import Ends, cut, resolve
from workbench.errors import ArgumentError
from workbench.graph import UNKNOWN, Array, Dim, DType, Graph, Size, node_name, split_tensor
from workbench.graph.arrays import format_bytes
from workbench.ops import Binder, Dims, Role
from workbench.ops.families.core import Placeholder

BATCH, OTHER_SIZE = 2, 32
_LARGEST = 1 << 30  # bytes


def sample_feeds(
    graph: Graph, input_shapes: InputShapes | None = None, *, outputs: Iterable[str] | None = None, seed: int = 0
) -> dict[str, Array]:
    """Random feeds for the inputs that `outputs` need; inputs that have a default keep it.

    An unknown size is 2 on the first axis and 32 elsewhere. Floats lie between 0 and 1, integers are 0 or 1 (a lone
    one is 3), and flags are False: values that suit most models.
    """
    given, bind, random = given_dims(graph, input_shapes), Binder.of(graph), np.random.default_rng(seed)
    inputs = {tensor: name for name, tensor in graph.inputs.items()}
    fed = [t for t in {**inputs, **given} if t in given or bind(graph.nodes[node_name(t)]).role is not Role.DEFAULT]
    fetches = resolve(graph, list(graph.outputs if outputs is None else outputs)).fetches
    part, placeholders = cut(graph, Ends(fetches, tuple(fed)))
    used = {tensor for node in part.values() for tensor in node.inputs} | {placeholders.get(t, t) for t in fetches}
    waited_for = {name for node in graph.nodes.values() if node.name in part for name in node.control_inputs}
    wanted = [tensor for tensor in fed if placeholders[tensor] in used or node_name(tensor) in waited_for]
    wanted += [
        f"{n.name}:0"
        for n in part.values()
        if bind(n).role is Role.INPUT and f"{n.name}:0" not in placeholders.values()
    ]
    sizes: dict[str, int] = {}
    feeds = {}
    for tensor in wanted:
        name, op = inputs.get(tensor, tensor), bind(graph.nodes[node_name(tensor)])
        dims = given.get(tensor, op.dims if isinstance(op, Placeholder) else None)
        dtype = dict(enumerate(op.output_dtypes)).get(split_tensor(tensor)[1])
        if dtype is None or dtype.is_handle:
            raise ArgumentError(f"No value can be made up for the input {name!r}, whose type is {dtype}. Give feeds.")
        feeds[name] = _sample(name, dtype.base, _shape(dims, sizes), random)
    return feeds


def _shape(dims: Dims | None, sizes: dict[str, int]) -> tuple[int, ...]:
    def number(axis: int, size: Size) -> int:
        default = OTHER_SIZE if axis else BATCH
        if not isinstance(size, Dim):
            return size
        if size is UNKNOWN:
            return default
        return size.evaluate({symbol: sizes.setdefault(symbol, default) for symbol in size.symbols}) or 0

    return tuple(number(axis, size) for axis, size in enumerate(dims or ()))


def _sample(name: str, dtype: DType, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    if (size := math.prod(shape) * 8) > _LARGEST:
        raise ArgumentError(
            f"A feed for {name!r} would take {format_bytes(size)}. Give feeds, or a smaller input shape."
        )
    if dtype == "string":
        return np.full(shape, b"sample", object)
    if dtype == "bool":
        return np.asarray(random.random(shape) < 0.5) if shape else np.array(False)
    if dtype.is_float or dtype.is_complex:
        return np.asarray(random.uniform(0.1, 0.9, shape)).astype(dtype.numpy)
    return np.asarray(random.integers(0, 2, shape) if shape else 3).astype(dtype.numpy)
