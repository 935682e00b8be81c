"""Makes up feeds from a graph's input shapes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from workbench.analysis.shapes import InputShapes, given_dims
from workbench.construct.conversion import converted
from workbench.construct.extract import Ends, cut, resolve
from workbench.construct.opening import opened
from workbench.errors import ArgumentError, ExecutionError, ShapeError, WorkbenchError, listing
from workbench.feeds.parsed import text_for
from workbench.graph import UNKNOWN, Array, Dim, DType, Graph, Shape, Size, node_name, split_tensor
from workbench.graph.arrays import format_bytes
from workbench.ops import Binder, Dims, Role, dialect_of
from workbench.ops.fact import declared
from workbench.ops.roles import InputOp

BATCH, OTHER_SIZE = 2, 32
_LARGEST = 1 << 30  # bytes


@dataclass(frozen=True)
class FeedOptions:
    """The options by which a user gives an input's shape and a feed, as that user would type them."""

    shape: str
    feed: str


IN_PYTHON = FeedOptions("input_shapes=", "feeds=")


@dataclass(frozen=True)
class MadeUp:
    """The feeds of a run that the user did not give, and the options that would have given them."""

    feeds: Mapping[str, Array]
    options: FeedOptions

    @property
    def note(self) -> str:
        """What a user should know when the run fails; nothing if no feed was made up."""
        if not self.feeds:
            return ""
        shapes = listing(f"{name!r} with shape {list(array.shape)}" for name, array in self.feeds.items())
        return (
            f"These feeds were made up, and may not suit the model: {shapes}. "
            f"Give shapes with {self.options.shape}, or real values with {self.options.feed}."
        )

    def explain(self, error: WorkbenchError) -> None:
        """Adds the note to the error of a run."""
        if self.feeds:
            error.args = (f"{error.args[0]}\n{self.note}", *error.args[1:])

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Adds the note to any error that other feeds might have avoided."""
        try:
            yield
        except (ExecutionError, ShapeError) as error:
            self.explain(error)
            raise


def sample_feeds(
    graph: Graph,
    input_shapes: InputShapes | None = None,
    *,
    outputs: Iterable[str] | None = None,
    seed: int = 0,
    options: FeedOptions = IN_PYTHON,
) -> dict[str, Array]:
    """Random feeds for the inputs that `outputs` need; inputs that have a default keep it.

    An unknown size is 2 on the first axis and 32 elsewhere. Floats lie between 0 and 1, integers are 0 or 1 (a lone
    one is 3), and flags are False: values that suit most models. A string that is decoded or parsed is a valid one.
    """
    outputs = list(graph.outputs if outputs is None else outputs)
    graph = opened(graph, [*outputs, *(input_shapes or ())])
    given, bind, random = given_dims(graph, input_shapes), Binder.of(graph), np.random.default_rng(seed)
    inputs = {tensor: name for name, tensor in graph.inputs.items()}
    fed = [t for t in {**inputs, **given} if t in given or bind(graph.nodes[node_name(t)]).role is not Role.DEFAULT]
    fetches = resolve(graph, outputs).fetches
    part, placeholders = cut(graph, Ends(fetches, tuple(fed)))
    used = {tensor for node in part.values() for tensor in node.inputs} | {placeholders.get(t, t) for t in fetches}
    waited_for = {name for node in graph.nodes.values() if node.name in part for name in node.control_inputs}
    wanted = [tensor for tensor in fed if placeholders[tensor] in used or node_name(tensor) in waited_for]
    inputs |= {graph.tensor(name): name for name in input_shapes or () if graph.tensor(name) not in inputs}
    wanted += [
        f"{n.name}:0"
        for n in part.values()
        if bind(n).role is Role.INPUT and f"{n.name}:0" not in placeholders.values()
    ]
    sizes: dict[str, int] = {}
    feeds = {}
    for tensor in wanted:
        name, op = inputs.get(tensor, tensor), bind(graph.nodes[node_name(tensor)])
        dims = given.get(tensor, named_dims(op.declared_shape) if isinstance(op, InputOp) else None)
        dtype = op.output_dtype(split_tensor(tensor)[1])
        if dtype is None or dtype.is_handle:
            raise ArgumentError(
                f"No value can be made up for the input {name!r}, whose type is {dtype}. Give one with {options.feed}."
            )
        shape = _shape(dims, sizes)
        if (size := math.prod(shape) * 8) > _LARGEST:
            raise ArgumentError(
                f"A made-up feed for {name!r} with shape {list(shape)} would take {format_bytes(size)}, past the limit "
                f"of {format_bytes(_LARGEST)}. Give a smaller shape with {options.shape}, or use {options.feed}."
            )
        if dtype.base == "string":
            text = converted(text_for(graph, tensor), dtype, dialect_of(graph.context).text_type)
            feeds[name] = np.full(shape, text, object)
        else:
            feeds[name] = _sample(dtype.base, shape, random)
    return feeds


def named_dims(shape: Shape) -> Dims | None:
    """A declared shape with a symbol for each size that has a name, so that equal names get equal numbers."""
    dims = declared(shape)
    return dims and tuple(
        Dim.symbol(shape.name_of(axis)) if shape.name_of(axis) else size for axis, size in enumerate(dims)
    )


def _shape(dims: Dims | None, sizes: dict[str, int]) -> tuple[int, ...]:
    def number(axis: int, size: Size) -> int:
        default = OTHER_SIZE if axis else BATCH
        if not isinstance(size, Dim):
            return size
        if size is UNKNOWN:
            return default
        return size.evaluate({symbol: sizes.setdefault(symbol, default) for symbol in size.symbols}) or 0

    return tuple(number(axis, size) for axis, size in enumerate(dims or ()))


def _sample(dtype: DType, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    if dtype == "bool":
        return np.asarray(random.random(shape) < 0.5) if shape else np.array(False)
    if dtype.is_float or dtype.is_complex:
        return np.asarray(random.uniform(0.1, 0.9, shape)).astype(dtype.numpy)
    return np.asarray(random.integers(0, 2, shape) if shape else 3).astype(dtype.numpy)
