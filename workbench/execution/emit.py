"""Writes a schedule as Python source, and compiles it.

No text from the graph enters the source: every name in it is made up here, and kernels and constants are globals.
A variable is reused once its value is dead, which also frees that value.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.execution.chains import Chained, chain_at
from workbench.execution.program import Task
from workbench.execution.schedule import ALWAYS, Flags, Instruction, Opcode, Schedule, Slot
from workbench.ops import Fact, Kernel, Value
from workbench.ops.roles import SwitchOp
from workbench.ops.values import DEAD

_NOT_WORTH_FREEING = 4096  # bytes
_LONGEST_CHAIN = 64  # of `elif`, which Python compiles by recursion


class Site(NamedTuple):
    """What a line of the source runs, and the variables that hold its inputs and its loops' counts."""

    task: Task
    inputs: Sequence[str]
    counters: Sequence[str]


class Source(NamedTuple):
    """A schedule as Python. `owned` says of each result whether nothing else refers to its memory."""

    text: str
    function: Callable[..., Sequence[Value]]
    sites: dict[int, Site]
    owned: Sequence[bool]


def emit(schedule: Schedule) -> Source:
    return _Emitter(schedule).source()


def _condition(guard: Flags) -> str:
    return " and ".join(sorted(guard)) or "True"


class _Emitter:
    """Writes one schedule, instruction by instruction, and hands out the names of variables and globals."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.facts = schedule.program.facts
        self.lines: list[str] = []
        self.sites: dict[int, Site] = {}
        self.globals: dict[str, Any] = {"__builtins__": {}, "DEAD": DEAD}
        self.global_names: dict[Any, str] = {}
        self.variables = 0
        self.unused: list[str] = []
        self.small: set[Slot] = set()
        self.counters: tuple[str, ...] = ()
        self.guard = ALWAYS
        self.dying: dict[Instruction | None, list[Slot]] = {}

    def source(self) -> Source:
        schedule = self.schedule
        for slot in dict.fromkeys([*schedule.arguments, *(slot for i in schedule.instructions for slot in i.outputs)]):
            self.dying.setdefault(slot.last_use, []).append(slot)
        self.lines.append(f"def run({', '.join(['context', *map(self._allocate, schedule.arguments)])}):")
        handlers = {
            Opcode.CALL: self._call,
            Opcode.FLAG: self._flag,
            Opcode.SWITCH: self._switch,
            Opcode.MERGE: self._merge,
            Opcode.HAND_ON: self._hand_on,
            Opcode.LOOP: self._loop,
            Opcode.REPEAT: self._repeat,
        }
        position = 0
        while position < len(schedule.instructions):
            instruction = schedule.instructions[position]
            if chained := chain_at(schedule.instructions, position, self.facts):
                self._chain(chained)
                position += len(chained.calls)
            else:
                handlers[instruction.kind](instruction)
                position += 1
        self._return()
        text = "\n".join(self.lines)
        exec(compile(text, "<workbench plan>", "exec"), self.globals)
        last = {slot: index for index, slot in enumerate(schedule.results)}
        owned = [slot.owned and last[slot] == index for index, slot in enumerate(schedule.results)]
        return Source(text, self.globals.pop("run"), self.sites, owned)

    def _line(self, text: str, guard: Flags = ALWAYS, site: Instruction | None = None) -> None:
        indent = " " * (1 + len(self.counters))
        if guard and guard != self.guard:
            self.lines.append(f"{indent}if {_condition(guard)}:")
        self.guard = guard
        if guard:
            indent += " "
        self.lines.append(indent + text)
        if site and site.task:
            earlier = self.sites.get(len(self.lines) - 1)
            if earlier is None or earlier.task is not site.task:
                names = [self._name(self.schedule.slots[tensor]) for tensor in site.task.inputs]
                earlier = Site(site.task, names, self.counters)
            self.sites[len(self.lines)] = earlier

    def _global(self, value: Any, key: Any = None) -> str:
        key = id(value) if key is None else key
        if key not in self.global_names:
            self.global_names[key] = f"g{len(self.global_names)}"
            self.globals[self.global_names[key]] = value
        return self.global_names[key]

    def _name(self, slot: Slot) -> str:
        return slot.name if slot.constant is None else self._global(slot.constant)

    def _read(self, slot: Slot, task: Task, index: int) -> str:
        if index in task.readers:
            return f"{self._global(task.readers[index])}({self._name(slot)})"
        return self._name(slot)

    def _allocate(self, slot: Slot) -> str:
        if not self.unused:
            self.variables += 1
            self.unused.append(f"v{self.variables}")
        slot.name = self.unused.pop()
        return slot.name

    def _release(self, instruction: Instruction) -> list[Slot]:
        dying = self.dying.pop(instruction, [])
        self.unused += [slot.name for slot in reversed(dying)]
        return dying

    def _clear(self, slots: Sequence[Slot], guard: Flags, reused: Sequence[str] = ()) -> None:
        names = [slot.name for slot in slots if slot not in self.small and slot.name not in reused]
        if names:
            self._line(" = ".join([*names, "None"]), guard)

    def _call(self, call: Instruction) -> None:
        task = call.task
        assert task is not None
        arguments = [self._read(slot, task, index) for index, slot in enumerate(call.inputs)]
        results = [self.facts.get(tensor) for tensor in task.outputs]
        if task.op.elementwise and task.facts and results[0] is not None and results[0].dims == ():
            arguments = list(map(self._as_scalar, call.inputs, task.facts, arguments))
        kernel = task.kernel
        if overwriting := self._overwriting(call, task):
            kernel, target = overwriting
            arguments.append(target.name)
        self._pass_ownership(call, task)
        for slot, fact in zip(call.outputs, results, strict=True):
            if fact is not None and not task.op.view and (fact.nbytes or _NOT_WORTH_FREEING) < _NOT_WORTH_FREEING:
                self.small.add(slot)
        dying = self._release(call)
        names = [slot.name or self._allocate(slot) if slot.last_use else "_" for slot in call.outputs]
        targets = f"{names[0]} = " if task.op.signature.has_one_output else "".join(f"{n}, " for n in names) + "= "
        if task.op.needs_context:
            arguments.insert(0, "context")
        text = f"{self._global(kernel)}({', '.join(arguments)})" + "".join(f"; {flag} = False" for flag in call.flags)
        self._line(targets + text if any(slot.last_use for slot in call.outputs) else text, call.guard, call)
        self._clear(dying, call.guard, names)

    def _chain(self, chained: Chained) -> None:
        """The chain names the node that fails itself. Its site tells the iteration."""
        calls, inputs, kernel = chained
        arguments, result = ", ".join(map(self._name, inputs)), calls[-1].outputs[0]
        dying = [slot for call in calls for slot in self.dying.pop(call, []) if slot in inputs]
        self.unused += [slot.name for slot in reversed(dying)]
        result.owned = True
        self._line(f"{self._allocate(result)} = {self._global(kernel)}({arguments})", calls[0].guard, calls[0])
        self._clear(dying, calls[0].guard, [result.name])

    def _as_scalar(self, slot: Slot, fact: Fact, name: str) -> str:
        """Arithmetic on numpy scalars is many times faster than on arrays of rank 0."""
        if fact.dims != () or fact.dtype is None or fact.dtype.numpy.kind not in "biuf":
            return name
        if slot.constant is not None:
            return self._global(slot.constant[()], (Slot, id(slot.constant)))
        return f"{name}[()]" if slot.depth < len(self.counters) else name

    def _overwriting(self, call: Instruction, task: Task) -> tuple[Kernel, Slot] | None:
        """A kernel that puts its result into an input which nothing needs any more, and that input."""
        if task.facts is None or len(call.outputs) != 1 or task.readers:
            return None
        result = self.facts[task.outputs[0]]
        for slot, fact in zip(call.inputs, task.facts, strict=True):
            if (
                slot.owned
                and slot.last_use is call
                and result.dims
                and (fact.dtype, fact.dims) == (result.dtype, result.dims)
            ):
                kernel = task.op.overwriting(*task.facts)
                return None if kernel is None else (kernel, slot)
        return None

    @staticmethod
    def _pass_ownership(call: Instruction, task: Task) -> None:
        if task.op.allocates and not task.custom:
            for slot in call.outputs:
                slot.owned = len(call.outputs) == 1
            return
        if task.op.view and not task.custom:
            call.outputs[0].owned = call.inputs[0].owned and call.inputs[0].last_use is call
        for slot in call.inputs:
            slot.owned = False

    def _flag(self, flag: Instruction) -> None:
        self._line(f"{flag.flags[0]} = {_condition(flag.guard)}")

    def _switch(self, switch: Instruction) -> None:
        task, live = switch.task, "".join(f"{flag} and " for flag in sorted(switch.guard))
        assert task is not None and isinstance(task.op, SwitchOp)
        pred = self._read(switch.inputs[0], task, 1)
        fact = self.facts.get(task.inputs[1])
        if fact is not None and fact.dims == () and fact.dtype == "bool":
            self._line(f"{switch.flags[1]} = {live}not not {pred}", site=switch)
            self._line(f"{switch.flags[0]} = {live}not {switch.flags[1]}")
        else:
            self._line(f"port = {live}{self._global(task.op.port)}({pred})", site=switch)
            for port, flag in enumerate(switch.flags):
                self._line(f"{flag} = {live}port == {port}")
        self._release(switch)

    def _merge(self, merge: Instruction) -> None:
        task = merge.task
        assert task is not None
        value, index = merge.outputs
        names = [self._allocate(slot) if slot.last_use else "_" for slot in merge.outputs]
        found, last = merge.flags[0], min(len(merge.inputs), _LONGEST_CHAIN) - 1
        self._line(f"{found} = True")
        for position, (slot, choice) in enumerate(zip(merge.inputs, merge.choices, strict=True)):
            text = f"{names[0]} = {self._read(slot, task, position)}" if value.last_use else "pass"
            if index.last_use:
                text += f"; {names[1]} = {self._global(np.int32(position))}"
            if position <= last:
                self._line(f"{'elif' if position else 'if'} {_condition(choice)}: {text}", site=merge)
            else:
                self._line(f"if not {found} and {_condition(choice)}: {text}; {found} = True", site=merge)
            if position == last:
                self._line(f"else: {found} = False")
            slot.owned = False
        self._clear(self._release(merge), ALWAYS)

    def _hand_on(self, hand_on: Instruction) -> None:
        (source,), (target,), task = hand_on.inputs, hand_on.outputs, hand_on.task
        assert task is not None
        source.owned = False
        name = target.name or self._allocate(target)
        self._line(f"{name} = {self._read(source, task, 0)}; {hand_on.flags[0]} = True", hand_on.guard, hand_on)
        self._clear(self._release(hand_on), hand_on.guard)

    def _loop(self, loop: Instruction) -> None:
        counter = f"i{len(self.counters)}"
        for names, value in ((list(map(self._allocate, loop.outputs)), "None"), (list(loop.flags), "False")):
            self._line(" = ".join([*names, value]))
        for flag in loop.due:
            self._line(f"{flag} = True")
        for store in loop.stores:
            self._line(f"{store.name} = {{}}")
        self.globals["count"] = itertools.count
        self._line(f"for {counter} in count():")
        self.counters += (counter,)
        self._line(" = ".join([*(value.written_flag for value in loop.carried), "False"]))

    def _repeat(self, repeat: Instruction) -> None:
        self._line(f"if not ({' or '.join(value.written_flag for value in repeat.carried) or False}): break")
        for value in repeat.carried:
            self._line(f"{value.read.name} = {value.written.name}; {value.read_flag} = {value.written_flag}")
        self._line(" = ".join([*repeat.flags, "False"]))
        self.counters = self.counters[:-1]
        self._clear(self._release(repeat), ALWAYS)

    def _return(self) -> None:
        schedule, program = self.schedule, self.schedule.program
        names = [
            f"{self._name(slot)} if {_condition(guard)} else DEAD" if guard else self._name(slot)
            for slot, guard in zip(schedule.results, schedule.result_guards, strict=True)
        ]
        results = f"[{', '.join(names)}]"
        dtypes = [program.dtypes[tensor] for tensor in program.results]
        if any(schedule.result_guards) or program.sharing or any(dtype and dtype.is_ref for dtype in dtypes):
            results = f"{self._global(program.checked)}({results})"
        self._line(f"return {results}")
