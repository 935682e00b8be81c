"""Cuts out the part of a graph that some fetches need."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Container, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from workbench.construct.body import functions_in_use
from workbench.construct.names import Namer
from workbench.construct.opening import opened
from workbench.construct.paths import misspelt
from workbench.construct.references import variables_of
from workbench.errors import ArgumentError, UnknownNameError, counted, listing
from workbench.graph import DType, Graph, ModelSignature, Node, Shape, TensorType, node_name, split_tensor
from workbench.ops import Binder, BrokenOp, UnknownOp, dialect_of
from workbench.ops.dialect import typed
from workbench.ops.roles import InputOp

Names = str | Iterable[str]
EXTRACTED = "extracted"
"""The key of the signature that a part gets if the whole had none."""
BUILT = "built"
"""The key of the signature of a graph from the builder."""


class Ends(NamedTuple):
    """Fetches and feeds as full tensor names, and targets as node names, in the caller's order."""

    fetches: tuple[str, ...]
    feeds: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()


def as_list(names: Names) -> list[str]:
    """One name or several, as a list."""
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def resolve(graph: Graph, fetches: Names, feeds: Names = (), targets: Names = ()) -> Ends:
    """Looks up what a caller named, and reports every name that is wrong in one error."""
    fetches, feeds, targets = as_list(fetches), as_list(feeds), as_list(targets)
    fetched = [graph.find_tensor(name, fetched=True) for name in fetches]
    fed = [graph.find_tensor(name) for name in feeds]
    unknown = [
        f"the {kind} {misspelt(graph, name)}"
        for kind, names, found in (("fetch", fetches, fetched), ("feed", feeds, fed))
        for name, tensor in zip(names, found, strict=True)
        if tensor is None
    ]
    unknown += [f"the target {misspelt(graph, name)}" for name in targets if graph.find_tensor(name) is None]
    if unknown:
        raise UnknownNameError(f"The graph does not have {'; '.join(unknown)}.")
    targets = [target if target in graph.nodes else graph.context.aliases.get(target, target) for target in targets]
    ends = Ends(tuple(filter(None, fetched)), tuple(filter(None, fed)), tuple(targets))
    for target in targets:
        if target not in graph.nodes:
            node = node_name(graph.tensor(target))
            raise ArgumentError(
                f"The target {target!r} names a tensor. Fetch it, or give its node {node!r} as the target."
            )
    if twice := [repr(tensor) for tensor, count in Counter(ends.feeds).items() if count > 1]:
        raise ArgumentError(f"{listing(twice)} is fed more than once. Feed each tensor under one name only.")
    for tensor in (*ends.fetches, *ends.feeds):
        check_output(graph, tensor)
    return ends


def check_output(graph: Graph, tensor: str) -> None:
    """Raises unless the tensor's node has an output with that index."""
    name, index = split_tensor(tensor)
    node = graph.nodes[name]
    op = Binder.of(graph)(node)
    count = len(op.output_dtypes)
    if index >= count and not isinstance(op, UnknownOp | BrokenOp):
        has = f"has {counted(count, 'output')}, numbered from 0" if count else "has no outputs; make it a target"
        raise ArgumentError(f"There is no tensor {tensor!r}: the {node.op} node {name!r} {has}.")


def extract(graph: Graph, fetches: Names, feeds: Names = (), targets: Names = ()) -> Graph:
    """The part of a graph that computes `fetches` and runs `targets`, if the tensors `feeds` are given.

    Each fed tensor becomes a placeholder. Unless it was an input already it gets no shape, since a feed may have any;
    in ONNX, where an input must have one, it gets the inferred shape. The names that were given still work on the
    result, where they are its `inputs` and `outputs`. They may name nodes inside calls.
    """
    fetches, feeds, targets = as_list(fetches), as_list(feeds), as_list(targets)
    graph = opened(typed(graph), [*fetches, *feeds, *targets])
    ends = resolve(graph, fetches, feeds, targets)
    part, renamed = cut(graph, ends)
    _declare_shapes(graph, part, renamed)
    inputs = {key: renamed.get(t, t) for key, t in graph.inputs.items() if node_name(renamed.get(t, t)) in part}
    for name, (tensor, placeholder) in zip(feeds, renamed.items(), strict=True):
        if _is_alias(graph, name):
            inputs[name] = placeholder
        elif tensor in graph.context.value_names:
            inputs[graph.label(tensor)] = placeholder
        elif placeholder != tensor:
            inputs[tensor] = placeholder
        elif tensor not in inputs.values():
            inputs[node_name(tensor)] = tensor
    outputs = {key: renamed.get(t, t) for key, t in output_names(graph, fetches, ends.fetches).items()}
    return with_ends(graph, part, inputs, outputs)


def _declare_shapes(graph: Graph, part: dict[str, Node], placeholders: Mapping[str, str]) -> None:
    inner = [tensor for tensor in placeholders if not graph.is_input(node_name(tensor))]
    dialect = dialect_of(graph.context)
    for tensor, shape in dialect.shapes_at_a_cut(graph, inner).items() if inner else ():
        node = part[node_name(placeholders[tensor])]
        part[node.name] = dialect.input(node.name, Binder.of(graph)(node).type_of_output(0), shape, node.device)


def _is_alias(graph: Graph, name: str) -> bool:
    return split_tensor(name)[0] in graph.context.aliases


def output_names(graph: Graph, given: Sequence[str], tensors: Sequence[str]) -> dict[str, str]:
    """The name by which each fetch is an output: the signature's, or else the tensor's own."""
    keys = {tensor: key for key, tensor in graph.outputs.items()} if graph.context.signature is not None else {}
    names = {}
    for name, tensor in zip(given, tensors, strict=True):
        short = tensor.removesuffix(":0")
        own = short if graph.find_tensor(short, fetched=True) == tensor else tensor
        own = graph.context.value_names.get(tensor, own)
        is_signatures = bool(keys) and graph.outputs.get(name) == tensor
        names[name if is_signatures or _is_alias(graph, name) else keys.get(tensor, own)] = tensor
    return names


def cut(graph: Graph, ends: Ends) -> tuple[dict[str, Node], dict[str, str]]:
    """The nodes that are needed, and for each fed tensor the placeholder's tensor that stands for it."""
    fed, nodes, topology = set(ends.feeds), graph.nodes, graph.topology
    freed = {node_name(tensor) for tensor in fed if graph.is_input(node_name(tensor))}  # nothing waits for a fed input
    beside_feeds = {user for tensor in fed for user in topology.users(node_name(tensor))}

    def still_needed(name: str) -> Container[str]:
        if name not in beside_feeds:
            return nodes
        sources = {node_name(tensor) for tensor in nodes[name].inputs if tensor not in fed}
        return sources.union(source for source in nodes[name].control_inputs if source not in freed)

    roots = [node_name(tensor) for tensor in ends.fetches if tensor not in fed]
    roots += [target for target in ends.targets if target not in freed]
    needed = topology.ancestors(roots, still_needed)

    namer, renamed, part = Namer(nodes), {}, {}
    for tensor in ends.feeds:
        name, index = split_tensor(tensor)
        own = name if index == 0 and name not in needed else namer(f"{name}/fed_{index}")
        part[own], renamed[tensor] = _placeholder(graph, tensor, own), f"{own}:0"
    part.update((name, node) for name, node in nodes.items() if name in needed)
    for name in beside_feeds & needed:
        node = nodes[name]
        inputs = tuple(renamed.get(tensor, tensor) for tensor in node.inputs)
        controls = tuple(source for source in node.control_inputs if source not in freed)
        if (inputs, controls) != (node.inputs, node.control_inputs):
            part[name] = node._replace(inputs=inputs, control_inputs=controls)
    return part, renamed


def _placeholder(graph: Graph, tensor: str, name: str) -> Node:
    source, index = split_tensor(tensor)
    node = graph.nodes[source]
    if graph.is_input(source) and not node.inputs:
        return node._replace(control_inputs=()) if node.control_inputs else node
    op = Binder.of(graph)(node)
    kind = op.type_of_output(index) if op.output_dtype(index) else TensorType(_demanded_dtype(graph, tensor))
    shape = op.declared_shape if isinstance(op, InputOp) else Shape(None)
    return dialect_of(graph.context).input(name, kind, shape, node.device)


def _demanded_dtype(graph: Graph, tensor: str) -> DType | None:
    """The type of an unknown op's output, told by a node that takes it."""
    bind = Binder.of(graph)
    users = (graph.nodes[name] for name in graph.topology.users(node_name(tensor)))
    pairs = (pair for user in users for pair in zip(user.inputs, bind(user).input_dtypes, strict=False))
    return next((dtype for name, dtype in pairs if name == tensor and dtype), None)


def with_ends(graph: Graph, part: Mapping[str, Node], inputs: Mapping[str, str], outputs: Mapping[str, str]) -> Graph:
    """Some of a graph's nodes as a graph with these inputs and outputs, keeping the restored state that they use."""
    context = graph.context
    initializers = needed_initializers(graph, part)
    if initializers:
        setup = graph.topology.ancestors(initializers)
        part = {**{name: node for name, node in graph.nodes.items() if name in setup}, **part}
    input_ops = dialect_of(context).input_ops
    key = EXTRACTED if context.signature is None else context.signature
    return graph.with_nodes(
        part.values(),
        signatures={key: ModelSignature(inputs, outputs)},
        signature=key,
        variables={
            name: value for name, value in context.variables.items() if name in part and part[name].op not in input_ops
        },
        initializers=initializers,
        value_names={tensor: name for tensor, name in context.value_names.items() if node_name(tensor) in part},
        asset_feeds={tensor: asset for tensor, asset in context.asset_feeds.items() if node_name(tensor) in part},
    )


def inner_inputs(graph: Graph) -> list[str]:
    """The signature's inputs that are no placeholders. They will be fed, so what computes them counts for nothing."""
    names = {tensor: name for name, tensor in graph.inputs.items()}  # a signature may give a tensor several names
    return [name for tensor, name in names.items() if not graph.is_input(node_name(tensor))]


def needed_initializers(graph: Graph, part: Collection[str]) -> tuple[str, ...]:
    """The initializers that touch a table or variable which these nodes use, or which a later such initializer does."""
    if not graph.context.initializers:
        return ()
    used, needed = state_used(graph, part), []
    for initializer in reversed(graph.context.initializers):
        touched = state_used(graph, graph.topology.ancestors([initializer]))
        if not touched.isdisjoint(used):
            needed.append(initializer)
            used |= touched
    return tuple(reversed(needed))


def state_used(graph: Graph, part: Collection[str]) -> set[Hashable]:
    """The stateful nodes among these by name, and the keys of the state that they or their functions share by name."""
    bind, shared_state = Binder.of(graph), dialect_of(graph.context).shared_state
    nodes = [graph.nodes[name] for name in part if name in graph.nodes]
    functions = functions_in_use(graph.with_nodes(nodes)).values()
    inner = [node for function in functions for node in function.nodes.values()]
    return {node.name for node in nodes if bind(node).stateful} | set(filter(None, map(shared_state, nodes + inner)))


def without_value(graph: Graph, part: Container[str]) -> list[str]:
    """The variables among these nodes that are neither restored nor touched by an initializer."""
    variables, initializers = variables_of(graph), graph.context.initializers
    setup = graph.topology.ancestors(initializers) if initializers else set()
    shared_state, touched = dialect_of(graph.context).shared_state, state_used(graph, setup) if setup else set()
    filled = {
        op.key
        for name, op in variables.items()
        if name in graph.context.variables or name in setup or shared_state(graph.nodes[name]) in touched
    }
    return [name for name, op in variables.items() if name in part and op.key not in filled]
