"""Turns an If into Switch and Merge nodes, and a While into a frame."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.construct.body import Body, pruned_body
from workbench.construct.inline import Inliner
from workbench.construct.names import Namer
from workbench.errors import GraphError
from workbench.graph import Context, DType, FunctionRef, Node, node_name
from workbench.graph.dtypes import BOOL


class Lowerer(Inliner):
    """An inliner that also takes branches and loops. With `scalar_predicate` a boolean predicate is used as it is."""

    def __init__(self, caller: Node, context: Context, namer: Namer, *, scalar_predicate: bool) -> None:
        super().__init__(caller, context, namer)
        self.scalar_predicate = scalar_predicate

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
            tensors, effects = self.splice(body, label, [f"{switch}:{port}" for switch in switches], gate)
            results.append(tensors)
            done = self._add(f"{label}done", "Identity", (f"{gate}:0",), effects, T=BOOL) if effects else gate
            dones.append(f"{done}:0")
        pairs = zip(*results, bodies[0].result_dtypes, strict=True)
        merged = [f"{self._add('merge', 'Merge', (a, b), T=dtype, N=2)}:0" for a, b, dtype in pairs]
        has_effects = any(body.effects for body in bodies)
        return self.finish(bodies[0], merged, [self._add("done", "Merge", dones, T=BOOL, N=2)] if has_effects else [])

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
        (pred,), effects = self.splice(cond, "cond/", current, node_name(current[0]))
        pred = self._truth(pred, DType.of(cond.result_dtypes[0]))
        pred = f"{self._add('LoopCond', 'LoopCond', (pred,), effects)}:0"
        switches = {i: self._add("switch", "Switch", (current[i], pred), T=dtypes[i]) for i in carried}
        inside = [f"{switches[i]}:1" if i in switches else tensor for i, tensor in enumerate(current)]
        gate = self._add("body/pivot", "Identity", (inside[0],), T=dtypes[0])
        results, effects = self.splice(body, "body/", inside, gate)
        self.nodes += [
            Node(nexts[i], "NextIteration", (results[i],), tuple(effects), {"T": dtypes[i]}) for i in carried
        ]
        exits = {i: f"{self._add('exit', 'Exit', (f'{switches[i]}:0',), T=dtypes[i])}:0" for i in carried}
        return self.finish(body, [exits.get(i, tensor) for i, tensor in enumerate(inputs)], [])

    def _add(self, label: str, op: str, inputs: Sequence[str], waits: Sequence[str] = (), **attrs: object) -> str:
        name = self.namer(f"{self.caller.name}/{label}")
        self.nodes.append(Node(name, op, tuple(inputs), tuple(waits), attrs, self.caller.device))
        return name

    def _truth(self, pred: str, dtype: DType) -> str:
        if self.scalar_predicate and dtype == BOOL:
            return pred
        return f"{self._add('to_bool', 'ToBool', (pred,), T=dtype)}:0"


def _origin(body: Body, tensor: str) -> str:
    """The node that a tensor comes from, looking through Identity nodes."""
    node = body.graph.nodes[node_name(tensor)]
    for _ in body.graph.nodes:
        if node.op != "Identity" or not node.inputs:
            break
        node = body.graph.nodes[node_name(node.inputs[0])]
    return node.name
