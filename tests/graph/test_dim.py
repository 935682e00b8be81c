import operator
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.graph import UNKNOWN, Dim
from workbench.graph.dim import at_least, broadcast, equal, is_zero_with, lower_bound, maximum, minimum, truncate_divide

h, w = Dim.symbol("h"), Dim.symbol("w")
OPERATORS = {
    operator.add: operator.add,
    operator.sub: operator.sub,
    operator.mul: operator.mul,
    operator.floordiv: operator.floordiv,
    operator.mod: operator.mod,
    minimum: min,
    maximum: max,
    lambda a, b: truncate_divide(a - b, 3): lambda a, b: int((a - b) / 3),
}
trees = st.recursive(
    st.sampled_from("hw") | st.integers(-4, 6),
    lambda inner: st.tuples(st.sampled_from(list(OPERATORS)), inner, inner),
    max_leaves=7,
)


def symbolic(tree):
    if isinstance(tree, tuple):
        return tree[0](symbolic(tree[1]), symbolic(tree[2]))
    return Dim.symbol(tree) if isinstance(tree, str) else tree


def concrete(tree, sizes):
    if isinstance(tree, tuple):
        return OPERATORS[tree[0]](concrete(tree[1], sizes), concrete(tree[2], sizes))
    return sizes.get(tree, tree)


@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(trees, trees, st.integers(0, 9), st.integers(0, 9))
def test_formulas_bounds_and_comparisons_agree_with_integers(first, second, height, width):
    sizes = {"h": height, "w": width}
    try:
        x, y = concrete(first, sizes), concrete(second, sizes)
    except ZeroDivisionError:
        return
    a, b = symbolic(first), symbolic(second)
    assert (a if isinstance(a, int) else a.evaluate(sizes)) == x
    assert lower_bound(a) <= x
    assert equal(a, b) in (None, x == y)
    assert at_least(a, b) in (None, x >= y)
    assert not (is_zero_with(a, b) and y == 0 and x != 0)


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (w * h, "h*w"),
        ((h - 1) // 2 + 1, "(h + 1)//2"),
        (((h + 1) // 2 + 1) // 2, "(h + 3)//4"),
        ((h + (3 - h % 3) % 3) // 3, "(h + 2)//3"),
        ((4 * h * w + 4 * w) // (h + 1), "4*w"),
        (minimum(minimum(h, 512), 600), "min(h, 512)"),
        (maximum(h - h // 2, 0), "h - h//2"),
        (broadcast(h, minimum(h, 512)), "h"),
        (maximum(maximum(h // 2, 1) // 2, 1), "max(h//4, 1)"),
        (truncate_divide(h - 5, 3), "int((h - 5)/3)"),
        (truncate_divide(h - 2, 3), "max((h + 1)//3 - 1, 0)"),
        (truncate_divide(6 * h - 9, -3), "3 - 2*h"),
        (h - h, "0"),
    ],
)
def test_formulas_are_canonical(size, text):
    assert str(size) == text


def test_equality_has_three_answers():
    assert [equal(h + w, w + h), equal(2 * h, 3), equal(h + 1, 0), equal(h, w)] == [True, False, False, None]
    assert equal(UNKNOWN, UNKNOWN) is None


def test_sizes_that_broadcast_are_not_thereby_equal():
    both = broadcast(h, w)
    assert [both.evaluate({"h": a, "w": b}) for a, b in ((1, 5), (5, 1), (1, 0), (3, 3))] == [5, 5, 0, 3]
    assert both.evaluate({"h": 1}) is None


def test_a_formula_cannot_explode():
    size = h + w
    for _ in range(40):
        size = size * size + 1
    assert size is UNKNOWN


def test_sizes_pickle():
    assert pickle.loads(pickle.dumps([(h + 1) // 2, UNKNOWN])) == [(h + 1) // 2, UNKNOWN]
