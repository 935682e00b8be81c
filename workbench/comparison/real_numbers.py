"""Quantized tensors as the real numbers that they stand for, at the ends of a graph and in its feeds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from workbench.analysis import infer_shapes
from workbench.comparison.measuring import is_array
from workbench.feeds.sharing import SharedFeeds
from workbench.graph import DType, Graph, TensorType, node_name, split_tensor
from workbench.ops import Binder, Fact, Value
from workbench.ops.codes import quantization_from

_PLAIN = TensorType(None)


def type_of_end(graph: Graph, name: str, *, fetched: bool = False) -> TensorType:
    """The type of an input or an output. Codes that are only dequantized have the scale by which that is done."""
    tensor = graph.find_tensor(name, fetched=fetched)
    if tensor is None:
        return _PLAIN
    node, port = split_tensor(tensor)
    own = Binder.of(graph)(graph.nodes[node]).type_of_output(port)
    if own.quantization or own.dtype is None or not own.dtype.is_integer or own.dtype.bits > 16:
        return own
    facts = graph.derived(_facts)
    stated = facts[tensor].quantization if tensor in facts else None
    return TensorType(own.dtype, stated) if stated or fetched else _as_taken(graph, tensor, own.dtype)


def _facts(graph: Graph) -> Mapping[str, Fact]:
    return infer_shapes(graph).facts


def _as_taken(graph: Graph, tensor: str, dtype: DType) -> TensorType:
    facts = graph.derived(_facts)
    found = set()
    for user in map(graph.nodes.__getitem__, graph.topology.users(node_name(tensor))):
        op = Binder.of(graph)(user)
        inputs = [facts.get(each, Fact(None, None)) for each in user.inputs]
        terms = op.scale_inputs(*inputs) if op.dequantizes and user.inputs[0] == tensor else None
        if terms is not None:
            zero_point = None if terms.zero_point is None else inputs[terms.zero_point]
            found.add(quantization_from(inputs[terms.scale], zero_point))
        elif not op.reads_shapes:
            found.add(None)
    return TensorType(dtype, found.pop() if len(found) == 1 else None)


def real(value: Value, kind: TensorType) -> Value:
    """The numbers that a tensor of this type stands for."""
    return kind.quantization.real(value) if kind.quantization and is_array(value) else value


def stored(value: Value, kind: TensorType) -> Value:
    """The nearest that a tensor of this type can come to some real numbers."""
    if kind.dtype is None:
        return value
    if kind.quantization:
        return kind.quantization.codes(value, kind.dtype)
    return np.asarray(value, kind.dtype.numpy)


def real_outputs(graph: Graph, names: Sequence[str], values: Sequence[Value]) -> list[Value]:
    return [real(value, type_of_end(graph, name, fetched=True)) for name, value in zip(names, values, strict=True)]


def with_same_numbers(feeds: SharedFeeds, first: Graph, second: Graph, inputs: Mapping[str, str]) -> SharedFeeds:
    """The feeds with codes for each quantized input. Integers that were given for one are its codes already."""
    ours = dict(feeds.first)
    theirs = dict(feeds.second)
    for a, b in inputs.items():
        if a not in ours or b not in theirs:
            continue
        own = type_of_end(first, a)
        other = type_of_end(second, b)
        if own.quantization or other.quantization:
            given_as = own if own.quantization else other
            ours[a] = _converted(ours[a], given_as, own)
            theirs[b] = _converted(theirs[b], given_as, other)
    return feeds._replace(first=ours, second=theirs)


def _converted(feed: Any, given_as: TensorType, wanted: TensorType) -> Any:
    array = np.asarray(feed)
    if array.dtype.kind == "f":
        return stored(array, wanted) if wanted.quantization else feed
    is_taken_as_it_is = wanted == given_as or (wanted.dtype and wanted.dtype.is_integer and not wanted.quantization)
    if array.dtype.kind not in "iu" or is_taken_as_it_is:
        return feed
    return stored(real(array, given_as), wanted)
