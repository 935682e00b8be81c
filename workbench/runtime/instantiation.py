"""One function with its attributes, options and constant arguments given."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from workbench.construct.body import function_body
from workbench.display import Displayable
from workbench.errors import ArgumentError, UnknownNameError, counted, listing
from workbench.execution import Executor
from workbench.graph import Array, Context, FunctionRef, Graph
from workbench.ops import Binder, dialect_of
from workbench.runtime.devices import Device, place
from workbench.runtime.options import RuntimeOptions
from workbench.runtime.parameters import Parameter
from workbench.runtime.stages import Optimized, executor_for, optimized
from workbench.runtime.weights import FoldedWeights


class Instantiation(Displayable):
    """What the runtime keeps under a handle.

    `hits` counts the requests that found it there, and `references` the handles that are not yet released.
    """

    def __init__(
        self,
        context: Context,
        function: FunctionRef,
        options: RuntimeOptions,
        device: Device | None,
        constants: Mapping[str, Any],
        weights: FoldedWeights,
    ) -> None:
        self.function = function
        self.options = options
        self.device = device
        self.context = context
        self._weights = weights
        self.hits = 0
        self.references = 0
        self.executor: Executor | None = None
        self.callees: dict[FunctionRef, int] = {}
        self._body = body = function_body(context, function)
        if unknown := [repr(name) for name in constants if name not in body.arguments]:
            raise UnknownNameError(
                f"{function.name!r} has no argument {listing(unknown)}; it has {listing(body.arguments)}."
            )
        text_type = dialect_of(context).text_type
        parameters = {
            name: Parameter(f"The argument {name!r} of {function.name!r}", dtype, text_type=text_type)
            for name, dtype in zip(body.arguments, body.argument_dtypes, strict=True)
        }
        for name in constants:
            if (dtype := parameters[name].dtype) is not None and dtype.is_handle:
                raise ArgumentError(
                    f"The argument {name!r} of {function.name!r} is a {dtype}, which no constant can hold. "
                    "Leave it out of constants=, and pass it to run."
                )
        self.constants: dict[str, Array] = {name: parameters[name].accept(v).copy() for name, v in constants.items()}
        self.parameters = {name: parameter for name, parameter in parameters.items() if name not in constants}

    @property
    def argument_kinds(self) -> dict[str, str]:
        """For each argument: "resource", "constant" (fixed at instantiation) or "runtime"."""
        return {
            name: "constant" if name in self.constants else "resource" if dtype == "resource" else "runtime"
            for name, dtype in zip(self._body.arguments, self._body.argument_dtypes, strict=True)
        }

    @property
    def stages(self) -> dict[str, Graph]:
        """The body as "defined", "pruned", "optimized" and, if there is a device, "placed"."""
        stages = {"defined": self._body.graph, "pruned": self._pruned, "optimized": self._optimized.graph}
        return stages if self.device is None else {**stages, "placed": self._placed}

    @cached_property
    def _pruned(self) -> Graph:
        return self._body.pruned().graph

    @cached_property
    def _optimized(self) -> Optimized:
        body, graph = self._body, self._pruned
        if self.constants:
            constant, bind = dialect_of(self.context).constant, Binder.of(graph)
            fixed = {
                name: constant(name, value, quantization=bind(graph.nodes[name]).type_of_output(0).quantization)
                for name, value in self.constants.items()
            }
            graph = graph.with_nodes({**graph.nodes, **fixed}.values())
        return optimized(graph, (), [*self.parameters, *body.returns, *body.effects], self.options, self._weights)

    @cached_property
    def _placed(self) -> Graph:
        return place(self._optimized.graph, self.device or Device())

    def create_executor(self) -> Executor:
        results = [self._placed.nodes[name].inputs[0] for name in self._body.returns]
        return executor_for(self._placed, list(self.parameters), results, self._optimized.shapes, self.options)

    def __repr__(self) -> str:
        kinds = ", ".join(f"{name}: {kind}" for name, kind in self.argument_kinds.items())
        state = "ready to run" if self.executor else "not yet run"
        counts = f"{counted(self.references, 'reference')}, {counted(self.hits, 'hit')}"
        return f"<Instantiation {self.function}({kinds}): {state}, {counts}>"
