"""Runs a chain of elementwise nodes a block at a time, so that it works in the cache and threads can share it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from workbench.execution.program import Task
from workbench.execution.schedule import Instruction, Opcode, Slot
from workbench.graph import Array
from workbench.kernels.threads import PASS, Index, blocks, share, threads_for
from workbench.ops import Fact, Kernel, Value

_BLOCK = 1 << 17
_FEWEST_ELEMENTS = 1 << 15
_LIKELY_SIZE = 128
_LONGEST = 16


def can_be_chained(task: Task, result: Fact | None) -> bool:
    """Whether it is work by rows, on floats that may be large. An unknown batch is taken to be 1."""
    if task.facts is None or result is None or len(result.dims or ()) < 2 or len(task.outputs) != 1:
        return False
    op, dims = task.op, result.dims or ()
    if not (op.allocates and op.works_by_rows(len(dims))) or op.stateful or task.custom or task.readers:
        return False
    likely = [size if isinstance(size, int) else _LIKELY_SIZE if axis else 1 for axis, size in enumerate(dims)]
    return result.dtype in ("float32", "float64") and math.prod(likely) >= _FEWEST_ELEMENTS


class ChainLink(NamedTuple):
    """One node of a chain. Values go by position: the chain's inputs, and then the result of each link."""

    task: Task
    operands: Sequence[int]
    kernel: Kernel
    """It takes the operands, of which the last may be one to overwrite."""
    spent: Sequence[int]
    """The values that no later link takes."""


class Chain:
    """A kernel for several nodes, of which only the last one's result is wanted.

    The input at `widest` has the shape of the result. With `overwrites`, the result may go into that input.
    """

    def __init__(self, links: Sequence[ChainLink], widest: int, *, overwrites: bool) -> None:
        self._links = links
        self._widest = widest
        self._overwrites = overwrites
        self._effort = sum(link.task.op.effort for link in links)

    def __call__(self, *inputs: Array) -> Value:
        widest = inputs[self._widest]
        cost = widest.size * self._effort * PASS
        is_whole = threads_for(cost) == 1 and (widest.size <= 2 * _BLOCK or self._effort == 1)
        if is_whole or not widest.flags.c_contiguous or not all(_broadcasts(x.shape, widest.shape) for x in inputs):
            return self._run(list(inputs))
        result = widest if self._overwrites else np.empty_like(widest)
        share(partial(self._run_block, inputs, result), blocks(widest.shape, cost, _BLOCK), cost)
        return result

    def after(self, producer: Kernel, operand_count: int) -> Kernel:
        """One kernel for the chain and the `finishing` one that makes its widest input, whose operands come first."""

        def kernel(*inputs: Array) -> Value:
            others = inputs[operand_count:]

            def finish(result: Array, index: Index) -> None:
                own = [*others[: self._widest], result, *others[self._widest :]]
                if index and all(_broadcasts(x.shape, result.shape) for x in others):
                    self._run_block(own, result, index)
                elif (whole := self(*own)) is not result:
                    result[...] = whole

            return producer(*inputs[:operand_count], finish)

        return kernel

    def _run_block(self, inputs: Sequence[Array], result: Array, index: Index) -> None:
        parts = [_part(x, index, result.ndim) for x in inputs]
        target = parts[self._widest] if self._overwrites else result[index]
        if (last := self._run(parts)) is not target:
            target[...] = last

    def _run(self, values: list[Value]) -> Value:
        for task, operands, kernel, spent in self._links:
            try:
                values.append(kernel(*[values[position] for position in operands]))
            except Exception as error:
                raise task.failure(error, [values[position] for position in operands]) from error
            for position in spent:
                values[position] = None
        return values[-1]


def _broadcasts(shape: tuple[int, ...], to: tuple[int, ...]) -> bool:
    return shape == to or all(size in (1, whole) for size, whole in zip(shape[::-1], to[::-1], strict=False))


def _part(x: Array, index: Index, rank: int) -> Array:
    """What a block of the result needs of an operand."""
    own = index[rank - x.ndim :]
    return x[tuple(part if size > 1 else slice(None) for part, size in zip(own, x.shape, strict=False))] if own else x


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
        is_alike = fact is not None and (fact.dtype, fact.dims) == (result.dtype, result.dims)
        if not is_alike or call.guard != first.guard or call.task is None or not can_be_chained(call.task, fact):
            break
        if calls and open_slots.isdisjoint(call.inputs):
            break
        calls.append(call)
        open_slots = {slot for slot in open_slots if slot.last_use is not call}
        if not open_slots:
            end = len(calls)
        open_slots.add(call.outputs[0])
    return _chained(calls[:end], result, target)


def _result(call: Instruction, facts: Mapping[str, Fact]) -> Fact | None:
    if call.kind is not Opcode.CALL or call.task is None or len(call.outputs) != 1 or not call.outputs[0].last_use:
        return None
    return facts.get(call.task.outputs[0])


def _chained(calls: Sequence[Instruction], result: Fact, target: Slot | None) -> Chained | None:
    made = [call.outputs[0] for call in calls]
    taken = {slot: fact for call in calls for slot, fact in zip(call.inputs, _facts(call), strict=True)}
    inputs = [slot for slot in taken if slot not in made]
    wide = [slot for slot in inputs if (taken[slot].dtype, taken[slot].dims) == (result.dtype, result.dims)]
    if not wide or (target is not None and (target not in wide or target.last_use not in calls)):
        return None
    target = target or next((slot for slot in wide if slot.owned and slot.last_use in calls), None)
    positions = {slot: position for position, slot in enumerate([*inputs, *made])}
    in_the_target = target
    links = []
    for call in calls:
        assert call.task is not None
        spent = [slot for slot in dict.fromkeys(call.inputs) if slot.last_use is call]
        room = [slot for slot in spent if slot is in_the_target] or [slot for slot in spent if slot in made]
        overwriting = call.task.op.overwriting(*_facts(call)) if room else None
        operands = [*call.inputs, room[0]] if overwriting else call.inputs
        if overwriting and room[0] is in_the_target:
            in_the_target = call.outputs[0]
        kernel = overwriting or call.task.kernel
        links.append(
            ChainLink(call.task, [positions[slot] for slot in operands], kernel, [positions[s] for s in spent])
        )
    return Chained(calls, inputs, Chain(links, positions[target or wide[0]], overwrites=target is not None))


def _facts(call: Instruction) -> Sequence[Fact]:
    return call.task.facts or () if call.task else ()
