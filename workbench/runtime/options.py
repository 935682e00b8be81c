"""The options of a runtime, a session or one instantiation."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from workbench.execution import Rendezvous
from workbench.execution.executors import check_executor
from workbench.execution.program import KernelCreator
from workbench.graph import Context, Function, Graph
from workbench.passes.dialect import rewrites_of
from workbench.passes.editor import Pass
from workbench.passes.pipeline import chosen


@dataclass(frozen=True, eq=False, kw_only=True)
class RuntimeOptions:
    """How functions are instantiated and run."""

    overlay: Mapping[str, Function] = field(default_factory=dict)
    """Functions that shadow those of the same name in the graph's library."""
    create_kernel: KernelCreator | None = None
    """Is asked for each node before the registry, and gives a kernel or None. It may call back into the runtime.

    The optimizer cannot know what such kernels do, so by default it then only prunes and inlines.
    """
    executor: str = "compiled"
    optimize: bool | Sequence[str | Callable[[Graph], Graph]] = True
    """Whether to optimize, or the passes to run, as for `wb.optimize`."""
    graph_version: int | None = None
    """The GraphDef version that kernels are told, in place of the graph's own."""
    rendezvous: Callable[[], Rendezvous] = Rendezvous
    """Makes the rendezvous of each run."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """For kernels to read, as `context.metadata`."""

    def __post_init__(self) -> None:
        own: dict[str, Any] = {"overlay": dict(self.overlay), "metadata": dict(self.metadata)}
        if isinstance(self.optimize, Iterable) and not isinstance(self.optimize, str):
            own["optimize"] = list(self.optimize)
        for name, value in own.items():  # the caller may go on to change what was given
            object.__setattr__(self, name, value)
        check_executor(self.executor)
        if self.optimize is not True:
            chosen(self.optimize or ())

    def passes(self, context: Context) -> list[Pass]:
        """The passes for a graph with this context."""
        if self.optimize is not True:
            return chosen(self.optimize or ())
        if self.create_kernel is not None:
            return chosen(["prune", "inline"])
        return [*chosen(None), *rewrites_of(context).for_sessions]

    def applied_to(self, context: Context) -> Context:
        """A graph's context with the overlay and the version put in."""
        if not self.overlay and self.graph_version is None:
            return context
        producer = context.producer if self.graph_version is None else self.graph_version
        return dataclasses.replace(context, functions={**context.functions, **self.overlay}, producer=producer)

    def key(self) -> Hashable:
        """Equal for options that ask for the same."""
        passes = self.optimize if isinstance(self.optimize, bool) else tuple(self.optimize)
        metadata = frozenset((k, v if isinstance(v, str | int | float) else id(v)) for k, v in self.metadata.items())
        overlay = frozenset(self.overlay.items())
        return overlay, self.create_kernel, self.executor, passes, self.graph_version, self.rendezvous, metadata

    def __repr__(self) -> str:
        plain = RuntimeOptions()
        changed = (f.name for f in dataclasses.fields(self) if getattr(self, f.name) != getattr(plain, f.name))
        return f"RuntimeOptions({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"
