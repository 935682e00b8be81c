"""The executor with a ready queue: a node runs as soon as its inputs have arrived, heavy ones on a thread pool.

The calling thread does all the bookkeeping, so there are no locks, and Ctrl-C reaches it. Other threads only run
kernels and post the outcome.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue

import numpy as np

from workbench.errors import ExecutionError
from workbench.execution.context import CallContext
from workbench.execution.interpreter import is_dead
from workbench.execution.program import Program, Task
from workbench.graph import node_name, split_tensor
from workbench.ops import Role, Value
from workbench.ops.roles import EnterOp
from workbench.ops.values import DEAD

_CONTROL = -1


class DataflowExecutor:
    """Runs a program as TensorFlow's executor does: each task when its inputs have arrived, loops by their frames."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.owned = [False] * len(program.results)
        tasks = program.tasks
        self.edges: dict[Task, list[tuple[int, Task, int]]] = {task: [] for task in tasks.values()}
        """From each task: its output, the task that takes it, and as which input."""
        self.enters: dict[tuple[str, ...], int] = {}
        self.exits: dict[tuple[str, ...], list[Task]] = {}
        self.merge_inputs: dict[Task, tuple[int, int]] = {}
        """How many data inputs can reach a merge in a loop's first iteration, and in a later one."""
        for task in tasks.values():
            for index, tensor in enumerate(task.inputs):
                name, output = split_tensor(tensor)
                self.edges[tasks[name]].append((output, task, index))
            for name in task.node.control_inputs:
                self.edges[tasks[name]].append((_CONTROL, task, _CONTROL))
            if task.role is Role.ENTER:
                self.enters[task.output_frame] = self.enters.get(task.output_frame, 0) + 1
            elif task.role is Role.EXIT:
                self.exits.setdefault(task.frame, []).append(task)
            elif task.role is Role.MERGE:
                sources = [tasks[node_name(tensor)] for tensor in task.inputs]
                first_only = sum(source.enters_once for source in sources)
                self.merge_inputs[task] = sum(s.role is not Role.NEXT for s in sources), len(sources) - first_only
        self.roots = [task for task in tasks.values() if not task.node.sources()]
        self.fetched = {tasks[node_name(tensor)] for tensor in program.results}

    def arriving_inputs(self, merge: Task, iteration: int) -> int:
        at_first, later = self.merge_inputs[merge]
        return later if iteration else at_first

    def run(self, arguments: Sequence[Value], context: CallContext) -> Sequence[Value]:
        results = _Flow(self, context).run(dict(zip(self.program.arguments, arguments, strict=True)))
        return self.program.checked([results.get(tensor, DEAD) for tensor in self.program.results])


class _Waiting:
    """What has arrived at a node in one iteration."""

    __slots__ = ("after_dead", "controls", "data", "fired", "inputs", "live")

    def __init__(self, task: Task, data: int) -> None:
        self.inputs = [DEAD] * len(task.inputs)
        self.data = data
        self.controls = len(task.node.control_inputs)
        self.after_dead = self.live = self.fired = False


class _Iteration:
    """One iteration of a loop, or the graph outside all loops, with what is still under way in it."""

    def __init__(self, frame: _LoopRun | None, number: int, context: CallContext) -> None:
        self.frame = frame
        self.number = number
        self.context = context
        self.waiting: dict[Task, _Waiting] = {}
        self.loops: dict[str, _LoopRun] = {}
        self.outstanding = 0

    def numbers(self) -> tuple[int, ...]:
        return (*self.frame.parent.numbers(), self.number) if self.frame else ()


class _LoopRun:
    """One execution of a loop."""

    def __init__(self, parent: _Iteration, path: tuple[str, ...], enters: int, width: int) -> None:
        self.parent = parent
        self.path = path
        self.missing_enters = enters
        self.width = max(width, 1)  # how many iterations may be under way
        self.iterations: dict[int, _Iteration] = {}
        self.constants: list[tuple[Task, Value]] = []
        self.deferred: list[tuple[Task, Value]] = []
        self.exited: set[Task] = set()


class _Flow:
    """The state of one run: the tasks that are ready, and those that are running."""

    def __init__(self, executor: DataflowExecutor, context: CallContext) -> None:
        self.executor = executor
        self.root = _Iteration(None, 0, context)
        self.run_state = context.run
        self.ready: deque[tuple[Task, _Iteration, Sequence[Value], bool]] = deque()
        self.finished: SimpleQueue[tuple[Task, _Iteration, Sequence[Value] | BaseException]] = SimpleQueue()
        self.running = 0
        self.results: dict[str, Value] = {}
        self.arguments: dict[str, Value] = {}

    def run(self, arguments: dict[str, Value]) -> dict[str, Value]:
        self.arguments = arguments
        for task in self.executor.roots:
            self._enqueue(task, self.root, (), False)
        try:
            while self.ready or self.running:
                if self.ready and self.finished.empty():
                    self._start(*self.ready.popleft())
                else:
                    self._collect()
        except Exception:
            for _ in range(self.running):  # no kernel may outlive its run
                self.finished.get()
            raise
        return self.results

    def _enqueue(self, task: Task, at: _Iteration, inputs: Sequence[Value], after_dead: bool) -> None:
        at.outstanding += 1
        if task.role is Role.RECEIVE:  # it follows its send at once, so that iterations cannot swap their values
            self.ready.appendleft((task, at, inputs, after_dead))
        else:
            self.ready.append((task, at, inputs, after_dead))

    def _start(self, task: Task, at: _Iteration, inputs: Sequence[Value], after_dead: bool) -> None:
        if task.is_source:
            inputs = [self.arguments[task.node.name]]
        if is_dead(task, inputs, after_dead):
            if self.run_state.observer:
                self.run_state.observer.skip(task, at.context.call_stack)
            self._complete(task, at, [DEAD] * len(task.outputs), dead=True)
            return
        work = partial(self._work, task, at, inputs)
        if task.role is not None or task.op.stateful or not (self.ready or self.running):
            work()  # calls stay here, or they could fill the pool with threads that wait for the pool
        else:
            self.run_state.runner.run_with_cost(partial(copy_context().run, work), max(_cost(task, inputs), 1))
        self.running += 1

    def _work(self, task: Task, at: _Iteration, inputs: Sequence[Value]) -> None:
        try:
            with np.errstate(all="ignore"):
                self.finished.put((task, at, task.execute(inputs, at.context)))
        except BaseException as error:
            self.finished.put((task, at, error))

    def _collect(self) -> None:
        task, at, outcome = self.finished.get()
        self.running -= 1
        if isinstance(outcome, BaseException):
            if isinstance(outcome, ExecutionError):
                outcome.iteration = (*at.numbers(), *outcome.iteration)
            raise outcome
        self._complete(task, at, outcome, dead=False)

    def _complete(self, task: Task, at: _Iteration, outputs: Sequence[Value], *, dead: bool) -> None:
        frame = at.frame
        if task.role is Role.ENTER:
            self._enter(task, at, outputs[0])
        elif frame is None or task.role not in (Role.EXIT, Role.NEXT):
            self._deliver(task, at, outputs, dead)
        elif not dead and task.role is Role.NEXT:
            self._advance(frame, at.number + 1, task, outputs[0])
        elif not dead:
            frame.exited.add(task)
            self._deliver(task, frame.parent, outputs, False)
        at.outstanding -= 1
        self._retire(frame)

    def _deliver(self, task: Task, at: _Iteration, outputs: Sequence[Value], dead: bool) -> None:
        if task in self.executor.fetched:
            self.results.update(zip(task.outputs, outputs, strict=True))
        for output, target, index in self.executor.edges[task]:
            merges = target.role is Role.MERGE
            waiting = at.waiting.get(target)
            if waiting is None:
                data = self.executor.arriving_inputs(target, at.number) if merges else len(target.inputs)
                waiting = at.waiting[target] = _Waiting(target, data)
            if output == _CONTROL:
                waiting.controls -= 1
                waiting.after_dead |= dead
            else:
                waiting.data -= 1
                if not (merges and waiting.live):
                    waiting.inputs[index] = outputs[output]
                    waiting.live = outputs[output] is not DEAD
            if not waiting.fired and not waiting.controls and (not waiting.data or (merges and waiting.live)):
                self._enqueue(target, at, waiting.inputs, waiting.after_dead)
                waiting.fired, waiting.inputs = True, []

    def _enter(self, task: Task, at: _Iteration, value: Value) -> None:
        path = task.output_frame
        frame = at.loops.get(path[-1])
        if frame is None:
            assert isinstance(task.op, EnterOp)
            width = task.op.iterations_at_once
            frame = at.loops[path[-1]] = _LoopRun(at, path, self.executor.enters[path], width)
            self._begin(frame, 0)
        if not task.enters_once:
            frame.constants.append((task, value))
            reached = list(frame.iterations.values())
        else:
            reached = [frame.iterations[0]]
        for iteration in reached:
            self._deliver(task, iteration, [value], value is DEAD)
        frame.missing_enters -= 1
        self._retire(frame)

    def _begin(self, frame: _LoopRun, number: int) -> None:
        context = frame.parent.context.in_iteration(frame.path[-1], number)
        iteration = frame.iterations[number] = _Iteration(frame, number, context)
        for task, value in frame.constants:
            self._deliver(task, iteration, [value], value is DEAD)

    def _advance(self, frame: _LoopRun, number: int, task: Task, value: Value) -> None:
        if number not in frame.iterations:
            if len(frame.iterations) >= frame.width:
                frame.deferred.append((task, value))
                return
            self._begin(frame, number)
        self._deliver(task, frame.iterations[number], [value], False)

    def _retire(self, frame: _LoopRun | None) -> None:
        """Drops the iterations that are over, and then the frame. An exit that never gave a value is dead."""
        while frame is not None and not frame.missing_enters:
            oldest, newest = next(iter(frame.iterations.values())), next(reversed(frame.iterations))
            if oldest.outstanding or oldest.loops:
                return
            del frame.iterations[oldest.number]
            deferred, frame.deferred = frame.deferred, []
            for task, value in deferred:
                self._advance(frame, newest + 1, task, value)
            if not frame.iterations:
                for task in self.executor.exits.get(frame.path, ()):
                    if task not in frame.exited:
                        self._deliver(task, frame.parent, [DEAD], True)
                del frame.parent.loops[frame.path[-1]]
                frame = frame.parent.frame


def _cost(task: Task, inputs: Sequence[Value]) -> int:
    try:
        return int(task.op.cost(*inputs))
    except Exception:  # the kernel will say what is wrong with these inputs
        return 1
