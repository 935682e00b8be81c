"""Makes up feeds from what is known of a graph's inputs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from workbench.analysis.requirements.finding import Requirement
from workbench.analysis.shapes.inference import InputShapes, Shapes, given_dims, refine
from workbench.construct.conversion import converted
from workbench.construct.extract import resolve
from workbench.construct.opening import opened
from workbench.errors import ArgumentError, ExecutionError, ShapeError, WorkbenchError, listing
from workbench.feeds.domains import Domain, domains_of
from workbench.feeds.inputs import fed_tensor, needed_part, symbolic_dims
from workbench.feeds.options import IN_PYTHON, FeedOptions
from workbench.feeds.parsed import text_for
from workbench.feeds.rescaling import Rescaling, rescalings_in
from workbench.feeds.sizes import Sizing, choose_sizes, shape_for
from workbench.feeds.values import Known, Spread, can_hold, drawn
from workbench.graph import Array, Dim, Graph
from workbench.graph.arrays import format_bytes
from workbench.ops import Dims, Fact, dialect_of

_MODEST = 1 << 23  # bytes
_MOST_SETTINGS = 8


@dataclass(frozen=True)
class MadeUp:
    """The feeds of a run that the user did not give, and the options that would have given them."""

    feeds: Mapping[str, Array]
    options: FeedOptions

    @property
    def note(self) -> str:
        """What a user should know of the run; nothing if no feed was made up."""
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


class Recipe(NamedTuple):
    """How one set of feeds is made up."""

    spread: Spread = Spread.GENTLE
    sizing: Sizing = Sizing()
    trusts_names: bool = True
    """Whether sizes to which the file gives one name are equal."""
    setting: int = 0
    """Which of the maker's `settings` the flags have."""
    only: str | None = None
    """The one input that has the spread, while the others are gentle; None for all."""
    most_bytes: int = 1 << 30
    """For one feed, at 8 for each element."""
    seed: int = 0


FIRST_TRIES = (
    Recipe(),
    Recipe(trusts_names=False),
    Recipe(sizing=Sizing(batch=1, is_tight=True)),
    Recipe(Spread.LEAST),
    Recipe(sizing=Sizing(batch=1, other=256), most_bytes=_MODEST),
    Recipe(sizing=Sizing(batch=1, other=16_000), most_bytes=_MODEST),
    Recipe(sizing=Sizing(batch=16_000), most_bytes=_MODEST),
)
"""The recipe that suits most models, and those for a model that demands more than its shapes show."""


class FeedMaker:
    """Makes up feeds for the inputs that `outputs` need, apart from those that are `given` or have a default."""

    def __init__(
        self,
        graph: Graph,
        outputs: Iterable[str] | None = None,
        *,
        given: Mapping[str, Any] | None = None,
        input_shapes: InputShapes | None = None,
        options: FeedOptions = IN_PYTHON,
    ) -> None:
        outputs = list(graph.outputs if outputs is None else outputs)
        given = given or {}
        self._options = options
        self._graph = graph = opened(graph, [*outputs, *given, *(input_shapes or ())])
        own = dict(zip(resolve(graph, (), list(given)).feeds, given.values(), strict=True))
        asked = given_dims(graph, input_shapes)
        asked |= {tensor: getattr(value, "shape", None) for tensor, value in own.items()}
        names = {graph.tensor(name): name for name in input_shapes or ()} | {t: n for n, t in graph.inputs.items()}
        self._part, placeholders = needed_part(graph, resolve(graph, outputs).fetches, asked)
        inputs = [fed_tensor(graph, tensor, each, asked.get(tensor)) for tensor, each in placeholders.items()]
        self._inputs = {names.get(each.tensor, each.tensor): each for each in inputs if each.tensor not in own}
        self._dims = {trusts_names: symbolic_dims(inputs, trusts_names) for trusts_names in (True, False)}
        self._domains: dict[bool, Mapping[str, Domain]] = {}
        self._analyses: dict[tuple[Dims | None, ...], Shapes] = {}
        for name, each in self._inputs.items():
            if each.dtype is None or each.dtype.is_handle:
                raise ArgumentError(
                    f"No value can be made up for the input {name!r}, whose type is {each.dtype}. "
                    f"Give one with {options.feed}."
                )

    @property
    def names(self) -> list[str]:
        """The inputs for which it makes up feeds."""
        return list(self._inputs)

    def make(self, recipe: Recipe = FIRST_TRIES[0]) -> MadeUp:
        """One set of feeds. The same recipe always gives the same."""
        dims = self._dims[recipe.trusts_names]
        is_open = any(isinstance(size, Dim) for each in dims.values() for size in each or ())
        requirements: Sequence[Requirement] = self._shapes(recipe.trusts_names).requirements if is_open else ()
        sizes = choose_sizes(list(dims.values()), requirements, recipe.sizing)
        feeds = {}
        for position, (name, each) in enumerate(self._inputs.items()):
            assert each.dtype is not None
            dtype = each.dtype.base
            shape = shape_for(dims[each.placeholder], sizes)
            self._check_size(name, shape, recipe.most_bytes)
            spread = recipe.spread if recipe.only in (None, name) else Spread.GENTLE
            fixed = self.settings[recipe.setting].get(name)
            if dtype == "string":
                text = converted(text_for(self._graph, each.tensor), dtype, dialect_of(self._graph.context).text_type)
                feeds[name] = np.full(shape, text, object)
            elif fixed is not None:
                feeds[name] = np.full(shape, fixed, dtype.numpy)
            else:
                known = self._known(name, recipe.trusts_names, sizes, spread)
                random = np.random.default_rng([position, max(spread, Spread.GENTLE), recipe.seed])
                feeds[name] = drawn(dtype, shape, known, spread, random)
        return MadeUp(feeds, self._options)

    @cached_property
    def settings(self) -> list[dict[str, float | None]]:
        """Ways to set the flags, and the lone numbers that are compared with a constant. None stands for any other."""
        choices = {name: found for name in self._inputs if (found := self._choices(name))}
        if math.prod(map(len, choices.values())) <= _MOST_SETTINGS:
            rows = list(itertools.product(*choices.values()))
        else:
            random = np.random.default_rng(0)
            rows = [tuple(each[turn % len(each)] for each in choices.values()) for turn in range(_MOST_SETTINGS // 2)]
            rows += [tuple(each[random.integers(len(each))] for each in choices.values()) for _ in range(len(rows))]
        return [dict(zip(choices, row, strict=True)) for row in dict.fromkeys(rows)]

    def _choices(self, name: str) -> list[float | None]:
        each = self._inputs[name]
        dims = each.declared.dims if each.asked is None else each.asked
        if each.dtype is None or each.dtype == "string" or any(size != 1 for size in dims or ()):
            return []
        if each.dtype == "bool":
            return [False, True]
        known = self._known(name, True, {}, Spread.GENTLE)
        if known.is_mask and known.indices is None:
            return [1, 0]
        landmarks: list[float | None] = [number for number in known.landmarks if can_hold(each.dtype, known, number)]
        if not landmarks:
            return []
        return [*landmarks, None] if len(landmarks) <= 2 else [None, *landmarks]

    def _known(self, name: str, trusts_names: bool, sizes: Mapping[str, int], spread: Spread) -> Known:
        each = self._inputs[name]
        assert each.dtype is not None
        if trusts_names not in self._domains:
            placeholders = [each.placeholder for each in self._inputs.values()]
            self._domains[trusts_names] = domains_of(self._shapes(trusts_names).execution_order, placeholders)
        domain = self._domains[trusts_names].get(each.placeholder, Domain())
        indices = domain.indices(sizes, exact=True)
        if indices is None and spread > Spread.GENTLE:
            indices = domain.indices(sizes, exact=False)
        is_read_as_mask = domain.is_mask and each.dtype.is_integer and each.dtype.numpy.itemsize > 1
        is_mask = is_read_as_mask or ("mask" in name.lower() and not each.dtype.is_float)
        rescaling = self._rescalings.get(each.placeholder) if each.dtype.is_float else None
        return Known(indices, is_mask, tuple(domain.landmarks), rescaling and rescaling.pixels)

    @cached_property
    def _rescalings(self) -> Mapping[str, Rescaling]:
        pictures = [each for each, dims in self._dims[True].items() if len(dims or ()) >= 3]
        return rescalings_in(self._shapes(True).execution_order, pictures) if pictures else {}

    def _shapes(self, trusts_names: bool) -> Shapes:
        dims = self._dims[trusts_names]
        key = tuple(dims.values())
        if key not in self._analyses:
            given = {tensor: Fact(None, each) for tensor, each in dims.items()}
            self._analyses[key] = refine(self._part, given, for_show=True)
        return self._analyses[key]

    def _check_size(self, name: str, shape: tuple[int, ...], most_bytes: int) -> None:
        if (size := math.prod(shape) * 8) > most_bytes:
            raise ArgumentError(
                f"A made-up feed for {name!r} with shape {list(shape)} would take {format_bytes(size)}, past the limit "
                f"of {format_bytes(most_bytes)}. Give a smaller shape with {self._options.shape}, "
                f"or use {self._options.feed}."
            )
