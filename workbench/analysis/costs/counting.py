"""`costs` and its result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

from workbench.analysis.calls.execution_order import NodeInstance, PathCondition, split_by_branch
from workbench.analysis.calls.sites import CallSite
from workbench.analysis.costs.caches import cache_tensors
from workbench.analysis.costs.memory import Lifetimes
from workbench.analysis.costs.tensors import bytes_of
from workbench.analysis.costs.weights import StoredWeight, distinct, scale_bytes
from workbench.analysis.shapes.inference import InputShapes, Shapes, infer_shapes
from workbench.display import Displayable
from workbench.errors import ArgumentError, counted
from workbench.graph import UNKNOWN, Dim, Graph, Size
from workbench.graph.arrays import format_bytes
from workbench.graph.bulk import bulk_work
from workbench.graph.dim import long_total, maximum
from workbench.ops import Role, dialect_of
from workbench.ops.roles import CallOp, VariableOp
from workbench.table import Table

_FIGURES = ("parameters", "weight_bytes", "multiply_adds", "activation_bytes", "bits")
_NO_SCOPE = "(no scope)"
_ROWS_IN_AN_OUTLINE = 24
_DEEPEST_OUTLINE = 8


class Uncounted(NamedTuple):
    """A node whose multiply-adds are missing from the count, or are in it only as a symbol."""

    node: str
    op: str
    reason: str

    def __str__(self) -> str:
        return f"the {self.op} {self.node!r}: {self.reason}"


class NodeCost(NamedTuple):
    """The figures of one node. Those of a call, a branch or a loop include what runs inside."""

    parameters: int
    weight_bytes: int
    multiply_adds: Size
    activation_bytes: Size


class _Row(NamedTuple):
    instance: NodeInstance
    parameters: int
    weight_bytes: int
    multiply_adds: Size
    activation_bytes: Size


class Costs(Displayable):
    """What one run of a graph's outputs costs. A figure is an `int`, or a `Dim` in the sizes that are open.

        costs = wb.costs(graph, {"tokens": ("batch", "seq")})
        costs.multiply_adds.evaluate({"batch": 1, "seq": 128})
        costs.table(by="scope", depth=2)

    A weight counts once, at the first node that computes with it, which for one that is dequantized is the layer that
    takes it. Of branches that are open, the dearer one counts.
    """

    def __init__(self, shapes: Shapes) -> None:
        self.shapes = shapes
        self._execution_order = shapes.execution_order
        self._counts: dict[Hashable, Size] = {}
        self._scopes: dict[CallSite, list[str]] = {}
        self.uncounted: list[Uncounted] = []
        """What could not be counted. While anything is listed, `multiply_adds` is not the whole cost."""
        with bulk_work():
            self._lifetimes = Lifetimes(self._execution_order, shapes.weight_uses)
            self._rows = list(self._count())
        self._list_open_loops()
        self.parameters = sum(row.parameters for row in self._rows)
        self.weight_bytes = sum(row.weight_bytes for row in self._rows)
        known = [(row.instance.condition, row.multiply_adds) for row in self._rows if row.multiply_adds is not UNKNOWN]
        self.multiply_adds = _dearest(known)
        """Of products and convolutions."""

    @cached_property
    def activation_bytes(self) -> Size:
        """The bytes of the inputs and of all that is computed, whether or not it is alive at the same time."""
        return _dearest([(row.instance.condition, row.activation_bytes) for row in self._rows])

    @cached_property
    def scale_bytes(self) -> int:
        """The stored bytes of scales and zero points, which are no part of `weight_bytes`."""
        with bulk_work():
            return scale_bytes(self._execution_order)

    @cached_property
    def cache_bytes(self) -> Size:
        """The bytes of the keys and values that a language model hands to its next run; 0 if it has no cache."""
        with bulk_work():
            parts = cache_tensors(self._execution_order)
            return _dearest([(instance.condition, bytes_of(tensor.fact)) for instance, tensor in parts])

    @cached_property
    def not_integer(self) -> Mapping[str, str]:
        """The op of each node that works on floats, by its path. A chip without floats can run none of them."""
        workers = (each for each in self._execution_order.instances if _does_work(each) and not each.op.functions)
        return {each.path: each.node.op for each in workers if self._lifetimes.touches_floats(each)}

    @cached_property
    def is_quantized(self) -> bool:
        """Whether any tensor holds integers that stand for real numbers."""
        return self.scale_bytes > 0 or any(each.op.gives_scale_at for each in self._execution_order.instances)

    @property
    def peak_bytes(self) -> int | None:
        """The most bytes of inputs and computed tensors that are alive at once; None while a size is open."""
        return self._peak[0] if self._peak else None

    @property
    def peak_node(self) -> str | None:
        """The node that runs at the peak."""
        return self._peak[1].path if self._peak and self._peak[1] else None

    @cached_property
    def _peak(self) -> tuple[int, NodeInstance | None] | None:
        return self._lifetimes.peak()

    @cached_property
    def by_node(self) -> Mapping[str, NodeCost]:
        """The figures for each node's path. A node that only stores a value or hands one on has no entry."""
        return {path: _summed(rows) for path, rows in self._rows_within.items()}

    def together(self, paths: Iterable[str]) -> NodeCost:
        """The figures of several nodes, summed as the totals are: without the multiply-adds that are `uncounted`."""
        rows = [row for path in paths for row in self._rows_within.get(path, ())]
        return _summed([row._replace(multiply_adds=0) if row.multiply_adds is UNKNOWN else row for row in rows])

    @cached_property
    def _rows_within(self) -> dict[str, list[_Row]]:
        within: dict[str, list[_Row]] = {}
        for row in self._rows:
            within.setdefault(row.instance.path, []).append(row)
            call = row.instance.site.call
            while call is not None:
                within.setdefault(str(call.path), []).append(row)
                call = call.site.call
        return within

    def _count(self) -> Iterable[_Row]:
        parameters, weight_bytes = Counter[int](), Counter[int]()
        for use in distinct(self.shapes.weight_uses):
            parameters[id(use.instance)] += use.weight.parameters
            weight_bytes[id(use.instance)] += use.weight.bytes
        unfollowed = set(map(id, self._execution_order.unfollowed))
        for instance in self._execution_order.instances:
            if id(instance) in unfollowed:
                work = self._give_up(instance, "its function is recursive, missing, or lies too deep in calls")
            else:
                work = self._multiply_adds(instance)
            made = self._made(instance)
            if work != 0 or made != 0 or id(instance) in parameters or _does_work(instance):
                yield _Row(instance, parameters[id(instance)], weight_bytes[id(instance)], work, made)

    def _made(self, instance: NodeInstance) -> Size:
        sizes = [size for _, size in self._lifetimes.made_by(instance)]
        key = (instance.times, *sizes)
        if key not in self._counts:
            self._counts[key] = long_total(sizes) * instance.times
        return self._counts[key]

    def _multiply_adds(self, instance: NodeInstance) -> Size:
        op = instance.op
        problem = instance.site.refiner.problems.get(instance.node.name)
        if problem:
            return self._give_up(instance, f"it cannot run, since {problem}")
        if op.role is not None:
            return 0
        if not op.has_rule or not op.is_countable:
            return self._give_up(instance, "there is no count for this op")
        inputs, outputs = instance.inputs, instance.outputs
        key = (op, instance.times, *inputs, *outputs)
        if key not in self._counts:
            self._counts[key] = op.multiply_adds(inputs, outputs) * instance.times
        if self._counts[key] is UNKNOWN:
            return self._give_up(instance, "the shapes of its operands are not known")
        return self._counts[key]

    def _give_up(self, instance: NodeInstance, reason: str) -> Size:
        self.uncounted.append(Uncounted(instance.path, instance.node.op, reason))
        return UNKNOWN

    def _list_open_loops(self) -> None:
        formulas = {row.multiply_adds for row in self._rows}
        symbols = {symbol for size in formulas if isinstance(size, Dim) for symbol in size.symbols}
        for symbol, (path, op) in self._execution_order.open_loops.items():
            if symbol in symbols:
                self.uncounted.append(
                    Uncounted(path, op, f"the sizes do not decide its trips, which stand as {symbol}")
                )

    def table(self, by: str = "node", *, depth: int = 1) -> Table:
        """A row for each "node", "scope" or "op", in running order. `depth` is how many levels of scopes to tell apart.

        A figure that is not known is `?`. `bits` is the width in which most of a row's weights are stored.
        """
        if by not in ("node", "scope", "op"):
            raise ArgumentError(f'by must be "node", "scope" or "op", not {by!r}.')
        if not isinstance(depth, int) or depth < 1:
            raise ArgumentError(f"depth must be a whole number from 1 on, not {depth!r}.")
        if by == "node":
            lines = [(row.instance.path, row.instance.node.op, *row[1:], self._bits([row])) for row in self._rows]
            return Table(["name", "op", *_FIGURES], lines)
        if by == "op":
            return self._grouped(lambda instance: instance.node.op)
        return self._grouped(lambda instance: self._scope_name(instance, depth))

    def _grouped(self, name_of: Callable[[NodeInstance], str]) -> Table:
        groups: dict[str, list[_Row]] = {}
        for row in self._rows:
            groups.setdefault(name_of(row.instance), []).append(row)
        lines = [(name, len(rows), *_summed(rows), self._bits(rows)) for name, rows in groups.items()]
        return Table(["name", "nodes", *_FIGURES], lines)

    def _bits(self, rows: Sequence[_Row]) -> int | None:
        parameters = Counter[int]()
        for weight in {weight for row in rows for weight in self._weights.get(id(row.instance), ())}:
            parameters[weight.bits] += weight.parameters
        return max(sorted(parameters), key=parameters.__getitem__, default=None)

    @cached_property
    def _weights(self) -> dict[int, list[StoredWeight]]:
        """Those that each node computes with, whether or not they count there."""
        weights: dict[int, list[StoredWeight]] = {}
        for use in self.shapes.weight_uses:
            weights.setdefault(id(use.instance), []).append(use.weight)
        return weights

    def _scope_name(self, instance: NodeInstance, depth: int) -> str:
        scopes = [*self._scopes_around(instance.site), *_path(instance.site, instance.node.name)[:-1]]
        return "/".join(scopes[:depth]) or _NO_SCOPE

    def _scopes_around(self, site: CallSite) -> list[str]:
        """A call is a scope for its body, unless it is all that its graph does, as a signature's call is."""
        call = site.call
        if call is None:
            return []
        if site not in self._scopes:
            is_wrapper = isinstance(call.op, CallOp) and self._workers[call.site] == 1
            own = [] if is_wrapper else _path(call.site, call.node.name)
            self._scopes[site] = [*self._scopes_around(call.site), *own]
        return self._scopes[site]

    @cached_property
    def _workers(self) -> Counter[CallSite]:
        return Counter(instance.site for instance in self._execution_order.instances if _does_work(instance))

    def outline(self) -> Table:
        """The table by scope, as deep as fits a glance; or by op, if the scopes say too little or too much."""
        best, scopes = None, {self._scope_name(row.instance, _DEEPEST_OUTLINE) for row in self._rows}
        for depth in range(1, _DEEPEST_OUTLINE + 1):
            if len({tuple(scope.split("/")[:depth]) for scope in scopes}) > _ROWS_IN_AN_OUTLINE:
                break
            best = depth
        table = None if best is None else self.table("scope", depth=best)
        return table if table is not None and len(table) > 2 else self.table("op")

    @property
    def headline(self) -> str:
        """The totals in one line."""
        work = f"{self.multiply_adds:,}" if isinstance(self.multiply_adds, int) else str(self.multiply_adds)
        parts = [
            f"{counted(self.parameters, 'parameter')} ({format_bytes(self.weight_bytes)})",
            f"{work} multiply-adds",
        ]
        if self.peak_bytes is not None:
            parts.append(f"a peak of {format_bytes(self.peak_bytes)}")
        if self.cache_bytes != 0:
            parts.append(f"a cache of {format_size_in_bytes(self.cache_bytes)}")
        if self.uncounted:
            parts.append(f"{counted(len(self.uncounted), 'node')} not counted")
        return f"Costs: {', '.join(parts)}"

    def __repr__(self) -> str:
        return f"<{self.headline}>"

    def __str__(self) -> str:
        return "\n".join([self.headline, str(self.outline()), *(f"Not counted: {each}" for each in self.uncounted)])


def costs(graph: Graph, input_shapes: InputShapes | None = None) -> Costs:
    """Counts the parameters, multiply-adds and memory that a graph's outputs need, without running it.

    `input_shapes` is as for `infer_shapes`: a size that is a name stays a symbol in the formulas.
    """
    return Costs(infer_shapes(graph, input_shapes))


def format_size_in_bytes(size: Size) -> str:
    """`45.0 KiB`, or `46080*length bytes`."""
    return format_bytes(size) if isinstance(size, int) else f"{size} bytes"


def _path(site: CallSite, name: str) -> list[str]:
    path = dialect_of(site.graph.context).path_of(site.graph.nodes[name])
    return [part for part in path.split("/") if part]


def _does_work(instance: NodeInstance) -> bool:
    """Whether a node is more than an end, a stored value or a way to hand one on."""
    op = instance.op
    if op.forwards or op.reads_variable or op.only_waits or op.stands_for_constant or isinstance(op, VariableOp):
        return False
    return op.role in (None, Role.CALL)


def _summed(rows: Sequence[_Row]) -> NodeCost:
    if len(rows) == 1 and not rows[0].instance.condition:
        return NodeCost(*rows[0][1:])
    return NodeCost(
        sum(row.parameters for row in rows),
        sum(row.weight_bytes for row in rows),
        _dearest([(row.instance.condition, row.multiply_adds) for row in rows]),
        _dearest([(row.instance.condition, row.activation_bytes) for row in rows]),
    )


def _dearest(figures: Sequence[tuple[PathCondition, Size]]) -> Size:
    """The sum of the figures along the dearest of the paths that a run may take."""
    everywhere, choices = split_by_branch(figures)
    return long_total([*everywhere, *(reduce(_larger, map(_dearest, ways)) for ways in choices)])


def _larger(a: Size, b: Size) -> Size:
    """The larger of two costs. Where a formula for that would be too long, the one that is larger for large sizes."""
    if a == 0 or b == 0:
        return b if a == 0 else a
    larger = maximum(a, b)
    if larger is not UNKNOWN or UNKNOWN in (a, b):
        return larger
    return max(a, b, key=_when_large)


def _when_large(size: Size) -> int:
    return size if isinstance(size, int) else size.evaluate(dict.fromkeys(size.symbols, 1024)) or 0
