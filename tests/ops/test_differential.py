"""Every drawn case against TensorFlow: results, refusals, traits, and the shape rule on partly known inputs."""

import importlib
import inspect
import os

import numpy as np
import pytest

from tests.ops.drawing import CASES, Draw
from tests.ops.harness import assert_close, bind, dtype_of, flat
from workbench.graph import UNKNOWN, Dim
from workbench.graph.arrays import read_only
from workbench.ops import Fact

for _table in ("cases_arrays", "cases_math", "cases_networks"):
    importlib.import_module(f"tests.ops.{_table}")

DRAWS = int(os.environ.get("WORKBENCH_DRAWS", "8"))
SCRATCH_OUTPUTS = {"FusedBatchNorm": 3, "FusedBatchNormV2": 3, "FusedBatchNormV3": 3}
"""The outputs from these on are scratch space, whose content TensorFlow does not define."""
SCRATCH_OUTPUTS |= {"FusedBatchNormGrad": 3, "FusedBatchNormGradV3": 3}
WRONG_STATIC_SHAPES = {"SplitV", "MatrixDiagV3", "MatrixSetDiagV3", "SoftmaxCrossEntropyWithLogits"}
"""On partly known inputs TensorFlow's own rules for these claim what runs contradict."""


def call(tf, op, inputs, attrs):
    function = getattr(tf.raw_ops, op.node.op)
    results = function(**dict(zip(inspect.signature(function).parameters, inputs, strict=False)), **attrs)
    return tf.nest.flatten(results)[: SCRATCH_OUTPUTS.get(op.node.op)]


def tensor(tf, value):
    return tf.constant(value, tf.as_dtype(dtype_of(value).name))


def veiled(draw, value, sizes):
    """A true fact about the value that hides some of it. `sizes` gets the value of each symbol used."""

    def hidden(number):
        if draw.flag() or isinstance(number, bool):
            return number
        name, offset = f"s{len(sizes)}", draw.pick(0, 0, 2) + max(-number, 0)
        sizes[name] = number + offset
        return Dim.symbol(name) - offset

    def size(number):
        name = f"s{len(sizes)}"
        sizes[name] = number
        return draw.pick(number, Dim.symbol(name))

    fact = Fact(dtype_of(value), value.shape, known=value)
    if fact.is_small and fact.dtype.name in ("int32", "int64") and not draw.int(0, 2):
        elements = np.array([draw.pick(*[hidden(n)] * 5, UNKNOWN) for n in value.ravel().tolist()], object)
        return fact.but(known=None, constant=False, partial=elements.reshape(value.shape), signed=True)
    vague = Fact(fact.dtype, map(size, value.shape))
    return draw.pick(fact, fact, fact.shape_only(), vague, vague, Fact(fact.dtype, None))


def evaluated(claims, sizes):
    return [claim.evaluate(sizes) if isinstance(claim, Dim) else claim for claim in claims]


def assert_true_of(claims, actual, sizes):
    found = evaluated(claims, sizes)
    assert len(found) == len(actual), f"{claims} against {actual}"
    assert all(a is None or a == b for a, b in zip(found, actual, strict=True)), (
        f"{claims} against {actual} for {sizes}"
    )


def check_rule(op, facts, wanted, sizes):
    shapes = op.each(op.infer(*facts))
    outputs = [Fact(dtype, dims) for dtype, dims in zip(op.output_dtypes, shapes, strict=True)]
    for output, want in zip(outputs, wanted, strict=False):
        if output.dims is not None:
            assert_true_of(output.dims, want.shape, sizes)
    if any(output.is_small for output in outputs) and (symbolic := op.symbolic(*facts)) is not None:
        for elements, want in zip(op.each(symbolic), wanted, strict=True):
            if elements is not None:
                assert np.shape(elements) == want.shape
                assert_true_of(list(np.ravel(elements)), want.ravel().tolist(), sizes)
    return outputs


def check_precision(tf, op, inputs, attrs, facts, outputs):
    def stand_in(fact):
        if fact.known is not None:
            return tensor(tf, fact.known)
        dims = fact.dims and [size if isinstance(size, int) else None for size in fact.dims]
        return tf.compat.v1.placeholder(fact.dtype.name, dims)

    with tf.Graph().as_default():
        try:
            theirs = call(tf, op, tf.nest.pack_sequence_as(inputs, list(map(stand_in, facts))), attrs)
        except ValueError:  # a few of its rules refuse what they cannot see
            return
    for their, ours in zip(theirs, outputs, strict=False):
        if their.shape.rank is not None:
            assert ours.rank == their.shape.rank, f"{ours} against {their.shape} for {facts}"
            pairs = zip(ours.dims, their.shape.as_list(), strict=True)
            assert all(b is None or a == b for a, b in pairs), f"{ours} against {their.shape} for {facts}"


def check_kernel(op, kernel, values, wanted):
    results = op.each(kernel(*values))
    assert len(results) == len(op.output_dtypes)
    for got, want in zip(results, wanted, strict=False):
        assert_close(got, want)
        if op.allocates and isinstance(got, np.ndarray):
            assert not any(np.may_share_memory(got, value) for value in values)


def check_overwriting(op, facts, values, want):
    kernel = op.overwriting(*facts)
    for index, value in enumerate(values):
        if kernel and value.ndim and (value.shape, value.dtype) == (want.shape, want.dtype):
            for order in "CF":
                target = value.copy(order)
                assert kernel(*values[:index], target, *values[index + 1 :], target) is target
                assert_close(target, want)


def check_case(tf, name, seed):
    """Whether TensorFlow accepted the case."""
    draw = Draw(name, seed)
    inputs, attrs = CASES[name](draw)
    inputs = tf.nest.map_structure(np.asarray, inputs)
    op = bind(name, inputs, **attrs)
    values = [read_only(x.view(dtype_of(x).numpy) if x.dtype.names else x) for x in flat(inputs)]
    try:
        results = call(tf, op, tf.nest.map_structure(lambda x: tensor(tf, x), inputs), attrs)
    except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError, tf.errors.InternalError):
        if not hasattr(op, "problem"):
            with pytest.raises((ValueError, IndexError)):
                op.run(*values)
        return False
    wanted = [np.asarray(x.numpy(), object if x.dtype == tf.string else None) for x in results]
    check_kernel(op, op.run, values, wanted)
    check_kernel(op, op.run, [x if x.ndim or x.dtype == object else x[()] for x in values], wanted)
    check_kernel(op, op.run, [np.asarray(x, order="F") for x in values], wanted)
    assert op.cost(*values) >= 0
    for attempt in range(4):
        sizes = {}
        facts = [veiled(draw, value, sizes) if attempt else Fact.of(value) for value in values]
        outputs = check_rule(op, facts, wanted, sizes)
        check_kernel(op, op.specialize(*facts), values, wanted)
        check_overwriting(op, facts, values, wanted[0])
        if attempt == 1 and name not in WRONG_STATIC_SHAPES and name != "Dequantize":
            check_precision(tf, op, inputs, attrs, facts, outputs)
    return True


@pytest.mark.parametrize("name", sorted(CASES))
def test_op_agrees_with_tensorflow(tf, name):
    accepted = 0
    for seed in range(10 * DRAWS):
        try:
            with np.errstate(all="ignore"):
                accepted += check_case(tf, name, seed)
        except BaseException as error:
            error.add_note(f"seed {seed}: {CASES[name](Draw(name, seed))}")
            raise
        if accepted == DRAWS:
            break
    assert accepted == DRAWS, "TensorFlow refuses nearly every case drawn"
