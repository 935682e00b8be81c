"""The state of a session, of one run, and of one call within a run."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from workbench.errors import ExecutionError
from workbench.execution.pools import Runner
from workbench.graph import FunctionRef, Node, NodePath
from workbench.ops import Value
from workbench.ops.base import Sharing

if TYPE_CHECKING:
    from workbench.execution.executors import Executor
    from workbench.execution.program import Task

T = TypeVar("T")

MOST_NESTED_CALLS = 128


class Owner(NamedTuple):
    """One instantiation of a body, to which the state of its nodes belongs. By default it is the graph itself."""

    shared: FunctionRef | int | None = None  # the function that several calls share, or a runtime's handle
    path: tuple[tuple[str, FunctionRef], ...] = ()  # the callers from there on, each with its function

    def inside(self, caller: str, function: FunctionRef, sharing: Sharing) -> Owner:
        """The owner for a function that one of this owner's nodes runs."""
        outer = [self.shared, *(called for _, called in self.path)]
        is_recursive = any(isinstance(called, FunctionRef) and called.name == function.name for called in outer)
        if is_recursive or sharing is Sharing.ALWAYS or (sharing is Sharing.OUTERMOST and self.shared is None):
            return Owner(function)
        return Owner(self.shared, (*self.path, (caller, function)))


THE_GRAPH = Owner()


class OwnState(NamedTuple):
    """The key of the state that one node has to itself."""

    owner: Owner
    node: str


class Resources:
    """A session's variables, tables and random generators, by key."""

    def __init__(self) -> None:
        self._objects: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def get(self, key: Hashable, create: Callable[[], T]) -> T:
        if key not in self._objects:
            with self._lock:
                if key not in self._objects:
                    self._objects[key] = create()
        found: T = self._objects[key]
        return found

    def items(self) -> list[tuple[Hashable, Any]]:
        with self._lock:
            return list(self._objects.items())

    def drop(self, handle: int) -> None:
        """Forgets the state of the nodes that were run under a runtime's handle."""
        with self._lock:
            for key in list(self._objects):
                if isinstance(key, OwnState) and key.owner.shared == handle:
                    del self._objects[key]

    def restore(self, items: Iterable[tuple[Hashable, Any]]) -> None:
        with self._lock:
            self._objects.update(items)


class Rendezvous:
    """Carries values from send nodes to receive nodes within one run."""

    def __init__(self) -> None:
        self._sent: dict[str, deque[Value]] = {}

    def send(self, key: str, value: Value) -> None:
        """Leaves a value for the receive node with this key."""
        self._sent.setdefault(key, deque()).append(value)

    def receive(self, key: str) -> Value:
        """The oldest value that was sent under this key. A receive node always runs after its send node."""
        if not self._sent.get(key):
            raise ValueError(f"nothing was sent under the key {key!r}; feed this tensor instead")
        return self._sent[key].popleft()


class CallStack(NamedTuple):
    """Where a node runs: the calls that led to it, the loops around it, and their iterations, outermost first."""

    callers: tuple[str, ...] = ()
    frame: tuple[str, ...] = ()
    iteration: tuple[int, ...] = ()
    functions: tuple[str, ...] = ()  # the function that each of the `callers` ran; a loop or a branch has several
    labels: tuple[str, ...] = ()  # the word for each of those in a path

    def inside(self, frame: str, iteration: int) -> CallStack:
        return CallStack(self.callers, (*self.frame, frame), (*self.iteration, iteration), self.functions, self.labels)

    def path(self, name: str) -> NodePath:
        """The path of a node or a tensor that lies here."""
        return NodePath(tuple(zip(self.callers, self.labels, strict=True)), name)


class Observer(Protocol):
    """Sees every node of a run. Both executors report the same things, from any thread."""

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        """Runs a node by calling `compute`, and returns what that gave."""

    def skip(self, task: Task, call_stack: CallStack) -> None:
        """A node is dead."""


@dataclass(slots=True)
class Run:
    """What all the calls of one run share. `functions` gives the executor for a library function."""

    functions: Callable[[FunctionRef], Executor]
    resources: Resources = field(default_factory=Resources)
    runner: Runner = field(default_factory=Runner)
    rendezvous: Rendezvous = field(default_factory=Rendezvous)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    assets: Mapping[bytes, bytes] = field(default_factory=dict)
    observer: Observer | None = None


class CallContext:
    """A run, seen from one place in it. This is the `RunContext` that kernels get.

    Only an observed run keeps count of its iterations here; a plain one works them out if it fails.
    """

    __slots__ = ("call_stack", "owner", "run")

    def __init__(self, run: Run, call_stack: CallStack | None = None, owner: Owner = THE_GRAPH) -> None:
        self.run = run
        self.call_stack = call_stack or CallStack()
        self.owner = owner

    def in_iteration(self, frame: str, iteration: int) -> CallContext:
        """The same context, seen from one iteration of a loop."""
        return CallContext(self.run, self.call_stack.inside(frame, iteration), self.owner)

    @property
    def in_function(self) -> bool:
        return self.owner is not THE_GRAPH

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self.run.metadata

    @property
    def assets(self) -> Mapping[bytes, bytes]:
        return self.run.assets

    @property
    def rendezvous(self) -> Rendezvous:
        return self.run.rendezvous

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        return self.run.resources.get(key, create)

    def own_state(self, node: Node, create: Callable[[], T]) -> T:
        return self.run.resources.get(OwnState(self.owner, node.name), create)

    def function(
        self, function: FunctionRef, caller: Node, label: str, *, loop: bool = False, sharing: Sharing = Sharing.NEVER
    ) -> Callable[..., Sequence[Value]]:
        if len(self.call_stack.callers) >= MOST_NESTED_CALLS:
            raise ValueError(
                f"calls are nested more than {MOST_NESTED_CALLS} deep. "
                f"Check that the recursion of {function.name!r} has a case that ends it"
            )
        execute, run = self.run.functions(function).run, self.run
        callers, frame, iteration, functions, labels = self.call_stack
        call_stack = CallStack((*callers, caller.name), frame, iteration, (*functions, function.name), (*labels, label))
        inner = CallContext(run, call_stack, self.owner.inside(caller.name, function, sharing))
        calls = 0

        def call(*arguments: Value) -> Sequence[Value]:
            nonlocal calls
            calls += 1
            context = inner.in_iteration(caller.name, calls - 1) if loop and run.observer else inner
            try:
                return execute(arguments, context)
            except ExecutionError as error:
                error.stack = (caller.name, *error.stack)
                error.iteration = (calls - 1, *error.iteration) if loop else error.iteration
                raise

        return call
