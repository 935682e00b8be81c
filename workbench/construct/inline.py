"""Replaces a call, a functional branch or a functional loop by the nodes that do the same in place.

The node's own name always stays, as an IdentityN of the results that also waits for the body's effects.
"""

from __future__ import annotations

from collections.abc import Sequence

from workbench.construct.body import Body, pruned_body
from workbench.construct.names import Namer
from workbench.errors import GraphError
from workbench.graph import Context, DType, FunctionRef, Node, node_name
from workbench.graph.dtypes import BOOL
from workbench.ops import Binder


class Inliner:
    """Collects in `nodes` what replaces `caller`."""

    def __init__(self, caller: Node, context: Context, namer: Namer, *, scalar_predicate: bool = False) -> None:
        self.scalar_predicate = scalar_predicate
        self.caller = caller
        self.context = context
        self.namer = namer
        self.nodes: list[Node] = []

    def call(self, function: FunctionRef, arguments: Sequence[str], *, conditional: bool) -> list[Node]:
        """If the caller may be dead or lies in a loop, `conditional` ties the whole body to all of its inputs."""
        body, inputs, waits = pruned_body(self.context, function), self.caller.inputs, self.caller.control_inputs
        gate = None
        if conditional and inputs:
            dtypes = Binder.of(body.graph)(self.caller).input_dtypes
            gate = self._add("start", "IdentityN", inputs, waits, T=tuple(dtypes))
        elif waits:
            gate = self._add("start", "NoOp", (), waits)
        results, effects = self._splice(body, "", arguments, gate)
        return self._finish(body, results, effects or ([gate] if gate and not results else []))

    def branch(self, then_branch: FunctionRef, else_branch: FunctionRef) -> list[Node]:
        """An If as Switch and Merge nodes."""
        pred, *arguments = self.caller.inputs
        bodies = [pruned_body(self.context, function) for function in (else_branch, then_branch)]
        pred = self._truth(pred, self.caller.attrs["Tcond"])
        waits = self.caller.control_inputs
        pivot = self._add("switch_pred", "Switch", (pred, pred), waits, T=BOOL)
        dtypes = bodies[0].argument_dtypes
        switches = [
            self._add("switch", "Switch", (t, pred), waits, T=d) for t, d in zip(arguments, dtypes, strict=True)
        ]
        results, dones = [], []
        for port, (label, body) in enumerate(zip(("else/", "then/"), bodies, strict=True)):
            gate = self._add(f"{label}pivot", "Identity", (f"{pivot}:{port}",), T=BOOL)
            tensors, effects = self._splice(body, label, [f"{switch}:{port}" for switch in switches], gate)
            results.append(tensors)
            done = self._add(f"{label}done", "Identity", (f"{gate}:0",), effects, T=BOOL) if effects else gate
            dones.append(f"{done}:0")
        pairs = zip(*results, bodies[0].result_dtypes, strict=True)
        merged = [f"{self._add('merge', 'Merge', (a, b), T=dtype, N=2)}:0" for a, b, dtype in pairs]
        has_effects = any(body.effects for body in bodies)
        return self._finish(bodies[0], merged, [self._add("done", "Merge", dones, T=BOOL, N=2)] if has_effects else [])

    def loop(self, cond_function: FunctionRef, body_function: FunctionRef) -> list[Node]:
        """A While whose inputs are all live or all dead, as a frame.

        An argument that the body hands back unchanged enters as a constant.
        """
        cond, body = (pruned_body(self.context, function) for function in (cond_function, body_function))
        dtypes, inputs = body.argument_dtypes, self.caller.inputs
        if not inputs or not len(inputs) == len(dtypes) == len(body.returns) or len(cond.returns) != 1:
            raise GraphError(f"The functions of the loop {self.caller.name!r} do not fit its inputs.")
        fixed = [index > 0 and _origin(body, t) == body.arguments[index] for index, t in enumerate(body.results)]
        frame, waits = self.namer(f"{self.caller.name}/frame"), self.caller.control_inputs
        enters = [
            self._add("enter", "Enter", (tensor,), waits, T=dtype, frame_name=frame, is_constant=constant)
            for tensor, dtype, constant in zip(inputs, dtypes, fixed, strict=True)
        ]
        carried = [index for index, constant in enumerate(fixed) if not constant]
        nexts = {index: self.namer(f"{self.caller.name}/next") for index in carried}
        current = [f"{enter}:0" for enter in enters]
        for i in carried:
            current[i] = f"{self._add('merge', 'Merge', (current[i], f'{nexts[i]}:0'), T=dtypes[i], N=2)}:0"
        (pred,), effects = self._splice(cond, "cond/", current, node_name(current[0]))
        pred = self._truth(pred, cond.result_dtypes[0])
        pred = f"{self._add('LoopCond', 'LoopCond', (pred,), effects)}:0"
        switches = {i: self._add("switch", "Switch", (current[i], pred), T=dtypes[i]) for i in carried}
        inside = [f"{switches[i]}:1" if i in switches else tensor for i, tensor in enumerate(current)]
        gate = self._add("body/pivot", "Identity", (inside[0],), T=dtypes[0])
        results, effects = self._splice(body, "body/", inside, gate)
        self.nodes += [
            Node(nexts[i], "NextIteration", (results[i],), tuple(effects), {"T": dtypes[i]}) for i in carried
        ]
        exits = {i: f"{self._add('exit', 'Exit', (f'{switches[i]}:0',), T=dtypes[i])}:0" for i in carried}
        return self._finish(body, [exits.get(i, tensor) for i, tensor in enumerate(inputs)], [])

    def _add(self, label: str, op: str, inputs: Sequence[str], waits: Sequence[str] = (), **attrs: object) -> str:
        name = self.namer(f"{self.caller.name}/{label}")
        self.nodes.append(Node(name, op, tuple(inputs), tuple(waits), attrs, self.caller.device))
        return name

    def _truth(self, pred: str, dtype: DType) -> str:
        if self.scalar_predicate and dtype == BOOL:
            return pred
        return f"{self._add('to_bool', 'ToBool', (pred,), T=dtype)}:0"

    def _splice(
        self, body: Body, label: str, arguments: Sequence[str], gate: str | None
    ) -> tuple[list[str], list[str]]:
        """Copies a body in, after `gate`. Gives the tensors that it returns and the nodes that must run."""
        if len(arguments) != len(body.arguments):
            raise GraphError(f"{self.caller.name!r} passes {len(arguments)} arguments, not {len(body.arguments)}.")
        nodes, prefix = body.graph.nodes, f"{self.caller.name}/{label}"
        returns = set(body.returns)
        names = {name: self.namer(prefix + name) for name in nodes if name not in returns}
        given, waits = dict(zip(body.arguments, arguments, strict=True)), (gate,) if gate else ()

        def renamed(tensor: str) -> str:
            name, _, index = tensor.rpartition(":")
            return f"{names[name]}:{index}"

        for name, new in names.items():
            node = nodes[name]
            if name in given:
                self.nodes.append(Node(new, "Identity", (given[name],), waits, {"T": node.attrs["T"]}))
                continue
            controls = tuple(names[source] for source in node.control_inputs) or (() if node.inputs else waits)
            attrs = node.attrs
            if "frame_name" in attrs:
                attrs = {**attrs, "frame_name": prefix + attrs["frame_name"]}
            device = node.device or self.caller.device
            self.nodes.append(Node(new, node.op, tuple(map(renamed, node.inputs)), controls, attrs, device))
        return list(map(renamed, body.results)), [names[name] for name in body.effects]

    def _finish(self, body: Body, results: Sequence[str], waits: Sequence[str]) -> list[Node]:
        op, attrs = ("IdentityN", {"T": tuple(body.result_dtypes)}) if results else ("NoOp", {})
        return [*self.nodes, Node(self.caller.name, op, tuple(results), tuple(waits), attrs, self.caller.device)]


def _origin(body: Body, tensor: str) -> str:
    """The node that a tensor comes from, looking through Identity nodes."""
    node = body.graph.nodes[node_name(tensor)]
    for _ in body.graph.nodes:
        if node.op != "Identity" or not node.inputs:
            break
        node = body.graph.nodes[node_name(node.inputs[0])]
    return node.name
