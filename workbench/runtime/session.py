"""`Session`: runs parts of a graph, and holds its state."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from workbench.construct.extract import Ends, Names, as_list, needed_initializers, resolve
from workbench.construct.opening import opened
from workbench.construct.references import variables_of
from workbench.construct.validate import check_whole
from workbench.errors import ArgumentError, ExecutionError, GraphError, counted
from workbench.feeds.files import FeedSource, array_in, by_name
from workbench.graph import Array, Graph, node_name
from workbench.graph.arrays import stored_bytes
from workbench.ops import Value
from workbench.ops.dialect import typed
from workbench.ops.registry import revision
from workbench.ops.roles import HandleOp
from workbench.ops.rules import same_dims
from workbench.ops.values import own_copy
from workbench.runtime.devices import Device
from workbench.runtime.functions import CPU, FunctionRuntime
from workbench.runtime.options import RuntimeOptions
from workbench.runtime.parameters import accepted
from workbench.runtime.plans import Plan
from workbench.runtime.recorder import MOST_EVENTS, VALUE_BUDGET, Recorder, Timer
from workbench.runtime.stepper import Stepper
from workbench.runtime.trace import Trace

Fetches: TypeAlias = str | Sequence[str] | Mapping[Any, str]

MOST_PLANS = 128
PLAN_BUDGET = 256 << 20
"""Bytes of folded weights that the plans may hold beyond those of the largest one."""


class Session:
    """Runs a graph. Each set of fetches, feeds and targets is cut out, optimized and compiled once, and then reused.

    Variables and tables live as long as the session. It can be run from several threads. `executor` is "compiled" or
    "dataflow"; further `options` are those of `RuntimeOptions`.
    """

    def __init__(
        self,
        graph: Graph,
        optimize: bool | Sequence[str | Callable[[Graph], Graph]] = True,
        executor: str = "compiled",
        *,
        device: Device = CPU,
        **options: Any,
    ) -> None:
        if not isinstance(graph, Graph):
            raise ArgumentError(
                f"A session runs a graph, not a {type(graph).__name__}. Open a file with wb.load first."
            )
        check_whole(graph)
        self.graph = graph = typed(graph)
        self.runtime = FunctionRuntime(graph, device, RuntimeOptions(optimize=optimize, executor=executor, **options))
        self._plans: dict[Hashable, Plan] = {}
        self._initialized: set[str] = set()
        self._initializing = threading.RLock()
        self._restore()

    def run(self, fetches: Fetches, feeds: FeedSource = None, targets: Names = ()) -> Any:
        """Computes a tensor, or a list or dict of them, and gives arrays in the same structure.

        `feeds` gives values for any tensors: arrays, paths, `picture`s or `sound`s. `targets` are nodes to run for
        their effect.
        """
        feeds = by_name(self.graph, feeds)
        return _structured(fetches, self.plan(fetches, feeds, targets).run(list(feeds.values())))

    def callable(self, fetches: Fetches, feeds: Names = (), targets: Names = ()) -> SessionCallable:
        """`run` for fixed names, as a function of the arrays to feed. It is the fastest way to run, and it pickles."""
        return SessionCallable(self, fetches, as_list(feeds), as_list(targets))

    def trace(
        self,
        fetches: Fetches,
        feeds: FeedSource = None,
        targets: Names = (),
        *,
        optimized: bool = False,
        values: bool = True,
        value_budget: int = VALUE_BUDGET,
        max_events: int = MOST_EVENTS,
    ) -> Trace:
        """Runs like `run` and records every node. It shows the graph as written, unless `optimized`.

        Values are kept until they fill `value_budget` bytes. With `values=False` they are not even read, so there are
        no statistics, and the times are truer. Past `max_events`, events from the middle of the run are dropped,
        except around the origin of a NaN or Inf.
        If a node fails, the error is raised as usual and has the trace so far as its `.trace`.
        """
        feeds = by_name(self.graph, feeds)
        plan = self.plan(fetches, feeds, targets, as_written=not optimized)
        fetched = dict(zip(_names_in(fetches), plan.results, strict=True))
        recorder = Recorder(plan.memo, value_budget, max_events, fetched) if values else Timer(max_events, fetched)
        fed = accepted("This run", plan.parameters, list(feeds.values()))
        try:
            return recorder.trace(plan, fed, _structured(fetches, plan.run(fed, recorder)))
        except ExecutionError as error:
            error.trace = recorder.trace(plan, fed, None, error)
            raise

    def stepper(self, fetches: Fetches, feeds: FeedSource = None, targets: Names = ()) -> Stepper:
        """A run of the graph as written that stands still between nodes."""
        feeds = by_name(self.graph, feeds)
        plan = self.plan(fetches, feeds, targets, as_written=True, executor="compiled")
        values = [own_copy(value) for value in accepted("This run", plan.parameters, list(feeds.values()))]
        fetches = _own_structure(fetches)
        return Stepper(plan.graph, lambda observer: _structured(fetches, plan.run(values, observer)))

    def variables(self) -> dict[str, Array]:
        """The present value of each variable that has one, read-only, by the name of its node."""
        variables = variables_of(self.graph)
        self._initialize(needed_initializers(self.graph, variables))
        found = {name: self.runtime.resources.get(op.key, op.create).value for name, op in variables.items()}
        return {name: value for name, value in found.items() if value is not None}

    def plan(
        self, fetches: Fetches, feeds: Names, targets: Names, *, as_written: bool = False, executor: str = ""
    ) -> Plan:
        names = _names_in(fetches)
        feeds, targets = as_list(feeds), as_list(targets)
        key = tuple(names), tuple(feeds), tuple(targets), as_written, executor, revision()
        try:
            return self._plans[key]
        except (KeyError, TypeError):  # a name that cannot be hashed is reported below
            pass
        options = self.runtime.options
        if as_written or executor:
            options = dataclasses.replace(options, optimize=False, executor=executor or options.executor)
        whole = opened(self._with_library(options), [*names, *feeds, *targets])
        plan = Plan(self.runtime, options, whole, resolve(whole, names, feeds, targets))
        for name, parameter in zip(feeds, plan.parameters, strict=True):
            parameter.read = partial(array_in, self.graph, name)
        self._initialize(plan.initializers)
        with self._initializing:
            plan = self._plans.setdefault(key, plan)
            while len(self._plans) > MOST_PLANS or self._spare_bytes() > PLAN_BUDGET:
                del self._plans[next(iter(self._plans))]
            return plan

    def _with_library(self, options: RuntimeOptions) -> Graph:
        """The graph with the functions that these options put in place of its own."""
        context = self.runtime.context_for(options)
        return self.graph if context is self.graph.context else Graph(self.graph.nodes.values(), context)

    def _spare_bytes(self) -> int:
        """What the folded weights of all plans take, less those of the largest."""
        sizes = [{id(weight): stored_bytes(weight) for weight in plan.weights} for plan in self._plans.values()]
        distinct = {key: size for own in sizes for key, size in own.items()}
        return sum(distinct.values()) - max(sum(own.values()) for own in sizes)

    def _restore(self) -> None:
        restored = self.graph.context.variables
        for name, op in variables_of(self.graph).items() if restored else ():
            try:
                if name in restored:
                    value = np.asarray(restored[name])
                    if isinstance(op, HandleOp):
                        same_dims(op.dims, value.shape, what="declared shape and the stored one")
                    variable = self.runtime.resources.get(op.key, op.create)
                    variable.assign(value.copy() if value.flags.writeable else value)
            except ValueError as error:
                raise GraphError(f"The checkpoint does not fit the variable {name!r}: {error}.") from None

    def _initialize(self, initializers: Sequence[str]) -> None:
        """Runs the model's own set-up, such as filling its tables, when a run first needs it."""
        with self._initializing:
            for name in initializers:
                if name in self._initialized:
                    continue
                needed = self.graph.topology.ancestors([name])
                assets = {t: asset for t, asset in self.graph.context.asset_feeds.items() if node_name(t) in needed}
                options = dataclasses.replace(self.runtime.options, optimize=False)
                Plan(self.runtime, options, self.graph, Ends((), tuple(assets), (name,))).run(list(assets.values()))
                self._initialized.add(name)

    def __getstate__(self) -> tuple[Any, ...]:
        graph = self.graph.with_nodes(self.graph.nodes.values(), variables={})  # the resources have the values
        runtime = self.runtime
        return graph, runtime.device, runtime.options, runtime.resources.items(), self._initialized

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        graph, device, options, resources, initialized = state
        Session.__init__(self, graph, device=device, **vars(options))
        self.runtime.resources.restore(resources)
        self._initialized = set(initialized)

    def __repr__(self) -> str:
        options = self.runtime.options
        how = f"{options.executor}, {'optimized' if options.optimize else 'as written'}"
        return f"<Session of {counted(len(self.graph.nodes), 'node')}: {how}, {counted(len(self._plans), 'plan')}>"


class SessionCallable:
    """Runs one plan of a session. A pickled copy has a session of its own, with the state at that time."""

    def __init__(self, session: Session, fetches: Fetches, feeds: list[str], targets: list[str]) -> None:
        fetches = _own_structure(fetches)
        self._request = session, fetches, feeds, targets
        self._fetches = fetches
        self._run = session.plan(fetches, feeds, targets).run

    def __call__(self, *feeds: Any) -> Any:
        return _structured(self._fetches, self._run(feeds))

    def __reduce__(self) -> tuple[Any, ...]:
        return SessionCallable, self._request

    def __repr__(self) -> str:
        return f"<callable ({', '.join(self._request[2])}) -> {self._fetches!r}>"


def _names_in(fetches: Fetches) -> list[str]:
    return list(fetches.values()) if isinstance(fetches, Mapping) else as_list(fetches)


def _own_structure(fetches: Fetches) -> Fetches:
    """The fetches as they are now, whatever the caller does with them later."""
    if isinstance(fetches, Mapping):
        return dict(fetches)
    return fetches if isinstance(fetches, str | tuple) else as_list(fetches)


def _structured(fetches: Fetches, values: list[Value]) -> Any:
    if isinstance(fetches, list):
        return values
    if isinstance(fetches, str):
        return values[0]
    if isinstance(fetches, Mapping):
        return dict(zip(fetches, values, strict=True))
    return tuple(values) if isinstance(fetches, tuple) else values
