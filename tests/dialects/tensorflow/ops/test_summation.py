"""Long sums keep their accuracy along any axis of any layout."""

import itertools

import numpy as np
import pytest

from tests.dialects.tensorflow.ops.harness import bind, run
from workbench.ops import Fact

COUNT = 500_003
VALUE = np.float32(200.1)
ERROR = 2e-5  # adding one by one is off by more than 1e-3
LAYOUTS = {
    "rows": lambda: np.full((3, COUNT), VALUE),
    "transposed": lambda: np.full((COUNT, 3), VALUE).T,
    "strided": lambda: np.full((COUNT, 6), VALUE)[:, ::2].T,
    "broadcast": lambda: np.broadcast_to(np.full((3, 1), VALUE), (3, COUNT)),
}


@pytest.fixture(params=LAYOUTS)
def x(request):
    return LAYOUTS[request.param]()


@pytest.mark.parametrize(
    ("name", "factor"), [("Sum", COUNT), ("Mean", 1), ("EuclideanNorm", COUNT**0.5)], ids=lambda value: str(value)[:13]
)
def test_reductions(x, name, factor):
    for inputs in ([x, np.int32(1)], [x.T, np.int32(0)]):
        op = bind(name, inputs)
        for kernel in (op.run, op.specialize(*map(Fact.of, inputs))):
            np.testing.assert_allclose(kernel(*inputs), [float(VALUE) * factor] * 3, ERROR)


def test_sums_inside_other_ops(x):
    total = float(VALUE) * COUNT
    images = x.T[None, :, None]
    window = {"ksize": [1, COUNT, 1, 1], "strides": [1] * 4, "padding": "VALID"}
    ones, zeros = np.ones(3, "f"), np.zeros(3, "f")
    np.testing.assert_allclose(run("BiasAddGrad", x.T), total, ERROR)
    np.testing.assert_allclose(run("L2Loss", x), 1.5 * total * float(VALUE), ERROR)
    np.testing.assert_allclose(run("Einsum", [x], equation="ij->i"), total, ERROR)
    np.testing.assert_allclose(run("Einsum", [x, ones], equation="ij,i->i"), total, ERROR)
    np.testing.assert_allclose(run("SegmentSum", x.T, np.zeros(COUNT, "i")), total, ERROR)
    np.testing.assert_allclose(run("AvgPool", images, **window), VALUE, ERROR)
    np.testing.assert_allclose(run("AdjustContrastv2", images, np.float32(0))[0, 0], VALUE, ERROR)
    np.testing.assert_allclose(run("FusedBatchNorm", images, ones, zeros, zeros, ones)[1], VALUE, ERROR)
    np.testing.assert_allclose(run("FusedBatchNormGrad", images, images, ones, zeros, ones)[2], total, ERROR)


def test_softmax_of_a_transposed_tensor():
    logits = np.full((COUNT, 3), 0.1, "f").T
    logits[:, 0] = 1
    for probabilities in (run("Softmax", logits), np.exp(run("LogSoftmax", logits))):
        np.testing.assert_allclose(probabilities.sum(1, float), 1, ERROR)


@pytest.mark.parametrize("shape", [(2, 4200, 3), (300, 1, 70), (3, 5, 1100), (2, 3, 300)])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_every_element_is_counted_once(shape, dtype):
    whole = np.random.default_rng(0).integers(-9, 9, shape)
    subsets = [axes for count in (1, 2, 3) for axes in itertools.permutations(range(3), count)]
    for order, axes, keep_dims in itertools.product(itertools.permutations(range(3)), subsets, (False, True)):
        got = run("Sum", whole.astype(dtype).transpose(order), np.int32(axes), keep_dims=keep_dims)
        want = whole.transpose(order).sum(axes, keepdims=keep_dims).astype(dtype)
        np.testing.assert_array_equal(got, want, strict=True)
