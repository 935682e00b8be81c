"""Tells the range of a model's pixels from the arithmetic with which it begins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from workbench.analysis import infer_shapes
from workbench.analysis.calls.execution_order import ExecutionOrder, NodeInstance
from workbench.analysis.calls.sites import SiteTensor
from workbench.feeds.pixels import BYTES, IMAGENET, RANGES, Pixels
from workbench.graph import Array, Graph

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_CENTRED_BGR = Pixels("centred", (103.94, 116.78, 123.68), (1.0, 1.0, 1.0))
_USUAL = (*RANGES, IMAGENET, Pixels("centred", IMAGENET.mean, (1.0, 1.0, 1.0)), Pixels("centred", (127.5,), (1.0,)))
_FURTHEST = 16  # nodes from the input


class Rescaling(NamedTuple):
    """The range from which a model scales its input. Its means may also show the order of the channels."""

    pixels: Pixels
    is_bgr: bool


def rescalings(graph: Graph) -> Mapping[str, Rescaling]:
    """For each input that the graph at once scales from one usual range of pixels to another, by its tensor."""
    return rescalings_in(infer_shapes(graph).execution_order, graph.inputs.values())


def rescalings_in(execution_order: ExecutionOrder, inputs: Iterable[str]) -> Mapping[str, Rescaling]:
    """As `rescalings`, for these tensors of a graph whose shapes are at hand."""
    users: defaultdict[SiteTensor, list[NodeInstance]] = defaultdict(list)
    for instance in execution_order.instances:
        if instance.op.role is None and not (instance.op.forwards or instance.op.reads_shapes):
            for tensor in instance.node.inputs:
                users[SiteTensor(instance.site, tensor).source()].append(instance)
    found = {tensor: _rescaling(SiteTensor(execution_order.top, tensor), users) for tensor in inputs}
    return {tensor: rescaling for tensor, rescaling in found.items() if rescaling is not None}


@np.errstate(all="ignore")
def _rescaling(tensor: SiteTensor, users: Mapping[SiteTensor, list[NodeInstance]]) -> Rescaling | None:
    """Follows black and white of each range through the graph, until those of one are those of another."""
    ends = {pixels: pixels.ends for pixels in RANGES}
    is_reordered = False
    for _ in range(_FURTHEST):
        if len(users.get(tensor, ())) != 1:
            return None
        [instance] = users[tensor]
        operands = [SiteTensor(instance.site, name).source() for name in instance.node.inputs]
        if instance.op.operator in _ARITHMETIC and len(operands) == 2:
            constant = _per_channel(operands[operands[0] == tensor].value)
            if constant is None or (operands[1] == tensor and instance.op.operator in "-/"):
                return None
            ends = {pixels: _ARITHMETIC[instance.op.operator](values, constant) for pixels, values in ends.items()}
            if found := _arrived(ends):
                return found._replace(is_bgr=found.is_bgr and not is_reordered)
        elif operands[0] != tensor or not _keeps_values(instance):
            return None
        elif instance.op.view and instance.outputs[0].dims == tensor.fact.dims:
            is_reordered = True  # as by a model that turns RGB into BGR itself
        tensor = SiteTensor(instance.site, f"{instance.node.name}:0")
    return None


def _per_channel(constant: Array | None) -> Array | None:
    is_float = constant is not None and constant.dtype.kind in "fV"
    return (
        constant.astype(np.float64).ravel() if constant is not None and is_float and constant.size in (1, 3) else None
    )


def _keeps_values(instance: NodeInstance) -> bool:
    result = instance.op.output_dtype(0)
    is_cast = instance.op.unpacks and instance.op.elementwise and result is not None and result.is_float
    return is_cast or instance.op.view


def _arrived(ends: Mapping[Pixels, Array]) -> Rescaling | None:
    for start, values in ends.items():
        deviation = 255 / (values[1] - values[0])
        reached = Pixels("", tuple(-values[0] * deviation), tuple(deviation))
        if reached.is_near(start):
            continue
        if start is BYTES and reached.is_near(_CENTRED_BGR):
            return Rescaling(start, is_bgr=True)
        if any(map(reached.is_near, _USUAL)):
            return Rescaling(start, is_bgr=False)
    return None
