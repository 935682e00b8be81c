"""Asks TensorFlow for its answers to the drawn cases and to the programs."""

import importlib
import inspect
from typing import NamedTuple

import numpy as np

from tests.dialects.tensorflow.ops.drawing import CASES, Draw
from tests.dialects.tensorflow.ops.harness import dtype_of, flat

for _table in ("arrays", "augmentation", "features", "math", "networks", "records"):
    importlib.import_module(f"tests.dialects.tensorflow.ops.cases_{_table}")

DRAWS = 8
"""How many cases that TensorFlow accepts are drawn for each op."""
WHOLE = "whole"
SCRATCH_OUTPUTS = {"FusedBatchNorm": 3, "FusedBatchNormV2": 3, "FusedBatchNormV3": 3}
"""The outputs from these on are scratch space, whose content TensorFlow does not define."""
SCRATCH_OUTPUTS |= {"FusedBatchNormGrad": 3, "FusedBatchNormGradV3": 3}
WRONG_STATIC_SHAPES = {"SplitV", "MatrixDiagV3", "MatrixSetDiagV3", "SoftmaxCrossEntropyWithLogits", "Dequantize"}
"""On partly known inputs TensorFlow's own rules for these claim what runs contradict."""
WRONG_STATIC_SHAPES |= {"MatrixDiagV2", "MatrixSetDiagV2", "DenseCountSparseOutput"}


class Case(NamedTuple):
    """One call of an op, with what TensorFlow makes of it."""

    seed: int
    inputs: list
    attrs: dict
    results: list | None = None
    """None if TensorFlow refuses the call."""
    shown: list | None = None
    """What TensorFlow's shape rule saw of each input: WHOLE, sizes of which some are None, or None."""
    static_shapes: list | None = None
    """What that rule gave."""


def raw_op(tf, name, inputs, attrs):
    function = getattr(tf.raw_ops, name)
    return function(**dict(zip(inspect.signature(function).parameters, inputs, strict=False)), **attrs)


def tensor(tf, value):
    return tf.constant(value, tf.as_dtype(dtype_of(value).name))


def answered_cases(tf, name, count):
    """Cases up to the one that makes `count` accepted ones."""
    cases = []
    for seed in range(10 * count):
        with np.errstate(all="ignore"):
            cases.append(_answered(tf, name, seed))
        if sum(case.results is not None for case in cases) == count:
            return cases
    raise AssertionError(f"TensorFlow refuses nearly every case drawn for {name}")


def _outputs(tf, name, inputs, attrs):
    return tf.nest.flatten(raw_op(tf, name, inputs, attrs))[: SCRATCH_OUTPUTS.get(name)]


def _answered(tf, name, seed):
    draw = Draw(name, seed)
    inputs, attrs = CASES[name](draw)
    inputs = tf.nest.map_structure(np.asarray, inputs)
    try:
        outputs = _outputs(tf, name, tf.nest.map_structure(lambda x: tensor(tf, x), inputs), attrs)
    except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError, tf.errors.InternalError):
        return Case(seed, inputs, attrs)
    results = [np.asarray(x.numpy(), object if x.dtype == tf.string else None) for x in outputs]
    if name in WRONG_STATIC_SHAPES:
        return Case(seed, inputs, attrs, results)
    shown = [_partly(draw, value) for value in flat(inputs)]
    return Case(seed, inputs, attrs, results, shown, _static_shapes(tf, name, inputs, attrs, shown))


def _partly(draw, value):
    vague = [draw.pick(size, None) for size in value.shape]
    return draw.pick(WHOLE, WHOLE, list(value.shape), vague, vague, None)


def _static_shapes(tf, name, inputs, attrs, shown):
    with tf.Graph().as_default():
        stand_ins = [
            tensor(tf, value) if seen == WHOLE else tf.compat.v1.placeholder(dtype_of(value).name, seen)
            for value, seen in zip(flat(inputs), shown, strict=True)
        ]
        try:
            outputs = _outputs(tf, name, tf.nest.pack_sequence_as(inputs, stand_ins), attrs)
        except ValueError:  # a few of its rules refuse what they cannot see
            return None
    return [None if output.shape.rank is None else output.shape.as_list() for output in outputs]


def program_results(tf, program):
    """What a program yields when each of its ops runs after the one before, with no optimization."""
    done = []

    def op(name, *inputs, **attrs):
        inputs = tf.nest.map_structure(lambda x: tensor(tf, x) if isinstance(x, np.ndarray) else x, list(inputs))
        with tf.control_dependencies(done[-1:]):
            outputs = raw_op(tf, name, inputs, attrs)
        done.append(tf.nest.flatten(outputs)[0])
        return outputs

    config = tf.compat.v1.ConfigProto()
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        results = session.run(list(program(op)))
    return [np.asarray(result, object if isinstance(result, bytes) else None) for result in results]
