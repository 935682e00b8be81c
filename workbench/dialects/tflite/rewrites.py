"""TensorFlow Lite's part in the passes. Its converter has folded batch norms already, so the families' laws suffice."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.errors import ArgumentError
from workbench.graph import Graph, Node, Signature, TensorType
from workbench.passes.dialect import Rewrites, with_ports
from workbench.passes.laws.arithmetic import decided_selection
from workbench.passes.laws.layout import same_shape
from workbench.passes.laws.matching import Law

_LAWS: Sequence[Law] = ((same_shape, ["SLICE"]), (decided_selection, ["SELECT"]))


def _with_inputs(
    node: Node, signature: Signature, inputs: Sequence[str | None], types: Sequence[TensorType], result: TensorType
) -> Node:
    """A runtime takes the type of a shape from the options, and not from the tensor."""
    options = {"out_type": str(result.dtype).upper()} if node.op == "SHAPE" else {}
    return with_ports(node._replace(attrs={**node.attrs, **options}), signature, inputs, types, result)


def _not_frozen(graph: Graph) -> Graph:
    raise ArgumentError("The variables of a TensorFlow Lite model are its state between runs, and are not frozen.")


REWRITES = Rewrites(
    laws=_LAWS,
    with_inputs=_with_inputs,
    as_indices=lambda numbers: np.array(numbers, np.int32),
    stays_as_small=True,
    by_value=lambda graph, variables: _not_frozen(graph) if variables else graph,
    settled=_not_frozen,
)
