"""Every drawn case against TensorFlow: results, refusals, traits, and the shape rule on partly known inputs.

The same checks run on the recorded cases, which need no TensorFlow, and on cases that TensorFlow answers now.
"""

import os

import numpy as np
import pytest

from tests.dialects.tensorflow.ops import oracle, record
from tests.dialects.tensorflow.ops.drawing import Draw
from tests.dialects.tensorflow.ops.harness import as_fact, assert_close, assert_true_of, bind, dtype_of, flat
from workbench.graph import UNKNOWN, Dim
from workbench.graph.arrays import read_only
from workbench.ops import Fact

DRAWS = int(os.environ.get("WORKBENCH_DRAWS", oracle.DRAWS))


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


def check_rule(op, facts, wanted, sizes):
    shapes = op.each(op.infer(*facts))
    outputs = [as_fact(dtype, shape) for dtype, shape in zip(op.output_dtypes, shapes, strict=True)]
    for output, want in zip(outputs, wanted, strict=False):
        if output.dims is not None:
            assert_true_of(output.dims, want.shape, sizes)
    if any(output.is_small for output in outputs) and (symbolic := op.symbolic(*facts)) is not None:
        for elements, want in zip(op.each(symbolic), wanted, strict=True):
            if elements is not None:
                assert np.shape(elements) == want.shape
                assert_true_of(list(np.ravel(elements)), want.ravel().tolist(), sizes)
    return outputs


def shown_fact(value, shown, label):
    """What TensorFlow was shown of an input, as a fact."""
    if shown == oracle.WHOLE:
        return Fact.of(value)
    if shown is None:
        return Fact(dtype_of(value), None)
    dims = [Dim.symbol(f"{label}_{axis}") if size is None else size for axis, size in enumerate(shown)]
    return Fact(dtype_of(value), dims)


def check_precision(op, values, case):
    """Our rule knows every size that TensorFlow's knows."""
    facts = [shown_fact(value, case.shown[index], f"x{index}") for index, value in enumerate(values)]
    for ours, theirs in zip(check_rule(op, facts, case.results, {}), case.static_shapes, strict=False):
        if theirs is not None:
            assert ours.rank == len(theirs), f"{ours} against {theirs} for {facts}"
            pairs = zip(ours.dims, theirs, strict=True)
            assert all(b is None or a == b for a, b in pairs), f"{ours} against {theirs} for {facts}"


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


def check_case(name, case):
    op, wanted = bind(name, case.inputs, **case.attrs), case.results
    values = [read_only(x.view(dtype_of(x).numpy) if x.dtype.names else x) for x in flat(case.inputs)]
    if wanted is None:
        if not hasattr(op, "problem"):
            with pytest.raises((ValueError, IndexError)):
                op.run(*values)
        return
    check_kernel(op, op.run, values, wanted)
    check_kernel(op, op.run, [x if x.ndim or x.dtype == object else x[()] for x in values], wanted)
    check_kernel(op, op.run, [np.asarray(x, order="F") for x in values], wanted)
    assert op.cost(*values) >= 0
    draw = Draw(name, case.seed)
    for attempt in range(4):
        sizes = {}
        facts = [veiled(draw, value, sizes) if attempt else Fact.of(value) for value in values]
        check_rule(op, facts, wanted, sizes)
        check_kernel(op, op.specialize(*facts), values, wanted)
        check_overwriting(op, facts, values, wanted[0])
    if case.static_shapes is not None:
        check_precision(op, values, case)


def check_cases(name, cases):
    for case in cases:
        try:
            with np.errstate(all="ignore"):
                check_case(name, case)
        except BaseException as error:
            error.add_note(f"seed {case.seed}: {case.inputs}, {case.attrs}")
            raise


@pytest.mark.parametrize("name", sorted(oracle.CASES))
def test_op_agrees_with_the_record(name):
    check_cases(name, [oracle.Case(*fields) for fields in record.read("cases", name)])


@pytest.mark.parametrize("name", sorted(oracle.CASES))
def test_op_agrees_with_tensorflow(tf, name):
    check_cases(name, oracle.answered_cases(tf, name, DRAWS))
