"""The format's schema, and which of its tables holds the options of each op."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import cache
from importlib import resources

from workbench.formats.flat import Field, Schema
from workbench.graph import AttrSpec, DType, Signature

_DATA = json.loads(resources.files(__package__).joinpath("schema.json").read_text("utf-8"))
SCHEMA = Schema(_DATA["enums"], _DATA["unions"], _DATA["tables"])
CODES: Mapping[str, int] = SCHEMA.enums["BuiltinOperator"][1]
"""The number of each builtin op."""
DTYPES = {name: DType.named(name.lower()) for name in SCHEMA.enums["TensorType"][1]}
UNIONS = {"builtin_options": "BuiltinOptions", "builtin_options_2": "BuiltinOptions2"}
"""The fields in which an operator may have its options."""

_SHARED_OPTIONS = {
    "Pool2DOptions": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "ReducerOptions": "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL",
    "MaximumMinimumOptions": "MAXIMUM MINIMUM",
    "RandomOptions": "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL",
    "Conv3DOptions": "CONV_3D_TRANSPOSE",
    "L2NormOptions": "L2_NORMALIZATION",
    "SequenceRNNOptions": "UNIDIRECTIONAL_SEQUENCE_RNN",
}
_NAMES_SUBGRAPHS = re.compile(r"subgraph|called_computations")


@cache
def options_of(op: str) -> tuple[str, str] | None:
    """The operator's field and the table for an op's options. Most tables are named after their op."""
    shared = next((table for table, ops in _SHARED_OPTIONS.items() if op in ops.split()), f"{op}Options")
    wanted = shared.replace("_", "").lower()
    tables = ((field, table) for field, union in UNIONS.items() for table in SCHEMA.unions[union])
    return next(((field, table) for field, table in tables if table.lower() == wanted), None)


def option_fields(op: str) -> list[Field]:
    found = options_of(op)
    return [] if found is None else list(SCHEMA.tables[found[1]])


def names_subgraphs(field: Field) -> bool:
    """Whether an option is the index of a subgraph, or a vector of such. As an attribute it is the function."""
    return bool(_NAMES_SUBGRAPHS.search(field.name))


@cache
def signature_of(op: str) -> Signature | None:
    """A builtin op's attributes, with their defaults. Its inputs and outputs are each node's own."""
    if op not in CODES:
        return None
    return Signature(op, attrs={field.name: _spec(field) for field in option_fields(op)})


def _spec(field: Field) -> AttrSpec:
    is_vector = field.kind.startswith("[")
    if names_subgraphs(field):
        return AttrSpec("list(func)" if is_vector else "func")
    if is_vector:
        return AttrSpec("list(float)" if field.kind == "[float]" else "list(int)", ())
    if field.kind == "string" or field.kind in SCHEMA.enums:
        return AttrSpec("string", field.default or "")
    return AttrSpec(type(field.default).__name__, field.default)
