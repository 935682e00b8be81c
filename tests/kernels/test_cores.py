"""The cores against their definitions, with no op in between, on paths that the ops' small cases do not take."""

import math

import numpy as np
import pytest

from workbench.kernels.elementwise.activations import gelu, gelu_by_tanh
from workbench.kernels.layout.indexing import gather_at, scatter_at
from workbench.kernels.quantized.budget import FloatBudget
from workbench.kernels.quantized.fixed_point import Multiplier, high_product, shifted_right
from workbench.kernels.windows.convolution import convolve, convolve_depthwise
from workbench.kernels.windows.geometry import Sliding, Windows


def by_definition(x, filters, stride, groups):
    """A grouped convolution without padding, one window at a time."""
    height, width, depth, count = filters.shape
    rows, columns = (x.shape[1] - height) // stride + 1, (x.shape[2] - width) // stride + 1
    result = np.empty((len(x), rows, columns, count))
    weights = filters.reshape(height, width, depth, groups, -1)
    for row, column in np.ndindex(rows, columns):
        patch = x[:, row * stride :, column * stride :][:, :height, :width].reshape(
            len(x), height, width, groups, depth
        )
        result[:, row, column] = np.einsum("nijgd,ijdgm->ngm", patch, weights).reshape(len(x), count)
    return result


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(("window", "channels", "groups"), [(1, 4, 1), (3, 4, 2), (3, 4, 4), (3, 512, 512)])
def test_convolution(window, channels, groups, stride):
    rng = np.random.default_rng(0)
    x, filters = rng.normal(size=(2, 5, 6, channels)), rng.normal(size=(window, window, channels // groups, 2 * groups))
    geometry = Windows(Sliding((stride, stride), (1, 1), ((0, 0), (0, 0))), (5, 6), (window, window))
    want = by_definition(x, filters, stride, groups)
    np.testing.assert_allclose(convolve(geometry, x, filters), want, atol=1e-12)
    if groups == channels:
        np.testing.assert_allclose(convolve_depthwise(geometry, x, filters.reshape(3, 3, -1, 2)), want, atol=1e-12)


@pytest.mark.parametrize("rows", [1, 150])
@pytest.mark.parametrize("window", [(3, 3), (5, 1), (2, 4)])
@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (1, 2)])
def test_few_filters_over_long_rows(monkeypatch, rows, window, stride, dilation):
    monkeypatch.setattr("workbench.kernels.windows.convolution._PATCH_ELEMENTS", 1 << 16)  # several bands to an image
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 6, rows, 140)).transpose(0, 2, 3, 1)
    x[1, 0, 70, 0] = np.nan
    filters = rng.normal(size=(*window, 6, 3))
    geometry = Windows(Sliding((1, stride), (1, dilation), None), (rows, 140), window)
    padded = np.pad(x, geometry.pads)
    columns = geometry.counts[1]
    want = sum(
        padded[:, i : i + rows, j * dilation :: stride][:, :, :columns] @ filters[i, j] for i, j in np.ndindex(window)
    )
    np.testing.assert_allclose(convolve(geometry, x, filters), want, atol=1e-12)


def test_gelu_and_its_approximation():
    x = np.linspace(-5, 5, 41)
    want = [value / 2 * math.erfc(-value / math.sqrt(2)) for value in x]
    np.testing.assert_allclose(gelu(x), want, rtol=1e-12)
    np.testing.assert_allclose(gelu_by_tanh(x), want, atol=5e-4)


def test_points_outside_are_refused_or_skipped():
    x, points = np.array([[1, 2], [3, 4]]), np.array([[1], [2], [-1]])
    with pytest.raises(IndexError, match=r"\[2\] is outside"):
        gather_at(x, points)
    assert gather_at(x, points, skip_outside=True).tolist() == [[3, 4], [0, 0], [0, 0]]
    scatter_at(x, points, np.full((3, 2), 10), np.add, skip_outside=True)
    assert x.tolist() == [[1, 2], [13, 14]]


def test_a_multiplier_rounds_twice():
    random = np.random.default_rng(0)
    multiplier = Multiplier.of(np.concatenate([2.0 ** np.arange(-32, 2), 2 ** random.uniform(-31, 1, 30)]))
    sums = np.concatenate([np.arange(-300, 300), random.integers(-(2**29), 2**29, 600)])[:, None].repeat(64, 1)
    product = high_product(sums, multiplier.fraction << np.maximum(multiplier.exponent, 0))
    wanted = shifted_right(product, np.maximum(-multiplier.exponent, 0))
    np.testing.assert_array_equal(multiplier.times(sums), wanted)
    np.testing.assert_array_equal(multiplier.times_unless_negative(sums).clip(0), wanted.clip(0))


def test_weights_that_turn_out_wider_do_not_pass_the_budget():
    budget, codes = FloatBudget(60), np.zeros(10, np.int8)
    assert budget.keep([codes], "wide", 40, lambda: codes.astype(np.float64)) is None
    kept = budget.keep([codes], "narrow", 40, lambda: codes.astype(np.float32))
    assert budget.spent == kept.nbytes == 40
