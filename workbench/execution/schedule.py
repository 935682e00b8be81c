"""Turns regions into a flat list of instructions on values, and finds when each value is last used.

A dead tensor is never passed around. Each instruction has a guard instead: the flags that must all be true for it
to run. A switch only sets flags, and its outputs are its input under another guard.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from workbench.construct.references import hands_on
from workbench.execution.layers import task_for
from workbench.execution.lifting import multiplies_rows, only_computes, working_ahead
from workbench.execution.program import Program, Task
from workbench.execution.regions import Region
from workbench.ops import Role

Flags = frozenset[str]
"""The names of some boolean variables. As a guard, they must all be true."""
ALWAYS: Flags = frozenset()
_LONGEST_GUARD = 4


class Slot:
    """One value of the schedule. Several tensors may be the same value."""

    __slots__ = ("constant", "depth", "last_use", "name", "owned")

    def __init__(self, depth: int, constant: Any = None) -> None:
        self.depth = depth  # the number of loops around the instruction that makes it
        self.constant = constant
        self.last_use: Instruction | None = None
        self.name = ""
        self.owned = False  # no other value shares its memory


class Opcode(Enum):
    """What an instruction does with its fields."""

    CALL = auto()  # outputs = the task's kernel on the inputs; any flag is cleared
    FLAG = auto()  # flags[0] = guard
    SWITCH = auto()  # flags[port] = guard, and the predicate inputs[0] chooses that port
    MERGE = auto()  # outputs = the first input whose guard in `choices` holds, and its index; flags[0] = any does
    HAND_ON = auto()  # outputs[0] = inputs[0]; flags[0] is set
    LOOP = auto()  # clears the flags, sets those that are `due`, empties the `stores`, and opens a loop
    REPEAT = auto()  # see `Carried`; closes the loop


@dataclass(slots=True)
class Carried:
    """A loop variable's value: as this iteration reads it, and as this iteration writes it for the next."""

    read: Slot
    read_flag: str
    written: Slot
    written_flag: str


@dataclass(slots=True, eq=False)
class Instruction:
    """One thing to do, if all the flags of its guard are set. `Opcode` says what its fields mean."""

    kind: Opcode
    guard: Flags = ALWAYS
    task: Task | None = None
    inputs: list[Slot] = field(default_factory=list)
    outputs: list[Slot] = field(default_factory=list)
    flags: tuple[str, ...] = ()
    choices: tuple[Flags, ...] = ()
    carried: tuple[Carried, ...] = ()
    due: tuple[str, ...] = ()
    """Of a loop: for each call whose inputs never change, a flag that is set until it has run."""
    stores: tuple[Slot, ...] = ()
    """Of a loop: a dict for each call that works ahead."""


class Schedule:
    """A program as a flat list of `instructions` on `Slot`s, ready to be written out as Python."""

    def __init__(self, program: Program, root: Region) -> None:
        self.program = program
        self.instructions: list[Instruction] = []
        self.slots: dict[str, Slot] = {f"{name}:0": Slot(0) for name in program.arguments}
        self.arguments = list(self.slots.values())
        self.guards: dict[str, Flags] = {}  # of tensors, and of nodes as control inputs; left out where always true
        self._flags = 0
        self._loops: list[Instruction] = []
        self._repeats: list[Instruction] = []
        self._changing: set[Slot] = set()  # the variables of the innermost loop
        self._item_reads: dict[Slot, Instruction] = {}
        self._switches: dict[tuple[Flags, Slot], tuple[str, ...]] = {}
        self._leaving: dict[Task, tuple[Slot, str]] = {}
        self._in_place_of = _layer_tasks(program)
        self._region(root)
        self.results = [self.slots[tensor] for tensor in program.results]
        self.result_guards = [self.guards.get(tensor, ALWAYS) for tensor in program.results]
        for slot in self.results:
            slot.last_use = Instruction(Opcode.FLAG)  # one that is never reached, so the value is never freed

    def _flag(self) -> str:
        self._flags += 1
        return f"f{self._flags}"

    def _slot(self) -> Slot:
        return Slot(len(self._repeats))

    def _add(self, instruction: Instruction) -> None:
        self.instructions.append(instruction)
        depth = len(self._repeats)
        for slot in instruction.inputs:  # a value from outside a loop lives until that loop ends
            slot.last_use = instruction if slot.depth >= depth else self._repeats[slot.depth]

    def _define(self, task: Task, slots: list[Slot], guard: Flags) -> None:
        self.slots.update(zip(task.outputs, slots, strict=True))
        if guard:
            self.guards.update(dict.fromkeys((f"^{task.node.name}", *task.outputs), guard))

    def _guard(self, task: Task) -> Flags:
        if not self.guards or task.role is Role.TRIGGER:
            return ALWAYS
        sources = (*task.inputs, *(f"^{name}" for name in task.node.control_inputs))
        guard = ALWAYS.union(*(self.guards.get(source, ALWAYS) for source in sources))
        return self._as_one_flag(guard) if len(guard) > _LONGEST_GUARD else guard

    def _as_one_flag(self, guard: Flags) -> Flags:
        flag = self._flag()
        self._add(Instruction(Opcode.FLAG, guard, flags=(flag,)))
        return frozenset([flag])

    def _region(self, region: Region) -> None:
        for item in region.items:
            if isinstance(item, Region):
                self._loop(item)
            elif item.role is Role.MERGE:
                self._merge(item)
            elif not item.is_source and (task := self._in_place_of.get(item.node.name, item)):
                self._task(task)

    def _task(self, task: Task) -> None:
        guard, inputs, role = self._guard(task), [self.slots[tensor] for tensor in task.inputs], task.role
        plain = not (task.readers or task.custom)
        if role is Role.CONSTANT and plain:
            self._define(task, [Slot(0, task.kernel())], guard)
        elif role is Role.SWITCH:
            self._switch(task, inputs, guard)
        elif role in (Role.NEXT, Role.EXIT):
            slot, flag = self._leaving[task]
            self._add(Instruction(Opcode.HAND_ON, guard, task, inputs, [slot], (flag,)))
        elif plain and (hands_on(task.op) or role is Role.CONDITION):
            self._define(task, inputs, guard)
        elif plain and not inputs and not task.outputs and not task.op.stateful:
            self._define(task, [], guard)
        elif self._loops and only_computes(task) and all(map(self._is_fixed, inputs)):
            self._call_once(task, inputs, guard)
        else:
            self._call(task, inputs, guard)

    def _call(self, task: Task, inputs: list[Slot], guard: Flags) -> None:
        call = Instruction(Opcode.CALL, guard, task, inputs, [self._slot() for _ in task.outputs])
        if self._loops and multiplies_rows(task) and inputs[0] in self._item_reads:
            items, index = self._item_reads[inputs[0]].inputs[:2]
            if self._is_fixed(items) and self._is_fixed(inputs[1]):
                store = self._lasting_slot()
                self._loops[-1].stores += (store,)
                call.task, call.inputs = working_ahead(task), [*inputs, items, index, store]
        if task.op.reads_item and only_computes(task):
            self._item_reads[call.outputs[0]] = call
        self._add(call)
        self._define(task, call.outputs, guard)

    def _call_once(self, task: Task, inputs: list[Slot], guard: Flags) -> None:
        """It stays in its place, so it does not run, or fail, unless an iteration comes to it."""
        outputs, due = [self._lasting_slot() for _ in task.outputs], self._flag()
        self._loops[-1].due += (due,)
        self._add(Instruction(Opcode.CALL, guard | {due}, task, inputs, outputs, (due,)))
        self._define(task, outputs, guard)

    def _is_fixed(self, slot: Slot) -> bool:
        """Whether it is the same in all iterations of the innermost loop."""
        return slot.depth < len(self._loops) and slot not in self._changing

    def _lasting_slot(self) -> Slot:
        slot = Slot(len(self._loops) - 1)
        slot.last_use = self._repeats[-1]
        self._loops[-1].outputs.append(slot)
        return slot

    def _switch(self, task: Task, inputs: list[Slot], guard: Flags) -> None:
        data, pred = inputs
        if 0 in task.readers:
            variable, data = data, self._slot()
            self._add(Instruction(Opcode.HAND_ON, guard, task, [variable], [data], (self._flag(),)))
        flags = self._switches.get((guard, pred), ())
        if len(flags) != len(task.outputs) or 1 in task.readers:
            flags = self._switches[guard, pred] = tuple(self._flag() for _ in task.outputs)
            self._add(Instruction(Opcode.SWITCH, guard, task, [pred], flags=flags))
        self._define(task, [data] * len(flags), guard)
        self.guards.update((tensor, frozenset([flag])) for tensor, flag in zip(task.outputs, flags, strict=True))

    def _merge(self, task: Task) -> None:
        choices = tuple(self.guards.get(tensor, ALWAYS) for tensor in task.inputs)
        inputs, outputs, flag = [self.slots[t] for t in task.inputs], [self._slot(), self._slot()], self._flag()
        self._add(Instruction(Opcode.MERGE, ALWAYS, task, inputs, outputs, (flag,), choices))
        self._define(task, outputs, frozenset([flag]))

    def _loop(self, loop: Region) -> None:
        first_only: list[str] = []
        for enter in loop.first_iteration_enters:
            tensor = enter.outputs[0]
            guard = self._as_one_flag(self.guards.get(tensor, ALWAYS))
            self._define(enter, [self.slots[tensor]], guard)
            first_only += guard
        exits = loop.with_role(Role.EXIT)
        self._leaving.update((task, (self._slot(), self._flag())) for task in exits)
        carried = []
        for task in loop.with_role(Role.NEXT):
            value = Carried(self._slot(), self._flag(), self._slot(), self._flag())
            self._define(task, [value.read], frozenset([value.read_flag]))
            self._leaving[task] = value.written, value.written_flag
            carried.append(value)
        lasting = [slot for value in carried for slot in (value.read, value.written)]
        cleared = (*(self._leaving[task][1] for task in exits), *(value.read_flag for value in carried))
        outputs = [*lasting, *(self._leaving[task][0] for task in exits)]
        start = Instruction(Opcode.LOOP, outputs=outputs, flags=cleared, carried=tuple(carried))
        self._add(start)
        repeat = Instruction(Opcode.REPEAT, flags=tuple(first_only), carried=tuple(carried))
        for slot in outputs:
            slot.last_use = repeat
        self._loops.append(start)
        self._repeats.append(repeat)
        outer_changing, self._changing = self._changing, set(lasting)
        outer_switches, self._switches = self._switches, {}
        self._region(loop)
        self._switches = outer_switches
        self._changing = outer_changing
        self._repeats.pop()
        self._loops.pop()
        self._add(repeat)
        for task in exits:
            slot, flag = self._leaving[task]
            self._define(task, [slot], frozenset([flag]))


def _layer_tasks(program: Program) -> dict[str, Task | None]:
    """For the last node of each layer a task for all of it, and for its other nodes None."""
    tasks: dict[str, Task | None] = {}
    for layer in program.layers:
        if task := task_for(layer, program):
            tasks.update(dict.fromkeys(layer.nodes))
            tasks[task.node.name] = task
    return tasks
