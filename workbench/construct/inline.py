"""Replaces a call by the nodes that do the same in place."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.construct.body import Body
from workbench.construct.names import Namer
from workbench.errors import GraphError
from workbench.graph import Context, Node
from workbench.ops import Binder, dialect_of
from workbench.ops.roles import EnterOp


class Inliner:
    """Collects in `nodes` what replaces the node `caller`. The node `n` of a body becomes `caller/n`.

    The caller's own name always stays, for a node that hands the results on and waits for the body's effects.
    """

    def __init__(self, caller: Node, context: Context, namer: Namer) -> None:
        self.caller = caller
        self.context = context
        self.dialect = dialect_of(context)
        self.namer = namer
        self.nodes: list[Node] = []
        self.names: dict[str, str] = {}
        """The new name of each node of the body that was copied in last."""

    def call(self, body: Body, arguments: Sequence[str], *, conditional: bool) -> list[Node]:
        """If the caller may be dead or lies in a loop, `conditional` ties the whole body to all of its inputs."""
        caller = self.caller
        awaited = caller.inputs if conditional else ()
        gate = None
        if awaited or caller.control_inputs:
            gate = self.namer(f"{caller.name}/start")
            types = Binder.of(body.graph)(caller).types_of_inputs if awaited else ()
            self.nodes.append(self.dialect.bundle(gate, awaited, types, caller.control_inputs, caller.device))
        results, effects = self.splice(body, "", arguments, gate)
        if gate and not (results or effects):
            effects = [gate]
        return self.finish(body, results, effects)

    def splice(self, body: Body, label: str, arguments: Sequence[str], gate: str | None) -> tuple[list[str], list[str]]:
        """Copies a body in, after the node `gate`. Gives the tensors that it returns and the nodes that must run."""
        if len(arguments) != len(body.arguments):
            raise GraphError(f"{self.caller.name!r} passes {len(arguments)} arguments, not {len(body.arguments)}.")
        bind, prefix, returns = Binder.of(body.graph), f"{self.caller.name}/{label}", set(body.returns)
        names = self.names = {name: self.namer(prefix + name) for name in body.graph.nodes if name not in returns}
        start = (gate,) if gate else ()
        for name, tensor, kind in zip(body.arguments, arguments, body.argument_types, strict=True):
            self.nodes.append(self.dialect.identity(names[name], tensor, kind, start))

        def renamed(tensor: str) -> str:
            name, _, index = tensor.rpartition(":")
            return f"{names[name]}:{index}"

        ends = returns.union(body.arguments)
        for node in body.graph.nodes.values():
            if node.name in ends:
                continue
            waits = tuple(names[source] for source in node.control_inputs) if node.sources() else start
            op = bind(node)
            if isinstance(op, EnterOp):
                node = op.into_loop(node, prefix + op.loop)
            inputs, device = tuple(map(renamed, node.inputs)), node.device or self.caller.device
            self.nodes.append(
                node._replace(name=names[node.name], inputs=inputs, control_inputs=waits, device=device, extra=b"")
            )
        return list(map(renamed, body.results)), [names[name] for name in body.effects]

    def finish(self, body: Body, results: Sequence[str], waits: Sequence[str]) -> list[Node]:
        """All the new nodes. The last has the caller's name."""
        caller = self.caller
        return [*self.nodes, self.dialect.bundle(caller.name, results, body.result_types, waits, caller.device)]
