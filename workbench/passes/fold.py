"""Replaces the largest constant subgraphs by their values."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import islice

import numpy as np

from workbench.analysis.constants.evaluation import describe_answer_from_shapes
from workbench.analysis.constants.obstacles import Blocked, Obstacle
from workbench.errors import counted
from workbench.graph import UNKNOWN, Array, Node, node_name
from workbench.graph.arrays import format_array, format_bytes, stored_bytes
from workbench.ops import Role
from workbench.ops.fact import format_dims
from workbench.ops.roles import ReshapeOp
from workbench.passes.editor import SIZE_OF_A_NODE, Editor
from workbench.passes.guards import Guards, guard_node
from workbench.passes.quantized import dequantized_weights

_SHARED_WEIGHT = 64 << 10  # bytes: a larger constant is not copied for each of its readers
_WORTH_KEEPING_PACKED = 4 << 10
_MOST_SHOWN_AGAIN = 64


def fold(editor: Editor) -> None:
    while _Folding(editor).run():
        pass


class _Folding:
    """One round of folding: finds the constants nearest to the outputs, computes them, and puts them in."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.graph = editor.graph
        self.ops = editor.bind.ops(self.graph)
        self.facts = editor.shapes.facts
        self.evaluator = editor.shapes.new_evaluator(cache_limit=-1)
        self.topology = self.graph.topology
        self.order = self.topology.order
        self.staying: dict[str, str] = {}
        self.shown: set[str] = set()
        switches = editor.dialect.ops.with_role(Role.SWITCH)
        for node in self.order:
            if node.op in switches:
                self.evaluator.status[node.name] = Blocked(Obstacle.SWITCH, node.op)
        self._find_constants()

    def _find_constants(self) -> None:
        self.constants = self.evaluator.constants()
        self.guards = Guards(self.editor, self.constants)
        self._dequantized = dequantized_weights(self.editor, self.constants)

    def run(self) -> bool:
        """Folds all that it can. Returns whether the values settle unknown shapes, so that more may fold."""
        values: dict[str, Array] = {}
        while True:
            frontier, reshapes = self._frontier()
            missing = [tensor for tensors in frontier.values() for tensor in tensors if tensor not in values]
            for batch in self._batches(missing):
                computed = self.evaluator.evaluate(batch).values
                for tensor in batch:
                    self._accept(tensor, computed.get(tensor), values)
            if all(tensor in values for tensor in missing):
                break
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

    def _batches(self, tensors: list[str]) -> list[list[str]]:
        """All at once, but each large one by itself if it is not to stay in memory."""
        large = {tensor for tensor in tensors if self.editor.scratch.takes(self.facts[tensor].nbytes or 0)}
        alone = [[tensor] for tensor in tensors if tensor in large]
        return [[tensor for tensor in tensors if tensor not in large], *alone]

    def _accept(self, tensor: str, value: object, values: dict[str, Array]) -> None:
        name = node_name(tensor)
        if not isinstance(value, np.ndarray):
            self.staying[name] = "it could not be evaluated"
        elif reason := self._too_large(
            name, stored_bytes(value) if self.editor.allowance.left is None else value.nbytes
        ):
            self.staying[name] = reason
        else:
            values[tensor] = self.editor.scratch.kept(value)

    def _frontier(self) -> tuple[dict[str, list[str]], dict[str, Array]]:
        """Walks back from the outputs to the first constants: their tensors by node, and the reshapes to fix."""
        frontier: dict[str, list[str]] = {}
        reshapes: dict[str, Array] = {}
        seen: set[str] = set()
        roots = sorted(self.editor.kept)

        def still_needed(name: str) -> Collection[str]:
            """The sources that a node keeps. The guards that it gains lie further back, and become new roots."""
            node = self.graph.nodes[name]
            if not node.inputs and not node.control_inputs:
                return ()
            tensors, inputs = self._foldable(node), node.inputs
            guards = list(self.guards.of_node(name)) if tensors else []
            if tensors:
                frontier[name] = tensors
            target = self._target(node)
            if target is not None:
                reshapes[name], inputs = target, inputs[:1]
                guards += self.guards.of_tensor(node.inputs[1])
            if tensors and name in self.constants:
                inputs = ()
            else:
                for waited in node.control_inputs:
                    guards += self.guards.of_node(waited) if self._is_no_event(waited) else [waited]
            roots.extend(map(guard_node, guards))
            return {node_name(tensor) for tensor in inputs} - seen

        while roots:
            unseen, roots = [name for name in roots if name not in seen], []
            seen |= self.topology.ancestors(unseen, still_needed)
        return frontier, reshapes

    def _is_no_event(self, name: str) -> bool:
        return name in self.constants and not self.guards.is_crowded(name)

    def _foldable(self, node: Node) -> list[str]:
        """The outputs of a needed node that are to become constants."""
        name = node.name
        if not node.inputs or name in self.staying:
            return []
        op = self.ops[name]
        if name not in self.constants and not op.reads_shapes:  # which may know some of its outputs and not others
            return []
        dtypes = op.output_dtypes
        tensors = [f"{name}:{index}" for index in range(len(dtypes))]
        if name not in self.editor.kept:
            tensors = [tensor for tensor in tensors if self.editor.uses(tensor)]
        if name not in self.constants:
            return [tensor for tensor in tensors if self.evaluator.is_answered_by_shapes(tensor)]
        if any(dtype is None or dtype.is_handle for dtype in dtypes):
            self.staying[name] = f"it is a handle, which no {self.editor.dialect.word_for(Role.CONSTANT)} can hold"
        elif name in self._dequantized:
            self.staying[name] = "it is a quantized weight, which a runtime can use as such only in this form"
        elif reason := self._too_large(name, sum([self.facts[tensor].nbytes or 0 for tensor in tensors])):
            self.staying[name] = reason
        return [] if name in self.staying else tensors

    def _too_large(self, name: str, size: int) -> str:
        if size > _SHARED_WEIGHT and self._forwards_a_shared_weight(name):
            return "it would be one more copy of a constant that other nodes use too"
        unpacks = size > _WORTH_KEEPING_PACKED and not self.editor.is_for_a_run and name in self._unpacked
        if unpacks and size > self._replaced_bytes(name):
            return f"it would unpack a weight that is stored small, and take {format_bytes(size)}"
        allowance = self.editor.allowance
        is_free = allowance.left is None or size <= SIZE_OF_A_NODE
        if not is_free and not allowance.grants(name, size - self._replaced_bytes(name, SIZE_OF_A_NODE)):
            return f"it would take {format_bytes(size)}, and so make the file larger; give limit= to allow that"
        if size <= self.editor.limit:
            return ""
        replaced = self._replaced_bytes(name)
        if size <= replaced:
            return ""
        sizes = format_bytes(size), format_bytes(replaced), format_bytes(self.editor.limit)
        return "it would take {} in place of {}, and the limit is {}".format(*sizes)

    @cached_property
    def _unpacked(self) -> set[str]:
        """The nodes that widen a large constant, such as an int8 or float16 weight, and the constants after them."""

        def widens(node: Node) -> bool:
            if node.name not in self.constants or not self.ops[node.name].unpacks:
                return False
            before, after = self.facts[node.inputs[0]].nbytes, self.facts[f"{node.name}:0"].nbytes
            return bool(before and after and after > max(before, _WORTH_KEEPING_PACKED))

        return self.topology.descendants([node.name for node in self.order if widens(node)], lambda _: self.constants)

    def _forwards_a_shared_weight(self, name: str) -> bool:
        node, shared = self.graph.nodes[name], False
        while self.ops[node.name].forwards and len(node.inputs) == 1:
            shared |= self.editor.uses(node.inputs[0]) > 1
            node = self.graph.nodes[node_name(node.inputs[0])]
        return shared and not node.inputs

    def _replaced_bytes(self, name: str, per_node: int = 0) -> int:
        """The bytes of the constant nodes that only this node needs. One that holds no value counts as `per_node`."""
        users_left: dict[str, int] = {}
        taken: set[str] = set()

        def only_needed_here(user: str) -> set[str]:
            taken.update(self.graph.nodes[user].data_sources())
            freed = set()
            for source in self.topology.sources(user):
                users_left[source] = users_left.get(source, self.topology.user_count(source)) - 1
                if not users_left[source] and source in taken:
                    freed.add(source)
            return (freed & self.constants) - self.editor.kept

        own = self.topology.ancestors([name], only_needed_here) - {name}
        values = (self.editor.constant(f"{source}:0") for source in own)
        return sum(per_node if value is None else stored_bytes(value) for value in values)

    def _target(self, node: Node) -> Array | None:
        """For a reshape whose target shape is computed, a constant one that means the same."""
        op = self.ops[node.name]
        if not isinstance(op, ReshapeOp) or node.name in self.constants or node_name(node.inputs[1]) in self.constants:
            return None
        shape, result = self.facts.get(node.inputs[1]), self.facts.get(f"{node.name}:0")
        if not (shape and shape.dtype and result) or shape.partial is None or result.dims is None:
            return None
        if any(size is UNKNOWN for size in shape.partial.flat):
            return None
        target = op.target_for(self.facts[node.inputs[0]], shape, result.dims)
        if target is None or max(target, default=0) > np.iinfo(shape.dtype.numpy).max:
            return None
        return np.array(target, shape.dtype.numpy)

    def _stop_waiting_for_constants(self) -> None:
        awaited = {name for node in self.order for name in node.control_inputs}
        waited = sorted(filter(self._is_no_event, awaited), key=self.topology.positions.__getitem__)
        for name in waited:
            self.editor.redirect_waiters(name, self.guards.waits(self.guards.of_node(name)))
        reason = f"there is nothing to wait for in {counted(len(waited), 'constant')}"
        self.editor.commit("control edges", reason, waited)

    def _replace(self, name: str, values: Mapping[str, Array]) -> None:
        editor, node = self.editor, self.editor.node(name)
        subgraph, reason = self._account(node, values) if editor.steps is not None else ([], "")
        waits = self.guards.waits(self.guards.of_node(name))
        types = editor.bind(node).types_of_outputs
        if len(types) == 1:
            editor.put(editor.constant_for(f"{name}:0", name, values[f"{name}:0"], waits, node.device))
        else:
            names = {tensor: editor.namer(tensor.replace(f"{name}:", f"{name}/folded_")) for tensor in values}
            for tensor, new in names.items():
                editor.put(editor.constant_for(tensor, new, values[tensor], waits, node.device))
                editor.redirect(tensor, f"{new}:0")
            if name in editor.kept and name in self.constants:  # its tensors must keep their names
                inputs = tuple(f"{new}:0" for new in names.values())
                editor.put(editor.dialect.bundle(name, inputs, types, device=node.device))
        editor.commit("fold", reason, subgraph, next(iter(values.values())))

    def _account(self, node: Node, values: Mapping[str, Array]) -> tuple[list[str], str]:
        """The nodes that a fold collapses, and the reason. Of those that an earlier step showed, only the nearest."""
        from_shapes: list[str] = []
        new_constants: list[str] = []  # which an earlier step made, so that the topology does not have them
        again = 0

        def collapsed_sources(name: str) -> list[str]:
            nonlocal again
            current = self.editor.node(name)
            tensor = next(iter(values)) if name == node.name else f"{name}:0"
            if current.inputs and self.evaluator.is_answered_by_shapes(tensor):
                from_shapes.append(tensor)
                return []
            sources: list[str] = []
            for source in current.data_sources():
                if source in self.shown:
                    again += 1
                if source not in self.graph.nodes:
                    new_constants.append(source)
                elif source not in self.shown or again < _MOST_SHOWN_AGAIN:
                    sources.append(source)
            return sources

        found = list(self.topology.upstream([node.name], collapsed_sources))
        found += dict.fromkeys(new_constants)
        self.shown.update(found)
        cause = "all its inputs are constants" if len(found) > 1 else ""
        if from_shapes:
            subject = "it" if node_name(from_shapes[0]) == node.name else from_shapes[0]
            cause = f"{subject} {describe_answer_from_shapes(self.evaluator, from_shapes[0])}"
        outcome = " and ".join(map(format_array, values.values()))
        return found[::-1], f"{node.name} is {outcome}, since {cause}"

    def _shape_arithmetic(self, tensor: str) -> list[str]:
        """The nodes that compute a target shape, nearest first, as far back as those that read shapes."""

        def computed_from(name: str) -> list[str]:
            node = self.editor.node(name)
            return [] if self.editor.bind(node).reads_shapes else node.data_sources()

        if node_name(tensor) not in self.graph.nodes:
            return [node_name(tensor)]
        return list(islice(self.topology.upstream([node_name(tensor)], computed_from), _MOST_SHOWN_AGAIN))

    def _fix_target(self, node: Node, target: Array) -> None:
        editor, (data, shape) = self.editor, node.inputs
        chain = [] if editor.steps is None else self._shape_arithmetic(shape)
        original = self.graph.nodes[node.name].inputs[1]
        name = editor.namer(f"{node.name}/shape")
        editor.put(
            editor.dialect.constant(name, target, self.guards.waits(self.guards.of_tensor(original)), node.device)
        )
        editor.put(node._replace(inputs=(data, f"{name}:0")))
        dims = format_dims(self.facts[f"{node.name}:0"].dims)
        reason = f"{node.name} reshapes to {dims}, and the constant {target.tolist()} says the same"
        editor.commit("fold shape", reason, [*reversed(chain), node.name], target)
