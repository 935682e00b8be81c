"""If, Loop, Scan, sequences and optionals, against ONNX Runtime."""

import itertools

import numpy as np
import pytest

import workbench as wb
from tests.dialects.onnx.drawn import COUNT, Draw
from tests.dialects.onnx.oracle import assert_same, assert_sound, parsed, runtime


def runs_alike(text, opset, **feeds):
    """The graph's outputs need no declared shapes. Those that are inferred must hold."""
    model, feeds = parsed(text, opset), {name: np.asarray(value) for name, value in feeds.items()}
    wanted, graph = runtime(model).run(None, feeds), wb.load(model)
    for options in ({"optimize": False}, {"optimize": True}, {"executor": "dataflow"}):
        assert_same(wb.Session(graph, **options).run(list(graph.outputs), feeds), wanted)
    assert_sound(graph, feeds, wanted)
    fixed = wb.optimize(graph, input_shapes={name: value.shape for name, value in feeds.items()}).graph
    assert_same(wb.Session(fixed).run(list(graph.outputs), feeds), wanted)


def numbers(*shape):
    return Draw(0).array(shape)


@pytest.mark.parametrize("opset", [7, 11, 13, 21])
@pytest.mark.parametrize("flag", [True, [False]])
def test_branches_of_different_shapes(opset, flag):
    text = """g (bool[] flag, float[] x) => (float[] y, float[] z) {
        y, z = If(flag) <
            then_branch = a () => (float[] p, float[] q) { p = Concat<axis=0>(x, x) q = Neg(x) },
            else_branch = b () => (float[] p, float[] q) { p = Transpose(x) q = Identity(x) }>
    }"""
    runs_alike(text, opset, flag=flag, x=numbers(2, 3))


@pytest.mark.parametrize("opset", [9, 11, 21])
@pytest.mark.parametrize("given", ["most, go", 'most, ""', '"", go'])
@pytest.mark.parametrize(
    ("most", "go", "until"), [(3, True, 9), (5, True, 1), (0, True, 2), (-1, True, 0), (3, False, 9)]
)
def test_a_loop_ends_by_count_or_condition(opset, given, most, go, until):
    text = f"""g (int64[] most, bool[] go, int64[] until, float[] x) => (float[] y, float[] rows, int64[] trips) {{
        y, rows, trips = Loop({given}, x) <
            body = b (int64 i, bool c, float[n, 3] s) => (bool more, float[m, 3] t, float[2, 3] row, int64 trip) {{
                more = Less(i, until)
                t = Concat<axis=0>(s, x)
                row = Neg(x)
                trip = Identity(i)
            }}>
    }}"""
    runs_alike(text, opset, most=most, go=go, until=until, x=numbers(2, 3))


@pytest.mark.parametrize("most", [0, 1, 3])
def test_nested_loops_that_fill_a_sequence(most):
    text = """g (int64[] most, float[] x) => (seq(float[]) all, int64[] count) {
        none = SequenceEmpty()
        all = Loop(most, "", none) <body = outer (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
            d = Identity(c)
            sum = Loop(i, "", x) <body = inner (int64 j, bool e, float[] u) => (bool f, float[] v) {
                f = Identity(e)
                v = Add(u, x)
            }>
            t = SequenceInsert(s, sum)
        }>
        count = SequenceLength(all)
    }"""
    runs_alike(text, 16, most=most, x=numbers(2))


@pytest.mark.parametrize("seed", range(COUNT))
def test_scans_along_any_axes_in_either_direction(seed):
    draw = Draw(seed)
    opset, steps = draw.pick(9, 11, 16, 21), draw.int(1, 4)
    inward, outward = ([draw.axis(3, opset >= 11) for _ in range(2)] for _ in range(2))
    a, b = (np.moveaxis(draw.array([steps, 2, 3]), 0, axis) for axis in inward)
    text = f"""g (float[] s, float[] a, float[] b, float[] w) => (float[] last, float[] p, float[] q) {{
        last, p, q = Scan(s, a, b) <
            num_scan_inputs = 2, scan_input_axes = {inward}, scan_output_axes = {outward},
            scan_input_directions = {draw.ints(0, 1, 2).tolist()},
            scan_output_directions = {draw.ints(0, 1, 2).tolist()},
            body = b (float[2, 3] t, float[2, 3] u, float[2, 3] v) => (float[2, 3] n, float[2, 3] o, float[3, 2] r) {{
                n = Add(t, u)
                o = Mul(n, w)
                r = Transpose(v)
            }}>
    }}"""
    runs_alike(text, opset, s=numbers(2, 3), a=a, b=b, w=numbers(3))


SUMS = "body = b (float[2] t, float[2] u) => (float[2] n, float[2] o) { n = Add(t, u) o = Neg(n) }"


def test_a_scan_of_no_steps():
    text = (
        f"g (float[] s, float[] a) => (float[] last, float[] p) {{ last, p = Scan(s, a) <num_scan_inputs=1, {SUMS}> }}"
    )
    feeds = {"s": numbers(2), "a": numbers(0, 2)}
    assert_same(wb.Session(wb.load(parsed(text))).run(["last", "p"], feeds), [feeds["s"], feeds["a"]])


def batched_scan(lengths, backwards=0):
    return f"""g (int64[] lengths, float[] s, float[] a) => (float[] last, float[] p) {{
        last, p = Scan({lengths}, s, a) <num_scan_inputs = 1, directions = [{backwards}], {SUMS}>
    }}"""


@pytest.mark.parametrize(("lengths", "backwards"), list(itertools.product(['""', "lengths"], [0, 1])))
def test_a_scan_of_opset_8_has_a_batch(lengths, backwards):
    runs_alike(batched_scan(lengths, backwards), 8, lengths=[4, 1, 2], s=numbers(3, 2), a=numbers(3, 4, 2))


@pytest.mark.parametrize(("lengths", "states"), [([4, -1, 2], 3), ([4, 5, 2], 3), ([1, 1, 1, 1], 3), ([1, 1, 1], 4)])
def test_a_batch_that_does_not_fit_is_refused(lengths, states):
    feeds = {"lengths": lengths, "s": numbers(states, 2), "a": numbers(3, 4, 2)}
    with pytest.raises(wb.WorkbenchError, match=r"lengths|batch sizes"):
        wb.Session(wb.load(parsed(batched_scan("lengths"), 8))).run("p", feeds)


@pytest.mark.parametrize("place", [0, 1, -1, -2])
@pytest.mark.parametrize("new_axis", [0, 1])
def test_sequences(place, new_axis):
    text = f"""g (float[] x, float[] y, int64[] place) => (float[] one, float[] joined, seq(float[]) rest, int64[] n) {{
        two = SequenceConstruct(x, x)
        three = SequenceInsert(two, y, place)
        one = SequenceAt(three, place)
        joined = ConcatFromSequence<axis=-1, new_axis={new_axis}>(three)
        fewer = SequenceErase(three, place)
        rest = SequenceErase(fewer)
        n = SequenceLength(rest)
    }}"""
    runs_alike(text, 11, x=numbers(2, 3), y=numbers(2, 3 if new_axis else 1) + 1, place=place)


@pytest.mark.parametrize(("size", "keepdims"), [(1, 0), (1, 1), (2, 1), (7, 1), ([4, 0, 1], 0)])
def test_pieces_are_mapped_and_joined(size, keepdims):
    text = f"""g (float[] x, float[] w) => (float[] first, float[] joined) {{
        size = Constant<{"value_ints" if isinstance(size, list) else "value_int"} = {size}>()
        pieces = SplitToSequence<keepdims={keepdims}>(x, size)
        mapped = SequenceMap(pieces, w, pieces) <body = b (float[] p, float[] q, float[] r) => (float[] s) {{
            s = Sum(p, q, r)
        }}>
        zero = Constant<value_int = 0>()
        first = SequenceAt(mapped, zero)
        joined = ConcatFromSequence<axis=0>(mapped)
    }}"""
    runs_alike(text, 17, x=numbers(5, 3), w=numbers(3))


@pytest.mark.parametrize("flag", [True, False])
@pytest.mark.parametrize("opset", [16, 18])
def test_optionals(flag, opset):
    text = """g (bool[] flag, float[] x) => (bool[] has, float[] y) {
        maybe = If(flag) <
            then_branch = a () => (optional(float[]) p) { p = Optional(x) },
            else_branch = b () => (optional(float[]) p) { p = Optional<type: type_proto = float[]>() }>
        has = OptionalHasElement(maybe)
        y = If(has) <
            then_branch = c () => (float[] q) { q = OptionalGetElement(maybe) },
            else_branch = d () => (float[] q) { q = Neg(x) }>
    }"""
    runs_alike(text, opset, flag=flag, x=numbers(2))
