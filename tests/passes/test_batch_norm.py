"""Batch norm goes into each kind of linear op, or `why` names what is in the way."""

import numpy as np
import pytest

import workbench as wb
from workbench import op

RANDOM = np.random.default_rng(0)
WINDOW = {"strides": [1, 1, 1, 1], "padding": "VALID"}


def weights(*shape):
    return RANDOM.uniform(0.5, 1.5, shape).astype(np.float32)


def normalized(x):
    return op.FusedBatchNormV3(x, *(weights(2) for _ in range(4)), is_training=False, name="norm")[0]


def dilated(x):
    none = np.zeros((2, 2), np.int32)
    tiles = op.Conv2D(op.SpaceToBatchND(x, [2, 2], none), weights(2, 2, 3, 2), **WINDOW)
    return normalized(op.BatchToSpaceND(tiles, [2, 2], none))


def transposed(x):
    return normalized(op.Conv2DBackpropInput([2, 5, 5, 2], weights(2, 2, 2, 3), x, **WINDOW))


def one_dimensional(x):
    rows = op.Conv2D(op.Reshape(x, [2, 1, 16, 3]), weights(1, 2, 3, 2), **WINDOW)
    return op.Squeeze(rows, squeeze_dims=[1]) * weights(2) + weights(2)


@pytest.mark.parametrize("layer", [dilated, transposed, one_dimensional])
def test_it_goes_into_the_weights(b, work, layer):
    graph = b.graph(y=layer(b.placeholder("x", shape=(2, 4, 4, 3))))
    small = wb.optimize(graph).graph
    assert not {"FusedBatchNormV3", "Mul"} & set(work(small))
    assert wb.compare(graph, small)


def used_twice(b, x):
    product = op.Conv2D(x, weights(1, 1, 3, 2), name="conv", **WINDOW)
    return normalized(product) * product


def fed_weights(b, x):
    return normalized(op.Conv2D(x, b.placeholder("w", shape=(1, 1, 3, 2)), name="conv", **WINDOW))


def after_an_activation(b, x):
    return normalized(op.Relu(op.Conv2D(x, weights(1, 1, 3, 2), **WINDOW), name="act"))


@pytest.mark.parametrize(
    ("layer", "obstacle"),
    [
        (used_twice, "the result of 'conv' is needed elsewhere too"),
        (fed_weights, "the weights of 'conv' are not one constant"),
        (after_an_activation, "it follows the Relu node 'act'"),
    ],
)
def test_why_names_what_is_in_the_way(b, layer, obstacle):
    graph = b.graph(y=layer(b, b.placeholder("x", shape=(2, 4, 4, 3))))
    assert obstacle in str(wb.optimize(graph).why("norm"))
