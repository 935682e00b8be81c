"""Serialized Example records that are damaged or odd. Well-formed ones are among the drawn cases."""

import numpy as np
import pytest

from tests.dialects.tensorflow.ops.cases_records import field
from tests.dialects.tensorflow.ops.drawing import int64, text
from tests.dialects.tensorflow.ops.harness import run

NO_SPARSE = {"num_sparse": 0, "sparse_keys": [], "sparse_types": []}


def parse(record, default=(-1,)):
    return run("ParseSingleExample", text(record), [int64(default)], dense_keys=["n"], dense_shapes=[[1]], **NO_SPARSE)


def example(feature):
    return field(1, field(1, field(1, b"n") + field(2, feature)))


def number(value):
    return field(3, field(1, bytes([value])))


def test_bad_records_are_refused():
    with pytest.raises(ValueError, match="not a serialized Example"):
        parse(b"\x0a\x7fcut off")
    with pytest.raises(ValueError, match="is required"):
        parse(b"", default=[])
    with pytest.raises(ValueError, match="holds float32, not int64"):
        parse(example(field(2, field(1, np.float32(1).tobytes()))))


def test_of_joined_records_the_last_counts():
    assert parse(example(number(3)) + example(number(4)))[0].tolist() == [4]


def test_a_damaged_feature_that_nobody_asks_for_does_no_harm():
    damaged = field(1, field(1, field(1, b"other") + field(2, b"\x1a\x7f")))
    assert parse(damaged + example(number(4)))[0].tolist() == [4]
