"""Runs two graphs on the same feeds, and finds the first tensor at which they part."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.analysis.shapes import InputShapes
from workbench.construct.extract import Names, as_list
from workbench.construct.opening import opened
from workbench.construct.paths import misspelt
from workbench.errors import ArgumentError, UnknownNameError, counted, listing
from workbench.execution import Place, Task
from workbench.execution.program import describe
from workbench.graph import Array, DType, Graph, node_name
from workbench.ops import Binder, Role, Value
from workbench.ops.roles import InputOp, constant_value
from workbench.ops.values import DEAD
from workbench.runtime.samples import IN_PYTHON, FeedOptions, MadeUp, named_dims, sample_feeds
from workbench.runtime.session import Session

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Comparison:
    """`first_difference` names the first tensor at which the graphs part, or is None. The result is true if they agree.

    `errors` has, for each tensor that both computed, the largest difference as a share of its largest magnitude.
    `note` says which feeds were made up, if any.
    """

    first_difference: str | None
    errors: Mapping[str, float]
    detail: str = ""
    note: str = ""

    def __bool__(self) -> bool:
        return self.first_difference is None

    @property
    def headline(self) -> str:
        """The verdict, as a clause."""
        if self.first_difference is None:
            return f"the graphs agree on the {counted(len(self.errors), 'tensor')} that they share"
        return f"the graphs first part at {self.first_difference}: {self.detail}"

    def __repr__(self) -> str:
        return f"<Comparison: {self.headline}>"


def compare(
    first: Graph,
    second: Graph,
    feeds: Mapping[str, Any] | None = None,
    *,
    outputs: Names | None = None,
    input_shapes: InputShapes | None = None,
    tolerance: float = TOLERANCE,
) -> Comparison:
    """Runs both graphs as written, and compares each tensor that they compute under the same name outside loops.

    `outputs` are by default those of `second` that `first` has too. Without `feeds`, they are made up from the input
    shapes. Floats agree if they differ by at most `tolerance` times the tensor's largest magnitude. Both graphs get
    the same random draws, and an input that `second` has pinned is fed to `first` with that value.
    """
    return compare_for(IN_PYTHON, first, second, feeds, outputs=outputs, input_shapes=input_shapes, tolerance=tolerance)


def compare_for(
    options: FeedOptions,
    first: Graph,
    second: Graph,
    feeds: Mapping[str, Any] | None = None,
    *,
    outputs: Names | None = None,
    input_shapes: InputShapes | None = None,
    tolerance: float = TOLERANCE,
) -> Comparison:
    """`compare` for a user who gives shapes and feeds by `options`, which its messages then name."""
    names = _shared_outputs(first, second) if outputs is None else as_list(outputs)
    if not names:
        raise ArgumentError(
            f"The first graph has none of the second's outputs, {listing(second.outputs)}. Give outputs=."
        )
    named = [*names, *(feeds or ()), *(input_shapes or ())]
    first, second = opened(first, named), opened(second, named)
    pinned = _pinned_inputs(first, second)
    made_up = MadeUp({}, options)
    if feeds is None:
        given = {first.tensor(_name_in(first, second, name)): shape for name, shape in (input_shapes or {}).items()}
        shapes = _declared_shapes(first, second) | given
        wanted = [_name_in(first, second, name, fetched=True) for name in names]
        samples = sample_feeds(first, shapes, outputs=wanted, options=options)
        made_up = MadeUp({name: array for name, array in samples.items() if name not in pinned}, options)
        feeds = samples | pinned
    fed = {first.find_tensor(_name_in(first, second, name)) for name in feeds}
    feeds = {**{name: value for name, value in pinned.items() if first.tensor(name) not in fed}, **feeds}
    for name in feeds:
        if not first.find_tensor(name) and not second.find_tensor(name):
            raise UnknownNameError(f"The graph has no tensor {misspelt(first, name)}.")
    witness = _Witness(tolerance)
    results = []
    for graph, other in ((first, second), (second, first)):
        renamed = {_name_in(graph, other, name): value for name, value in feeds.items()}
        own = {name: value for name, value in renamed.items() if graph.find_tensor(name)}
        fetches = [_name_in(graph, other, name, fetched=True) for name in names]
        with made_up.explaining():
            plan = Session(graph, optimize=False).plan(fetches, list(own), ())
            results.append(plan.run(list(own.values()), witness))
        witness.comparing = True
    for name, a, b in zip(fetches, *results, strict=True):
        witness.judge(second.label(second.find_tensor(name, fetched=True) or name), a, b)
    return Comparison(witness.first, witness.errors, witness.detail, made_up.note)


def _shared_outputs(first: Graph, second: Graph) -> list[str]:
    """The second graph's outputs that the first has too. If only the first has a signature, that one's come first."""
    names = [name for name in second.outputs if _has(first, _name_in(first, second, name, fetched=True))]
    if first.context.signature is None or second.context.signature is not None:
        return names
    served = {name: tensor for name, tensor in first.outputs.items() if second.find_tensor(tensor)}
    if not served:
        return names
    ends = {*first.topology.sinks(), *map(node_name, served.values())}  # a saver, say, or another signature
    return [*served, *(name for name in names if name not in ends)]


def _has(graph: Graph, name: str) -> bool:
    """Whether a name stands for one tensor that can be fetched, be it inside a call."""
    try:
        return opened(graph, [name]).find_tensor(name) is not None
    except ArgumentError:
        return False


def _name_in(graph: Graph, other: Graph, name: str, *, fetched: bool = False) -> str:
    """What a graph calls a tensor. A file without signatures knows those of its source by the tensors' own names."""
    if graph.is_signature_name(name) or not other.is_signature_name(name):
        return name
    tensor = other.find_tensor(name, fetched=fetched) or name
    return tensor if graph.find_tensor(tensor) else name


def _pinned_inputs(first: Graph, second: Graph) -> dict[str, Array]:
    """The inputs of the first graph that are constants in the second, with their values."""
    pinned = {}
    for name, tensor in first.inputs.items():
        node = second.nodes.get(node_name(tensor))
        value = None if node is None else constant_value(Binder.of(second)(node))
        if value is not None and first.is_input(node_name(tensor)):
            pinned[name] = value
    return pinned


def _declared_shapes(first: Graph, second: Graph) -> dict[str, Any]:
    """The second graph's input shapes, which are the narrower ones if it came from `optimize`."""
    ops = {
        name: Binder.of(second)(second.nodes[node_name(t)])
        for name, t in second.inputs.items()
        if first.find_tensor(name)
    }
    return {
        first.tensor(n): named_dims(op.declared_shape)
        for n, op in ops.items()
        if isinstance(op, InputOp) and op.role is Role.INPUT and op.dims is not None
    }


class _Witness:
    """Keeps what the first run computes, and holds the second against it."""

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self.comparing = False
        self.values: dict[str, Value] = {}
        self.draws: dict[tuple[str, tuple[int, ...]], Sequence[Value]] = {}
        self.errors: dict[str, float] = {}
        self.first: str | None = None
        self.detail = ""

    def skip(self, task: Task, place: Place) -> None:
        self._see(task, place, [DEAD] * len(task.outputs))

    def visit(
        self, task: Task, inputs: Sequence[Value], place: Place, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        outputs = compute()
        if task.op.skippable and all(isinstance(value, np.ndarray | np.generic) for value in (*inputs, *outputs)):
            drawn = self.draws.setdefault(("/".join([*place.stack, task.node.name]), place.iteration), outputs)
            outputs = drawn if list(map(describe, drawn)) == list(map(describe, outputs)) else outputs
        self._see(task, place, outputs)
        return outputs

    def _see(self, task: Task, place: Place, outputs: Sequence[Value]) -> None:
        if place.stack or place.frame:
            return
        for output, value in zip(task.outputs, outputs, strict=False):
            tensor = task.op.context.value_names.get(output, output)
            if not self.comparing:
                self.values[tensor] = value
            elif tensor in self.values:
                self.judge(tensor, self.values.pop(tensor), value)

    def judge(self, tensor: str, a: Value, b: Value) -> None:
        if not all(
            isinstance(value, np.ndarray | np.generic | list | dict | None) or value is DEAD for value in (a, b)
        ):
            return
        alike = describe(a) == describe(b)
        error = self.errors[tensor] = _error(a, b)
        if error > self.tolerance and self.first is None:
            self.first = tensor
            amount = (
                f"they differ by {error:.2g} of its largest magnitude" if np.isfinite(error) else "its values differ"
            )
            self.detail = amount if alike else f"it is {describe(a)} in the first and {describe(b)} in the second"


def _error(a: Any, b: Any) -> float:
    if a is b:
        return 0.0
    if describe(a) != describe(b):
        return np.inf
    if isinstance(a, list):
        return max(map(_error, a, b), default=0.0)
    if isinstance(a, dict):
        return _error(np.array(list(a.values())), np.array([b[key] for key in a])) if a.keys() == b.keys() else np.inf
    dtype = DType.of(a.dtype)
    if not (dtype.is_float or dtype.is_complex):
        return 0.0 if np.array_equal(a, b) else np.inf
    a, b = (np.ravel(x).astype(np.complex128 if dtype.is_complex else np.float64) for x in (a, b))
    finite = np.isfinite(a) & np.isfinite(b)
    if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
        return np.inf
    a, b = a[finite], b[finite]
    scale = max(np.abs(a).max(initial=0), np.abs(b).max(initial=0))
    return float(np.abs(a - b).max() / scale) if scale else 0.0
