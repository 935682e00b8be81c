"""Makes a change at a node that may lie inside calls, loops or branches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from workbench.construct.body import function_body
from workbench.construct.extract import resolve
from workbench.construct.opening import opened
from workbench.construct.paths import find_inside
from workbench.construct.state import call_sites
from workbench.errors import ArgumentError
from workbench.graph import Graph, node_name
from workbench.graph.attributes import ARGUMENT_TYPES
from workbench.ops.roles import CallOp


def changed_at(graph: Graph, name: str, change: Callable[[Graph, str], Graph]) -> Graph:
    """The graph after `change`, which gets the graph or the body in which a name lies, and its tensor there.

    A function that only this way leads to is changed itself. One that other calls share is first inlined here.
    """
    inner = None if graph.find_tensor(name) else find_inside(graph, name)
    sites = Counter(function.name for function in call_sites(graph).elements()) if inner else Counter[str]()
    shared = [hop for hop in inner.hops if _is_shared(graph, sites, hop.function.name)] if inner else []
    if inner is None or (shared and all(isinstance(hop.op, CallOp) for hop in inner.hops)):
        whole = opened(graph, [name])
        return change(whole, resolve(whole, [name]).fetches[0])
    if shared:
        raise ArgumentError(
            f"{name!r} lies in the function {shared[0].function.name!r}, which other nodes call too. To change it for "
            "all of them, give wb.optimize a pass of your own."
        )
    function = inner.hops[-1].function
    body = function_body(graph.context, function)
    if node_name(inner.tensor) in (*body.arguments, *body.returns, *body.control_returns):
        raise ArgumentError(f"{name!r} is an end of the function {function.name!r}. Name a node inside or outside it.")
    after = change(body.graph, inner.tensor)
    if after.context.variables or after.context.initializers:
        raise ArgumentError(f"Variables and tables cannot go into the function {function.name!r}. Use wb.freeze first.")
    functions = {**after.functions, function.name: body.with_graph(after).as_function(graph.functions[function.name])}
    return graph.with_nodes(graph.nodes.values(), functions=functions, opsets=after.context.opsets)


def _is_shared(graph: Graph, sites: Counter[str], function: str) -> bool:
    return sites[function] > 1 or bool(graph.functions[function].signature.attrs.keys() - {ARGUMENT_TYPES})
