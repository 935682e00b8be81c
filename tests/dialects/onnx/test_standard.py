"""The tests of single nodes that come with the `onnx` package: results, and shapes that they bear out."""

import warnings

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import workbench as wb

SHARES = 10


@pytest.fixture(scope="module")
def cases():
    """They take long to make, so that is not done while tests are collected."""
    with warnings.catch_warnings(action="ignore"):
        found = load_model_tests(kind="node")
    assert len(found) > 2000
    return [case for case in found if not any("preview" in opset.domain for opset in case.model.opset_import)]


def as_value(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [as_value(item) for item in value]
    return None if value is None else np.asarray(value)


def is_random(case):
    draws = any(word in case.name for word in ("bernoulli", "random", "multinomial", "training_dropout"))
    return draws and "zero_ratio" not in case.name


def assert_same(got, wanted, case):
    if wanted is None:
        assert got is None
    elif isinstance(wanted, list):
        for one, other in zip(got, wanted, strict=True):
            assert_same(one, other, case)
    elif wanted.dtype.kind in "OU":
        assert np.asarray(got).tolist() == wanted.tolist()
    else:
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if not is_random(case):
            assert_same_numbers(got, wanted, case)


def assert_same_numbers(got, wanted, case):
    """The case's own tolerance is for float32. Two bytes get four steps of their type, of the largest value."""
    if wanted.dtype.kind in "biu" or wanted.itemsize == 1:
        np.testing.assert_array_equal(got.astype(float), wanted.astype(float))
        return
    wide = np.result_type(float, wanted)
    largest = np.abs(wanted[np.isfinite(wanted)].astype(wide)).max(initial=0)
    share = 4 * float(ml_dtypes.finfo(wanted.dtype).eps) if wanted.itemsize == 2 else case.rtol / 100
    np.testing.assert_allclose(got.astype(wide), wanted.astype(wide), case.rtol, max(case.atol, share * largest))


def check(case):
    graph = wb.load(case.model)
    given, wanted = (as_value(list(values)) for values in case.data_sets[0])
    stored = {tensor.name for tensor in case.model.graph.initializer}
    feeds = dict(zip((each.name for each in case.model.graph.input if each.name not in stored), given, strict=True))
    names = [each.name for each in case.model.graph.output]
    for optimize in (False, True):
        assert_same(wb.Session(graph, optimize=optimize).run(names, feeds), wanted, case)
    shapes = wb.infer_shapes(graph)
    assert not shapes.errors
    for name, value in zip(names, wanted, strict=True):
        if isinstance(value, np.ndarray) and shapes[name].dims is not None:
            pairs = zip(shapes[name].dims, value.shape, strict=True)
            assert all(isinstance(size, wb.Dim) or size == actual for size, actual in pairs)


@pytest.mark.parametrize("share", range(SHARES))
def test_a_share_of_the_node_tests(cases, share):
    failures = {}
    for case in cases[share::SHARES]:
        try:
            check(case)
        except Exception as error:
            failures[case.name] = error
    assert failures == {}
