"""Follows each NaN and Inf of a run, element by element, from the node that made it."""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.construct.body import function_body
from workbench.execution import CallStack, Task
from workbench.graph import Array
from workbench.graph.arrays import compact, memory_owner
from workbench.ops import Role, Value
from workbench.ops.roles import LoopOp
from workbench.ops.tensor_list import TensorList
from workbench.ops.values import Variable
from workbench.runtime.trace import Event, Summary

_HARMLESS = 0.618  # stands in for a NaN or an Inf. It lies in the domain of most functions, and cancels with nothing
_MOST_TRIALS = 8
_SHARE_OF_A_MASK = 0.25
_CONTAINERS = (list, tuple, TensorList)


@dataclass(eq=False, slots=True)
class OriginEvent:
    """The event that made a NaN or an Inf, and its inputs, which are kept for as long as that lives on."""

    event: Event
    inputs: tuple[Summary, ...]
    is_mask: bool  # a constant Inf, which is meant to be there


class _Trail(NamedTuple):
    """Where an array's NaNs and Infs are from, likeliest first. With several, `labels` has each element's index."""

    origins: tuple[OriginEvent, ...]
    labels: Array | None = None

    def elements_from(self, origin: OriginEvent, array: Array) -> Array:
        if origin not in self.origins:
            return np.zeros(array.shape, bool)
        if self.labels is None:
            return np.asarray(~np.isfinite(array))
        return np.asarray(self.labels == self.origins.index(origin))


def _is_spoilt(value: Value) -> bool:
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind in "OSUbiu":
        return False
    return not np.isfinite(compact(np.asarray(value))).all()


def _looks_like_a_mask(constant: Array) -> bool:
    """A mask or a threshold has many Infs, or only one other number. A weight that went wrong has a few among many."""
    if np.isnan(constant).any():
        return False
    is_inf = np.isinf(constant)
    return bool(is_inf.mean() >= _SHARE_OF_A_MASK) or np.unique(constant[~is_inf]).size <= 1


def _arrays_in(value: Value) -> Iterator[Array]:
    if isinstance(value, Variable):
        value = value.value
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, _CONTAINERS):
        for item in value.items() if isinstance(value, TensorList) else value:
            yield from _arrays_in(item)


def _likeliest_first(origins: Iterable[OriginEvent]) -> tuple[OriginEvent, ...]:
    return tuple(sorted(set(origins), key=lambda origin: (origin.is_mask, origin.event.index)))


class Origins:
    """Knows the trail of each living array that holds a NaN or an Inf.

    An array is known by its identity, which calls, branches, loops and lists all keep. Where several origins meet in
    one node, its kernel is tried with each of them alone, to see which elements of the result each one spoils.
    """

    def __init__(self) -> None:
        self.trails: dict[int, tuple[weakref.ref[Array], _Trail]] = {}
        self._stored: dict[int, tuple[Value, tuple[OriginEvent, ...]]] = {}  # what was written through a handle
        self._returned: defaultdict[tuple[str, ...], dict[str, OriginEvent]] = defaultdict(
            dict
        )  # by the calls under way

    def origin_of(self, value: Value) -> OriginEvent | None:
        """The likeliest origin of what an array, or a list of them, holds."""
        trails = filter(None, map(self._trail, _arrays_in(value)))
        return next(iter(_likeliest_first(trail.origins[0] for trail in trails)), None)

    def follow(
        self,
        task: Task,
        call_stack: CallStack,
        event: Event,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        snapshot: Callable[[Sequence[Value]], tuple[Summary, ...]],
    ) -> Sequence[Value]:
        """Takes note of one node, and gives its outputs. A spoilt scalar becomes an array, which has an identity."""
        outputs = list(outputs)
        for port, summary in enumerate(event.outputs):
            value = outputs[port]
            if summary.nonfinite:
                array = np.asarray(value.value if isinstance(value, Variable) else value)
                outputs[port] = value if isinstance(value, Variable) else array
                if id(array) not in self.trails:
                    is_mask = task.role is Role.CONSTANT and _looks_like_a_mask(compact(array))
                    here = OriginEvent(event, snapshot(inputs), is_mask)
                    self._keep(array, self._new_trail(task, call_stack, port, array, [*inputs], here))
            elif isinstance(value, _CONTAINERS) and not any(isinstance(each, _CONTAINERS) for each in inputs):
                self._follow_into(value, self._origins_in(inputs) or (OriginEvent(event, (), False),))
        self._note_what_leaves(task, call_stack, inputs)
        return outputs

    def _follow_into(self, container: Value, origins: tuple[OriginEvent, ...]) -> None:
        for item in _arrays_in(container):
            if _is_spoilt(item) and id(item) not in self.trails:
                self._keep(item, self._trail(item) or _Trail(origins[:1]))

    def _note_what_leaves(self, task: Task, call_stack: CallStack, inputs: Sequence[Value]) -> None:
        if task.role is Role.CALL:
            self._returned.pop((*call_stack.callers, task.node.name), None)
        elif task.role is Role.RETURN and isinstance(inputs[0], np.ndarray):
            if origin := self.origin_of(inputs[0]):
                self._returned[call_stack.callers].setdefault(task.node.name, origin)
        elif task.role is None and task.op.has_effect:
            written = self._origins_in([value for value in inputs if isinstance(value, np.ndarray)])
            for handle in inputs if written else ():
                if not isinstance(handle, np.ndarray | np.generic):
                    self._stored[id(handle)] = handle, _likeliest_first([*written, *self._written_to(handle)])[:1]

    def _written_to(self, handle: Value) -> tuple[OriginEvent, ...]:
        return self._stored[id(handle)][1] if id(handle) in self._stored else ()

    def _keep(self, array: Array, trail: _Trail) -> None:
        trails = self.trails
        for each, own in ((array, trail), (memory_owner(array), _Trail(trail.origins[:1]))):
            key = id(each)
            if key not in trails:
                trails[key] = weakref.ref(each, lambda _, key=key: trails.pop(key, None)), own  # type: ignore[misc]

    def _trail(self, array: Array) -> _Trail | None:
        """An array's own trail, or else that of the memory which it is a part of."""
        if own := self.trails.get(id(array)):
            return own[1]
        whole = self.trails.get(id(memory_owner(array)))
        return _Trail(whole[1].origins[:1]) if whole and _is_spoilt(array) else None

    def _origins_in(self, values: Sequence[Value]) -> tuple[OriginEvent, ...]:
        trails = filter(None, (self._trail(array) for value in values for array in _arrays_in(value)))
        origins = [origin for trail in trails for origin in trail.origins]
        return _likeliest_first(origins or (origin for value in values for origin in self._written_to(value)))

    def _new_trail(
        self, task: Task, call_stack: CallStack, port: int, array: Array, inputs: list[Value], here: OriginEvent
    ) -> _Trail:
        if isinstance(task.op, LoopOp):  # the array is stacked from what each iteration returned
            returns = function_body(task.op.context, task.op.repeated).returns[-len(task.outputs) :]
            return _Trail((self._returned[(*call_stack.callers, task.node.name)].get(returns[port], here),))
        arriving = self._origins_in(inputs)
        if not arriving:
            return self._trail(array) or _Trail((here,))
        is_pure = not (task.custom or task.op.stateful or task.op.needs_context)
        can_be_tried = is_pure and all(isinstance(value, np.ndarray | np.generic) for value in inputs)
        if not can_be_tried or (task.op.view and len(arriving) == 1):
            return _Trail(arriving[:1])
        return self._by_element(task, port, array, [np.asarray(value) for value in inputs], arriving, here)

    def _by_element(
        self,
        task: Task,
        port: int,
        array: Array,
        inputs: Sequence[Array],
        arriving: Sequence[OriginEvent],
        here: OriginEvent,
    ) -> _Trail:
        trails = [self._trail(value) or _Trail(()) for value in inputs]
        spoilt, nan = ~np.isfinite(array), np.isnan(array)

        def tried(origin: OriginEvent | None) -> Array:
            """The result if only this origin's elements are spoilt in the inputs."""
            cleaned = []
            for value, trail in zip(inputs, trails, strict=True):
                if trail.origins:
                    kept = np.isfinite(value) | (trail.elements_from(origin, value) if origin else False)
                    value = np.where(kept, value, np.asarray(_HARMLESS, value.dtype))
                cleaned.append(value)
            try:
                result = np.asarray(task.op.each(task.kernel(*cleaned))[port])
            except (ValueError, IndexError):
                result = np.zeros(array.shape)
            return result if result.shape == array.shape else np.zeros(array.shape)

        made_here = spoilt & ~np.isfinite(tried(None))
        if task.op.elementwise:  # the stand-in may lie outside its domain
            for value, trail in zip(inputs, trails, strict=True):
                if trail.origins and value.shape == array.shape:
                    made_here = made_here & np.isfinite(value)
        # A mask is not to blame for a NaN that is made of it. A NaN goes to an origin that alone makes it one.
        results = {origin: tried(origin) if len(arriving) > 1 else array for origin in arriving[:_MOST_TRIALS]}
        faults = [origin for origin in results if not origin.is_mask]
        claims = [(here, made_here)]
        claims += [(origin, nan & np.isnan(results[origin])) for origin in faults]
        claims += [(origin, spoilt & ~np.isfinite(results[origin])) for origin in faults]
        claims += [(origin, spoilt & ~nan & ~np.isfinite(results[origin])) for origin in results if origin.is_mask]
        claims.append((faults[0] if len(arriving) > _MOST_TRIALS and faults else here, spoilt))
        return _settled(claims, nan)


def _settled(claims: Sequence[tuple[OriginEvent, Array]], nan: Array) -> _Trail:
    """Gives each element to the first origin that claims it. The origins of NaNs come before those of Infs."""
    owned: dict[OriginEvent, Array] = {}
    free = np.ones(np.shape(nan), bool)
    for origin, elements in claims:
        won = elements & free
        if won.any():
            owned[origin] = owned[origin] | won if origin in owned else won
            free = free & ~won
    origins = sorted(_likeliest_first(owned), key=lambda origin: not (owned[origin] & nan).any())
    if len(origins) == 1:
        return _Trail((origins[0],))
    labels = np.full(np.shape(nan), -1, np.int8)
    for label, origin in enumerate(origins):
        labels[owned[origin]] = label
    return _Trail(tuple(origins), labels)
