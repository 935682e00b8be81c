"""Parsing of Example records, against TensorFlow."""

import numpy as np
import pytest

from tests.ops.drawing import int64, text
from tests.ops.harness import assert_close, run
from workbench.graph import Shape

NAMES = [text([]), text([b"words", b"absent"]), text([b"pair", b"ids"]), text([b"more"])]
DEFAULTS = [np.float32([8, 9]), int64(-1)]
TYPES = {"sparse_types": ["string", "int64"], "ragged_value_types": ["int64"], "ragged_split_types": ["int32"]}


def parse(records, defaults=DEFAULTS):
    shapes = [Shape((2,)), Shape((None,))]
    return run("ParseExampleV2", records, *NAMES, defaults, num_sparse=2, dense_shapes=shapes, **TYPES)


@pytest.mark.parametrize("which", [slice(None), 0, 1])
def test_dense_sparse_and_ragged_features(tf, which):
    first, second = tf.train.Example(), tf.train.Example()
    first.features.feature["words"].bytes_list.value.extend([b"a", b""])
    first.features.feature["ids"].int64_list.value.extend([-5, 2**40, 0])
    second.features.feature["pair"].float_list.value.extend([0.5, -1])
    first.features.feature["more"].int64_list.value.extend([1, 2])
    second.features.feature["ids"].int64_list.value.append(3)
    records = text([first.SerializeToString(), second.SerializeToString(), b""])[which, ...]
    names = ("names", "sparse_keys", "dense_keys", "ragged_keys")
    keys = {name: tf.constant(value, tf.string) for name, value in zip(names, NAMES, strict=True)}
    wanted = tf.raw_ops.ParseExampleV2(
        serialized=records, **keys, dense_defaults=DEFAULTS, num_sparse=2, dense_shapes=[[2], [None]], **TYPES
    )
    for got, want in zip(parse(records), tf.nest.flatten(wanted), strict=True):
        assert_close(got, want.numpy())


def test_bad_records_are_refused():
    with pytest.raises(ValueError, match="not a serialized Example"):
        parse(text([b"\x0a\x7fcut off"]))
    with pytest.raises(ValueError, match="is required"):
        parse(text([b""]), [np.float32([]), int64(-1)])
