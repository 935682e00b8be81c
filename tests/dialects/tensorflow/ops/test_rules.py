"""The formulas that rules give, as users read them."""

import itertools

import numpy as np
import pytest

from tests.dialects.tensorflow.ops.harness import bind
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Dim, DType
from workbench.ops import Fact

batch, h, n, seq = map(Dim.symbol, ("batch", "h", "n", "seq"))


def tensor(*dims):
    return Fact(DType.of("float32"), dims)


def sizes(elements, signed=False):
    array = np.array(elements, object)
    if all(isinstance(element, int) for element in array.flat):
        return Fact.of(array.astype("int32"))
    return Fact(DType.of("int32"), array.shape, partial=array, signed=signed)


def inferred(name, *inputs, **attrs):
    return str(list(bind(name, inputs, **attrs).infer(*inputs)))


def test_formulas():
    image, window = tensor(batch, h, 8, 3), {"strides": [1, 2, 2, 1], "padding": "SAME"}
    assert inferred("Conv2D", image, tensor(3, 3, 3, 16), **window) == "[batch, (h + 1)//2, 4, 16]"
    assert inferred("StridedSlice", tensor(seq), sizes([0]), sizes([512]), sizes([1])) == "[min(seq, 512)]"
    assert inferred("StridedSlice", tensor(seq), sizes([-3]), sizes([0]), sizes([1]), end_mask=1) == "[min(seq, 3)]"
    assert inferred("StridedSlice", tensor(seq), sizes([1]), sizes([-1]), sizes([1])) == "[max(seq - 2, 0)]"
    assert inferred("Slice", tensor(512, 8), sizes([0, 0]), sizes([h - 2, -1])) == "[h - 2, 8]"
    assert inferred("Tile", tensor(seq, 2), sizes([batch, 3])) == "[batch*seq, 6]"
    assert inferred("Pad", tensor(seq), sizes([[1, n]])) == "[n + seq + 1]"
    assert inferred("Range", sizes(0), sizes(seq), sizes(2)) == "[(seq + 1)//2]"


def test_sizes_that_broadcast_are_not_thereby_equal():
    (size,) = bind("AddV2", [tensor(n), tensor(seq)]).infer(tensor(n), tensor(seq))
    assert (size.evaluate({"n": 1, "seq": 5}), size.evaluate({"n": 5, "seq": 1})) == (5, 5)


@pytest.mark.parametrize(
    ("name", "inputs", "want"),
    [
        ("FloorDiv", [[4 * n, 7], 2], [2 * n, 3]),
        ("FloorMod", [[4 * n + 1], 2], [1]),
        ("Less", [[n, n, n], [n + 1, 0, seq]], [True, False, UNKNOWN]),
        ("Equal", [[n, 2 * n, UNKNOWN], [n, 1, UNKNOWN]], [True, False, UNKNOWN]),
        ("Prod", [[[n, seq, 2]], 1], [2 * n * seq]),
        ("BroadcastArgs", [[n, 1], [3]], [n, 3]),
        ("Range", [n, n + 2, 1], [n, n + 1]),
    ],
)
def test_shape_arithmetic_keeps_its_symbols(name, inputs, want):
    facts = list(map(sizes, inputs))
    assert bind(name, facts).symbolic(*facts).tolist() == want


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_every_slice_length_is_exact(step):
    bounds = [None, -3, -1, 0, 2, seq - 2, n - 1, -seq]
    for start, stop in itertools.product(bounds, bounds):
        facts = [tensor(n), sizes([start or 0], True), sizes([stop or 0], True), sizes([step])]
        op = bind("StridedSlice", facts, begin_mask=int(start is None), end_mask=int(stop is None))
        formulas = (*op.infer(*facts), start, stop)
        for values in ({"n": a, "seq": b} for a in range(5) for b in range(5)):
            length, first, last = (x.evaluate(values) if isinstance(x, Dim) else x for x in formulas)
            assert length == len(range(values["n"])[first:last:step]), (formulas, values)


def test_contradictions_are_shape_errors():
    with pytest.raises(ShapeError, match="inner sizes must be equal, but are 3 and 4"):
        inferred("MatMul", tensor(batch, 3), tensor(4, 5))
    with pytest.raises(ShapeError, match="does not fit"):
        inferred("MaxPool", tensor(batch, 1, h, 3), ksize=[1, 4, 4, 1], strides=[1] * 4, padding="VALID")
