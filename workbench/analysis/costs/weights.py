"""Finds a model's parameters: the constants and variables that its nodes compute with."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple, cast

from workbench.analysis.calls.execution_order import ExecutionOrder, NodeInstance
from workbench.analysis.calls.sites import SiteTensor
from workbench.analysis.costs.tensors import bytes_of, packed_bytes, result_of, sources_of
from workbench.graph import Array, DType, Size, split_tensor
from workbench.graph.dim import product
from workbench.ops import Category, Role
from workbench.ops.roles import BranchOp, VariableOp

_FURTHEST = 8  # nodes that rearrange a quantized weight before it is used
_BYTES_OF_A_SCALE = 12  # in a tensor's type: a float32, and a zero point of 64 bits


class StoredWeight(NamedTuple):
    """A tensor of parameters, each stored in so many `bits`. Those with the same `key` are one tensor."""

    key: Hashable
    parameters: int
    bytes: int
    bits: int


class WeightUse(NamedTuple):
    """A node that computes with a weight, and the tensor in which the graph holds that, unless the node does."""

    instance: NodeInstance
    weight: StoredWeight
    holder: SiteTensor | None
    converts: bool = False
    """Whether the node only gives the same weight in another form, as one that dequantizes it does."""


def weight_uses(execution_order: ExecutionOrder) -> list[WeightUse]:
    """Every use of a weight, in running order. A node that takes a converted weight uses the stored one.

    A weight is a variable of floats, a constant of floats that is no scalar, or the integers that stand for either.
    Sizes, indices, masks of truth values, scales and zero points are none.
    """
    uses = []
    converted: dict[SiteTensor, WeightUse] = {}
    for instance in execution_order.instances:
        for number, array in enumerate(instance.op.own_weights):
            key = (*instance.site.refiner.stack[-1:], instance.node.name, number)
            uses.append(WeightUse(instance, StoredWeight(key, array.size, array.nbytes, 8 * array.itemsize), None))
        if instance.node.inputs and _computes(instance):
            found = list(_uses_at(instance, converted))
            if found and _converts(instance, converted):
                found = [use._replace(converts=True) for use in found]
                converted[result_of(instance, 0)] = found[0]
            uses += found
    return uses


def distinct(uses: list[WeightUse]) -> list[WeightUse]:
    """One use of each weight: the first that does more than convert it, if there is one."""
    first: dict[Hashable, WeightUse] = {}
    for use in sorted(uses, key=lambda use: use.converts):
        first.setdefault(use.weight.key, use)
    return list(first.values())


def scale_bytes(execution_order: ExecutionOrder) -> int:
    """The stored bytes of the scales and zero points: those that nodes take, and those in the tensors' types."""
    found: dict[Hashable, Size] = {}
    for instance in execution_order.instances:
        for index, (_, quantization) in enumerate(instance.op.types_of_outputs):
            if quantization is not None:
                found[_key(result_of(instance, index)), index] = _BYTES_OF_A_SCALE * len(quantization.scales)
        positions = range(len(instance.node.inputs))
        is_quantized = instance.op.quantizes or any(holds_codes(instance, position) for position in positions)
        rescales = _takes_a_scale(instance)
        for position, holder in enumerate(sources_of(instance) if is_quantized or rescales else ()):
            is_stored = holder.op is not None and holder.op.role is Role.CONSTANT
            if is_stored and (rescales or instance.op.is_setting(position)):
                found[_key(holder)] = bytes_of(holder.fact)
    return sum(size for size in found.values() if isinstance(size, int))


def holds_codes(instance: NodeInstance, position: int) -> bool:
    """Whether an input's integers stand for real numbers, and not for sizes, lengths or positions."""
    op = instance.op
    if instance.input(position).quantization is not None:
        return True
    if op.code_operands:
        return op.takes_codes_at(position)
    if not (op.unpacks or op.category is Category.LAYER or not op.has_rule):
        return False
    dtype = instance.input(position).dtype
    if dtype is None or not _is_integer(dtype):
        return False
    result = op.output_dtype(0)
    is_narrow = dtype.bits <= 16
    if op.unpacks:
        return result is not None and result != "bool" and (is_narrow or not op.elementwise)
    return is_narrow or (op.has_rule and result is not None and _is_integer(result))


def _computes(instance: NodeInstance) -> bool:
    """Whether a node does more with its inputs than to hand them on."""
    op = instance.op
    if op.role is Role.RETURN:
        return instance.site.call is not None and isinstance(instance.site.call.op, BranchOp)
    return op.role in (None, Role.MERGE) and not (op.forwards or op.reads_variable or op.reads_shapes)


def _converts(instance: NodeInstance, converted: Mapping[SiteTensor, WeightUse]) -> bool:
    """Whether a node with a weight only changes its type, or goes on to prepare one whose type was changed."""
    op = instance.op
    if not instance.outputs or not instance.outputs[0].constant or op.category is Category.LAYER:
        return False
    return op.unpacks or op.quantizes or any(source in converted for source in sources_of(instance))


def _uses_at(instance: NodeInstance, converted: Mapping[SiteTensor, WeightUse]) -> Iterator[WeightUse]:
    takes_weights = None  # worked out once, and only for a node that has constants
    for position, holder in enumerate(sources_of(instance)):
        if instance.op.is_setting(position):
            continue
        if holder in converted:
            yield converted[holder]._replace(instance=instance, converts=False)
        elif (weight := _weight(holder, of_floats=True)) is not None:
            if takes_weights is None:
                takes_weights = not (_works_on_sizes(instance) or _takes_a_scale(instance))
            if takes_weights:
                yield WeightUse(instance, weight, holder)
        elif holds_codes(instance, position):
            holder = _before_rearranging(holder)
            weight = _weight(holder, of_floats=False)
            if weight is not None:
                yield WeightUse(instance, _unpacked(weight, instance, position), holder)


def _works_on_sizes(instance: NodeInstance) -> bool:
    return any(fact.ratios is not None for fact in instance.outputs)


def _takes_a_scale(instance: NodeInstance) -> bool:
    """Whether a node works on the computed scale of a quantized tensor, so that its constants are scales too."""
    operands = (SiteTensor(instance.site, tensor) for tensor in instance.node.inputs if instance.op.elementwise)
    return any(x.op is not None and x.op.gives_scale_at == split_tensor(x.tensor)[1] for x in operands)


def _is_integer(dtype: DType) -> bool:
    return dtype.is_integer or dtype.name.startswith("q")


def _before_rearranging(tensor: SiteTensor) -> SiteTensor:
    for _ in range(_FURTHEST):
        op, operands = tensor.op, tensor.operands
        if op is None or op.moves != slice(0, 1) or not operands:
            break
        tensor = operands[0].source(stored=True)
    return tensor


def _unpacked(weight: StoredWeight, instance: NodeInstance, position: int) -> StoredWeight:
    """A weight as the node reads it, for which one stored element may hold several."""
    elements = instance.input(position).size
    codes = instance.op.packed_codes(position, instance.inputs)
    count = codes.total if codes else instance.outputs[0].size if instance.op.unpacks else elements
    if not (isinstance(elements, int) and isinstance(count, int) and elements and count):
        return weight
    bits = codes.bits if codes else weight.bits * elements // count
    return weight._replace(parameters=weight.parameters * count // elements, bits=bits)


def _key(holder: SiteTensor) -> Hashable:
    """The same for a constant of a function, at whichever call."""
    return (*holder.site.refiner.stack[-1:], split_tensor(holder.tensor)[0])


def _weight(holder: SiteTensor, *, of_floats: bool) -> StoredWeight | None:
    node, op = holder.node, holder.op
    if node is None or op is None:
        return None
    key = _key(holder)
    if isinstance(op, VariableOp):
        restored = holder.site.graph.context.variables.get(node.name)
        dtype, count = op.value_dtype, _variable_size(op, restored)
        key = op.key if restored is None else id(restored)  # Keras 3 restores two variables from one entry
    elif (op.role is Role.CONSTANT or op.stands_for_constant) and holder.fact.dims and holder.fact.dtype:
        dtype, count = holder.fact.dtype, holder.fact.size
    else:
        return None
    fits = (dtype.is_float or dtype.is_complex) if of_floats else _is_integer(dtype)
    if not fits or not isinstance(count, int):
        return None
    return StoredWeight(key, count, op.stored_bytes or cast(int, packed_bytes(count, dtype)), dtype.bits)


def _variable_size(op: VariableOp, restored: Array | None) -> Size | None:
    if restored is not None:
        return restored.size
    return None if op.dims is None else product(op.dims)
