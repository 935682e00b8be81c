"""Gives a node that a pass makes the attributes which follow from its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

import numpy as np

from workbench.graph import Array, Node, Signature, TensorType


def with_inputs(
    node: Node, signature: Signature, inputs: Sequence[str | None], types: Sequence[TensorType], _: TensorType
) -> Node:
    """The node with these inputs, and with their types and their count among its attributes."""
    attrs = dict(node.attrs)
    remaining = (each.dtype for each in types)
    listed = len(inputs) - sum(not arg.is_list for arg in signature.inputs)
    for arg in signature.inputs:
        own = list(islice(remaining, listed if arg.is_list else 1))
        if arg.count_attr:
            attrs[arg.count_attr] = listed
        if arg.type_attr and own and own[0] is not None:
            attrs[arg.type_attr] = own[0].base
    return node._replace(inputs=tuple(filter(None, inputs)), attrs=attrs)


def as_indices(numbers: Sequence[int]) -> Array:
    """In int32 if that holds them: not every converter and device takes int64."""
    wide = np.array(numbers, np.int64)
    return wide.astype(np.int32) if np.abs(wide).max(initial=0) < 2**31 else wide
