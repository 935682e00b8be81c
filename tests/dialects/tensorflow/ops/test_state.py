"""Ops with state: optimizers, tables and random streams."""

import numpy as np
import pytest

from tests.dialects.tensorflow.ops.drawing import int32, int64, text
from tests.dialects.tensorflow.ops.harness import FakeContext, assert_close, run
from tests.dialects.tensorflow.ops.oracle import raw_op
from workbench.graph import DType, Shape
from workbench.ops.values import Variable


def test_a_row_named_twice_takes_two_steps():
    var, accum = (Variable(name, DType.of("float32")) for name in ("var", "accum"))
    var.assign(np.float32([0, 0]))
    accum.assign(np.float32([0, 0]))
    before = var.read()
    run("ResourceSparseApplyMomentum", var, accum, np.float32(1), np.float32([1, 1]), int32([1, 1]), np.float32(0.5))
    assert (var.read().tolist(), before.tolist()) == ([0, -2.5], [0, 0])


@pytest.mark.parametrize("name", ["RandomUniform", "RandomStandardNormal", "TruncatedNormal"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_seeded_ops_draw_what_tensorflow_draws_run_after_run(tf, name, dtype):
    shape, attrs, context = int32([3, 5]), {"dtype": dtype, "seed": 7, "seed2": 11}, FakeContext()
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        samples = getattr(tf.raw_ops, name)(shape=shape, **attrs)
        for _ in range(3):
            assert_close(run(name, shape, context=context, **attrs), session.run(samples))


SEEDED = {
    "RandomGamma": [int32([5]), np.float32([0.3, 1, 4])],
    "RandomPoissonV2": [int32([5]), np.float32([0.3, 9, 40])],
    "RandomShuffle": [np.arange(11)],
    "ParameterizedTruncatedNormal": [int32([2, 5]), np.float32([0, 3]), *np.float32([1, -1, 2])],
    "SampleDistortedBoundingBox": [int32([40, 50, 3]), np.float32([[[0.1, 0.2, 0.6, 0.9]]])],
    "SampleDistortedBoundingBoxV2": [int32([40, 50, 3]), np.float32([[[0.1, 0.2, 0.6, 0.9]]]), np.float32(0.8)],
}


@pytest.mark.parametrize(
    ("name", "inputs"), [*SEEDED.items(), ("ParameterizedTruncatedNormal", [int32([3, 50]), *np.float32([0, 1, 1, 9])])]
)
def test_seeded_ops_with_parameters_draw_what_tensorflow_draws_run_after_run(tf, name, inputs):
    attrs, context = {"seed": 7, "seed2": 11}, FakeContext()
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        samples = tf.nest.flatten(raw_op(tf, name, inputs, attrs))
        for _ in range(3):
            results = tf.nest.flatten(run(name, *inputs, context=context, **attrs))
            for got, want in zip(results, session.run(samples), strict=True):
                assert_close(got, want)


def test_a_generator_without_a_seed_gets_a_new_one_each_time():
    first, second = (run("NonDeterministicInts", int32([3])) for _ in range(2))
    assert (first.dtype, first.shape) == (np.int64, (3,))
    assert first.tolist() != second.tolist()


def test_unseeded_ops_differ_between_sessions():
    first, second = (run("RandomShuffle", np.arange(50)) for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(50))
    assert first.tolist() != second.tolist()
    assert run("RandomGamma", int32([4000]), np.float32([3]), seed=1).mean() == pytest.approx(3, abs=0.2)


def test_an_immutable_table():
    table, keys = run("HashTableV2", key_dtype="string", value_dtype="int64"), text([b"a", b"b"])
    with pytest.raises(ValueError, match="not initialized"):
        run("LookupTableFindV2", table, keys, int64(-1))
    for _ in range(2):
        run("LookupTableImportV2", table, keys, int64([5, 6]))
    assert_close(run("LookupTableFindV2", table, text([[b"b", b"?"]]), int64(-1)), int64([[6, -1]]))
    with pytest.raises(ValueError, match="initialized already"):
        run("LookupTableImportV2", table, keys, int64([5, 7]))
    with pytest.raises(ValueError, match="keys of type string"):
        run("LookupTableFindV2", table, int64([1]), int64(-1))


def test_a_mutable_table_of_vectors():
    table = run("MutableHashTableOfTensorsV2", key_dtype="int64", value_dtype="int32", value_shape=Shape((2,)))
    run("LookupTableInsertV2", table, int64([1, 2]), int32([[1, 1], [2, 2]]))
    run("LookupTableRemoveV2", table, int64([1, 9]))
    assert run("LookupTableSizeV2", table) == 1
    assert_close(run("LookupTableFindV2", table, int64([1, 2]), int32([7, 8])), int32([[7, 8], [2, 2]]))
    assert [part.tolist() for part in run("LookupTableExportV2", table)] == [[2], [[2, 2]]]


def test_a_text_initializer_reads_assets_and_nothing_else(tmp_path):
    table, context = run("HashTableV2", key_dtype="string", value_dtype="int64"), FakeContext({b"v.txt": b"a\r\nb\n"})
    (tmp_path / "private.txt").write_text("secret\n")
    columns = {"key_index": -2, "value_index": -1, "context": context}
    with pytest.raises(ValueError, match="not among the model's assets"):
        run("InitializeTableFromTextFileV2", table, text(bytes(tmp_path / "private.txt")), **columns)
    run("InitializeTableFromTextFileV2", table, text(b"/elsewhere/v.txt"), **columns)
    assert table.entries == {b"a": 0, b"b": 1}


def test_multinomial_follows_only_the_distribution():
    classes = run("Multinomial", np.log(np.float32([[0.25, 0.75]])), int32(4000), seed=1)
    assert classes.mean() == pytest.approx(0.75, abs=0.03)
