"""The JavaScript that puts numbers into a report's formulas, held against `Dim` on seeded random formulas."""

import json
import operator
import random
from pathlib import Path

import pytest

import workbench as wb
from workbench.graph import UNKNOWN, dim
from workbench.views.explorer.formulas import formula_tree

SYMBOLS = ("batch", "h", "w")
OPERATIONS = (
    operator.add,
    operator.sub,
    operator.mul,
    dim.floor_divide,
    dim.minimum,
    dim.maximum,
    dim.broadcast,
)


def random_size(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return wb.Dim.symbol(rng.choice(SYMBOLS)) if rng.random() < 0.7 else rng.randint(1, 5)
    if rng.random() < 0.15:
        return dim.choose(*(random_size(rng, depth - 1) for _ in range(3)))
    if rng.random() < 0.1:
        return dim.truncate_divide(random_size(rng, depth - 1) - 7, rng.randint(2, 5))
    return rng.choice(OPERATIONS)(random_size(rng, depth - 1), random_size(rng, depth - 1))


@pytest.fixture(scope="module")
def formulas():
    rng = random.Random(0)
    sizes = [random_size(rng, 3) for _ in range(600)]
    found = [size for size in sizes if isinstance(size, wb.Dim) and size is not UNKNOWN]
    kinds = {atom.kind for size in found for atoms in size.terms for atom in atoms}
    assert kinds == {"symbol", "//", "int", "min", "max", "broadcast", "if"}
    return found


@pytest.fixture(scope="module")
def in_browser(browser):
    """Gives the browser's text for each pair of a formula and the numbers to put in."""
    source = (Path(wb.__file__).parent / "views/static/formulas.js").read_text(encoding="utf-8")
    script = """async ([source, cases]) => {
        const { formulaText } = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
        const asMap = (sizes) => new Map(Object.entries(sizes).map(([name, size]) => [name, BigInt(size)]));
        return JSON.parse(cases).map(([tree, sizes]) => formulaText(tree, asMap(sizes)));
    }"""
    page = browser.new_page()
    yield lambda cases: page.evaluate(script, [source, json.dumps([(formula_tree(f), sizes) for f, sizes in cases])])
    page.close()


def test_without_numbers_a_formula_reads_as_in_python(formulas, in_browser):
    assert in_browser([(formula, {}) for formula in formulas]) == list(map(str, formulas))


def test_with_every_number_a_formula_has_the_value_that_python_gives(formulas, in_browser):
    rng = random.Random(1)
    numbers = (0, 1, 1, 2, 3, 7, 224, 10**14 + 1)
    cases = [(formula, {name: rng.choice(numbers) for name in SYMBOLS}) for formula in formulas * 4]
    assert in_browser(cases) == [str(formula.substitute(sizes)) for formula, sizes in cases]


def test_with_some_numbers_what_is_left_has_the_same_value(formulas, in_browser):
    rng = random.Random(2)
    cases = [(formula, {name: rng.randint(0, 9) for name in SYMBOLS}) for formula in formulas * 2]
    texts = in_browser([(formula, {"h": sizes["h"]}) for formula, sizes in cases])
    compared = 0
    for (formula, sizes), text in zip(cases, texts, strict=True):
        if text == "?":  # a case that may still arise divides by 0, so Python knows no more
            assert formula.substitute({"h": sizes["h"]}) is UNKNOWN, (formula, sizes)
            continue
        rest = {"batch": sizes["batch"], "w": sizes["w"], "broadcast": strict_broadcast}
        try:
            expected = eval(str(formula).replace("...", "1//0"), rest | {"h": sizes["h"]})
        except ArithmeticError:  # the graph could not run, or it took the branch that is printed as ...
            continue
        assert eval(text, rest) == expected, (formula, sizes, text)
        compared += 1
    assert compared > len(cases) / 2


def strict_broadcast(*sizes):
    others = set(sizes) - {1}
    if len(others) > 1 or ... in others:
        raise ArithmeticError
    return others.pop() if others else 1


def test_with_some_numbers_everyday_formulas_read_as_in_python(in_browser):
    batch, h, w = map(wb.Dim.symbol, SYMBOLS)
    formulas = [batch * h * w, (h + 1) // 2 * w, batch * h + batch, w - h, dim.minimum(h, w), dim.broadcast(h, w)]
    cases = [(formula, {"h": size}) for formula in formulas for size in (1, 7)]
    assert in_browser(cases) == [str(formula.substitute(sizes)) for formula, sizes in cases]
