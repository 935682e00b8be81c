"""Programs over ops with state give what TensorFlow gave, and each op's shape rule holds on the way."""

from typing import Any, NamedTuple

import numpy as np
import pytest

from tests.dialects.tensorflow.ops import oracle, record
from tests.dialects.tensorflow.ops.harness import FakeContext, as_fact, assert_close, assert_true_of, bind, flat
from tests.dialects.tensorflow.ops.programs import PROGRAMS
from workbench.ops import Fact, signature_of
from workbench.ops.values import Variable


class Output(NamedTuple):
    """A value, and what the shape rules have found out about it."""

    value: Any
    fact: Fact

    @property
    def dtype(self):
        return self.fact.dtype.base


def as_output(given):
    if isinstance(given, list):
        return [as_output(item) for item in given]
    return given if isinstance(given, Output) else Output(given, Fact.of(given))


class Runner:
    """Runs each op's shape rule and kernel, and checks one against the other."""

    def __init__(self):
        self.context = FakeContext()

    def __call__(self, name, *given, **attrs):
        inputs = [as_output(item) for item in given]
        op = bind(name, inputs, **attrs)
        values = [output.value for output in flat(inputs)]
        if not any(argument.is_ref for argument in signature_of(name).inputs):
            values = [self.read(output) for output in flat(inputs)]
        results = op.run(self.context, *values) if op.needs_context else op.run(*values)
        shapes = op.infer(*[output.fact for output in flat(inputs)])
        outputs = []
        for value, shape, dtype in zip(op.each(results), op.each(shapes), op.output_dtypes, strict=True):
            fact = as_fact(dtype, shape)
            if isinstance(value, np.ndarray | np.generic) and fact.dims is not None:
                assert_true_of(fact.dims, value.shape, {})
            outputs.append(Output(value, fact))
        return outputs[0] if op.signature.has_one_output else outputs

    @staticmethod
    def read(output):
        """As in an executor, an op that takes no reference gets the variable's value."""
        is_reference = isinstance(output.value, Variable) and output.fact.dtype.is_ref
        return output.value.read() if is_reference else output.value


def check_program(name, wanted):
    got = [output.value for output in PROGRAMS[name](Runner())]
    assert len(got) == len(wanted) > 0
    for ours, theirs in zip(got, wanted, strict=True):
        assert_close(ours, theirs)


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_agrees_with_the_record(name):
    check_program(name, record.read("programs", name))


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_agrees_with_tensorflow(tf, name):
    check_program(name, oracle.program_results(tf, PROGRAMS[name]))
