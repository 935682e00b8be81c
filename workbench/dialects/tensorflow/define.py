"""Turns nodes into a library function: the inverse of building a body."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from workbench.construct.names import Namer
from workbench.graph import ArgSpec, Context, DType, Function, Node, Signature, split_tensor
from workbench.ops import Binder, Role


def define_function(
    name: str,
    context: Context,
    nodes: Iterable[Node],
    results: Sequence[tuple[str, DType]],
    control_returns: Sequence[str] = (),
) -> Function:
    """`nodes` has an `_Arg` for each argument, in order; any `_Retval` among them is left out."""
    bind = Binder(context)
    by_name = {node.name: node for node in nodes if bind(node).role is not Role.RETURN}
    arguments = {node.name: node for node in by_name.values() if bind(node).role is Role.ARGUMENT}

    def reference(tensor: str) -> str:
        source, index = split_tensor(tensor)
        if source in arguments:
            return source
        op = bind(by_name[source])
        for arg in op.signature.outputs:
            if index < (count := len(arg.dtypes(op.attrs))):
                return f"{source}:{arg.name}:{index}"
            index -= count
        return f"{source}:output:{index}"

    body = {
        n.name: n._replace(inputs=tuple(map(reference, n.inputs))) for n in by_name.values() if n.name not in arguments
    }
    namer = Namer(by_name)
    outputs = [ArgSpec(namer("result"), dtype) for _, dtype in results]
    inputs = [ArgSpec(node.name, node.attrs["T"]) for node in arguments.values()]
    signature = Signature(name, tuple(inputs), tuple(outputs), stateful=any(bind(by_name[n]).stateful for n in body))
    returns = {arg.name: reference(tensor) for arg, (tensor, _) in zip(outputs, results, strict=True)}
    return Function(signature, body, returns, {node: node for node in control_returns})
