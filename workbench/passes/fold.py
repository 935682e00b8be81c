"""Replaces the largest constant subgraphs by their values."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from workbench.analysis.constants import describe_answer_from_shapes
from workbench.analysis.evaluator import Blocked
from workbench.construct.nodes import constant_node
from workbench.construct.order import topological
from workbench.errors import counted
from workbench.graph import UNKNOWN, Array, Node, node_name
from workbench.graph.arrays import format_array, format_bytes, stored_bytes
from workbench.ops import Role
from workbench.ops.fact import format_dims
from workbench.passes.editor import Editor
from workbench.passes.guards import Guards, guard_node

_SHARED_WEIGHT = 64 << 10  # bytes: a larger constant is not copied for each of its readers
_MOST_SHOWN_AGAIN = 64


def fold(editor: Editor) -> None:
    while _Folding(editor).run():
        pass


class _Folding:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.graph = editor.graph
        self.facts = editor.shapes.facts
        self.evaluator = editor.shapes.new_evaluator(cache_limit=-1)
        self.order = topological(self.graph)
        self.staying: dict[str, str] = {}
        self.shown: set[str] = set()
        for node in self.order:
            if editor.bind(node).role is Role.SWITCH:
                self.evaluator.status[node.name] = Blocked("is a Switch")
        self._find_constants()

    def _find_constants(self) -> None:
        self.constants = {node.name for node in self.order if self.evaluator.is_constant(node.name)}
        self.guards = Guards(self.editor, self.constants)

    def run(self) -> bool:
        """Folds all that it can. Returns whether the values settle unknown shapes, so that more may fold."""
        values: dict[str, Array] = {}
        while True:
            frontier, reshapes = self._frontier()
            missing = [tensor for tensors in frontier.values() for tensor in tensors if tensor not in values]
            if not missing:
                break
            computed = self.evaluator.evaluate(missing).values
            for tensor in missing:
                self._accept(tensor, computed.get(tensor), values)
            if any(self.evaluator.status[name] is not None for name in self.constants):
                self._find_constants()
        self._stop_waiting_for_constants()
        for node in self.order:
            if node.name in frontier and node.name in self.editor.nodes:
                self._replace(node.name, {tensor: values[tensor] for tensor in frontier[node.name]})
            elif node.name in reshapes and node.name in self.editor.nodes:
                self._fix_target(self.editor.node(node.name), reshapes[node.name])
        self.editor.stayed.update(self.staying)
        return any(self.facts[tensor].static is None for tensors in frontier.values() for tensor in tensors)

    def _accept(self, tensor: str, value: object, values: dict[str, Array]) -> None:
        name = node_name(tensor)
        if not isinstance(value, np.ndarray):
            self.staying[name] = "it could not be evaluated"
        elif reason := self._too_large(name, stored_bytes(value)):
            self.staying[name] = reason
        else:
            values[tensor] = value

    def _frontier(self) -> tuple[dict[str, list[str]], dict[str, Array]]:
        """Walks back from the outputs to the first constants: their tensors by node, and the reshapes to fix."""
        frontier: dict[str, list[str]] = {}
        reshapes: dict[str, Array] = {}
        seen, stack = set(self.editor.kept), sorted(self.editor.kept)
        while stack:
            node = self.graph.nodes[stack.pop()]
            name, inputs = node.name, node.inputs
            tensors = self._foldable(node)
            guards = list(self.guards.of_node(name)) if tensors else []
            if tensors:
                frontier[name] = tensors
            if node.op == "Reshape" and name not in self.constants and (target := self._target(node)) is not None:
                reshapes[name], inputs = target, inputs[:1]
                guards += self.guards.of_tensor(node.inputs[1])
            sources = []
            if not tensors or name not in self.constants:
                sources = [node_name(tensor) for tensor in inputs]
                for waited in node.control_inputs:
                    guards += self.guards.of_node(waited) if self._is_no_event(waited) else [waited]
            for source in (*sources, *map(guard_node, guards)):
                if source not in seen:
                    seen.add(source)
                    stack.append(source)
        return frontier, reshapes

    def _is_no_event(self, name: str) -> bool:
        return name in self.constants and not self.guards.is_crowded(name)

    def _foldable(self, node: Node) -> list[str]:
        """The outputs of a needed node that are to become constants."""
        name = node.name
        if not node.inputs or name in self.staying or (name not in self.constants and node.op != "ShapeN"):
            return []
        dtypes = self.editor.bind(node).output_dtypes
        tensors = [f"{name}:{index}" for index in range(len(dtypes))]
        if name not in self.editor.kept:
            tensors = [tensor for tensor in tensors if self.editor.uses(tensor)]
        if name not in self.constants:
            return [tensor for tensor in tensors if self.evaluator.is_answered_by_shapes(tensor)]
        if any(dtype is None or dtype.is_handle for dtype in dtypes):
            self.staying[name] = "it is a handle, which no Const can hold"
        elif reason := self._too_large(name, sum([self.facts[tensor].nbytes or 0 for tensor in tensors])):
            self.staying[name] = reason
        return [] if name in self.staying else tensors

    def _too_large(self, name: str, size: int) -> str:
        if size > _SHARED_WEIGHT and self._forwards_a_shared_weight(name):
            return "it would be one more copy of a constant that other nodes use too"
        if size <= self.editor.limit:
            return ""
        replaced = self._replaced_bytes(name)
        if size <= replaced:
            return ""
        sizes = format_bytes(size), format_bytes(replaced), format_bytes(self.editor.limit)
        return "it would take {} in place of {}, and the limit is {}".format(*sizes)

    def _forwards_a_shared_weight(self, name: str) -> bool:
        node, shared = self.graph.nodes[name], False
        while self.editor.bind(node).forwards and len(node.inputs) == 1:
            shared |= self.editor.uses(node.inputs[0]) > 1
            node = self.graph.nodes[node_name(node.inputs[0])]
        return shared and not node.inputs

    def _replaced_bytes(self, name: str) -> int:
        """The bytes of the Const nodes that only this node needs."""
        total, stack, taken = 0, [name], dict[str, int]()
        while stack:
            for tensor in self.graph.nodes[stack.pop()].inputs:
                taken[tensor] = taken.get(tensor, 0) + 1
                source = node_name(tensor)
                if (
                    taken[tensor] == self.editor.uses(tensor)
                    and source in self.constants
                    and source not in self.editor.kept
                ):
                    value = self.editor.constant(tensor)
                    total += 0 if value is None else stored_bytes(value)
                    stack += [source] if tensor.endswith(":0") else []
        return total

    def _target(self, node: Node) -> Array | None:
        """A constant target shape that means the same as a computed one: all its sizes but one are numbers."""
        if len(node.inputs) != 2 or node_name(node.inputs[1]) in self.constants:
            return None
        shape, result = self.facts.get(node.inputs[1]), self.facts.get(f"{node.name}:0")
        if not (shape and shape.dtype and result) or shape.partial is None or result.dims is None:
            return None
        target = [size if isinstance(size, int) else -1 for size in result.dims]
        if (
            any(size is UNKNOWN for size in shape.partial.flat)
            or target.count(-1) > 1
            or (0 in target and -1 in target)
        ):
            return None
        return np.array(target, shape.dtype.numpy)

    def _stop_waiting_for_constants(self) -> None:
        waited = [n.name for n in self.order if self.editor.waiters(n.name) and self._is_no_event(n.name)]
        for name in waited:
            self.editor.redirect_waiters(name, self.guards.waits(self.guards.of_node(name)))
        reason = f"there is nothing to wait for in {counted(len(waited), 'constant')}"
        self.editor.commit("control edges", reason, waited)

    def _replace(self, name: str, values: Mapping[str, Array]) -> None:
        editor, node = self.editor, self.editor.node(name)
        subgraph, reason = self._account(node, values) if editor.steps is not None else ([], "")
        waits = self.guards.waits(self.guards.of_node(name))
        dtypes = editor.bind(node).output_dtypes
        if len(dtypes) == 1:
            editor.put(constant_node(name, values[f"{name}:0"], waits, node.device))
        else:
            names = {tensor: editor.namer(tensor.replace(f"{name}:", f"{name}/folded_")) for tensor in values}
            for tensor, new in names.items():
                editor.put(constant_node(new, values[tensor], waits, node.device))
                editor.redirect(tensor, f"{new}:0")
            if name in editor.kept and name in self.constants:  # its tensors must keep their names
                inputs = tuple(f"{new}:0" for new in names.values())
                editor.put(Node(name, "IdentityN", inputs, (), {"T": tuple(dtypes)}, node.device))
        editor.commit("fold", reason, subgraph, next(iter(values.values())))

    def _account(self, node: Node, values: Mapping[str, Array]) -> tuple[list[str], str]:
        """The nodes that a fold collapses, and the reason. Of those that an earlier step showed, only the nearest."""
        found, stack, again, from_shapes = {node.name: None}, [node], 0, []
        while stack:
            current = stack.pop()
            tensor = next(iter(values)) if current is node else f"{current.name}:0"
            if current.inputs and self.evaluator.is_answered_by_shapes(tensor):
                from_shapes.append(tensor)
                continue
            for source in map(node_name, current.inputs):
                again += source in self.shown
                if source not in found and (source not in self.shown or again < _MOST_SHOWN_AGAIN):
                    found[source] = None
                    stack.append(self.editor.node(source))
        self.shown.update(found)
        cause = "all its inputs are constants" if len(found) > 1 else ""
        if from_shapes:
            subject = "it" if node_name(from_shapes[0]) == node.name else from_shapes[0]
            cause = f"{subject} {describe_answer_from_shapes(self.evaluator, from_shapes[0])}"
        return list(
            reversed(found)
        ), f"{node.name} is {' and '.join(map(format_array, values.values()))}, since {cause}"

    def _fix_target(self, node: Node, target: Array) -> None:
        editor, (data, shape) = self.editor, node.inputs
        chain, stack = {node_name(shape): None}, [node_name(shape)]
        while stack and len(chain) < _MOST_SHOWN_AGAIN and editor.steps is not None:
            current = editor.node(stack.pop())
            sources = [] if editor.bind(current).reads_shapes else [node_name(tensor) for tensor in current.inputs]
            stack += [source for source in sources if source not in chain]
            chain.update(dict.fromkeys(sources))
        original = self.graph.nodes[node.name].inputs[1]
        name = editor.namer(f"{node.name}/shape")
        editor.put(constant_node(name, target, self.guards.waits(self.guards.of_tensor(original)), node.device))
        editor.put(node._replace(inputs=(data, f"{name}:0")))
        dims = format_dims(self.facts[f"{node.name}:0"].dims)
        reason = f"{node.name} reshapes to {dims}, and the constant {target.tolist()} says the same"
        editor.commit("fold shape", reason, [*reversed(chain), node.name], target)
