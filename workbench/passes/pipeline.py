"""`fold_constants` and `optimize`: runs passes until nothing changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from workbench.analysis.shapes.inference import InputShapes, given_dims
from workbench.construct.body import functions_in_use
from workbench.construct.extract import (
    Names,
    as_list,
    extract,
    inner_inputs,
    needed_initializers,
    output_names,
    resolve,
    with_ends,
)
from workbench.construct.opening import opened
from workbench.construct.paths import find_inside
from workbench.construct.validate import check_whole
from workbench.errors import ArgumentError, UnknownNameError, listing
from workbench.graph import Graph, Node, node_name
from workbench.graph.attributes import ARGUMENT_TYPES
from workbench.graph.bulk import bulk_work
from workbench.ops import Binder, UnknownOp, dialect_of
from workbench.ops.dialect import typed
from workbench.passes.algebra import simplify
from workbench.passes.batch_norm import fold_batch_norm
from workbench.passes.bodies import BodyRewriter
from workbench.passes.branches import remove_dead_branches
from workbench.passes.cse import merge_common_subexpressions
from workbench.passes.dialect import rewrites_of
from workbench.passes.editor import FOLD_LIMIT, Allowance, Editor, Pass
from workbench.passes.fold import fold
from workbench.passes.fusing import passes_for_target, write_layers
from workbench.passes.identities import remove_identities
from workbench.passes.inline import inline_calls
from workbench.passes.inputs import check_still_runs, pin_shapes, pin_to_defaults, pin_values
from workbench.passes.prune import drop_all_but, prune
from workbench.passes.rewrite import Rewrite, RewriteCall, Step, all_constant_bytes
from workbench.passes.scratch import Scratch

PassChoice: TypeAlias = Iterable[str | Callable[[Graph], Graph]]

PASSES: Mapping[str, Pass] = {
    "prune": prune,
    "inline": inline_calls,
    "identities": remove_identities,
    "fold": fold,
    "branches": remove_dead_branches,
    "algebra": simplify,
    "batch_norm": fold_batch_norm,
    "common": merge_common_subexpressions,
    "layers": write_layers,
}
MOST_ROUNDS = 32
_FREE_GROWTH = 4 << 10


def fold_constants(
    graph: Graph,
    outputs: Names | None = None,
    *,
    input_shapes: InputShapes | None = None,
    input_values: Mapping[str, Any] | None = None,
    limit: int = FOLD_LIMIT,
    pin_defaults: bool = False,
) -> Rewrite:
    """Replaces whatever is the same in every run by a constant, and drops what `outputs` do not need.

    `outputs` are tensors, or nodes that give none; by default the graph's own. `input_shapes` is written into the
    placeholders, and `input_values` pins some to constants. `pin_defaults` pins each input that has a default, such
    as an initializer, to that. No result grows past `limit` bytes, unless it is no larger than what it replaces.

    Shapes or values with which the model could no longer run are refused.
    """
    options: dict[str, Any] = {} if limit == FOLD_LIMIT else {"limit": limit}
    pins = _Pins(input_shapes, input_values, pin_defaults)
    return _rewrite(graph, outputs, pins, limit, [fold, prune], options, once=True)


def optimize(
    graph: Graph,
    outputs: Names | None = None,
    *,
    input_shapes: InputShapes | None = None,
    input_values: Mapping[str, Any] | None = None,
    limit: int | None = None,
    pin_defaults: bool = False,
    passes: PassChoice | None = None,
    target: str | None = None,
) -> Rewrite:
    """Runs passes until none changes the graph. The options are those of `fold_constants`.

    `passes` lists names out of "prune", "inline", "identities", "fold", "branches", "algebra", "batch_norm", "common"
    and "layers" (by default all of them; "all" stands for that), and functions of your own from a graph to a graph.
    They are then applied to the body of each function that is still called.

    With `target="onnxruntime"`, an ONNX model gets that runtime's fused ops, and may then run in no other.

    Without a `limit`, that of `fold_constants` holds, and the weights of an ONNX model grow by at most 1.5% and 4 KiB.
    """
    options: dict[str, Any] = {} if limit is None else {"limit": limit}
    if passes is not None:
        options["passes"] = passes = [passes] if isinstance(passes, str) else list(passes)
    pins = _Pins(input_shapes, input_values, pin_defaults)
    if target is not None:
        options["target"] = target
    for_target = passes_for_target(graph.context, target)
    return _rewrite(graph, outputs, pins, limit, chosen(passes), options, once=False, for_target=for_target)


def chosen(passes: PassChoice | None) -> list[Pass]:
    found: list[Pass] = []
    if passes is None or isinstance(passes, str):
        passes = ["all" if passes is None else passes]
    for choice in passes:
        if callable(choice):
            found.append(_UsersPass(choice))
        elif choice == "all":
            found += PASSES.values()
        elif choice in PASSES:
            found.append(PASSES[choice])
        else:
            raise UnknownNameError(f"There is no pass {choice!r}. Choose from {listing(map(repr, PASSES))}.")
    return found


def run_passes(editor: Editor, passes: Sequence[Pass], rounds: int = MOST_ROUNDS) -> None:
    """Goes round until every pass has seen the graph as it is."""
    quiet = 0
    with bulk_work(), np.errstate(all="ignore"):
        for apply in list(passes) * rounds:
            before = editor.changes
            apply(editor)
            quiet = quiet + 1 if editor.changes == before else 0
            if quiet == len(passes):
                return


@dataclass(frozen=True)
class _UsersPass:
    """A user's function from a graph to a graph, as a pass. In a body, it may ask for a node that is not there."""

    function: Callable[[Graph], Graph]
    is_inside: bool = False

    def __call__(self, editor: Editor) -> None:
        try:
            after = self.function(editor.graph)
        except KeyError:
            if self.is_inside:
                return
            raise
        _take_over(editor, after, getattr(self.function, "__name__", type(self.function).__name__))


def _take_over(editor: Editor, after: Graph, name: str) -> None:
    """Records what a user's pass made of the editor's graph as one step."""
    before = editor.graph
    if not isinstance(after, Graph):
        raise ArgumentError(f"The pass {name} must return a graph, but returned {type(after).__name__}.")
    if lost := editor.kept - after.nodes.keys():
        raise ArgumentError(f"The pass {name} removed {listing(map(repr, sorted(lost)))}, which the outputs need.")
    check_whole(after, f"The pass {name} broke the graph.")
    after = typed(after)
    changed = [node for node in after.nodes.values() if not _is_same(node, before.nodes.get(node.name))]
    for node in changed:
        editor.overwrite(node)
    for old in before.nodes:
        if old not in after.nodes:
            editor.remove(old)
    editor.commit(name, f"it changed {listing((node.name for node in changed), 3) or 'nothing but what it removed'}")
    editor.forget_facts(after.context)


def _is_same(node: Node, old: Node | None) -> bool:
    if old is None or node.attrs is not old.attrs:
        return False
    return tuple(node._replace(attrs={})) == tuple(old._replace(attrs={}))


class _Pins(NamedTuple):
    """What the caller fixes about the inputs."""

    shapes: InputShapes | None
    values: Mapping[str, Any] | None
    defaults: bool


def _rewrite(
    graph: Graph,
    outputs: Names | None,
    pins: _Pins,
    limit: int | None,
    passes: Sequence[Pass],
    options: Mapping[str, Any],
    *,
    once: bool,
    for_target: Sequence[Pass] = (),
) -> Rewrite:
    """With `once`, each pass runs one time, on the graph alone; else until nothing changes, and in functions too.

    The passes `for_target` join in once the others have made the graph plain. `options` is only for the record.
    """
    check_whole(graph)
    input_shapes, input_values = pins.shapes, pins.values
    original = graph = typed(graph)
    first = []
    if outputs is not None:
        outputs = as_list(outputs)
        graph = opened(graph, outputs)
    if graph.nodes.keys() != original.nodes.keys():
        inside = [name for name in outputs or () if original.find_tensor(name) is None]
        first.append(_difference("inline", f"{listing(inside)} lies inside a call", original, graph))
    names, targets = _outputs_and_targets(graph, outputs)
    if inner := inner_inputs(graph):
        whole, graph = graph, extract(graph, names, inner, targets)
        first.append(_difference("extract", f"the signature feeds {listing(inner)}", whole, graph))
    _refuse_inner_inputs(graph, [*(input_shapes or ()), *(input_values or ())])
    fetches = resolve(graph, names).fetches
    shapes = given_dims(graph, input_shapes)
    values = dict(zip(resolve(graph, (), list(input_values or ())).feeds, (input_values or {}).values(), strict=True))
    with bulk_work():
        needed = graph.topology.ancestors([*map(node_name, fetches), *targets])
        initializers = needed_initializers(graph, needed)
        needed |= graph.topology.ancestors(initializers)
        if outputs is None and dialect_of(graph.context).keeps_unused_inputs:
            needed.update(map(node_name, graph.inputs.values()))
        inputs = {key: tensor for key, tensor in graph.inputs.items() if node_name(tensor) in needed}
        kept = [*targets, *initializers, *filter(graph.is_input, needed)]
        kept += [name for name in map(node_name, graph.context.asset_feeds) if name in needed]
        allowance = _allowance(graph) if limit is None else Allowance()
        scratch = Scratch(is_used=bool(graph.mapped_files))
        limit = FOLD_LIMIT if limit is None else limit
        editor = Editor(graph, fetches, kept, record=True, limit=limit, allowance=allowance, scratch=scratch)
        pin_shapes(editor, {tensor: dims for tensor, dims in shapes.items() if node_name(tensor) in needed})
        pin_values(editor, {tensor: value for tensor, value in values.items() if node_name(tensor) in needed})
        defaults = pin_to_defaults(editor, needed) if pins.defaults else []
        if values:  # a pinned input no longer needs its default
            needed = editor.graph.topology.ancestors(editor.kept)
        drop_all_but(editor, needed)
        if shapes or values:
            check_still_runs(graph, editor)
        run_passes(editor, passes, 1 if once else MOST_ROUNDS)
        library = editor.context
        if passes and not once:
            _run_in_bodies(editor, passes)
        if for_target:
            run_passes(editor, [*for_target, *passes])
            _run_in_bodies(editor, [*for_target, *passes])
        if merge_common_subexpressions in passes:
            run_passes(editor, rewrites_of(graph.context).storing, 1)
        source = editor.graph
        if shapes or values:  # what the file recorded may be out of date now, and TensorFlow would hold us to it
            source = without_hints(source)
        nodes = source.nodes
        inputs = {key: tensor for key, tensor in inputs.items() if tensor not in (*values, *defaults)}
        source = source.with_nodes(nodes.values(), initializers=initializers)
        source = source.with_nodes(nodes.values(), functions=functions_in_use(source))
        result = with_ends(source, nodes, inputs, output_names(graph, names, fetches))
    if pins.defaults:
        options = {**options, "pin_defaults": True}
    request = RewriteCall(once, outputs, dict(input_shapes or {}), deepcopy(dict(input_values or {})), options)
    steps = [*first, *(editor.steps or ())]
    return Rewrite(original, request, result, steps, editor.stayed, library, editor.remarks)


def without_hints(graph: Graph) -> Graph:
    """The graph without the shapes that its file recorded for inner tensors."""
    without = dialect_of(graph.context).without_hints
    functions = {
        name: replace(function, nodes={node.name: without(node) for node in function.nodes.values()})
        for name, function in graph.functions.items()
    }
    return graph.with_nodes(map(without, graph.nodes.values()), functions=functions)


def _run_in_bodies(editor: Editor, passes: Sequence[Pass]) -> None:
    """A body that takes its types from its caller also tells that more once it is simpler, so the two take turns."""
    bodies = BodyRewriter(editor, partial(_run_inside, passes))
    take_turns = any(ARGUMENT_TYPES in function.signature.attrs for function in editor.context.functions.values())
    for _ in range(MOST_ROUNDS):
        if not bodies.run() or not take_turns:
            return
        run_passes(editor, passes)


def _allowance(graph: Graph) -> Allowance:
    if not rewrites_of(graph.context).stays_as_small:
        return Allowance()
    return Allowance(_FREE_GROWTH + all_constant_bytes(graph) * 3 // 200)


def _run_inside(passes: Sequence[Pass], editor: Editor, is_given_variables: bool) -> None:
    """Our own passes take an argument for a copy, so they leave a body alone that may get a variable's memory."""
    users = [_UsersPass(each.function, is_inside=True) for each in passes if isinstance(each, _UsersPass)]
    own = [] if is_given_variables else [each for each in passes if not isinstance(each, _UsersPass)]
    run_passes(editor, [*own, *users])


def _refuse_inner_inputs(graph: Graph, names: Iterable[str]) -> None:
    for name in names:
        if graph.find_tensor(name) is None and find_inside(graph, name) is not None:
            raise ArgumentError(
                f"{name!r} lies inside a call, and is not an input. "
                f"Make it one first: wb.extract(graph, outputs, feeds=[{name!r}])."
            )


def _difference(rule: str, reason: str, before: Graph, after: Graph) -> Step:
    added = _not_in(after, before)
    return Step(rule, reason, tuple(node.name for node in added), _not_in(before, after), added)


def _outputs_and_targets(graph: Graph, outputs: Names | None) -> tuple[list[str], list[str]]:
    """A node that gives no tensor is kept as a target. Without a signature, so is every such sink."""
    bind = Binder.of(graph)

    def gives_nothing(name: str) -> bool:
        if not isinstance(name, str) or graph.is_signature_name(name):
            return False
        node = graph.nodes.get(graph.context.aliases.get(name, name))
        if node is None:
            return False
        op = bind(node)
        return not op.output_dtypes and not isinstance(op, UnknownOp)

    if outputs is not None:
        names = as_list(outputs)
    elif graph.context.signature is not None:
        names = list(graph.outputs)
    else:
        names = list(dict.fromkeys([*graph.outputs, *filter(gives_nothing, graph.topology.sinks())]))
    targets = [graph.context.aliases.get(name, name) for name in names if gives_nothing(name)]
    return [name for name in names if not gives_nothing(name)], targets


def _not_in(graph: Graph, other: Graph) -> tuple[Node, ...]:
    """The nodes of a graph that the other lacks, or has in another form."""
    return tuple(node for node in graph.nodes.values() if other.nodes.get(node.name) is not node)
