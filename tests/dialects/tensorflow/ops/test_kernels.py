"""Accuracy, the paths that only large inputs take, and what small drawn cases cannot compare."""

import math

import numpy as np
import pytest

from tests.dialects.tensorflow.ops.drawing import Draw, text
from tests.dialects.tensorflow.ops.harness import assert_close, bind, run
from workbench.ops import Fact


@pytest.mark.parametrize(("dtype", "error"), [("float32", 1e-6), ("float64", 1e-13)])
def test_error_functions_have_a_small_relative_error(dtype, error):
    x = np.concatenate([np.linspace(-9, 9, 40001), np.geomspace(1e-30, 1, 99)]).astype(dtype)
    np.testing.assert_allclose(run("Erf", x), [math.erf(v) for v in x], error)
    tail = np.array([math.erfc(v) for v in x])
    assert (np.abs(run("Erfc", x) / tail - 1) < error * (1 + x * x / 4)).all()  # x*x is rounded before exp


def softmax(x):
    powers = np.exp(x.astype(float) - x.max(-1, keepdims=True))
    return (powers / powers.sum(-1, keepdims=True)).astype(x.dtype)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("shape", [(2, 32, 32, 6), (3, 31, 29, 7)])
@pytest.mark.parametrize("offset", [0, -200, 200])
@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("Relu", lambda x: x * (x > 0)),
        ("Softmax", softmax),
        ("Sigmoid", lambda x: (1 + np.tanh(x / 2)) / 2),
        ("Mul", np.multiply),
        ("Sub", np.subtract),
        ("BiasAdd", np.add),
    ],
)
def test_large_inputs(name, reference, offset, shape):
    d = Draw(name, 0)
    x, *rest = inputs = [d.array(shape) + offset, *[d.array(shape[-1:])] * isinstance(reference, np.ufunc)]
    op, facts, want = bind(name, inputs), list(map(Fact.of, inputs)), reference(*inputs)
    for order in "CF":
        target = x.copy(order)
        assert_close(op.specialize(*facts)(target, *rest), want)
        assert op.overwriting(*facts)(target, *rest, target) is target
        assert_close(target, want)


def test_convolution_of_a_batch_too_large_for_one_copy_of_its_patches():
    d = Draw("Conv2D", 0)
    x, filters, attrs = d.array([5, 64, 64, 32]), d.array([3, 3, 32, 2]), {"strides": [1] * 4, "padding": "SAME"}
    assert_close(run("Conv2D", x, filters, **attrs)[4:], run("Conv2D", x[4:], filters, **attrs))


@pytest.mark.parametrize("full", [False, True])
def test_factors_multiply_back(full):
    x = Draw("Svd", 0).array([2, 4, 3], "float64")
    op = bind("Svd", [x], full_matrices=full)
    s, u, v = op.run(x)
    assert list(op.infer(Fact.of(x))) == [s.shape, u.shape, v.shape]
    assert_close(u[..., :3] * s[:, None] @ v.mT, x)
    values, vectors = run("SelfAdjointEigV2", x.mT @ x)
    assert_close(vectors * values[:, None] @ vectors.mT, x.mT @ x)


def test_nan_never_wins_an_argmax(tf):
    x, axis = np.float32([[np.nan, 1, 2], [1, np.nan, 0], [np.nan] * 3]), np.int32(1)
    assert_close(run("ArgMax", x, axis), tf.argmax(x, 1).numpy())
    assert_close(run("ArgMin", x, axis), tf.argmin(x, 1).numpy())


def test_printing_reaches_no_file_and_drives_no_terminal(tmp_path, capsys):
    run("PrintV2", text(b"a\x1b[2J"))
    assert capsys.readouterr().err == "a\\x1b[2J\n"
    with pytest.raises(ValueError, match="file"):
        run("PrintV2", text(b"a"), output_stream=f"file://{tmp_path}/out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("starts", [[0, 1], [-4, 2], [9, 9]])
def test_a_dynamic_block_is_moved_to_lie_inside(tf, starts):
    from tensorflow.compiler.tf2xla.python import xla

    x, update, starts = np.arange(20).reshape(4, 5), np.full((2, 3), -1), np.int32(starts)
    read = tf.function(lambda x, starts: xla.dynamic_slice(x, starts, [2, 3]), jit_compile=True)
    write = tf.function(xla.dynamic_update_slice, jit_compile=True)
    assert_close(run("XlaDynamicSlice", x, starts, np.int32([2, 3])), read(x, starts).numpy())
    assert_close(run("XlaDynamicUpdateSlice", x, update, starts), write(x, update, starts).numpy())
    with pytest.raises(ValueError, match="does not fit"):
        run("XlaDynamicUpdateSlice", update, x, starts)
