"""Finds a model's parameters: the constants and variables that its nodes compute with."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from workbench.analysis.calls.execution_order import ExecutionOrder, NodeInstance
from workbench.analysis.calls.sites import SiteTensor
from workbench.graph import Array, DType, Size, split_tensor
from workbench.graph.dim import product
from workbench.ops import Category, Role
from workbench.ops.roles import BranchOp, VariableOp

_FURTHEST = 8  # nodes that rearrange a quantized weight before it is used


class StoredWeight(NamedTuple):
    """A tensor of parameters. Those with the same `key` are one tensor."""

    key: Hashable
    parameters: int
    bytes: int


class WeightUse(NamedTuple):
    """A node that computes with a weight, and the tensor in which the graph holds that, unless the node does."""

    instance: NodeInstance
    weight: StoredWeight
    holder: SiteTensor | None


def weight_uses(execution_order: ExecutionOrder) -> list[WeightUse]:
    """Every use of a weight, in running order.

    A weight is a variable of floats, a constant of floats that is no scalar, or the integers that stand for either.
    Sizes, indices, masks of truth values, scales and zero points are none.
    """
    uses = []
    for instance in execution_order.instances:
        for number, array in enumerate(instance.op.own_weights):
            key = (*instance.site.refiner.stack[-1:], instance.node.name, number)
            uses.append(WeightUse(instance, StoredWeight(key, array.size, array.nbytes), None))
        if instance.node.inputs and _computes(instance):
            uses += _uses_at(instance)
    return uses


def distinct(uses: list[WeightUse]) -> list[WeightUse]:
    """The first use of each weight."""
    first: dict[Hashable, WeightUse] = {}
    for use in uses:
        first.setdefault(use.weight.key, use)
    return list(first.values())


def _computes(instance: NodeInstance) -> bool:
    """Whether a node does more with its inputs than to hand them on."""
    op = instance.op
    if op.role is Role.RETURN:
        return instance.site.call is not None and isinstance(instance.site.call.op, BranchOp)
    return op.role in (None, Role.MERGE) and not (op.forwards or op.reads_variable or op.reads_shapes)


def _uses_at(instance: NodeInstance) -> Iterator[WeightUse]:
    op = instance.op
    takes_codes = op.unpacks or op.category is Category.LAYER or not op.has_rule
    for position, tensor in enumerate(instance.node.inputs):
        if op.is_setting(position):
            continue
        holder = SiteTensor(instance.site, tensor).source(stored=True)
        weight = _weight(holder, of_floats=True)
        if weight is not None:
            if not _scales(instance):
                yield WeightUse(instance, weight, holder)
        elif takes_codes and _stands_for_floats(instance, position):
            holder = _before_rearranging(holder)
            weight = _weight(holder, of_floats=False)
            if weight is not None:
                yield WeightUse(instance, _unpacked(weight, instance), holder)


def _scales(instance: NodeInstance) -> bool:
    """Whether a node works on sizes or on the scales of quantized tensors, so that its constants are no weights."""
    if any(fact.ratios is not None for fact in instance.outputs):
        return True
    operands = (SiteTensor(instance.site, tensor) for tensor in instance.node.inputs if instance.op.elementwise)
    return any(x.op is not None and x.op.gives_scale_at == split_tensor(x.tensor)[1] for x in operands)


def _stands_for_floats(instance: NodeInstance, position: int) -> bool:
    """Whether an input holds a quantized weight, and not sizes, lengths or positions."""
    op, dtype = instance.op, instance.inputs[position].dtype
    if dtype is None or not _is_code(dtype):
        return False
    result, is_narrow = op.output_dtype(0), dtype.numpy.itemsize <= 2
    if op.unpacks:
        return result is not None and result != "bool" and (is_narrow or not op.elementwise)
    return is_narrow or (op.has_rule and result is not None and _is_code(result))


def _is_code(dtype: DType) -> bool:
    return dtype.is_integer or dtype.name.startswith("q")


def _before_rearranging(tensor: SiteTensor) -> SiteTensor:
    for _ in range(_FURTHEST):
        op, operands = tensor.op, tensor.operands
        if op is None or op.moves != slice(0, 1) or not operands:
            break
        tensor = operands[0].source(stored=True)
    return tensor


def _unpacked(weight: StoredWeight, instance: NodeInstance) -> StoredWeight:
    """A weight of which one stored element holds several."""
    packed, unpacked = instance.inputs[0].size, instance.outputs[0].size if instance.op.unpacks else None
    if isinstance(packed, int) and isinstance(unpacked, int) and packed:
        return weight._replace(parameters=weight.parameters * unpacked // packed)
    return weight


def _weight(holder: SiteTensor, *, of_floats: bool) -> StoredWeight | None:
    node, op = holder.node, holder.op
    if node is None or op is None:
        return None
    key: Hashable = (*holder.site.refiner.stack[-1:], node.name)
    if isinstance(op, VariableOp):
        restored = holder.site.graph.context.variables.get(node.name)
        dtype, count = op.value_dtype, _variable_size(op, restored)
        key = op.key if restored is None else id(restored)  # Keras 3 restores two variables from one entry
    elif (op.role is Role.CONSTANT or op.stands_for_constant) and holder.fact.dims and holder.fact.dtype:
        dtype, count = holder.fact.dtype, holder.fact.size
    else:
        return None
    fits = (dtype.is_float or dtype.is_complex) if of_floats else _is_code(dtype)
    return StoredWeight(key, count, count * dtype.numpy.itemsize) if fits and isinstance(count, int) else None


def _variable_size(op: VariableOp, restored: Array | None) -> Size | None:
    if restored is not None:
        return restored.size
    return None if op.dims is None else product(op.dims)
