"""The executor with a ready queue: a node runs as soon as its inputs have arrived, heavy ones on a thread pool.

The calling thread does all the bookkeeping, so there are no locks, and Ctrl-C reaches it. Other threads only run
kernels and post the outcome.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from functools import partial
from queue import SimpleQueue

import numpy as np

from workbench.errors import ExecutionError
from workbench.execution.context import CallContext
from workbench.execution.interpreter import is_dead
from workbench.execution.program import Program, Step
from workbench.graph import node_name, split_tensor
from workbench.ops import Role, Value
from workbench.ops.values import DEAD

_CONTROL = -1


class DataflowExecutor:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.owned = [False] * len(program.results)
        steps = program.steps
        self.edges: dict[Step, list[tuple[int, Step, int]]] = {step: [] for step in steps.values()}
        """From each step: its output, the step that takes it, and as which input."""
        self.enters: dict[tuple[str, ...], int] = {}
        self.exits: dict[tuple[str, ...], list[Step]] = {}
        self.merge_inputs: dict[Step, tuple[int, int]] = {}
        """How many data inputs can reach a Merge in a loop's first iteration, and in a later one."""
        for step in steps.values():
            for index, tensor in enumerate(step.inputs):
                name, output = split_tensor(tensor)
                self.edges[steps[name]].append((output, step, index))
            for name in step.node.control_inputs:
                self.edges[steps[name]].append((_CONTROL, step, _CONTROL))
            if step.role is Role.ENTER:
                self.enters[step.output_frame] = self.enters.get(step.output_frame, 0) + 1
            elif step.role is Role.EXIT:
                self.exits.setdefault(step.frame, []).append(step)
            elif step.role is Role.MERGE:
                sources = [steps[node_name(tensor)] for tensor in step.inputs]
                first_only = sum(s.role is Role.ENTER and not s.op.attrs["is_constant"] for s in sources)
                self.merge_inputs[step] = sum(s.role is not Role.NEXT for s in sources), len(sources) - first_only
        self.roots = [step for step in steps.values() if not step.node.sources()]
        self.fetched = {steps[node_name(tensor)] for tensor in program.results}

    def run(self, arguments: Sequence[Value], context: CallContext) -> Sequence[Value]:
        results = _Flow(self, context).run(dict(zip(self.program.arguments, arguments, strict=True)))
        return self.program.checked([results.get(tensor, DEAD) for tensor in self.program.results])


class _Waiting:
    """What has arrived at a node in one iteration."""

    __slots__ = ("after_dead", "controls", "data", "fired", "inputs", "live")

    def __init__(self, step: Step, data: int) -> None:
        self.inputs = [DEAD] * len(step.inputs)
        self.data = data
        self.controls = len(step.node.control_inputs)
        self.after_dead = self.live = self.fired = False


class _Iteration:
    def __init__(self, frame: _Frame | None, number: int, context: CallContext) -> None:
        self.frame = frame
        self.number = number
        self.context = context
        self.waiting: dict[Step, _Waiting] = {}
        self.loops: dict[str, _Frame] = {}
        self.outstanding = 0

    def numbers(self) -> tuple[int, ...]:
        return (*self.frame.parent.numbers(), self.number) if self.frame else ()


class _Frame:
    """One execution of a loop."""

    def __init__(self, parent: _Iteration, path: tuple[str, ...], enters: int, width: int) -> None:
        self.parent = parent
        self.path = path
        self.missing_enters = enters
        self.width = max(width, 1)  # how many iterations may be under way
        self.iterations: dict[int, _Iteration] = {}
        self.constants: list[tuple[Step, Value]] = []
        self.deferred: list[tuple[Step, Value]] = []
        self.exited: set[Step] = set()


class _Flow:
    def __init__(self, executor: DataflowExecutor, context: CallContext) -> None:
        self.executor = executor
        self.root = _Iteration(None, 0, context)
        self.run_state = context.run
        self.ready: deque[tuple[Step, _Iteration, Sequence[Value], bool]] = deque()
        self.finished: SimpleQueue[tuple[Step, _Iteration, Sequence[Value] | BaseException]] = SimpleQueue()
        self.running = 0
        self.results: dict[str, Value] = {}
        self.arguments: dict[str, Value] = {}

    def run(self, arguments: dict[str, Value]) -> dict[str, Value]:
        self.arguments = arguments
        for step in self.executor.roots:
            self._enqueue(step, self.root, (), False)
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

    def _enqueue(self, step: Step, at: _Iteration, inputs: Sequence[Value], after_dead: bool) -> None:
        at.outstanding += 1
        # A receive follows its send at once, so that values of different iterations cannot swap places.
        (self.ready.appendleft if step.role is Role.RECEIVE else self.ready.append)((step, at, inputs, after_dead))

    def _start(self, step: Step, at: _Iteration, inputs: Sequence[Value], after_dead: bool) -> None:
        if step.is_source:
            inputs = [self.arguments[step.node.name]]
        if is_dead(step, inputs, after_dead):
            if self.run_state.observer:
                self.run_state.observer.skip(step, at.context.place)
            self._complete(step, at, [DEAD] * len(step.outputs), dead=True)
            return
        work = partial(self._work, step, at, inputs)
        if step.role is not None or step.op.stateful or not (self.ready or self.running):
            work()  # calls stay here, or they could fill the pool with threads that wait for the pool
        else:
            self.run_state.runner.run_with_cost(work, max(_cost(step, inputs), 1))
        self.running += 1

    def _work(self, step: Step, at: _Iteration, inputs: Sequence[Value]) -> None:
        try:
            with np.errstate(all="ignore"):
                self.finished.put((step, at, step.execute(inputs, at.context)))
        except BaseException as error:
            self.finished.put((step, at, error))

    def _collect(self) -> None:
        step, at, outcome = self.finished.get()
        self.running -= 1
        if isinstance(outcome, BaseException):
            if isinstance(outcome, ExecutionError):
                outcome.iteration = (*at.numbers(), *outcome.iteration)
            raise outcome
        self._complete(step, at, outcome, dead=False)

    def _complete(self, step: Step, at: _Iteration, outputs: Sequence[Value], *, dead: bool) -> None:
        frame = at.frame
        if step.role is Role.ENTER:
            self._enter(step, at, outputs[0])
        elif frame is None or step.role not in (Role.EXIT, Role.NEXT):
            self._deliver(step, at, outputs, dead)
        elif not dead and step.role is Role.NEXT:
            self._advance(frame, at.number + 1, step, outputs[0])
        elif not dead:
            frame.exited.add(step)
            self._deliver(step, frame.parent, outputs, False)
        at.outstanding -= 1
        self._retire(frame)

    def _deliver(self, step: Step, at: _Iteration, outputs: Sequence[Value], dead: bool) -> None:
        if step in self.executor.fetched:
            self.results.update(zip(step.outputs, outputs, strict=True))
        for output, target, index in self.executor.edges[step]:
            merges = target.role is Role.MERGE
            waiting = at.waiting.get(target)
            if waiting is None:
                data = self.executor.merge_inputs[target][at.number > 0] if merges else len(target.inputs)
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

    def _enter(self, step: Step, at: _Iteration, value: Value) -> None:
        path = step.output_frame
        frame = at.loops.get(path[-1])
        if frame is None:
            width = step.op.attrs["parallel_iterations"]
            frame = at.loops[path[-1]] = _Frame(at, path, self.executor.enters[path], width)
            self._begin(frame, 0)
        if step.op.attrs["is_constant"]:
            frame.constants.append((step, value))
            reached = list(frame.iterations.values())
        else:
            reached = [frame.iterations[0]]
        for iteration in reached:
            self._deliver(step, iteration, [value], value is DEAD)
        frame.missing_enters -= 1
        self._retire(frame)

    def _begin(self, frame: _Frame, number: int) -> None:
        context = frame.parent.context.in_iteration(frame.path[-1], number)
        iteration = frame.iterations[number] = _Iteration(frame, number, context)
        for step, value in frame.constants:
            self._deliver(step, iteration, [value], value is DEAD)

    def _advance(self, frame: _Frame, number: int, step: Step, value: Value) -> None:
        if number not in frame.iterations:
            if len(frame.iterations) >= frame.width:
                frame.deferred.append((step, value))
                return
            self._begin(frame, number)
        self._deliver(step, frame.iterations[number], [value], False)

    def _retire(self, frame: _Frame | None) -> None:
        """Drops the iterations that are over, and then the frame. An Exit that never gave a value is dead."""
        while frame is not None and not frame.missing_enters:
            oldest, newest = next(iter(frame.iterations.values())), next(reversed(frame.iterations))
            if oldest.outstanding or oldest.loops:
                return
            del frame.iterations[oldest.number]
            deferred, frame.deferred = frame.deferred, []
            for step, value in deferred:
                self._advance(frame, newest + 1, step, value)
            if not frame.iterations:
                for step in (s for s in self.executor.exits.get(frame.path, ()) if s not in frame.exited):
                    self._deliver(step, frame.parent, [DEAD], True)
                del frame.parent.loops[frame.path[-1]]
                frame = frame.parent.frame


def _cost(step: Step, inputs: Sequence[Value]) -> int:
    try:
        return int(step.op.cost(*inputs))
    except Exception:  # the kernel will say what is wrong with these inputs
        return 1
