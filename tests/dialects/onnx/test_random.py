import numpy as np
import pytest
from onnx import TensorProto

import workbench as wb
from tests.dialects.onnx.drawn import computed, refused
from tests.dialects.onnx.oracle import assert_sound, one_node, parsed, runtime

MANY = np.zeros((200, 100), np.float32)
NODES = [
    ("RandomNormal", [], {"shape": [200, 100], "mean": 3.0, "scale": 2.0, "dtype": TensorProto.DOUBLE}),
    ("RandomUniform", [], {"shape": [200, 100], "low": -1.0, "high": 4.0}),
    ("RandomNormalLike", [MANY], {}),
    ("RandomUniformLike", [MANY.astype(np.int32)], {"dtype": TensorProto.FLOAT}),
    ("Bernoulli", [MANY + 0.2], {"dtype": TensorProto.INT32}),
    ("Multinomial", [np.float32([[0, 1, -np.inf, 2, 0.5]] * 2)], {"sample_size": 10_000}),
]


@pytest.mark.parametrize(("op", "inputs", "attributes"), [each for each in NODES if each[0] != "Bernoulli"])
def test_distributions_are_the_runtimes(op, inputs, attributes):
    model, feeds = one_node(op, inputs, 17, seed=1.0, **attributes)
    (wanted,), (got,) = runtime(model).run(None, feeds), computed(op, inputs, 17, seed=1.0, **attributes)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    for point in np.quantile(wanted, [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]):
        assert (got <= point).mean() == pytest.approx((wanted <= point).mean(), abs=0.02)
    assert_sound(wb.load(model), feeds, [wanted])


@pytest.mark.parametrize(("op", "inputs", "attributes"), NODES)
@pytest.mark.parametrize("seed", [{}, {"seed": -2.5}])
def test_each_run_draws_anew_and_a_seed_repeats_the_session(op, inputs, attributes, seed):
    graph = wb.load(one_node(op, inputs, 17, constant=range(len(inputs)), **seed, **attributes)[0])
    session, other = wb.Session(wb.optimize(graph).graph), wb.Session(graph, optimize=False)
    first = session.run("y0")
    assert not np.array_equal(first, session.run("y0"))
    assert np.array_equal(first, other.run("y0")) == bool(seed)


def test_bernoulli_gives_one_with_the_probability():
    """ONNX Runtime gives zero with it."""
    (hits,) = computed("Bernoulli", [MANY + 0.2], 22, seed=1.0)
    assert hits.dtype == np.float32 and hits.mean() == pytest.approx(0.2, abs=0.02)


def test_nodes_that_are_alike_are_not_merged():
    text = "g () => (float[9] y) { a = RandomNormal<shape=[9]>() b = RandomNormal<shape=[9]>() y = Sub(a, b) }"
    assert wb.Session(wb.load(parsed(text))).run("y").any()


def test_rounding_does_not_reach_the_upper_end():
    (values,) = computed("RandomUniformLike", [MANY.astype(np.float16)], 22, seed=0.0)
    assert values.dtype == np.float16 and 0.999 < values.max() < 1


def test_refusals():
    refused("cannot give int32", "RandomNormalLike", [np.int32([1])], 22)
    refused("finite logit", "Multinomial", [np.float32([[-np.inf, np.nan]])], 22)
