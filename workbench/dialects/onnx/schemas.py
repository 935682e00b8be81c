"""What each op takes and gives in each opset, from the `onnx` package and from a table of ONNX Runtime's own ops."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from onnx import AttributeProto, defs

from workbench.dialects.onnx.attributes import plain_value
from workbench.dialects.onnx.types import dtype_written
from workbench.errors import counted, listing
from workbench.graph import ArgSpec, AttrSpec, DType, Node, Signature
from workbench.graph.node import Ports

OLDEST_OPSET = 7
NEWEST_OPSETS = {"": 29, "ai.onnx.ml": 5}
"""The last version of each domain whose changes the kernels follow."""
RUNTIME_DOMAIN = "com.microsoft"
RUNTIME_TABLE = Path(__file__).with_name("runtime_schemas.json")
"""ONNX Runtime's own ops, each of which has only a version 1. assets/make_runtime_schemas.py writes it."""

_KINDS = {"INT": "int", "STRING": "string", "GRAPH": "func", "INTS": "list(int)", "STRINGS": "list(string)"}


class Formal(NamedTuple):
    """An input or an output of an op. Those with the same `variable` have the same type, one of `allowed`."""

    name: str
    variable: str | None
    allowed: frozenset[DType | None]
    is_required: bool


@dataclass(frozen=True, eq=False)
class Schema:
    """One version of an op. If it takes or gives any number of tensors, its last formal stands for all the rest."""

    name: str
    version: int
    inputs: Sequence[Formal]
    outputs: Sequence[Formal]
    input_counts: range
    output_counts: range
    attrs: Mapping[str, AttrSpec]
    required_attrs: frozenset[str]

    def formal_inputs(self, node: Node) -> list[Formal]:
        """The formal of each input that a node has, apart from those that its subgraphs read from outside."""
        ports = node.whole_ports
        tensors = ports.in_position(node.inputs)
        own = range(len(tensors) - ports.captured)
        return [_formal_at(self.inputs, position) for position in own if tensors[position] is not None]

    def signature_for(self, node: Node) -> Signature:
        """The signature with just the inputs and outputs that a node has, each with its type where that follows."""
        ports, formals = node.whole_ports, self.formal_inputs(node)
        bound: dict[str | None, DType | None] = {}
        for formal, dtype in zip(formals, ports.input_dtypes, strict=False):
            if formal.variable and dtype:
                bound.setdefault(formal.variable, dtype)

        def implied(formal: Formal) -> DType | None:
            return next(iter(formal.allowed)) if len(formal.allowed) == 1 else bound.get(formal.variable)

        inputs = [ArgSpec(f.name, dtype or implied(f)) for f, dtype in zip(formals, ports.input_dtypes, strict=False)]
        inputs += [ArgSpec("captured", dtype) for dtype in ports.input_dtypes[len(formals) :]]
        results = [_formal_at(self.outputs, position) for position in range(len(ports.declared_outputs))]
        outputs = [
            ArgSpec(f.name, implied(f) or dtype) for f, dtype in zip(results, ports.declared_outputs, strict=True)
        ]
        return Signature(node.op, tuple(inputs), tuple(outputs), self.attrs)

    def check(self, node: Node) -> None:
        """Raises ValueError if the node is not one that this version of the op allows."""
        ports = node.whole_ports
        self._check_count("input", len(node.inputs) + len(ports.absent_inputs) - ports.captured, self.input_counts)
        self._check_count("output", len(ports.declared_outputs), self.output_counts)
        own = min(len(self.inputs), len(node.inputs) + len(ports.absent_inputs) - ports.captured)
        for formal in (self.inputs[position] for position in ports.absent_inputs if position < own):
            if formal.is_required:
                raise ValueError(f"it leaves out the input {formal.name!r}, which is not optional")
        if strange := [repr(name) for name in node.attrs if name not in self.attrs and not name.startswith("_")]:
            raise ValueError(f"{self} has no attribute {listing(strange)}")
        if missing := sorted(self.required_attrs - node.attrs.keys()):
            raise ValueError(f"it lacks the attribute {missing[0]!r}, which has no default")
        self._check_types(node, ports)

    def _check_count(self, side: str, count: int, allowed: range) -> None:
        if count < allowed.start:
            raise ValueError(f"it has {counted(count, side)}, but {self} has at least {allowed.start}")
        if count >= allowed.stop:
            raise ValueError(f"it has {counted(count, side)}, but {self} has at most {allowed.stop - 1}")

    def _check_types(self, node: Node, ports: Ports) -> None:
        first: dict[str, DType] = {}
        for formal, dtype in zip(self.formal_inputs(node), ports.input_dtypes, strict=False):
            if dtype is None:
                continue
            if dtype not in formal.allowed:
                raise ValueError(f"{self} takes no {dtype} for its input {formal.name!r}")
            if formal.variable and first.setdefault(formal.variable, dtype) is not dtype:
                raise ValueError(f"its inputs must have one type, but are {first[formal.variable]} and {dtype}")

    def __str__(self) -> str:
        is_standard = domain_and_type(self.name)[0] != RUNTIME_DOMAIN
        return f"{self.name} as of opset {self.version}" if is_standard else self.name


def _formal_at(formals: Sequence[Formal], position: int) -> Formal:
    if not formals:
        return Formal("input", None, frozenset(), is_required=False)
    if position < len(formals):
        return formals[position]
    return formals[-1]._replace(name=f"{formals[-1].name} {position - len(formals) + 1}")


def domain_and_type(op: str) -> tuple[str, str]:
    """`("", "Conv")` for `Conv`, and `("com.microsoft", "Gelu")` for `com.microsoft.Gelu`."""
    domain, _, op_type = op.rpartition(".")
    return domain, op_type


def schema_of(op: str, opsets: Mapping[str, int]) -> Schema | None:
    """The version of an op that these opsets mean; None if they have no such op.

    ONNX Runtime's own count where the standard has none of that name. Like it, we need no import of their domain.
    """
    domain, _ = domain_and_type(op)
    standard = _schema(op, opsets[domain]) if domain in NEWEST_OPSETS and domain in opsets else None
    return standard or _runtime_schemas().get(op)


def identity_takes(dtype: DType | None, opsets: Mapping[str, int]) -> bool:
    """Whether these opsets have an Identity for a type. Old ones have none for sequences, and none has one for maps."""
    schema = schema_of("Identity", opsets)
    return schema is not None and (dtype is None or dtype in schema.inputs[0].allowed)


def unknown_meaning(op: str, opsets: Mapping[str, int]) -> str:
    """Why the meaning that an op has in these opsets cannot be trusted to be its kernel's; empty if it can."""
    domain, _ = domain_and_type(op)
    opset = opsets.get(domain, 1)
    newest = 1 if domain == RUNTIME_DOMAIN else min(NEWEST_OPSETS[domain], defs.C.schema_version_map()[domain][1])
    if opset > newest:
        return f"the model has opset {opset}, and the newest that is known here is {newest}"
    if not domain and opset < OLDEST_OPSET:
        own, oldest = _schema(op, opset), _schema(op, OLDEST_OPSET)
        if own and oldest and own.version != oldest.version:
            return f"its opset {opset} is older than {OLDEST_OPSET}. Convert the model with onnx.version_converter"
    return ""


@cache
def _schema(op: str, opset: int) -> Schema | None:
    domain, op_type = domain_and_type(op)
    try:
        found = defs.get_schema(op_type, min(max(opset, 0), 1 << 20), domain)
    except (defs.SchemaError, TypeError):  # the latter for a name that is no valid text
        return None
    allowed = {each.type_param_str: each.allowed_type_strs for each in found.type_constraints}

    def formal(parameter: defs.OpSchema.FormalParameter) -> Formal:
        dtypes = frozenset(map(dtype_written, allowed.get(parameter.type_str, [parameter.type_str])))
        variable = parameter.type_str if parameter.is_homogeneous else None
        return Formal(
            parameter.name, variable, dtypes, parameter.option != defs.OpSchema.FormalParameterOption.Optional
        )

    return Schema(
        op,
        found.since_version,
        [formal(parameter) for parameter in found.inputs],
        [formal(parameter) for parameter in found.outputs],
        range(found.min_input, found.max_input + 1),
        range(found.min_output, found.max_output + 1),
        {name: _attribute(attribute) for name, attribute in found.attributes.items()},
        frozenset(name for name, attribute in found.attributes.items() if attribute.required),
    )


def _attribute(attribute: defs.OpSchema.Attribute) -> AttrSpec:
    name = AttributeProto.AttributeType.Name(int(attribute.type))  # type: ignore[call-overload]
    kind = _KINDS.get(name, name.lower())
    if attribute.default_value.type == AttributeProto.UNDEFINED:
        return AttrSpec(kind)
    return AttrSpec(kind, plain_value(attribute.default_value))


@cache
def _runtime_schemas() -> Mapping[str, Schema]:
    entries = json.loads(RUNTIME_TABLE.read_text(encoding="utf-8"))["ops"]
    return {op: _tabled_schema(op, entry) for op, entry in entries.items()}


def _tabled_schema(op: str, entry: Mapping[str, Any]) -> Schema:
    def formal(given: Mapping[str, Any]) -> Formal:
        return Formal(
            given["name"], given["variable"], frozenset(map(dtype_written, given["types"])), given["required"]
        )

    def attribute(given: Mapping[str, Any]) -> AttrSpec:
        kind = _KINDS.get(given["type"], given["type"].lower())
        return AttrSpec(kind, given["default"]) if "default" in given else AttrSpec(kind)

    def counts(least: int, most: int) -> range:
        return range(least, most + 1)

    return Schema(
        op,
        1,
        [formal(given) for given in entry["inputs"]],
        [formal(given) for given in entry["outputs"]],
        counts(*entry["input_counts"]),
        counts(*entry["output_counts"]),
        {name: attribute(given) for name, given in entry["attributes"].items()},
        frozenset(name for name, given in entry["attributes"].items() if given["required"]),
    )
