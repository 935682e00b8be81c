"""Follows variables through a graph: what shares a reference's memory, and what is written that is no variable."""

from __future__ import annotations

from workbench.graph import DType, Graph, Node, node_name, split_tensor
from workbench.ops import Binder, Op, Role, signature_of
from workbench.ops.roles import VariableOp

_HANDS_ON = (Role.SWITCH, Role.MERGE, Role.ENTER, Role.EXIT, Role.NEXT, Role.DEFAULT)


def variables_of(graph: Graph) -> dict[str, VariableOp]:
    """The variables of a graph, by the names of their nodes."""
    ops = zip(graph.nodes, map(Binder.of(graph), graph.nodes.values()), strict=True)
    return {name: op for name, op in ops if isinstance(op, VariableOp)}


def hands_on(op: Op) -> bool:
    """Whether an op's results are its inputs themselves."""
    return (op.forwards and not op.copies) or op.role in _HANDS_ON


def may_share_memory(op: Op) -> bool:
    """Whether an op's result may be the memory of an input."""
    return hands_on(op) or (op.view and not op.copies) or op.role is Role.CALL


def sharing_a_variable(graph: Graph) -> frozenset[str]:
    """The nodes whose result may be the very memory of a reference variable, in a graph that writes to one."""
    return graph.derived(_sharing)


def _sharing(graph: Graph) -> frozenset[str]:
    bind = Binder.of(graph)
    if not any(bind(node).writes_reference for node in _taking_a_variable(graph)):
        return frozenset()

    def sharing_users(source: str) -> list[str]:
        users = [graph.nodes[name] for name in graph.topology.users(source)]
        return [user.name for user in users if may_share_memory(bind(user)) and source in user.data_sources()]

    references = [name for name, node in graph.nodes.items() if any(map(_is_reference, bind(node).output_dtypes))]
    return frozenset(graph.topology.descendants(references, sharing_users))


def _is_reference(dtype: DType | None) -> bool:
    return dtype is not None and dtype.is_ref


def _is_variable(dtype: DType | None) -> bool:
    return _is_reference(dtype) or dtype == "resource"


def _taking_a_variable(graph: Graph) -> list[Node]:
    """The nodes whose op always takes a reference or a resource."""
    kinds = set()
    for kind in {node.op for node in graph.nodes.values()}:
        signature = signature_of(kind, graph.context)
        if signature and any(arg.is_ref or arg.dtype == "resource" for arg in signature.inputs):
            kinds.add(kind)
    return [node for node in graph.nodes.values() if node.op in kinds] if kinds else []


def misdirected_writes(graph: Graph) -> dict[str, Node]:
    """The nodes that write to something which is no variable, as in a badly frozen graph, each with that something."""
    bind = Binder.of(graph)
    writers = [node for node in _taking_a_variable(graph) if bind(node).role is None and bind(node).has_effect]
    impostors = _impostors(graph) if writers else {}
    found = {}
    for node in writers:
        for tensor, wanted in zip(node.inputs, bind(node).input_dtypes, strict=False):
            if not _is_variable(wanted):
                continue
            source = impostors.get(node_name(tensor)) or _plain_source(graph, tensor)
            if source is not None:
                found[node.name] = source
    return found


def _impostors(graph: Graph) -> dict[str, Node]:
    """The nodes that claim to hand a variable on but were given a plain tensor, each with that tensor's node."""
    bind = Binder.of(graph)
    found: dict[str, Node] = {}
    for node in graph.topology.order:
        op = bind(node)
        if hands_on(op) and node.inputs and op.input_dtypes and _is_variable(op.input_dtypes[0]):
            source = found.get(node_name(node.inputs[0])) or _plain_source(graph, node.inputs[0])
            if source is not None:
                found[node.name] = source
    return found


def _plain_source(graph: Graph, tensor: str) -> Node | None:
    """A tensor's node, if that tensor is known to be no variable."""
    name, index = split_tensor(tensor)
    if name not in graph.nodes:
        return None
    dtype = Binder.of(graph)(graph.nodes[name]).output_dtype(index)
    if dtype is None or _is_variable(dtype):
        return None
    return graph.nodes[name]


def misdirected_write(source: Node) -> str:
    """What is wrong with a node that writes to `source`, and the way out, as a clause about "it"."""
    return (
        f"it writes to {source.name!r}, which is a {source.op} and no variable, as when a graph is frozen in training "
        "mode. Ask for outputs that do not need it, or pin the training flag with wb.optimize(input_values=...)"
    )
