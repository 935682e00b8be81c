"""Element types. Each is known by its name; the numbers that files use for them are the dialects' business."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from workbench.errors import ArgumentError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

_REF = "_ref"
_NAMES = (
    *("bool", "string", "resource", "variant", "complex64", "complex128"),
    *("int2", "int4", "int8", "int16", "int32", "int64", "uint2", "uint4", "uint8", "uint16", "uint32", "uint64"),
    *("qint8", "qint16", "qint32", "quint8", "quint16", "bfloat16", "float16", "float32", "float64", "float4_e2m1fn"),
    *("float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz", "float8_e5m2fnuz"),
    *("float8_e8m0fnu", "float6_e2m3fn", "float6_e3m2fn"),
)
_NOT_IN_NUMPY = ("bfloat16", "float8", "float6_", "float4", "int4", "uint4", "int2", "uint2")


class DType:
    """An element type. There is one object for each, and it also equals its name: `dtype == "float32"`.

    A value that is no tensor has the type of a container: `sequence<float32>`, `optional<int64>`, `map<string,int64>`.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_ref = name.endswith(_REF)
        self.base: DType = DType.named(name.removesuffix(_REF)) if self.is_ref else self
        self.is_float = self.base.name.startswith(("float", "bfloat"))
        self.is_integer = self.base.name.startswith(("int", "uint"))
        self.is_complex = self.base.name.startswith("complex")
        self.container = name.partition("<")[0] if name.endswith(">") else ""
        self.is_handle = self.base.name in ("resource", "variant") or bool(self.container)

    @staticmethod
    def named(name: str) -> DType:
        """The type with this name, also if it is one that only a later version of some format knows."""
        return _BY_NAME.get(name) or _BY_NAME.setdefault(name, DType(name))

    @staticmethod
    def of(what: Any) -> DType:
        """The type for a name, a numpy dtype, or a Python or numpy scalar type."""
        if isinstance(what, DType):
            return what
        if isinstance(what, str) and what in _BY_NAME:
            return _BY_NAME[what]
        try:
            dtype = np.dtype(what)
            if dtype.metadata:
                return _BY_NAME[dtype.metadata["quantized"]]
            return _BY_NUMPY.get(dtype) or _BY_NUMPY.setdefault(
                dtype, STRING if dtype.kind in "OSUT" else _BY_NAME[dtype.name]
            )
        except (TypeError, KeyError):
            raise ArgumentError(f"{what!r} is not a dtype. Use a name such as 'float32', 'int64' or 'bool'.") from None

    @staticmethod
    def holding(container: str, *contents: DType) -> DType:
        """The type of a "sequence" or an "optional" of one type, or of a "map" from one type to another."""
        return DType.named(f"{container}<{','.join(dtype.name for dtype in contents)}>")

    @property
    def contents(self) -> tuple[DType, ...]:
        """The types that a container holds; none for any other type."""
        if not self.container:
            return ()
        inside = self.name[len(self.container) + 1 : -1]
        return tuple(map(DType.named, inside.split(",", 1) if self.container == "map" else [inside]))

    @property
    def ref(self) -> DType:
        """The type of a reference to a variable of this type."""
        return DType.named(self.base.name + _REF)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """How values are held. A quantized type is its integer type, marked in the dtype's metadata."""
        name = self.base.name
        if name.startswith(_NOT_IN_NUMPY):
            import ml_dtypes  # slow to import, and most graphs never need it

            scalar: type[np.generic] = getattr(ml_dtypes, name)
            return np.dtype(scalar)
        if name.startswith("q"):
            return np.dtype(name[1:], metadata={"quantized": name})
        numeric = self.is_float or self.is_integer or self.is_complex or name == "bool"
        return np.dtype(name if numeric else object)

    @cached_property
    def bits(self) -> int:
        """What an element takes in a file. In memory, numpy gives one of under 8 bits a whole byte."""
        width = re.match(r"(?:u?int|float)([246])(?!\d)", self.base.name)
        return int(width[1]) if width else 8 * self.numpy.itemsize

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        count = 1 << self.bits
        return (0, count - 1) if self.name.startswith(("uint", "quint")) else (-count // 2, count // 2 - 1)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, str) and other == self.name)

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return DType.named, (self.name,)

    def __repr__(self) -> str:
        return self.name


_BY_NUMPY: dict[np.dtype[Any], DType] = {}
_BY_NAME: dict[str, DType] = {}
for _name in _NAMES:
    DType.named(_name + _REF)

FLOAT32 = _BY_NAME["float32"]
FLOAT64 = _BY_NAME["float64"]
INT32 = _BY_NAME["int32"]
INT64 = _BY_NAME["int64"]
BOOL = _BY_NAME["bool"]
STRING = _BY_NAME["string"]
RESOURCE = _BY_NAME["resource"]
VARIANT = _BY_NAME["variant"]
