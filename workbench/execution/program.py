"""A graph made ready to run: what both executors start from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from workbench.construct.calls import call_mismatch
from workbench.construct.loops import Frame, frame_of, has_loops, loops_around
from workbench.construct.references import (
    hands_on,
    may_share_memory,
    misdirected_write,
    misdirected_writes,
    sharing_a_variable,
)
from workbench.construct.validate import problems
from workbench.errors import ExecutionError, GraphError, UnsupportedOpError, WorkbenchError, listing
from workbench.execution.context import CallContext, Observer
from workbench.execution.sharing import keeping_memory_shared
from workbench.graph import DType, Graph, Node, node_name
from workbench.graph.dialects import DEFAULT_DIALECT
from workbench.graph.dtypes import STRING
from workbench.ops import Binder, BrokenOp, Fact, Kernel, Op, Role, Value, dialect_of
from workbench.ops.fact import format_dims
from workbench.ops.roles import EnterOp
from workbench.ops.values import DEAD, SharedMemory, as_array, dereferenced, shared

KernelCreator = Callable[[Node], Kernel | None]
_SOURCES = (Role.INPUT, Role.ARGUMENT)
_NO_READERS: Mapping[int, Kernel] = {}


class FusedLayer(NamedTuple):
    """Nodes of which only the last one's result is needed, and a kernel that gives it, row by row, from `inputs`."""

    nodes: Sequence[str]
    inputs: Sequence[str]
    kernel: Kernel
    effort: int
    takes_out: bool
    """Whether the kernel can put its result into one more argument, which may be its input."""


class Task:
    """One node of a program, with its op, its kernel, and the loops that it lies in."""

    __slots__ = ("custom", "facts", "frame", "inputs", "kernel", "node", "op", "outputs", "readers", "role", "shares")

    def __init__(self, node: Node, op: Op) -> None:
        self.node = node
        self.op = op
        self.role = op.role
        self.inputs = node.inputs
        self.outputs = [f"{node.name}:{index}" for index in range(len(op.output_dtypes))]
        self.kernel: Kernel = op.run
        self.custom = False  # the kernel is not the op's own, so the op's traits say nothing about it
        self.facts: Sequence[Fact] | None = None  # of the inputs
        self.readers: Mapping[int, Kernel] = _NO_READERS  # what makes a value of each input that is a variable's
        self.shares = False  # an input or a result may be `SharedMemory`
        self.frame: Frame = ()

    @property
    def is_source(self) -> bool:
        """Whether its value is an argument of the run."""
        return self.role in _SOURCES

    @property
    def enters_once(self) -> bool:
        """Whether it carries a value into a loop for the first iteration alone."""
        return isinstance(self.op, EnterOp) and not self.op.every_iteration

    @property
    def output_frame(self) -> Frame:
        if isinstance(self.op, EnterOp):
            return (*self.frame, self.op.loop)
        return self.frame[:-1] if self.role is Role.EXIT else self.frame

    def execute(self, inputs: Sequence[Value], context: CallContext) -> Sequence[Value]:
        """Runs the node and reports it to the run's observer. A source gets its value as its one input."""
        observer = context.run.observer
        if observer is None:
            return self._compute(inputs, context)
        if self.shares:
            return self._execute_sharing(observer, inputs, context)
        shown = () if self.is_source else inputs
        return observer.visit(self, shown, context.call_stack, partial(self._compute, inputs, context))

    def _execute_sharing(self, observer: Observer, inputs: Sequence[Value], context: CallContext) -> Sequence[Value]:
        """An observer sees what shared memory holds at the moment, while the run goes on with the memory itself."""
        outputs: list[Value] = []

        def compute() -> Sequence[Value]:
            outputs.extend(self._compute(inputs, context))
            return _as_they_are_now(outputs)

        seen = observer.visit(self, _as_they_are_now(inputs), context.call_stack, compute)
        return [own if isinstance(own, SharedMemory) else value for own, value in zip(outputs, seen, strict=True)]

    def _compute(self, inputs: Sequence[Value], context: CallContext) -> Sequence[Value]:
        if self.role in _SOURCES:
            return inputs
        try:
            if self.readers:
                inputs = [self.readers[i](value) if i in self.readers else value for i, value in enumerate(inputs)]
            return self.op.each(self.kernel(context, *inputs) if self.op.needs_context else self.kernel(*inputs))
        except Exception as error:
            failure = self.failure(error, inputs)
            if failure is error:
                raise
            raise failure from error

    def failure(self, error: Exception, inputs: Iterable[Value]) -> Exception:
        """The error to raise when the kernel raised this one. One from inside a call already names its node."""
        if isinstance(error, ExecutionError) or (self.role is Role.CALL and isinstance(error, WorkbenchError)):
            return error
        cause = str(error).rstrip(". ") or type(error).__name__
        if isinstance(error, RecursionError):
            cause = "calls are nested too deeply. Check that the recursion has a case that ends it"
        names = self.op.context.value_names
        given = [f"{names.get(t, t)} is {describe(value)}" for t, value in zip(self.inputs, inputs, strict=False)]
        message = f"The {self.node.op} node {self.node.name!r} failed: {cause}."
        return ExecutionError(message + (f"\n  {listing(given)}" if given else ""), self.node.name)


def _as_they_are_now(values: Sequence[Value]) -> list[Value]:
    return [value.read() if isinstance(value, SharedMemory) else value for value in values]


def _refuse(cause: str, *_: Value) -> Value:
    raise ValueError(cause)


def describe(value: Value) -> str:
    """A value's dtype and shape."""
    (value,) = _as_they_are_now([value])
    if value is DEAD:
        return "dead"
    if isinstance(value, list | dict):
        return f"a {type(value).__name__} of {len(value):,}"
    is_array = hasattr(value, "dtype") and hasattr(value, "ndim")
    return f"{DType.of(value.dtype)}{format_dims(value.shape)}" if is_array else repr(value)


def with_array_results(op: Op, kernel: Kernel) -> Kernel:
    """The kernel, made to give arrays where numpy would give it plain bytes."""
    if STRING not in op.output_dtypes or op.role is not None or op.forwards:
        return kernel
    if op.signature.has_one_output:
        return lambda *inputs: as_array(kernel(*inputs))
    return lambda *inputs: [as_array(value) for value in kernel(*inputs)]


def unsupported_ops_error(nodes: Mapping[str, Sequence[str]], ops: Mapping[str, Op]) -> UnsupportedOpError:
    """One error for all the ops without a kernel; `nodes` names the nodes of each."""
    lines = [f"{len(nodes)} op{'s have' if len(nodes) > 1 else ' has'} no kernel:"]
    for name, users in sorted(nodes.items()):
        refusal = f", is never run: {ops[name].refusal}" if ops[name].refusal else ""
        lines.append(f"  {name}, in {listing(map(repr, users), 3)}{refusal}")
    dialect = next(iter(ops.values())).context.dialect
    arguments = "name" if dialect == DEFAULT_DIALECT else f"name, dialect={dialect!r}"
    lines.append(f"Feed the outputs of these nodes, or give each op a kernel with @wb.register_op({arguments}).")
    return UnsupportedOpError("\n".join(lines), sorted(nodes))


class Program:
    """A graph with a checked `Task` for each node, all of which are to run. An executor takes it from there.

    `arguments` name the source nodes that get the values; `results` are tensors.
    `facts` let kernels specialise, and buffers be reused. `create_kernel` is asked for each node before the registry.
    An executor may run each of the `layers` as one kernel.
    """

    def __init__(
        self,
        graph: Graph,
        arguments: Sequence[str],
        results: Sequence[str],
        facts: Mapping[str, Fact] | None = None,
        create_kernel: KernelCreator | None = None,
        layers: Iterable[FusedLayer] = (),
    ) -> None:
        if graph.topology.cycle:
            raise GraphError(" ".join(problems(graph)))
        bind = Binder.of(graph)
        self.graph = graph
        self.arguments = tuple(arguments)
        self.results = tuple(results)
        self.facts = facts or {}
        self.layers = tuple(layers)
        self.tasks = {node.name: Task(node, bind(node)) for node in graph.topology.order}
        self._give_kernels(create_kernel)
        self.dtypes = {t: d for s in self.tasks.values() for t, d in zip(s.outputs, s.op.output_dtypes, strict=True)}
        self.sharing = sharing_a_variable(graph)
        misdirected = misdirected_writes(graph)
        for name, task in self.tasks.items():
            if name in misdirected:  # it may lie in a branch that is never taken
                task.kernel, task.custom = partial(_refuse, misdirected_write(misdirected[name])), True
            else:
                self._connect(task)
        self.has_frames = has_loops(graph)
        if self.has_frames:
            self._assign_frames()

    def _give_kernels(self, create_kernel: KernelCreator | None) -> None:
        lacking: dict[str, list[str]] = {}
        for name, task in self.tasks.items():
            op = task.op
            if isinstance(op, BrokenOp):
                raise GraphError(f"The {task.node.op} node {name!r} cannot run: {op.problem}.")
            custom = create_kernel(task.node) if create_kernel else None
            if custom is not None:
                task.kernel, task.custom = custom, True
            elif not op.has_kernel:
                lacking.setdefault(task.node.op, []).append(name)
            elif self.facts and op.role is None:
                self._specialize(task)
            task.kernel = with_array_results(op, task.kernel)
        if lacking:
            raise unsupported_ops_error(lacking, {op: self.tasks[names[0]].op for op, names in lacking.items()})

    def _specialize(self, task: Task) -> None:
        try:
            facts = [self.facts[tensor] for tensor in task.inputs]
            if all(tensor in self.facts for tensor in task.outputs):  # else its inputs contradict its rule
                task.kernel, task.facts = task.op.specialize(*facts), facts
        except (ValueError, LookupError):
            pass  # the plain kernel says what is wrong, and only if the node really runs

    def _connect(self, task: Task) -> None:
        node = task.node
        if task.role is Role.CALL and not task.custom and (mismatch := call_mismatch(task.op)):
            raise GraphError(f"The {node.op} node {node.name!r} cannot run: {mismatch}.")
        variables = []
        for index, (tensor, wanted) in enumerate(zip(task.inputs, task.op.input_dtypes, strict=False)):
            if tensor not in self.dtypes:
                raise GraphError(f"The node {node.name!r} takes {tensor!r}, but no node has such an output.")
            given = self.dtypes[tensor]
            if given is None:
                continue
            if wanted is not None and given.base is not wanted.base:
                raise GraphError(f"The {node.op} node {node.name!r} takes {wanted}, but {tensor!r} is {given}.")
            may_be_shared = bool(self.sharing) and node_name(tensor) in self.sharing and given != "resource"
            if given.is_ref and given is wanted:
                continue
            if given.is_ref or may_be_shared:
                variables.append(index)
        if variables:
            self._read_variables(task, variables)

    def _read_variables(self, task: Task, indices: Sequence[int]) -> None:
        """Has a task read these inputs when it runs, unless it hands their memory on for a later node to read."""
        task.shares = bool(self.sharing)
        task.readers = readers = dict.fromkeys(indices, dereferenced)
        if task.node.name not in self.sharing or task.custom or not may_share_memory(task.op):
            return
        for index in indices:
            if task.role is not Role.SWITCH or index == 0:
                readers[index] = shared
        if not hands_on(task.op):
            task.kernel = keeping_memory_shared(task.op, task.kernel)

    def _assign_frames(self) -> None:
        frames = loops_around(self.graph)
        for name, task in self.tasks.items():
            task.frame = frame_of(self.graph, name)
            for source in task.node.sources():
                if frames[source] != task.frame:
                    here, there = (" > ".join(frame) or "no loop" for frame in (task.frame, frames[source]))
                    raise GraphError(
                        f"The node {name!r} lies in {here}, but its input {source!r} in {there}. A value crosses into "
                        f"a loop only through {self._word_for(Role.ENTER)}, so a tensor inside one cannot be fed."
                    )
            if task.role in (Role.EXIT, Role.NEXT) and not task.frame:
                raise GraphError(f"The {task.node.op} node {name!r} lies in no loop.")
        for tensor in self.results:
            if frame := self.tasks[node_name(tensor)].output_frame:
                raise GraphError(
                    f"{tensor!r} lies inside the loop {frame[-1]!r} and has a value for each iteration, so it cannot "
                    f"be fetched. Fetch one of the loop's {self._word_for(Role.EXIT)} nodes, or look at it in "
                    "Session.trace."
                )

    def _word_for(self, role: Role) -> str:
        return dialect_of(self.graph.context).word_for(role)

    def checked(self, results: Sequence[Value]) -> list[Value]:
        """The results as the caller gets them: no reference, and nothing dead."""
        values = []
        for tensor, value in zip(self.results, results, strict=True):
            name, dtype = node_name(tensor), self.dtypes[tensor]
            is_variable = isinstance(value, SharedMemory) or (dtype is not None and dtype.is_ref)
            if value is DEAD:
                message = f"{tensor!r} has no value in this run: it lies in a branch that was not taken."
                raise ExecutionError(f"{message} Fetch the {self._word_for(Role.MERGE)} after it instead.", name)
            try:
                values.append(dereferenced(value) if is_variable else value)
            except ValueError as error:
                raise self.tasks[name].failure(error, ()) from None
        return values
