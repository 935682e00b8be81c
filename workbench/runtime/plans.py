"""What a session prepares once for each set of fetches, feeds and targets."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from workbench.construct.extract import Ends, cut, needed_initializers
from workbench.construct.references import sharing_a_variable, variables_of
from workbench.construct.state import may_reshape_a_variable
from workbench.errors import MissingFeedError
from workbench.execution import CallContext, Executor, Observer
from workbench.graph import Array, FunctionRef, Graph, node_name
from workbench.graph.bulk import bulk_work
from workbench.ops import Binder, Dims, Role, Value, dialect_of
from workbench.ops.fact import fits, format_dims
from workbench.ops.roles import HandleOp, InputOp
from workbench.ops.values import Variable
from workbench.runtime.devices import Device, place
from workbench.runtime.functions import FunctionRuntime
from workbench.runtime.options import RuntimeOptions
from workbench.runtime.parameters import Parameter, accepted, handed_out
from workbench.runtime.stages import executor_for, optimized


class _Compiled(NamedTuple):
    """What a plan runs."""

    graph: Graph
    executor: Executor
    weights: Sequence[Array]
    callee_options: RuntimeOptions
    trusted: Sequence[tuple[Variable, Dims]]  # the variables on whose declared shape it relies
    shared_context: CallContext | None  # if no kernel sees the context, all runs can share one


class Plan:
    """One request to a session, cut out, optimized and compiled. Its `initializers` must have run before it does."""

    def __init__(self, runtime: FunctionRuntime, options: RuntimeOptions, whole: Graph, ends: Ends) -> None:
        self.runtime = runtime
        self.options = options
        self.memo: dict[Any, Any] = {}  # for observers, which see the same constants in every run
        self._mapped_files = whole.mapped_files
        self._check_mapped_files()
        with bulk_work():
            nodes, fed = cut(whole, ends)
            self.initializers = needed_initializers(whole, nodes)
            graph = Graph(nodes.values(), runtime.context_for(options))
            self.arguments = [node_name(fed[tensor]) for tensor in ends.feeds]
            self.results = [fed.get(tensor, tensor) for tensor in ends.fetches]
            self._targets = [target for target in ends.targets if target in nodes]
            labels = _labels(whole, ends.feeds)
            self.parameters = [_parameter(graph, *each) for each in zip(self.arguments, labels, strict=True)]
            self._part = _with_defaults(whole, graph, set(self.arguments), as_written=not options.optimize)
            self._compile(trusting=True)

    @property
    def graph(self) -> Graph:
        """What really runs."""
        return self._compiled.graph

    @property
    def executor(self) -> Executor:
        return self._compiled.executor

    @property
    def weights(self) -> Sequence[Array]:
        """The large constants that were computed for it. Other plans may share them."""
        return self._compiled.weights

    def _compile(self, *, trusting: bool) -> None:
        """A resource variable may be given another shape than it declares. `trusting` assumes that none has one yet."""
        runtime, options, graph = self.runtime, self.options, self._part
        variables = _shaped_variables(graph) if options.optimize else []
        if variables and (not trusting or may_reshape_a_variable(graph)):
            graph = graph.with_nodes({**graph.nodes, **{op.node.name: op.without_shape() for op in variables}}.values())
            variables = []
        trusted = [(runtime.resources.get(op.key, op.create), op.dims or ()) for op in variables]
        graph, shapes, weights = optimized(
            graph, self.results, [*self.arguments, *self._targets], options, runtime.weights
        )
        graph = place(graph, runtime.device or Device())
        executor = executor_for(graph, self.arguments, self.results, shapes, options)
        if _passes_shared_memory(graph):  # optimizing a body would blur which results are copies
            options = dataclasses.replace(options, optimize=False)
        self.callees: dict[FunctionRef, int] = {}
        needs_context = any(op.needs_context for op in map(Binder.of(graph), graph.nodes.values()))
        context = None if needs_context else CallContext(runtime.start(options, self.callees))
        self._compiled = _Compiled(graph, executor, weights, options, trusted, context)

    @np.errstate(all="ignore")
    def run(self, feeds: Sequence[Any], observer: Observer | None = None) -> list[Value]:
        values = accepted("This callable", self.parameters, feeds)
        self._check_mapped_files()
        if self._compiled.trusted and not all(starmap(_has_shape, self._compiled.trusted)):
            self._compile(trusting=False)
        compiled = self._compiled
        context = compiled.shared_context
        if context is None or observer is not None:
            context = CallContext(self.runtime.start(compiled.callee_options, self.callees, None, observer))
        with self.runtime.kernel_pool(compiled.executor):
            results = compiled.executor.run(values, context)
        self._check_mapped_files()  # one may have been written to meanwhile
        return list(map(handed_out, results, compiled.executor.owned if observer is None else [False] * len(results)))

    def _check_mapped_files(self) -> None:
        for file in self._mapped_files:
            file.check()


def _shaped_variables(graph: Graph) -> list[HandleOp]:
    return [op for op in variables_of(graph).values() if isinstance(op, HandleOp) and op.dims is not None]


def _has_shape(variable: Variable, dims: Dims) -> bool:
    value = variable.value
    return not isinstance(value, np.ndarray) or value.shape == dims or fits(value.shape, dims)


def _passes_shared_memory(graph: Graph) -> bool:
    bind = Binder.of(graph)
    return any(bind(graph.nodes[name]).role is Role.CALL for name in sharing_a_variable(graph))


def _labels(graph: Graph, tensors: Sequence[str]) -> list[str]:
    keys = {tensor: key for key, tensor in reversed(list(graph.inputs.items()))}

    def label(tensor: str) -> str:
        name = keys.get(tensor)
        if tensor in graph.context.value_names:
            return repr(name or graph.label(tensor))
        own = tensor.removesuffix(":0")
        return repr(own) if name in (None, own) else f"{name!r} ({tensor})"

    return list(map(label, tensors))


def _parameter(part: Graph, placeholder: str, label: str) -> Parameter:
    op = Binder.of(part)(part.nodes[placeholder])
    dims = op.dims if isinstance(op, InputOp) else None
    return Parameter(f"The input {label}", op.output_dtypes[0], dims, dialect_of(part.context).text_type)


def _with_defaults(whole: Graph, part: Graph, fed: set[str], *, as_written: bool) -> Graph:
    """An input that is not fed has its default, which may then fold. One that has none is an error."""
    bind = Binder.of(part)
    unfed = [
        n
        for n in part.nodes.values()
        if bind(n).role in (Role.INPUT, Role.ARGUMENT, Role.DEFAULT) and n.name not in fed
    ]
    if missing := [node.name for node in unfed if bind(node).role is not Role.DEFAULT]:
        labels = _labels(whole, [f"{name}:0" for name in missing])
        raise MissingFeedError.of([_wanted(part, *each) for each in zip(missing, labels, strict=True)])
    if as_written or not unfed:
        return part
    as_identity = dialect_of(part.context).identity_in_place_of
    defaults = {node.name: as_identity(node, node.inputs[0], bind(node).type_of_output(0)) for node in unfed}
    return part.with_nodes({**part.nodes, **defaults}.values())


def _wanted(part: Graph, placeholder: str, label: str) -> str:
    parameter = _parameter(part, placeholder, label)
    return f"{label}, which takes {parameter.dtype}{format_dims(parameter.dims)}"
