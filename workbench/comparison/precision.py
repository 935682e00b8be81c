"""Tells which tensors of a run have few bits, and which only round or widen another."""

from __future__ import annotations

from collections.abc import Iterable

from workbench.comparison.flow import Computed, Flow
from workbench.families.casts import Cast
from workbench.ops import Op


def _float_bits(tensor: Computed) -> int:
    """0 for what is no float."""
    dtype = tensor.kind.dtype
    return dtype.bits if dtype is not None and dtype.is_float else 0


def works_with_codes(op: Op) -> bool:
    """Whether its operands are codes, or it makes some of them."""
    return bool(op.quantizes or op.dequantizes or op.code_operands or op.gives_scale_at is not None)


def is_coarse(tensor: Computed) -> bool:
    """Whether it is quantized or a float of few bits, or its op works with codes."""
    return bool(tensor.kind.quantization) or 0 < _float_bits(tensor) < 32 or works_with_codes(tensor.op)


def has_coarse_part(flow: Flow, tensors: Iterable[Computed]) -> bool:
    """Whether one of these tensors is coarse, or a constant that goes into one."""

    def constants(tensor: Computed) -> list[Computed]:
        return [parent for parent in tensor.parents if not parent.varies]

    return any(is_coarse(each) for tensor in tensors for each in flow.walk(tensor, constants))


def differ_in_precision(first: Flow, second: Flow) -> bool:
    """Whether one run has a sort of coarse tensor that the other lacks."""
    ours, theirs = ({each.kind.dtype for each in flow.tensors if is_coarse(each)} for flow in (first, second))
    return ours != theirs


def is_rounding(tensor: Computed) -> bool:
    """Whether it is its one source, a tensor of floats, with fewer bits."""
    sources = tensor.sources
    if len(sources) != 1 or not _float_bits(sources[0]):
        return False
    if isinstance(tensor.op, Cast):
        return 0 < _float_bits(tensor) < _float_bits(sources[0])
    is_simulated = tensor.op.dequantizes and not tensor.op.unpacks
    return bool(tensor.kind.quantization) or is_simulated


def is_widening(tensor: Computed) -> bool:
    """Whether it holds the very numbers of its one source, with more bits."""
    sources = tensor.sources
    if len(sources) != 1 or not tensor.op.unpacks:
        return False
    if sources[0].kind.quantization:
        return tensor.op.dequantizes
    return 0 < _float_bits(sources[0]) < _float_bits(tensor) and not sources[0].op.quantizes
