"""The numbers by which TensorFlow's files know element types."""

from __future__ import annotations

from workbench.graph import DType

_REF_OFFSET = 100
_UNKNOWN = "type"
_NAMES = (
    *("invalid", "float32", "float64", "int32", "uint8", "int16", "int8", "string", "complex64", "int64", "bool"),
    *("qint8", "quint8", "qint32", "bfloat16", "qint16", "quint16", "uint16", "complex128", "float16", "resource"),
    *("variant", "uint32", "uint64", "float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz"),
    *("float8_e5m2fnuz", "int4", "uint4", "int2", "uint2", "float4_e2m1fn"),
)


def dtype_for(code: int) -> DType:
    """The type with this number. One from a later TensorFlow is named after its number, so it can be written back."""
    if _REF_OFFSET < code < 2 * _REF_OFFSET:
        return dtype_for(code - _REF_OFFSET).ref
    return DType.named(_NAMES[code] if 0 <= code < len(_NAMES) else f"{_UNKNOWN}{code}")


def code_of(dtype: DType) -> int:
    """The number of a type."""
    if dtype.is_ref:
        return code_of(dtype.base) + _REF_OFFSET
    return _NAMES.index(dtype.name) if dtype.name in _NAMES else int(dtype.name.removeprefix(_UNKNOWN))
