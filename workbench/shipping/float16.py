"""`to_float16`: halves a model's weights and activations, where samples show that this is safe."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

import numpy as np

from workbench.errors import ArgumentError, counted, listing
from workbench.execution import Observer
from workbench.feeds.files import by_name
from workbench.feeds.samples import Samples, SampleSource, as_samples
from workbench.graph import Graph
from workbench.ops import Binder
from workbench.passes.bodies import BodyRewriter
from workbench.passes.dialect import Halving, rewrites_of
from workbench.passes.editor import Editor
from workbench.passes.halving import HALF, Halver, half_inputs
from workbench.passes.pipeline import optimize
from workbench.passes.rewrite import Rewrite, RewriteCall, Step
from workbench.passes.scratch import Scratch
from workbench.runtime.trials import Rerunner
from workbench.shipping.blaming import Outputs, Stretch, worst_sqnr, worst_stretches
from workbench.shipping.keeping import Keeper, Kept
from workbench.shipping.ranges import Place, RangeWatcher, Seen

KEPT = "stays float32"
CONVERTED = "float16"


class HalfRewrite(Rewrite):
    sqnr = math.inf
    """That of the worst output on the samples, in decibels."""


def to_float16(graph: Graph, samples: SampleSource, *, sqnr: float = 40.0) -> HalfRewrite:
    """Converts an ONNX model to float16. Its inputs and outputs keep their types.

    A node stays float32 if its numbers on the `samples` come near overflow, if it would lose too much, or if it carries
    a mask or an epsilon. More stay, the worst first, until each output reaches `sqnr` decibels. The steps say why.
    """
    halving = rewrites_of(graph.context).halving
    if halving is None:
        raise ArgumentError("Only ONNX models are converted to float16. For TensorFlow Lite, its converter does that.")
    if samples is None:
        raise ArgumentError("Give samples: real feeds, whose numbers show what float16 can hold.")
    inlined, feeds = optimize(graph, passes=["inline"]), as_samples(samples) or Samples([samples])
    run = _SampleRunner(inlined.graph, feeds).outputs
    watcher = RangeWatcher(halving)
    exact = run(watcher)
    blamed: list[Stretch] = []
    editor, converted = _converted(inlined.graph, halving, watcher.seen, blamed)
    suspects = worst_stretches(halving, [place for place in watcher.seen if place in converted], exact, run)
    while (reached := worst_sqnr(exact, _SampleRunner(editor.graph, feeds).outputs())) < sqnr:
        if not (more := list(islice(suspects, 1 + len(blamed) // 4))):
            break
        blamed += more
        editor, _ = _converted(inlined.graph, halving, watcher.seen, blamed)
    request = RewriteCall(False, None, {}, {}, {"passes": [_as_a_pass(feeds, sqnr)]})
    steps = [*inlined.steps, *(editor.steps or ())]
    rewrite = HalfRewrite(graph, request, editor.graph, steps, {}, inlined.graph.context, editor.remarks)
    rewrite.sqnr = reached
    return rewrite


class _SampleRunner:
    """Runs a graph on all the samples. It plans once for each list of inputs that they feed."""

    def __init__(self, graph: Graph, samples: Samples) -> None:
        self._graph = graph
        self._samples = samples
        self._runners: dict[tuple[str, ...], Rerunner] = defaultdict(lambda: Rerunner(graph, list(graph.outputs)))

    def outputs(self, observer: Observer | None = None) -> Outputs:
        runs = (by_name(self._graph, self._samples[number]) for number in range(len(self._samples)))
        return [self._runners[tuple(feeds)].run(feeds, observer) for feeds in runs]


def _converted(
    graph: Graph, halving: Halving, seen: Mapping[Place, Seen], blamed: Sequence[Stretch]
) -> tuple[Editor, set[Place]]:
    """The editor that has the result, and the nodes that compute in float16."""
    converted: set[Place] = set()

    def convert(editor: Editor, _: bool = False) -> None:
        own = {name: each for (function, name), each in seen.items() if function == editor.function}
        names = _convert(editor, halving, own, [_as_kept(stretch, editor.function) for stretch in blamed])
        converted.update((editor.function, name) for name in names)

    kept = [*filter(graph.is_input, graph.nodes), *graph.context.initializers]
    scratch = Scratch(is_used=bool(graph.mapped_files))
    editor = Editor(graph, graph.outputs.values(), kept, record=True, scratch=scratch)
    convert(editor)
    BodyRewriter(editor, convert).run()
    return editor, converted


def _as_kept(stretch: Stretch, function: str) -> Kept:
    names = [name for own, name in stretch.places if own == function]
    return Kept(names, f"that part is among the dearest. Alone in float16 it leaves the outputs {stretch.sqnr:.0f} dB")


def _convert(editor: Editor, halving: Halving, seen: Mapping[str, Seen], blamed: Sequence[Kept]) -> list[str]:
    assert editor.steps is not None
    candidates = {node.name: node for node in editor.graph.topology.order if half_inputs(halving, editor.bind(node))}
    kept: set[str] = set()
    for group in (*Keeper(editor, list(candidates.values()), seen).groups(), *blamed):
        names = sorted(set(group.nodes) & candidates.keys() - kept, key=editor.graph.topology.positions.__getitem__)
        if names:
            kept.update(names)
            editor.steps.append(Step(KEPT, f"{listing(names, 3)}: {group.reason}", tuple(names)))
            editor.remarks |= {name: f"{name} stays float32: {group.reason}." for name in names}
    with np.errstate(all="ignore"):
        converted = Halver(editor, halving, kept).run()
    editor.commit(CONVERTED, f"{counted(len(converted), 'node')} can compute in float16", converted)
    return converted


def _as_a_pass(samples: Samples, sqnr: float) -> Callable[[Graph], Graph]:
    """For the explorer, which rewrites a graph again after an edit."""

    def float16(graph: Graph) -> Graph:
        is_done = any(HALF in op.output_dtypes for op in map(Binder.of(graph), graph.nodes.values()))
        return graph if is_done or graph.context.signature is None else to_float16(graph, samples, sqnr=sqnr).graph

    return float16
