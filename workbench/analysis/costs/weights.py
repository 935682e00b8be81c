"""Finds a model's parameters: the constants and variables that its nodes compute with."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from workbench.analysis.calls.execution_order import Itinerary, Stop
from workbench.analysis.calls.sites import Placed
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

    stop: Stop
    weight: StoredWeight
    holder: Placed | None


def weight_uses(itinerary: Itinerary) -> list[WeightUse]:
    """Every use of a weight, in running order.

    A weight is a variable of floats, a constant of floats that is no scalar, or the integers that stand for either.
    Sizes, indices, masks of truth values, scales and zero points are none.
    """
    uses = []
    for stop in itinerary.stops:
        for number, array in enumerate(stop.op.own_weights):
            key = (*stop.site.refiner.stack[-1:], stop.node.name, number)
            uses.append(WeightUse(stop, StoredWeight(key, array.size, array.nbytes), None))
        if stop.node.inputs and _computes(stop):
            uses += _uses_at(stop)
    return uses


def distinct(uses: list[WeightUse]) -> list[WeightUse]:
    """The first use of each weight."""
    first: dict[Hashable, WeightUse] = {}
    for use in uses:
        first.setdefault(use.weight.key, use)
    return list(first.values())


def _computes(stop: Stop) -> bool:
    """Whether a node does more with its inputs than to hand them on."""
    op = stop.op
    if op.role is Role.RETURN:
        return stop.site.call is not None and isinstance(stop.site.call.op, BranchOp)
    return op.role in (None, Role.MERGE) and not (op.forwards or op.reads_variable or op.reads_shapes)


def _uses_at(stop: Stop) -> Iterator[WeightUse]:
    op = stop.op
    takes_codes = op.unpacks or op.category is Category.LAYER or not op.has_rule
    for position, tensor in enumerate(stop.node.inputs):
        if op.is_setting(position):
            continue
        holder = Placed(stop.site, tensor).source(stored=True)
        weight = _weight(holder, of_floats=True)
        if weight is not None:
            if not _scales(stop):
                yield WeightUse(stop, weight, holder)
        elif takes_codes and _stands_for_floats(stop, position):
            holder = _before_rearranging(holder)
            weight = _weight(holder, of_floats=False)
            if weight is not None:
                yield WeightUse(stop, _unpacked(weight, stop), holder)


def _scales(stop: Stop) -> bool:
    """Whether a node works on sizes or on the scales of quantized tensors, so that its constants are no weights."""
    if any(fact.ratios is not None for fact in stop.outputs):
        return True
    operands = (Placed(stop.site, tensor) for tensor in stop.node.inputs if stop.op.elementwise)
    return any(x.op is not None and x.op.gives_scale_at == split_tensor(x.tensor)[1] for x in operands)


def _stands_for_floats(stop: Stop, position: int) -> bool:
    """Whether an input holds a quantized weight, and not sizes, lengths or positions."""
    op, dtype = stop.op, stop.inputs[position].dtype
    if dtype is None or not _is_code(dtype):
        return False
    result, is_narrow = op.output_dtype(0), dtype.numpy.itemsize <= 2
    if op.unpacks:
        return result is not None and result != "bool" and (is_narrow or not op.elementwise)
    return is_narrow or (op.has_rule and result is not None and _is_code(result))


def _is_code(dtype: DType) -> bool:
    return dtype.is_integer or dtype.name.startswith("q")


def _before_rearranging(tensor: Placed) -> Placed:
    for _ in range(_FURTHEST):
        op, operands = tensor.op, tensor.operands
        if op is None or op.moves != slice(0, 1) or not operands:
            break
        tensor = operands[0].source(stored=True)
    return tensor


def _unpacked(weight: StoredWeight, stop: Stop) -> StoredWeight:
    """A weight of which one stored element holds several."""
    packed, unpacked = stop.inputs[0].size, stop.outputs[0].size if stop.op.unpacks else None
    if isinstance(packed, int) and isinstance(unpacked, int) and packed:
        return weight._replace(parameters=weight.parameters * unpacked // packed)
    return weight


def _weight(holder: Placed, *, of_floats: bool) -> StoredWeight | None:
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
