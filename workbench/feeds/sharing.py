"""Gives two graphs the same feeds, each under its own names and in its own layout."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.analysis.shapes.inference import InputShapes, given_dims
from workbench.construct.paths import misspelt
from workbench.errors import UnknownNameError
from workbench.feeds.files import FeedFile, wanted_by
from workbench.feeds.layouts import channel_orders, could_be_equal
from workbench.feeds.made_up import FeedMaker, MadeUp
from workbench.feeds.options import FeedOptions, MissingSettingError
from workbench.graph import Array, Graph, node_name
from workbench.ops import Binder, Dims, Role
from workbench.ops.fact import declared, fits
from workbench.ops.roles import InputOp, constant_value
from workbench.ops.values import own_copy


class SharedFeeds(NamedTuple):
    """Each graph's feeds. `pinned` names those of the first that are constants in the second."""

    first: dict[str, Any]
    second: dict[str, Any]
    pinned: list[str]
    made_up: MadeUp


class Feeder:
    """`inputs` has the pairs of names that take the same value. `input_shapes` may go by the names of either graph."""

    def __init__(
        self,
        first: Graph,
        second: Graph,
        inputs: Sequence[tuple[str, str]],
        input_shapes: InputShapes,
        options: FeedOptions,
    ) -> None:
        self.first = first
        self.second = second
        self._inputs = inputs
        self._options = options
        self._pinned = _pinned_inputs(first, second)
        self._by_first = {first.find_tensor(pair[0]): pair for pair in reversed(inputs)}
        self._by_second = {second.find_tensor(pair[1]): pair for pair in reversed(inputs)}
        self._input_shapes = {self._names(name)[0] or name: shape for name, shape in input_shapes.items()}

    def prepared(self, feeds: Mapping[str, Any], tell: Callable[[str], None]) -> dict[str, Any]:
        """Copies of the user's feeds, with an array in place of each file. `tell` hears what was made of those."""
        return {
            name: self._from_file(name, value, tell) if isinstance(value, FeedFile) else own_copy(value)
            for name, value in feeds.items()
        }

    def _from_file(self, name: str, file: FeedFile, tell: Callable[[str], None]) -> Array:
        """The file as the first graph wants it, or as the second does, if only that says how."""
        ours, theirs = self._names(name)
        sides = []
        if ours is not None:
            sides.append((ours, *wanted_by(self.first, ours, self._shapes_for_both())))
        if theirs is not None:
            sides.append((theirs, *wanted_by(self.second, theirs)))
        questions = []
        for own_name, graph, wanted in sides:
            try:
                adapted = file.adapted_to(graph, own_name, wanted, self._options)
            except MissingSettingError as question:
                questions.append(question)
            else:
                tell(file.account(own_name, adapted))
                return adapted.array
        raise questions[0]

    def shared(self, given: Mapping[str, Any], made_up: MadeUp) -> SharedFeeds:
        """For values under the names of either graph."""
        ours = {}
        theirs = {}
        for name, value in {**made_up.feeds, **given}.items():
            a, b = self._names(name)
            if a is not None:
                ours[a] = self._laid_out(value, self.first, a)
            if b is not None:
                theirs[b] = self._laid_out(value, self.second, b)
        fed = set(map(self.first.tensor, ours))
        pinned = {name: value for name, value in self._pinned.items() if self.first.tensor(name) not in fed}
        return SharedFeeds(ours | pinned, theirs, list(pinned), made_up)

    def maker(self, outputs: Sequence[str], given: Mapping[str, Any]) -> FeedMaker:
        """What makes up the other feeds that these outputs of the first graph need."""
        known = self.shared(given, MadeUp({}, self._options)).first
        shapes = self._shapes_for_both() if given else self._flags_with_defaults() | self._shapes_for_both()
        return FeedMaker(self.first, outputs, given=known, input_shapes=shapes, options=self._options)

    def _flags_with_defaults(self) -> dict[str, Any]:
        """The shape of each flag that need not be fed, but that both graphs take. With a shape, it gets both values."""
        bind = Binder.of(self.first)
        flags = {}
        for name, node in self.first.nodes.items():
            if self.first.is_input(name) and name in self.second.nodes and self.second.is_input(name):
                op = bind(node)
                if isinstance(op, InputOp) and op.role is Role.DEFAULT and op.output_dtype(0) == "bool":
                    flags[f"{name}:0"] = op.dims
        return {tensor: dims for tensor, dims in flags.items() if dims in ((), (1,))}

    def _names(self, name: str) -> tuple[str | None, str | None]:
        """What each graph calls a tensor that is fed; None if it has no use for it."""
        ours = self.first.find_tensor(name)
        theirs = self.second.find_tensor(name)
        if pair := self._by_first.get(ours or "") or self._by_second.get(theirs or ""):
            return pair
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

    def _shapes_for_both(self) -> dict[str, Any]:
        """The user's shapes for the first graph's inputs, with the sizes that either graph fixes."""
        shapes = given_dims(self.first, self._input_shapes)
        for a, b in self._inputs:
            tensor = self.first.tensor(a)
            ours = _narrowed(shapes.get(tensor), _declared_dims(self.first, a))
            theirs = _declared_dims(self.second, b)
            if theirs is not None:
                moved = (tuple(theirs[axis] for axis in order) for order in self._orders(len(theirs)))
                ours = _narrowed(ours, next((dims for dims in moved if could_be_equal(ours, dims)), None))
            if ours is not None:
                shapes[tensor] = ours
        return shapes


def _narrowed(dims: Dims | None, other: Dims | None) -> Dims | None:
    """A shape with the numbers of another in place of its open sizes, if one array can have both."""
    if dims is None:
        return other
    if other is None or not could_be_equal(dims, other):
        return dims
    return tuple(theirs if isinstance(theirs, int) else own for own, theirs in zip(dims, other, strict=True))


def _declared_dims(graph: Graph, name: str) -> Dims | None:
    op = Binder.of(graph)(graph.nodes[node_name(graph.tensor(name))])
    return declared(op.declared_shape) if isinstance(op, InputOp) and op.role is Role.INPUT else None


def _pinned_inputs(first: Graph, second: Graph) -> dict[str, Array]:
    """The inputs of the first graph that are constants in the second, with their values."""
    pinned = {}
    for name, tensor in first.inputs.items():
        node = second.nodes.get(node_name(tensor))
        value = None if node is None else constant_value(Binder.of(second)(node))
        if value is not None and first.is_input(node_name(tensor)):
            pinned[name] = value
    return pinned
