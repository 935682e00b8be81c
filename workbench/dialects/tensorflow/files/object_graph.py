"""Matches variables and tables to checkpoint entries through the object graphs that TensorFlow 2 saves.

The SavedModel's object graph says which objects each function captures, and those are the last inputs of a call to it.
The checkpoint's object graph says under which key each object is stored.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import networkx as nx

from workbench.dialects.tensorflow.files.checkpoint import Checkpoint
from workbench.dialects.tensorflow.files.saver import CALL_OPS, VARIABLE_OPS, RestorePlan, StoredTensor
from workbench.dialects.tensorflow.files.schema import message
from workbench.graph import FunctionRef, Graph, Node, node_name

_OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_MUTABLE_TABLES = frozenset({"MutableHashTableV2", "MutableHashTableOfTensorsV2", "MutableDenseHashTableV2"})
_ROOT = 0


def plan_by_objects(graph: Graph, saved: Any, checkpoint: Checkpoint) -> RestorePlan:
    """What `tf.saved_model.load` would restore, given the SavedModel's object graph."""
    plan = RestorePlan()
    if not saved.nodes or _OBJECT_GRAPH_KEY not in checkpoint.entries:
        return plan
    encoded = checkpoint.read(_OBJECT_GRAPH_KEY)
    if encoded.dtype != object or encoded.size != 1:
        return plan
    stored = message("StoredObjects").FromString(encoded.item()).nodes
    twins = _twins(saved.nodes, stored)
    for node, number in _captured(graph, saved):
        if number not in twins:
            continue
        keys = {attribute.name: attribute.checkpoint_key for attribute in stored[twins[number]].attributes}
        if node.op in VARIABLE_OPS and "VARIABLE_VALUE" in keys:
            plan.variables[node.name] = StoredTensor(keys["VARIABLE_VALUE"])
        elif node.op in _MUTABLE_TABLES and keys:
            stem = min(keys.values()).removesuffix("-keys")
            plan.tables[node.name] = "LookupTableImportV2", StoredTensor(f"{stem}-keys"), StoredTensor(f"{stem}-values")
    return plan


def _captured(graph: Graph, saved: Any) -> Iterator[tuple[Node, int]]:
    """Each node that stands for an object which a function captures, with that object's number."""
    captures = {entry.key: entry.value.bound_inputs for entry in saved.concrete_functions}
    for call in graph.nodes.values():
        called = call.attrs.get("f") if call.op in CALL_OPS else None
        numbers = captures.get(called.name if isinstance(called, FunctionRef) else call.op, ())
        for tensor, number in zip(reversed(call.inputs), reversed(numbers), strict=False):
            if node_name(tensor) in graph.nodes:
                yield graph.nodes[node_name(tensor)], number


def _twins(saved: Any, stored: Any) -> dict[int, int]:
    """For each of the model's objects, the checkpoint's object that the same attribute names lead to."""
    if not stored:
        return {}
    structure: nx.DiGraph[int] = nx.DiGraph()
    structure.add_node(_ROOT)
    for parent, each in enumerate(saved):
        children = _children(each, len(saved))
        structure.add_edges_from((parent, child, {"name": name}) for name, child in children.items())
    stored_children = [_children(each, len(stored)) for each in stored]
    twins = {_ROOT: _ROOT}
    for parent, child in nx.edge_bfs(structure, _ROOT):
        name = structure.edges[parent, child]["name"]
        if parent in twins and name in stored_children[twins[parent]]:
            twins.setdefault(child, stored_children[twins[parent]][name])
    return twins | _twin_slots(saved, stored, twins)


def _children(parent: Any, count: int) -> dict[str, int]:
    return {child.local_name: child.node_id for child in parent.children if 0 <= child.node_id < count}


def _twin_slots(saved: Any, stored: Any, twins: Mapping[int, int]) -> dict[int, int]:
    """An optimizer's slot is no attribute: it is known by its name and by the variable that it serves."""
    found = {}
    for optimizer, twin in twins.items():
        slots = {
            (s.original_variable_node_id, s.slot_name): s.slot_variable_node_id for s in stored[twin].slot_variables
        }
        for slot in saved[optimizer].slot_variables:
            number = slots.get((twins.get(slot.original_variable_node_id), slot.slot_name), -1)
            if 0 <= number < len(stored):
                found[slot.slot_variable_node_id] = number
    return found
