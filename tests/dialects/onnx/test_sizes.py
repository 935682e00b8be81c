"""Drawn programs that compute with an input's sizes. Each formula that is inferred must hold in ONNX Runtime's runs."""

import pytest

import workbench as wb
from tests.dialects.onnx.drawn import COUNT, Draw
from tests.dialects.onnx.oracle import assert_same, parsed, runtime

STEPS = [
    *("$ = Add(@, @)", "$ = Sub(@, @)", "$ = Sub(@, @)", "$ = Mul(@, @)", "$ = Min(@, @)", "$ = Max(@, @, @)"),
    *("$ = Neg(@)", "$ = Abs(@)", "$ = Clip(@, low, high)", "$ = Pow(@, two)"),
    *("$ = Div(@, %)", "$ = Mod(@, %)", "$ = Mod<fmod=1>(@, %)"),
    *(f"$c = {op}(@, @) $ = Where($c, @, @)" for op in ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")),
    *(f"$c = Concat<axis=0>(@, @) $ = Reduce{name}($c)" for name in ("Sum", "Prod", "Max", "Min")),
    *(f"$c = Cast<to={number}>(@) $ = Cast<to=7>($c)" for number in (1, 2, 6, 9)),
    "$c = Less(@, @) $d = Not($c) $e = Equal(@, @) $f = Xor($d, $e) $g = Or($f, $c) $ = Cast<to=7>($g)",
    "$c = Concat<axis=0>(@, @) $d = Pad($c, pads) $ = Gather($d, one)",
]
"""`$` is the step's result, `@` an earlier one and `%` a divisor. Each is a vector of one int64."""

USES = [
    "y = Slice(x, @, @, one)",
    "y = Slice(x, @, @, one, %)",
    "a = Squeeze(@) b = Squeeze(@) c = Squeeze(%) r = Range(a, b, c) y = Cast<to=1>(r)",
    "a = Add(@, hundred) y = ConstantOfShape(a)",
    "a = Concat<axis=0>(one, @) y = Expand(x, a)",
    "a = Concat<axis=0>(@, one) y = Tile(x, a)",
    "a = Concat<axis=0>(@, zero, zero, @) y = Pad(x, a)",
    "a = Concat<axis=0>(@, minus_one) y = Reshape<allowzero=1>(x, a)",
    "y, z = TopK(x, @)",
    "a = Squeeze(@) r = ConstantOfShape(two) y = OneHot(one, a, r)",
]
CONSTANTS = {"zero": 0, "one": 1, "two": 2, "three": 3, "minus_one": -1, "minus_two": -2}


def program(draw):
    names = ["rows", "columns", "rows", "columns", *CONSTANTS]

    def filled(template):
        choices = {"@": [*names, *names[-2:] * 3], "%": ["two", "three", "minus_two", "positive"]}
        return "".join(draw.pick(*choices[letter]) if letter in choices else letter for letter in template)

    lines = [f"{name} = Constant<value_ints=[{value}]>()" for name, value in (CONSTANTS | {"hundred": 100}).items()]
    lines += ["low = Constant<value_int=-1>() high = Constant<value_int=3>() pads = Constant<value_ints=[1, -1]>()"]
    lines += ["rows = Shape<end=1>(x) columns = Shape<start=1>(x) positive = Add(rows, one)"]
    for step in range(draw.int(1, 4)):
        lines.append(filled(draw.pick(*STEPS)).replace("$", f"v{step}"))
        names.append(f"v{step}")
    lines += [filled(draw.pick(*USES)), f"last = Identity({names[-1]})"]
    return "g (float[n, m] x) => (float[] y, int64[1] last) {\n" + "\n".join(lines) + "\n}"


@pytest.mark.parametrize("first_seed", range(0, 5 * COUNT, 5))
def test_formulas_hold(first_seed):
    compared = 0
    for seed in range(first_seed, first_seed + 5):
        draw = Draw(seed)
        text = program(draw)
        model = parsed(text, 18)
        theirs, graph = runtime(model), wb.load(model)
        for rows, columns in [(1, 1), *draw.ints(0, 6, (5, 2)).tolist()]:
            feeds = {"x": draw.array([rows, columns])}
            if "Reshape" in text and not rows * columns:  # then its -1 could be anything
                continue
            try:
                wanted = theirs.run(None, feeds)
            except Exception:  # these sizes do not suit the program
                continue
            dims = wb.infer_shapes(graph, strict=True)["y"].dims
            found = [size if isinstance(size, int) else size.evaluate({"n": rows, "m": columns}) for size in dims]
            assert all(size in (None, real) for size, real in zip(found, wanted[0].shape, strict=True)), text
            assert_same(wb.Session(wb.optimize(graph).graph).run(["y", "last"], feeds), wanted)
            compared += 1
    assert compared
