"""Replaces a model's initializers by their outcome: values for its variables, and constants that fill its tables."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from workbench.construct.body import functions_in_use
from workbench.construct.extract import state_used
from workbench.construct.names import Namer
from workbench.construct.references import variables_of
from workbench.dialects.tensorflow.dialect import DIALECT
from workbench.errors import ArgumentError
from workbench.graph import Array, Graph, Node, node_name
from workbench.ops import Binder
from workbench.ops.roles import HandleOp, VariableOp
from workbench.passes.initializing import InitialState

_MUTABLE = ("MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable")
_FILLERS = {  # a dense table imports only its own layout of buckets, so a mutable table is filled by inserting
    "HashTable": "LookupTableImport",
    "HashTableV2": "LookupTableImportV2",
    **dict.fromkeys(_MUTABLE, "LookupTableInsert"),
    **{f"{kind}V2": "LookupTableInsertV2" for kind in _MUTABLE},
}


def settled(graph: Graph) -> Graph:
    """The graph with initializers of the same names that read neither a file nor a variable, and write no variable."""
    initializers = graph.context.initializers
    if not initializers:
        return graph
    kept = _kept_nodes(graph)
    namer = Namer(graph.nodes)
    tables = list(_filled_tables(graph, kept, namer))
    exports = [_export(table, namer) for table in tables]
    state = InitialState(graph.with_nodes({**graph.nodes, **{n.name: n for n in (*tables, *exports)}}.values()))

    kept |= graph.topology.ancestors(source for table in tables for source in table.sources())
    nodes = {name: node for name, node in graph.nodes.items() if name in kept}
    fillers = []
    for table, export in zip(tables, exports, strict=True):
        *constants, filler = _filling(table, *state.fetch([f"{export.name}:0", f"{export.name}:1"]), namer=namer)
        nodes.update((node.name, node) for node in (table, *constants, filler))
        fillers.append(filler.name)
    for name in initializers:
        nodes[name] = DIALECT.bundle(name, (), (), fillers)
    return graph.with_nodes(
        nodes.values(),
        functions=functions_in_use(graph.with_nodes(nodes.values())),
        variables={name: value for name, value in state.variables().items() if name in nodes},
        asset_feeds={t: name for t, name in graph.context.asset_feeds.items() if node_name(t) in nodes},
    )


def with_values_assigned(graph: Graph) -> Graph:
    """A settled graph whose initializers also give the variables their values, so that it needs no checkpoint."""
    nodes, namer, variables = dict(graph.nodes), Namer(graph.nodes), variables_of(graph)
    assigns = []
    for name, value in graph.context.variables.items():
        if name in variables:
            constant = DIALECT.constant(namer(f"{name}/initial_value"), value)
            assign = assignment(namer(f"{name}/initialize"), name, variables[name], f"{constant.name}:0")
            nodes |= {constant.name: constant, assign.name: assign}
            assigns.append(assign.name)
    for name in graph.context.initializers:
        nodes[name] = nodes[name]._replace(control_inputs=(*nodes[name].control_inputs, *assigns))
    return graph.with_nodes(nodes.values(), variables={})


def assignment(name: str, variable: str, op: VariableOp, tensor: str) -> Node:
    """A node that gives a variable of either kind a value."""
    inputs = f"{variable}:0", tensor
    if isinstance(op, HandleOp):
        return Node(name, "AssignVariableOp", inputs, attrs={"dtype": op.value_dtype})
    return Node(name, "Assign", inputs, attrs={"T": op.value_dtype, "validate_shape": False})


def _kept_nodes(graph: Graph) -> set[str]:
    """All but the nodes that serve only the initializers."""
    setup = graph.topology.ancestors(graph.context.initializers)
    ends = [
        tensor
        for each in graph.context.signatures.values()
        for tensor in (*each.inputs.values(), *each.outputs.values())
    ]
    roots = [name for name in map(node_name, ends) if name in graph.nodes]
    return graph.topology.ancestors([*roots, *(name for name in graph.nodes if name not in setup)])


def _filled_tables(graph: Graph, kept: Collection[str], namer: Namer) -> Iterator[Node]:
    """A node for each table that the initializers touch and the kept nodes use. One in a function is copied out."""
    setup, bind = graph.topology.ancestors(graph.context.initializers), Binder.of(graph)
    wanted = state_used(graph, kept) & state_used(graph, setup)
    for node in graph.nodes.values():
        key = DIALECT.shared_state(node) or node.name
        if node.op in _FILLERS and key in wanted:
            wanted.remove(key)
            yield node
    for node in _nodes_in_functions(graph, setup):
        if DIALECT.shared_state(node) not in wanted:
            continue
        if node.op in _FILLERS and not node.inputs:
            wanted.remove(DIALECT.shared_state(node))
            attrs = {**node.attrs, "shared_name": node.attrs.get("shared_name") or node.name}
            yield Node(namer(node.name), node.op, attrs=attrs)
        elif node.op in _FILLERS or isinstance(bind(node), VariableOp):
            raise ArgumentError(
                f"The model's initializer sets up {node.name!r}, a {node.op} inside a function, whose state cannot be "
                'made a constant. Save the model as it was loaded, with format="saved_model".'
            )


def _nodes_in_functions(graph: Graph, callers: Iterable[str]) -> list[Node]:
    functions = functions_in_use(graph.with_nodes(graph.nodes[name] for name in sorted(callers)))
    return [node for function in functions.values() for node in function.nodes.values()]


def _export(table: Node, namer: Namer) -> Node:
    op = "LookupTableExportV2" if table.op.endswith("V2") else "LookupTableExport"
    attrs = {"Tkeys": table.attrs["key_dtype"], "Tvalues": table.attrs["value_dtype"]}
    return Node(namer(f"{table.name}/export"), op, (f"{table.name}:0",), attrs=attrs)


def _filling(table: Node, keys: Array, values: Array, *, namer: Namer) -> list[Node]:
    """Two constants, and the node that puts them into the table."""
    constants = [
        DIALECT.constant(namer(f"{table.name}/keys"), keys),
        DIALECT.constant(namer(f"{table.name}/values"), values),
    ]
    inputs = tuple(f"{node.name}:0" for node in (table, *constants))
    attrs = {"Tin": table.attrs["key_dtype"], "Tout": table.attrs["value_dtype"]}
    return [*constants, Node(namer(f"{table.name}/fill"), _FILLERS[table.op], inputs, attrs=attrs)]
