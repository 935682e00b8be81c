"""Reads serialized `tf.train.Example` and `SequenceExample` records with protobuf, which is imported on first use.

The messages lie in a descriptor pool of our own, so that TensorFlow can be imported beside us. A feature stays
serialized until it is asked for, and the map of features is declared as the list that it is on the wire.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from workbench.graph import DType

SerializedFeatures = dict[bytes, list[bytes]]
"""A record's features by name. Records that were joined may give a name several, and the last counts."""

_LISTS = {1: "string", 2: "float32", 3: "int64"}
"""The type of the values in each field of a Feature."""


@cache
def _message_classes() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    field = descriptor_pb2.FieldDescriptorProto
    one, many = field.LABEL_OPTIONAL, field.LABEL_REPEATED
    file.message_type.add(name="Example").field.add(name="features", number=1, label=one, type_name="Features")
    file.message_type.add(name="Sequence").field.add(name="lists", number=2, label=one, type_name="Features")
    file.message_type.add(name="Steps").field.add(name="features", number=1, label=many, type=field.TYPE_BYTES)
    file.message_type.add(name="Features").field.add(name="entries", number=1, label=many, type_name="Entry")
    entry = file.message_type.add(name="Entry")
    entry.field.add(name="key", number=1, label=one, type=field.TYPE_BYTES)
    entry.field.add(name="feature", number=2, label=one, type=field.TYPE_BYTES)
    feature = file.message_type.add(name="Feature")
    wire_types = {"string": field.TYPE_BYTES, "float32": field.TYPE_FLOAT, "int64": field.TYPE_INT64}
    for number, dtype in _LISTS.items():
        feature.field.add(name=dtype, number=number, label=many, type_name=f"ListOf{dtype}")
        values = file.message_type.add(name=f"ListOf{dtype}")
        values.field.add(name="value", number=1, label=many, type=wire_types[dtype])
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


def _parsed(message: str, data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return _message_classes()[message].FromString(data)
    except DecodeError:
        raise ValueError("a record is not a serialized Example") from None


def read_features(example: bytes) -> SerializedFeatures:
    features: SerializedFeatures = {}
    for entry in _parsed("Example", example).features.entries:
        features.setdefault(entry.key, []).append(entry.feature)
    return features


def read_feature_lists(example: bytes) -> dict[bytes, bytes]:
    """A SequenceExample's serialized feature lists by name. Its context is read as if it were an Example."""
    return {entry.key: entry.feature for entry in _parsed("Sequence", example).lists.entries}


def feature_steps(record: dict[bytes, bytes], key: bytes, dtype: DType) -> list[list[Any]]:
    """The values at each step of a feature list."""
    features = _parsed("Steps", record.get(key, b"")).features
    return [feature_values({key: [feature]}, key, dtype) or [] for feature in features]


def feature_values(
    record: SerializedFeatures, key: bytes, dtype: DType, *, skip_blank: bool = True
) -> list[Any] | None:
    """A feature's values, or None. With `skip_blank`, a feature of no kind does not hide an earlier one."""
    features = [feature for feature in record.get(key, ()) if feature or not skip_blank]
    if not features or not features[-1]:
        return None
    feature = _parsed("Feature", features[-1])
    held = _LISTS.get(features[-1][0] >> 3)  # TensorFlow reads only the first list, which the first tag names
    if held is None or held != dtype:
        raise ValueError(f"the feature {key!r} holds {held}, not {dtype}")
    lists = getattr(feature, held)
    if not lists:
        raise ValueError("a record is not a serialized Example")
    return list(lists[0].value)
