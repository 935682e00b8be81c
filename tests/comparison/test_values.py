"""What a comparison keeps, its error measure, and changes in layers that were merged."""

import pickle

import numpy as np
import pytest

import workbench as wb
from tests.comparison.test_compare import IMAGE, ROWS, converted, found, network, nudged, of_x
from tests.dialects.onnx.oracle import parsed
from workbench import op


def test_the_values_of_any_pair_come_in_one_layout():
    first, second, image = network("a"), converted(activation="Softsign"), IMAGE.copy()
    comparison = wb.compare(first, second, {"a_in": image})
    image[:] = 0
    assert comparison.graphs == (first, second)
    np.testing.assert_array_equal(comparison.feeds[1]["pixels"], IMAGE.transpose(0, 3, 1, 2))
    before = wb.Session(first).run("a1/add", {"a_in": IMAGE})
    for each in (comparison, pickle.loads(pickle.dumps(comparison))):
        a, b = each.values("a1/act")
        np.testing.assert_allclose(a, np.tanh(before), atol=1e-5)
        np.testing.assert_allclose(b, before / (1 + abs(before)), atol=1e-5)
    for pair in (*comparison.pairs, *comparison.outputs):
        assert np.allclose(*comparison.values(pair), atol=1e-4) == (pair.error <= 1e-4)
    with pytest.raises(wb.WorkbenchError, match="No pair has the tensor 'a1/akt'"):
        comparison.values("a1/akt")


def test_values_come_with_the_draws_of_the_comparison():
    def noisy(factor):
        return of_x(lambda x: (x + op.RandomUniform([4, 4], dtype="float32")) * factor)

    comparison = wb.compare(noisy(1.0), noisy(2.0), {"x": ROWS})
    np.testing.assert_array_equal(comparison.values("y"), comparison.difference.values)


@pytest.mark.parametrize(
    ("usual", "change"),
    [([500, 0.01, 0.02], 0.02), ([1e6, 5e4, 1, 2], 1), ([-1e4, 250, 2], 0.5), ([-1e9] * 9 + [1], 1)],
)
def test_huge_elements_do_not_hide_a_change_in_a_small_one(usual, change):
    offset = np.float32([0] * (len(usual) - 1) + [change])
    assert not wb.compare(of_x(lambda x: x + 0.0), of_x(lambda x: x + offset), {"x": np.float32(usual)})


def test_the_rounding_of_a_large_element_may_spill_over():
    assert wb.compare(of_x(lambda x: x + 0.0), of_x(lambda x: x + 5e-5), {"x": np.float32([500, 0.01, 0])})


def test_a_weight_is_named_in_layers_that_were_joined():
    def joined(x):
        return op.SplitV(x @ np.hstack([nudged(ROWS), ROWS / 3]), [4, 4], 1, num_split=2)

    def product(halves):
        return op.Tanh(halves[0]) * halves[1]

    apart = of_x(lambda x: product([op.MatMul(x, ROWS, name="left"), x @ (ROWS / 3)]))
    assert found(wb.compare(apart, of_x(lambda x: product(joined(x))), {"x": ROWS})) == ("left:0", "weight")


def test_a_scale_that_was_folded_into_the_changed_layer_is_not_blamed():
    first = """g (float[1, 1, 9] x) => (float[1, 1, 9] y) <float six = {6}, float[1, 1, 3] w = {6, -12, 18}> {
        scaled = Div(x, six) c = Conv<pads = [1, 1]>(scaled, w) y = Tanh(c) }"""
    second = """g (float[1, 1, 9] x) => (float[1, 1, 9] y) <float[1, 1, 3] w = {1, -2, 3}> {
        c = Conv<pads = [0, 2]>(x, w) y = Tanh(c) }"""
    comparison = wb.compare(wb.load(parsed(first)), wb.load(parsed(second)), {"x": IMAGE.ravel()[None, None, :9]})
    assert found(comparison) == ("c", "attribute")
