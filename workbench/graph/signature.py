"""What an op or a function takes and gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

from workbench.errors import GraphError
from workbench.graph.attributes import Attrs, format_attr
from workbench.graph.dtypes import DType

MOST_TENSORS = 1 << 17
"""The most inputs or outputs that one argument of a node may declare."""


class _NoDefault(Enum):
    NO_DEFAULT = 0


NO_DEFAULT = _NoDefault.NO_DEFAULT


class AttrSpec(NamedTuple):
    """An attribute's kind (`"int"`, `"type"`, `"list(int)"`, ...) and its default."""

    kind: str
    default: Any = NO_DEFAULT


class ArgSpec(NamedTuple):
    """One argument, which may stand for several tensors.

    Its type is `dtype`, or the value of the attribute `type_attr`. With `count_attr` it is that many tensors of
    the one type; with `types_attr` it is one tensor for each type in that list attribute.
    """

    name: str
    dtype: DType | None = None
    type_attr: str = ""
    count_attr: str = ""
    types_attr: str = ""
    is_ref: bool = False

    @property
    def is_list(self) -> bool:
        return bool(self.count_attr or self.types_attr)

    def dtypes(self, attrs: Attrs) -> list[DType | None]:
        """The type of each tensor, given all attributes; None where they do not say."""
        if self.types_attr:
            listed = attrs.get(self.types_attr, ())
            found = list(listed) if isinstance(listed, tuple) else []
        else:
            count = attrs.get(self.count_attr, 1) if self.count_attr else 1
            if not isinstance(count, int) or not 0 <= count <= MOST_TENSORS:
                raise GraphError(
                    f"{self.count_attr}={count!r} is not a count of tensors from 0 to the limit of {MOST_TENSORS:,}"
                )
            found = [self.dtype or attrs.get(self.type_attr)] * count
        return [(d.ref if self.is_ref else d) if isinstance(d, DType) else None for d in found]

    def __repr__(self) -> str:
        kind = str(self.dtype or self.type_attr or self.types_attr or "?")
        kind = f"{self.count_attr} * {kind}" if self.count_attr else kind
        return f"{self.name}: Ref({kind})" if self.is_ref else f"{self.name}: {kind}"


def parse_argument(text: str, attrs: Mapping[str, AttrSpec]) -> ArgSpec:
    """Reads `x: float32`, `x: T`, `values: N * T` or `ref: Ref(T)`, where T and N are attributes."""
    name, _, kind = text.replace(" ", "").partition(":")
    is_ref = kind.startswith("Ref(")
    count, _, kind = kind.removeprefix("Ref(").removesuffix(")").rpartition("*")
    if kind not in attrs:
        return ArgSpec(name, dtype=DType.of(kind), count_attr=count, is_ref=is_ref)
    if attrs[kind].kind == "list(type)":
        return ArgSpec(name, types_attr=kind, is_ref=is_ref)
    return ArgSpec(name, type_attr=kind, count_attr=count, is_ref=is_ref)


@dataclass(frozen=True, eq=False)
class Signature:
    """The arguments and attributes of an op or a function."""

    name: str
    inputs: tuple[ArgSpec, ...] = ()
    outputs: tuple[ArgSpec, ...] = ()
    attrs: Mapping[str, AttrSpec] = field(default_factory=dict)
    stateful: bool = False

    @cached_property
    def defaults(self) -> Attrs:
        return {name: spec.default for name, spec in self.attrs.items() if spec.default is not NO_DEFAULT}

    @cached_property
    def has_one_output(self) -> bool:
        """Whether there is exactly one output whatever the attributes are."""
        return len(self.outputs) == 1 and not self.outputs[0].is_list

    def __repr__(self) -> str:
        attrs = [n if s.default is NO_DEFAULT else f"{n}={format_attr(s.default)}" for n, s in self.attrs.items()]
        arguments = ", ".join(map(repr, self.inputs)) + (f"; {', '.join(attrs)}" if attrs else "")
        return f"{self.name}({arguments.removeprefix('; ')}) -> ({', '.join(map(repr, self.outputs))})"
