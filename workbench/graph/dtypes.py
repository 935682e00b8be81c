"""Element types, numbered as in TensorFlow's files."""

from __future__ import annotations

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from workbench.errors import ArgumentError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

_REF_OFFSET = 100
_NAMES = (
    *("invalid", "float32", "float64", "int32", "uint8", "int16", "int8", "string", "complex64", "int64", "bool"),
    *("qint8", "quint8", "qint32", "bfloat16", "qint16", "quint16", "uint16", "complex128", "float16", "resource"),
    *("variant", "uint32", "uint64", "float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz"),
    *("float8_e5m2fnuz", "int4", "uint4", "int2", "uint2", "float4_e2m1fn"),
)
_NOT_IN_NUMPY = ("bfloat16", "float8", "float4", "int4", "uint4", "int2", "uint2")


class DType:
    """An element type. There is one object for each, and it also equals its name: `dtype == "float32"`."""

    def __init__(self, code: int) -> None:
        self.code = code
        self.is_ref = _REF_OFFSET < code < 2 * _REF_OFFSET
        plain = code - _REF_OFFSET if self.is_ref else code
        self.name = (_NAMES[plain] if 0 <= plain < len(_NAMES) else f"type{plain}") + "_ref" * self.is_ref
        self.base: DType = DType.from_code(plain) if self.is_ref else self
        self.is_float = self.base.name.startswith(("float", "bfloat"))
        self.is_integer = self.base.name.startswith(("int", "uint"))
        self.is_complex = self.base.name.startswith("complex")
        self.is_handle = self.base.name in ("resource", "variant")

    @staticmethod
    def from_code(code: int) -> DType:
        """The type with this number in a file. A number from a later TensorFlow is kept as it is."""
        return _BY_CODE.get(code) or _BY_CODE.setdefault(code, DType(code))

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

    @property
    def ref(self) -> DType:
        """The type of a reference to a variable of this type."""
        return DType.from_code(self.base.code + _REF_OFFSET)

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

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, str) and other == self.name)

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return DType.from_code, (self.code,)

    def __repr__(self) -> str:
        return self.name


_BY_CODE: dict[int, DType] = {}
_BY_NUMPY: dict[np.dtype[Any], DType] = {}
_BY_NAME = {name: DType.from_code(code) for code, name in enumerate(_NAMES)}
_BY_NAME |= {dtype.ref.name: dtype.ref for dtype in _BY_NAME.values() if dtype.code}

FLOAT32 = _BY_NAME["float32"]
FLOAT64 = _BY_NAME["float64"]
INT32 = _BY_NAME["int32"]
INT64 = _BY_NAME["int64"]
BOOL = _BY_NAME["bool"]
STRING = _BY_NAME["string"]
RESOURCE = _BY_NAME["resource"]
VARIANT = _BY_NAME["variant"]
