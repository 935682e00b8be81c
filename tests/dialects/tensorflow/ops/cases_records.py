"""Cases for the ops that parse serialized `tf.train.Example` records."""

import numpy as np

from tests.dialects.tensorflow.ops.drawing import case, int64, text


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body


def feature(d, dtype, count):
    """A serialized Feature. Its numbers are packed, or each a field of its own."""
    if dtype == "string":
        return field(1, b"".join(field(1, word) for word in d.array([count], "object")))
    if dtype == "float32":
        number, tag, items = 2, b"\x0d", [value.tobytes() for value in d.array([count])]
    else:
        number, tag, items = 3, b"\x08", [varint(d.pick(-5, 0, 7, 2**40)) for _ in range(count)]
    packed, plain = field(1, b"".join(items)), b"".join(tag + item for item in items)
    return field(number, d.pick(packed, plain) if items else b"")


def example(d):
    features = {
        b"words": feature(d, d.pick(*["string"] * 20, "int64"), d.int(0, 3)),
        b"pair": feature(d, "float32", d.pick(*[2] * 20, 3)),
        b"ids": feature(d, "int64", d.int(1, 3)),
        b"more": feature(d, "int64", d.int(0, 2)),
        b"\xff unasked": feature(d, "float32", 1),
    }
    entries = [field(1, field(1, key) + field(2, body)) for key, body in features.items() if d.int(0, 3)]
    return field(1, b"".join(entries))


def examples(d):
    return text([example(d) for _ in range(d.int(1, 3))])


def defaults(d):
    return [np.float32(d.pick([8, 9], [8, 9], [])), int64(-1)]


DENSE = {"dense_shapes": [[2], [None]]}
SPARSE = {"sparse_types": ["string", "int64"]}


@case("ParseExample")
def parse_example(d):
    keys = [text(b"words"), text(b"absent")], [text(b"pair"), text(b"ids")]
    return [examples(d), text([]), *keys, defaults(d)], DENSE | SPARSE


@case("ParseExampleV2")
def parse_example_v2(d):
    keys = text([b"words", b"absent"]), text([b"pair", b"ids"]), text([b"more"])
    ragged = {"num_sparse": 2, "ragged_value_types": ["int64"], "ragged_split_types": [d.pick("int32", "int64")]}
    return [d.pick(examples(d), text(example(d))), text([]), *keys, defaults(d)], DENSE | SPARSE | ragged


@case("ParseSingleExample")
def parse_single_example(d):
    keys = {"num_sparse": 2, "sparse_keys": ["words", "absent"], "dense_keys": ["pair", "ids"]}
    return [text(example(d)), defaults(d)], DENSE | SPARSE | keys


def sequence_example(d):
    lists = {
        b"words": [feature(d, "string", d.int(0, 3)) for _ in range(d.int(0, 3))],
        b"pair": [feature(d, "float32", d.pick(*[2] * 20, 3)) for _ in range(d.int(0, 3))],
        b"ids": [feature(d, "int64", d.int(0, 2)) for _ in range(d.int(0, 3))],
    }
    bodies = {key: b"".join(field(1, step) for step in steps) for key, steps in lists.items() if d.int(0, 5)}
    return example(d) + field(2, b"".join(field(1, field(1, key) + field(2, body)) for key, body in bodies.items()))


@case("ParseSequenceExampleV2")
def parse_sequence_example(d):
    records = text(d.pick(sequence_example(d), [sequence_example(d) for _ in range(d.int(1, 3))]))
    keys = [text([key]) for key in (b"words", b"pair", b"more", b"words", b"pair", b"ids")]
    attrs = {"Ncontext_sparse": 1, "context_sparse_types": ["string"], "context_dense_shapes": [[2]]}
    attrs |= {"Nfeature_list_sparse": 1, "feature_list_sparse_types": ["string"]}
    attrs |= {"Nfeature_list_dense": 1, "feature_list_dense_types": ["float32"], "feature_list_dense_shapes": [[2]]}
    if not records.ndim:  # TensorFlow leaves the outer splits of a single record undefined
        keys[2] = keys[5] = text([])
    for part in ("context", "feature_list") if records.ndim else ():
        attrs |= {f"{part}_ragged_value_types": ["int64"], f"{part}_ragged_split_types": [d.pick("int32", "int64")]}
    return [records, text([]), *keys, np.array([d.flag()]), defaults(d)[:1]], attrs
