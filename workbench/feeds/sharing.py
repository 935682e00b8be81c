"""Gives both graphs the same feeds, each under its own names and in its own layout."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.analysis.shapes import InputShapes
from workbench.construct.paths import misspelt
from workbench.errors import UnknownNameError
from workbench.feeds.made_up import FeedOptions, MadeUp, named_dims, sample_feeds
from workbench.graph import Array, Graph, node_name
from workbench.ops import Binder, Dims, Role
from workbench.ops.fact import fits
from workbench.ops.roles import InputOp, constant_value
from workbench.runtime.compare.ends import channel_orders, could_be_equal


class SharedFeeds(NamedTuple):
    """Each graph's feeds. `pinned` names those of the first that are constants in the second."""

    first: dict[str, Any]
    second: dict[str, Any]
    pinned: list[str]
    made_up: MadeUp


class Feeder:
    """`inputs` has the pairs of names that take the same value."""

    def __init__(self, first: Graph, second: Graph, inputs: Sequence[tuple[str, str]]) -> None:
        self.first, self.second = first, second
        self.inputs = inputs
        self._pinned = _pinned_inputs(first, second)

    def given(self, feeds: Mapping[str, Any], made_up: MadeUp) -> SharedFeeds:
        """For feeds under the names of either graph."""
        ours, theirs = {}, {}
        for name, value in feeds.items():
            a, b = self._names(name)
            if a is not None:
                ours[a] = self._laid_out(value, self.first, a)
            if b is not None:
                theirs[b] = self._laid_out(value, self.second, b)
        fed = set(map(self.first.tensor, ours))
        pinned = {name: value for name, value in self._pinned.items() if self.first.tensor(name) not in fed}
        return SharedFeeds(ours | pinned, theirs, list(pinned), made_up)

    def made_up(self, outputs: Sequence[str], input_shapes: InputShapes, options: FeedOptions) -> SharedFeeds:
        """For feeds that are made up for these outputs of the first graph."""
        shapes = self._declared_shapes()
        for name, shape in input_shapes.items():
            shapes[self.first.tensor(self._names(name)[0] or name)] = shape
        samples = sample_feeds(self.first, shapes, outputs=outputs, options=options)
        samples = {name: array for name, array in samples.items() if name not in self._pinned}
        return self.given(samples, MadeUp(samples, options))

    def _names(self, name: str) -> tuple[str | None, str | None]:
        """What each graph calls a tensor that is fed; None if it has no use for it."""
        ours, theirs = self.first.find_tensor(name), self.second.find_tensor(name)
        pairs = [(a, b) for a, b in self.inputs if self.first.find_tensor(a) == ours]
        pairs += [(a, b) for a, b in self.inputs if self.second.find_tensor(b) == theirs]
        if pairs:
            return pairs[0]
        if not ours and not theirs:
            raise UnknownNameError(f"The graph has no tensor {misspelt(self.first, name)}.")
        return name if ours else None, name if theirs else None

    def _orders(self, rank: int) -> list[tuple[int, ...]]:
        """The orders in which one graph's input may have the axes of the other's."""
        is_one_format = self.first.context.dialect == self.second.context.dialect
        return [tuple(range(rank)), *(() if is_one_format else channel_orders(rank))]

    def _laid_out(self, value: Any, graph: Graph, name: str) -> Any:
        dims = _declared_dims(graph, name)
        if not isinstance(value, np.ndarray) or fits(value.shape, dims):
            return value
        moved = (value.transpose(order) for order in self._orders(value.ndim))
        return next((each for each in moved if fits(each.shape, dims)), value)

    def _declared_shapes(self) -> dict[str, Any]:
        """For the first graph's inputs, the shapes that suit the second's too."""
        shapes = {}
        for a, b in self.inputs:
            ours, theirs = _declared_dims(self.first, a), _declared_dims(self.second, b)
            if theirs is None:
                continue
            moved = (tuple(theirs[axis] for axis in order) for order in self._orders(len(theirs)))
            fitting = next((dims for dims in moved if could_be_equal(ours, dims)), None)
            if fitting is not None:
                sizes = zip(ours or fitting, fitting, strict=True)
                shapes[self.first.tensor(a)] = tuple(x if isinstance(x, int) else y for x, y in sizes)
        return shapes


def _declared_dims(graph: Graph, name: str) -> Dims | None:
    op = Binder.of(graph)(graph.nodes[node_name(graph.tensor(name))])
    return named_dims(op.declared_shape) if isinstance(op, InputOp) and op.role is Role.INPUT else None


def _pinned_inputs(first: Graph, second: Graph) -> dict[str, Array]:
    """The inputs of the first graph that are constants in the second, with their values."""
    pinned = {}
    for name, tensor in first.inputs.items():
        node = second.nodes.get(node_name(tensor))
        value = None if node is None else constant_value(Binder.of(second)(node))
        if value is not None and first.is_input(node_name(tensor)):
            pinned[name] = value
    return pinned
