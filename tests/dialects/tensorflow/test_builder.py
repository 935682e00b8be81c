import numpy as np
import pytest

import workbench as wb
from workbench import op

X = np.arange(1, 13, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize(
    "expression",
    [
        lambda x: x @ X.T + 1,
        lambda x: X - x * 2 / 4,
        lambda x: (-x) ** 2 // 5 % 3,
        lambda x: (x > 3) & ~(abs(x) >= 9) | (x <= 1),
        lambda x: x[1, ::-2],
        lambda x: x[-1],
        lambda x: x[None, ..., 1:],
        lambda x: x.astype("int32"),
    ],
)
def test_operators_mean_what_they_do_in_numpy(expression):
    b = wb.Builder()
    graph = b.graph(y=expression(b.placeholder("x")))
    np.testing.assert_array_equal(wb.Session(graph).run("y", {"x": X}), expression(X), strict=True)


def test_scopes_nest_and_names_are_made_unique():
    b = wb.Builder()
    x = b.placeholder("x")
    with b.scope("a"), b.scope("b"):
        first, second = op.Relu(x), op.Relu(x)
    assert [first.name, second.name, op.Relu(x).name] == ["a/b/Relu:0", "a/b/Relu_1:0", "Relu:0"]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: op.Rleu(x), "did you mean 'Relu'"),
        (lambda x: op.Relu(x, x), "takes 1 input,"),
        (lambda x: op.Conv2D(x, x), "needs a value for strides, padding"),
        (lambda x: op.Sum(x, 0, keepdims=True), "did you mean 'keep_dims'"),
        (lambda x: x + x.astype("int32"), "takes float32"),
        (lambda x: x.astype("int32") * 0.5, "cannot be made from float64"),
        (lambda x: x + wb.Builder().placeholder("z"), "another graph"),
        (lambda x: bool(x > 0), "wb.cond"),
        (lambda x: op.Range(0, 3, 1), "with builder"),
        (lambda x: wb.cond(True, lambda x: x, lambda x: x > 0, x), "must agree"),
        (lambda x: wb.while_loop(lambda x: True, lambda x: (x, x), x), "must return what it takes"),
    ],
)
def test_mistakes_are_explained(mistake, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        mistake(wb.Builder().placeholder("x"))


def test_a_function_is_defined_once_for_each_set_of_dtypes():
    @wb.function
    def square(x):
        return x * x

    b = wb.Builder()
    x = b.placeholder("x")
    graph = b.graph(y=square(square(x)), z=square(x.astype("int32")))
    assert list(graph.functions) == ["square", "square_1"]
    assert wb.Session(graph).run(["y", "z"], {"x": 3.0}) == [81, 9]


def test_a_recursive_function_must_say_what_it_returns():
    @wb.function
    def forever(x):
        return forever(x)

    with pytest.raises(wb.WorkbenchError, match="returns="):
        forever(wb.Builder().placeholder("x"))
