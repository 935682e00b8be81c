"""The function runtime: instantiates library functions, caches them under handles, and runs them."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from workbench.analysis.shapes.deciding import deciding_arguments
from workbench.analysis.shapes.inference import InputShapes, given_dims, refine
from workbench.construct.attributes import attributes_for
from workbench.construct.body import find_function, function_body
from workbench.errors import ArgumentError, UnknownNameError, counted, listing
from workbench.execution import CallContext, Executor, Observer, Resources, Run, Runner, ThreadPool
from workbench.execution.compiled import CompiledExecutor
from workbench.execution.context import Owner
from workbench.execution.kernel_pools import RunPool
from workbench.execution.pools import default_pool
from workbench.graph import Context, FunctionRef, Graph
from workbench.graph.attributes import attr_key
from workbench.ops import Fact, Value
from workbench.runtime.devices import Device
from workbench.runtime.instantiation import Instantiation
from workbench.runtime.options import RuntimeOptions
from workbench.runtime.parameters import accepted, handed_out
from workbench.runtime.weights import FoldedWeights

CPU = Device()
DEFAULT_POOL = default_pool()
_handles = itertools.count(1)  # one series for the process, so that a handle can never mean two things


def _declared(context: Context, function: FunctionRef) -> dict[str, Any]:
    """A call in a file may pass attributes that the function does not have."""
    known = find_function(context, function.name).signature.attrs
    return {name: value for name, value in function.attrs.items() if name in known}


def _unknown_handle(handle: int) -> UnknownNameError:
    return UnknownNameError(
        f"The handle {handle!r} is not known here, or was released. Instantiate the function again."
    )


class FunctionRuntime:
    """Runs the functions of a graph's library on one device; with `device=None` it only analyses them.

    Work goes to the device's thread pool, else to `default_pool`; if that is None too, it runs in the caller.
    """

    def __init__(
        self,
        graph: Graph,
        device: Device | None = CPU,
        options: RuntimeOptions | None = None,
        *,
        default_pool: ThreadPool | None = DEFAULT_POOL,
        parent: ProcessRuntime | None = None,
    ) -> None:
        self.graph = graph
        self.device = device
        self.options = options or RuntimeOptions()
        self.parent = parent
        self.runner = Runner((device.pool if device else None) or default_pool)
        self.resources = Resources()
        self.weights = FoldedWeights(graph)
        self._lock = threading.Lock()  # guards the tables only: it is never held while anything is built or run
        self._handles: dict[Hashable, int] = {}
        self._items: dict[int, tuple[Hashable, Instantiation]] = {}
        self._contexts: dict[Hashable, Context] = {}

    def instantiate(
        self,
        name: str,
        attrs: Mapping[str, Any] | None = None,
        options: RuntimeOptions | None = None,
        *,
        constants: Mapping[str, Any] | None = None,
    ) -> int:
        """A handle to a function with these attributes. Equal requests share one; release it once for each.

        `constants` fixes arguments by name. They fold through the body, and are left out when it is run.
        """
        self.graph.check_mapped_files()
        options = options or self.options
        context = self.context_for(options)
        function = self._reference(context, name, attrs)
        wanted = Instantiation(context, function, options, self.device, constants or {}, self.weights)
        key = wanted.function, options.key(), attr_key(wanted.constants)
        with self._lock:
            if key in self._handles:
                self._items[self._handles[key]][1].hits += 1
            else:
                self._handles[key] = next(_handles)
                self._items[self._handles[key]] = key, wanted
            self._items[self._handles[key]][1].references += 1
            return self._handles[key]

    def release(self, handle: int) -> None:
        """Gives a handle back. The instantiation goes with the last one."""
        owner = self._owner(handle)
        with owner._lock:
            key, item = owner._item(handle)
            item.references -= 1
            if item.references:
                return
            del owner._items[handle], owner._handles[key]
        owner.resources.drop(handle)
        for callee in item.callees.values():
            owner.release(callee)

    def run(self, handle: int, arguments: Sequence[Any] = ()) -> list[Value]:
        """Calls a function. Its executor is created on the first call."""
        owner = self._owner(handle)
        item = owner.instantiation(handle)
        values = accepted(f"The function {item.function.name!r}", list(item.parameters.values()), arguments)
        owner.graph.check_mapped_files()
        executor = owner._executor(item)
        with np.errstate(all="ignore"), owner.kernel_pool(executor):
            results = executor.run(
                values, CallContext(owner.start(item.options, item.callees, item), owner=Owner(handle))
            )
        owner.graph.check_mapped_files()  # one may have been written to meanwhile
        return list(map(handed_out, results, executor.owned))

    def kernel_pool(self, executor: Executor) -> RunPool:
        """The threads for a run's kernels. The dataflow executor has its own use for the pool."""
        return RunPool(self.runner.pool if isinstance(executor, CompiledExecutor) else None)

    def instantiation(self, handle: int) -> Instantiation:
        """What is kept under a handle: the stages of the body, the kinds of its arguments, and its counts."""
        return self._owner(handle)._item(handle)[1]

    def instantiations(self) -> dict[int, Instantiation]:
        """The cache, by handle."""
        with self._lock:
            return {handle: item for handle, (_, item) in self._items.items()}

    def required_constants(
        self, name: str, attrs: Mapping[str, Any] | None = None, *, input_shapes: InputShapes | None = None
    ) -> list[str]:
        """The arguments that must be constants for every shape in the body to follow from the arguments' shapes.

        Without the arguments' `input_shapes` the answer may name more than is needed.
        """
        context = self.context_for(self.options)
        body = function_body(context, self._reference(context, name, attrs)).pruned()
        given = {tensor: Fact(None, dims) for tensor, dims in given_dims(body.graph, input_shapes).items()}
        return [node.name for node in deciding_arguments(refine(body.graph, given))]

    def __repr__(self) -> str:
        where = self.device.name if self.device else "no device"
        return f"<FunctionRuntime on {where}: {counted(len(self._items), 'instantiation')}>"

    # The rest is for sessions.

    def context_for(self, options: RuntimeOptions) -> Context:
        key = frozenset(options.overlay.items()), options.graph_version
        return self._contexts.get(key) or self._contexts.setdefault(key, options.applied_to(self.graph.context))

    def start(
        self,
        options: RuntimeOptions,
        callees: dict[FunctionRef, int],
        caller: Instantiation | None = None,
        observer: Observer | None = None,
    ) -> Run:
        """What the calls of one run share. The handles of the functions that it calls are kept in `callees`."""
        functions, assets = partial(self._callee, options, callees, caller), self.graph.context.assets
        return Run(functions, self.resources, self.runner, options.rendezvous(), options.metadata, assets, observer)

    def _callee(
        self,
        options: RuntimeOptions,
        callees: dict[FunctionRef, int],
        caller: Instantiation | None,
        function: FunctionRef,
    ) -> Executor:
        handle = callees.get(function)
        if handle is not None:
            item = self._items[handle][1]
            item.hits += 1
            return item.executor or self._executor(item)
        handle = self.instantiate(function.name, _declared(self.context_for(options), function), options)
        item = self.instantiation(handle)
        with self._lock:
            # Functions that call each other must not hold each other, or neither could ever be released.
            spare = function in callees or (caller is not None and (item is caller or caller.function in item.callees))
            if not spare:
                callees[function] = handle
        if spare:
            self.release(handle)
        return self._executor(item)

    def _executor(self, item: Instantiation) -> Executor:
        if item.executor is None:
            if self.device is None:
                raise ArgumentError(
                    f"This runtime has no device, so it cannot run {item.function.name!r}. Give it a wb.Device()."
                )
            created = item.create_executor()  # a kernel's creator may call back into the runtime
            with self._lock:
                item.executor = item.executor or created  # of two threads that race, the first wins
        return item.executor

    @staticmethod
    def _reference(context: Context, name: str, attrs: Mapping[str, Any] | None) -> FunctionRef:
        signature = find_function(context, name).signature
        return FunctionRef(name, {**signature.defaults, **attributes_for(signature, attrs or {})})

    def _item(self, handle: int) -> tuple[Hashable, Instantiation]:
        if handle not in self._items:
            raise _unknown_handle(handle)
        return self._items[handle]

    def _owner(self, handle: int) -> FunctionRuntime:
        return self if handle in self._items or self.parent is None else self.parent.owner(handle)


class ProcessRuntime:
    """The parent of one `FunctionRuntime` for each device. Each of them can use the others' handles."""

    def __init__(
        self,
        graph: Graph,
        devices: Sequence[Device] = (CPU,),
        options: RuntimeOptions | None = None,
        *,
        default_pool: ThreadPool | None = DEFAULT_POOL,
    ) -> None:
        self._runtimes = {
            device.name if device else None: FunctionRuntime(
                graph, device, options, default_pool=default_pool, parent=self
            )
            for device in (*devices, None)
        }

    def runtime(self, device: Device | str | None) -> FunctionRuntime:
        """The runtime of a device; for None, the one that only analyses."""
        name = device.name if isinstance(device, Device) else device
        if name not in self._runtimes:
            raise UnknownNameError(f"There is no device {name!r}; there are {listing(filter(None, self._runtimes))}.")
        return self._runtimes[name]

    def owner(self, handle: int) -> FunctionRuntime:
        """The runtime that made a handle."""
        for runtime in self._runtimes.values():
            if handle in runtime._items:
                return runtime
        raise _unknown_handle(handle)

    def run(self, handle: int, arguments: Sequence[Any] = ()) -> list[Value]:
        """Calls a function on the device for which it was instantiated."""
        return self.owner(handle).run(handle, arguments)

    def __repr__(self) -> str:
        return f"<ProcessRuntime on {listing(filter(None, self._runtimes))}>"
