"""Runs a chain of elementwise nodes a block at a time, so that it works in the cache and threads can share it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from workbench.execution.program import Task
from workbench.execution.schedule import Instruction, Opcode, Slot
from workbench.graph import Array, DType
from workbench.kernels.threads import PASS, Index, blocks, expect, part_of, share, threads_for
from workbench.ops import Fact, Kernel, Value

_BLOCK = 1 << 17
_FEWEST_ELEMENTS = 1 << 15
_LIKELY_SIZE = 128
_LONGEST = 16
_FLOATS = ("float32", "float64")


def can_be_chained(task: Task, result: Fact | None) -> bool:
    """Whether it is work by rows, from or to floats, that may be large. An unknown batch is taken to be 1."""
    if not task.facts or result is None or len(result.dims or ()) < 2 or len(task.outputs) != 1:
        return False
    op, dims = task.op, result.dims or ()
    if not (op.allocates and op.works_by_rows(len(dims), task.facts)) or op.stateful or task.custom or task.readers:
        return False
    likely = [size if isinstance(size, int) else _LIKELY_SIZE if axis else 1 for axis, size in enumerate(dims)]
    gives_codes = result.dtype is not None and result.dtype.is_integer and task.facts[0].dtype in _FLOATS
    return (result.dtype in _FLOATS or gives_codes) and math.prod(likely) >= _FEWEST_ELEMENTS


class ChainLink(NamedTuple):
    """One node of a chain. Values go by position: the chain's inputs, and then the result of each link."""

    task: Task
    operands: Sequence[int]
    kernel: Kernel
    """It takes the operands, of which the last may be one to overwrite."""
    spent: Sequence[int]
    """The values that no later link takes."""

    def plain(self) -> ChainLink:
        """The same link, but overwriting nothing."""
        return self._replace(operands=self.operands[: len(self.task.inputs)], kernel=self.task.kernel)


class Chain:
    """A kernel for several nodes, of which only the last one's result is wanted.

    The input at `widest` has the shape of the first node's result. So have the other results, unless some input does
    not broadcast to that shape; with `is_proved`, all do. With `overwrites`, the result may go into that input.
    """

    def __init__(
        self, links: Sequence[ChainLink], widest: int, dtype: DType, *, overwrites: bool, is_proved: bool
    ) -> None:
        self._links = links
        self._widest = widest
        self._overwrites = overwrites
        self._is_proved = is_proved
        self._effort = sum(link.task.op.effort for link in links)
        self._dtype = dtype.numpy

    def __call__(self, *inputs: Array) -> Value:
        widest = inputs[self._widest]
        expect(widest.size)
        cost = widest.size * self._effort * PASS
        is_whole = threads_for(cost) == 1 and (widest.size <= 2 * _BLOCK or self._effort == 1)
        if not (is_whole and self._is_proved) and not _all_broadcast(inputs, widest.shape):
            return _run([link.plain() for link in self._links], list(inputs))
        if is_whole or not widest.flags.c_contiguous:
            return _run(self._links, list(inputs))
        result = widest if self._overwrites else np.empty(widest.shape, self._dtype)
        share(partial(self._run_block, inputs, result), blocks(widest.shape, cost, _BLOCK), cost)
        return result

    def after(self, producer: Kernel, operand_count: int) -> Kernel:
        """One kernel for the chain and the `finishing` one that makes its widest input, whose operands come first."""

        def kernel(*inputs: Array) -> Value:
            others = inputs[operand_count:]
            finished: list[Index] = []

            def with_the_others(result: Array) -> list[Array]:
                return [*others[: self._widest], result, *others[self._widest :]]

            def finish(result: Array, index: Index) -> None:
                if index and _all_broadcast(others, result.shape):
                    self._run_block(with_the_others(result), result, index)
                    finished.append(index)

            result = producer(*inputs[:operand_count], finish)
            return result if finished else self(*with_the_others(result))

        return kernel

    def _run_block(self, inputs: Sequence[Array], result: Array, index: Index) -> None:
        parts = [part_of(x, index, result.ndim) for x in inputs]
        target = parts[self._widest] if self._overwrites else result[index]
        if (last := _run(self._links, parts)) is not target:
            target[...] = last


def _run(links: Sequence[ChainLink], values: list[Value]) -> Value:
    for task, operands, kernel, spent in links:
        try:
            values.append(kernel(*[values[position] for position in operands]))
        except Exception as error:
            raise task.failure(error, [values[position] for position in operands]) from error
        for position in spent:
            values[position] = None
    return values[-1]


def _all_broadcast(arrays: Sequence[Array], to: tuple[int, ...]) -> bool:
    return all(_broadcasts(x.shape, to) for x in arrays)


@lru_cache(maxsize=1024)
def _broadcasts(shape: tuple[int, ...], to: tuple[int, ...]) -> bool:
    return all(size in (1, whole) for size, whole in zip(shape[::-1], to[::-1], strict=False))


class Chained(NamedTuple):
    """A chain in a schedule: the instructions that it stands for, and the slots that it takes."""

    calls: Sequence[Instruction]
    inputs: Sequence[Slot]
    kernel: Kernel


def chain_at(instructions: Sequence[Instruction], start: int, facts: Mapping[str, Fact]) -> Chained | None:
    """The longest chain that begins with an instruction, by what the slots own just before it; or None."""
    first = instructions[start]
    task = first.task
    if task is None or task.facts is None or task.custom or task.readers or _result(first, facts) is None:
        return None
    producer = task.op.finishing(*task.facts)
    if producer is None:
        return _chain_from(instructions, start, facts, None)
    made = first.outputs[0]
    chained = _chain_from(instructions, start + 1, facts, made) if start + 1 < len(instructions) else None
    if chained is None or chained.calls[0].guard != first.guard or not isinstance(chained.kernel, Chain):
        return None
    inputs = [*first.inputs, *(slot for slot in chained.inputs if slot is not made)]
    return Chained([first, *chained.calls], inputs, chained.kernel.after(producer, len(first.inputs)))


def _chain_from(
    instructions: Sequence[Instruction], start: int, facts: Mapping[str, Fact], target: Slot | None
) -> Chained | None:
    """With a `target`, the chain must be the last to need that slot, and puts its result there."""
    first = instructions[start]
    result = _result(first, facts)
    if result is None or first.task is None or not can_be_chained(first.task, result):
        return None
    calls: list[Instruction] = []
    end, open_slots = 0, set[Slot]()
    for call in instructions[start : start + _LONGEST]:
        fact = _result(call, facts)
        is_alike = fact is not None and _may_be_alike(fact, result)
        if not is_alike or call.guard != first.guard or call.task is None or not can_be_chained(call.task, fact):
            break
        if calls and open_slots.isdisjoint(call.inputs):
            break
        calls.append(call)
        open_slots = {slot for slot in open_slots if slot.last_use is not call}
        if not open_slots:
            end = len(calls)
        open_slots.add(call.outputs[0])
    return _chained(calls[:end], facts, target)


def _may_be_alike(later: Fact, first: Fact) -> bool:
    """Sizes that have different names, such as those of a text and of its mask, mostly turn out to be equal."""
    if later.dims is None or first.dims is None or len(later.dims) != len(first.dims):
        return False
    return all(new == old or not isinstance(old, int) for new, old in zip(later.dims, first.dims, strict=True))


def _result(call: Instruction, facts: Mapping[str, Fact]) -> Fact | None:
    if call.kind is not Opcode.CALL or call.task is None or call.flags:
        return None
    if len(call.outputs) != 1 or not call.outputs[0].last_use:
        return None
    return facts.get(call.task.outputs[0])


def _chained(calls: Sequence[Instruction], facts: Mapping[str, Fact], target: Slot | None) -> Chained | None:
    made = {call.outputs[0]: facts[call.task.outputs[0]] for call in calls if call.task}
    first, last = made[calls[0].outputs[0]], made[calls[-1].outputs[0]]
    taken = {slot: fact for call in calls for slot, fact in zip(call.inputs, _facts(call), strict=True)}
    inputs = [slot for slot in taken if slot not in made]
    wide = [slot for slot in inputs if taken[slot].dims == first.dims]
    spare = [slot for slot in wide if taken[slot].dtype is last.dtype and slot.last_use in calls]
    if not wide or (target is not None and target not in spare):
        return None
    target = target or next((slot for slot in spare if slot.owned), None)
    positions = {slot: position for position, slot in enumerate([*inputs, *made])}
    in_the_target = target
    links = []
    for call in calls:
        assert call.task is not None
        spent = [slot for slot in dict.fromkeys(call.inputs) if slot.last_use is call]
        fitting = [slot for slot in spent if taken[slot].dtype is made[call.outputs[0]].dtype]
        room = [slot for slot in fitting if slot is in_the_target] or [slot for slot in fitting if slot in made]
        overwriting = call.task.op.overwriting(*_facts(call)) if room else None
        operands = [*call.inputs, room[0]] if overwriting else call.inputs
        if overwriting and room[0] is in_the_target:
            in_the_target = call.outputs[0]
        kernel = overwriting or call.task.kernel
        links.append(
            ChainLink(call.task, [positions[slot] for slot in operands], kernel, [positions[s] for s in spent])
        )
    is_proved = all(fact.dims == first.dims for fact in made.values())
    widest = positions[target or wide[0]]
    chain = Chain(links, widest, DType.of(last.dtype), overwrites=target is not None, is_proved=is_proved)
    return Chained(calls, inputs, chain)


def _facts(call: Instruction) -> Sequence[Fact]:
    return call.task.facts or () if call.task else ()
