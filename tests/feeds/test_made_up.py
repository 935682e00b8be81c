"""Made-up feeds follow from what is known of a model, and cover it."""

import textwrap

import numpy as np
import onnx
import pytest

import workbench as wb
from tests.feeds.models import model, proto
from workbench import op
from workbench.cli import main
from workbench.feeds.made_up import FeedMaker, Recipe
from workbench.feeds.sizes import Sizing
from workbench.feeds.values import Spread

TABLE = np.ones((1000, 2), np.float32)
FRAMES = "g (float[n,1,t] x) => (float[n,2,?] y) { y = Conv<strides = [160]>(x, w) }"
WINDOW = np.ones((2, 1, 512), np.float32)


def made(graph, *recipe, **options):
    return FeedMaker(graph, **options).make(Recipe(*recipe)).feeds


def shapes_of(feeds):
    return [array.shape for array in feeds.values()]


def ends_of(array):
    return array.min(), array.max()


@pytest.mark.parametrize(
    ("takes", "program", "ends"),
    [
        ("int64", "y = Gather(table, x)", (0, 999)),
        ("int32", "i = Cast<to=7>(x) j = Reshape(i, flat) y = Gather(table, j)", (0, 999)),
        ("float", "i = Cast<to=7>(x) y = Gather(table, i)", (0, 999)),
        ("uint8", "i = Cast<to=7>(x) y = Gather(table, i)", (0, 255)),
        ("int64", "i = Add(x, ten) y = Gather(table, i)", (0, 989)),
        ("int64", "i = Sub(x, ten) y = Gather(table, i)", (10, 1009)),
        ("int64", "a = Gather(table, x) b = Gather(small, x) y = Add(a, b)", (0, 4)),
        ("int64", "n = Less(x, ten) s = Add(x, size) i = Where(n, s, x) y = Gather(table, i)", (0, 999)),
        ("int64", "y = OneHot(x, ten, off_on)", (0, 9)),
        (
            "int64",
            "c = Constant<value = bool {1}>() y = If(c) <then_branch = t () => (float[] a) { a = Gather(table, x) },"
            "else_branch = e () => (float[] b) { b = Gather(table, x) }>",
            (0, 999),
        ),
    ],
)
def test_indices_span_their_table(takes, program, ends):
    constants = {"flat": [-1], "ten": 10, "size": 1000, "off_on": np.float32([0, 1])}
    graph = model(f"g ({takes}[n,s] x) => (float[] y) {{ {program} }}", table=TABLE, small=TABLE[:5], **constants)
    for spread in (Spread.GENTLE, Spread.SIGNED, Spread.WIDE):
        x = made(graph, spread)["x"]
        assert ends_of(x) == ends and np.array_equal(x, np.round(x))


@wb.function
def looked_up(ids, table):
    return op.GatherV2(table, op.Reshape(ids, [-1]), 0)


def in_a_loop(ids, table):
    def step(i, ids, table, total):
        return i + 1, ids, table, total + op.Sum(op.GatherV2(table, ids[i], 0), [0, 1])

    return wb.while_loop(lambda i, ids, table, total: i < 2, step, 0, ids, table, 0.0)[3]


@pytest.mark.parametrize("program", [looked_up, in_a_loop])
def test_a_table_is_found_inside_a_body_of_tensorflow(program):
    with wb.Builder() as b:
        graph = b.graph(y=program(b.placeholder("x", "int32", (None, None)), b.constant(TABLE)))
    assert ends_of(made(graph)["x"]) == (0, 999)


@pytest.mark.parametrize(("dtype", "ends"), [("uint8", (0, 255)), ("int8", (-128, 127))])
def test_bytes_span_their_range(dtype, ends):
    assert ends_of(made(model(f"g ({dtype}[8] x) => ({dtype}[8] y) {{ y = Identity(x) }}"))["x"]) == ends


def test_a_mask_stays_a_mask():
    graph = model("g (int64[n,s] m) => (float[n,s] y) { f = Cast<to=1>(m) y = Sub(one, f) }", one=np.float32(1))
    assert made(graph)["m"].all()
    padded = made(graph, Spread.WIDE)["m"]
    assert ends_of(padded) == (0, 1) and padded[:, 0].all()


def test_a_lone_number_gets_what_it_is_compared_with():
    graph = model("g (int64 rate) => (bool y) { y = Equal(rate, usual) }", usual=16000)
    assert FeedMaker(graph).settings == [{"rate": 16000}, {"rate": None}]


def test_sizes_meet_the_requirements():
    assert shapes_of(made(model(FRAMES, w=WINDOW))) == [(2, 1, 1056)]
    cached = model("g (float[p] a, float[s] b, float[t] c) => (float[t] y) { j = Concat<axis=0>(a, b) y = Add(j, c) }")
    assert shapes_of(made(cached)) == [(2,), (2,), (4,)]
    flattened = model("g (float[1,h,w] x) => (float[1,785] y) { y = Reshape(x, flat) }", flat=[1, 785])
    assert made(flattened)["x"].size == 785


def test_sizes_differ_as_far_as_they_may():
    graph = model("g (float[n,h,w] a, float[m,k,w] b) => (float[] y) { y = Concat<axis=1>(a, b) }")
    (n, h, w), (m, k, same_w) = shapes_of(made(graph, Spread.GENTLE, Sizing(differ=True)))
    assert (n, w) == (m, same_w) and len({n, h, w, k}) == 4


def test_sizes_follow_the_feeds_that_are_given():
    graph = model("g (float[n,s] a, float[n,s] b) => (float[] y) { y = Concat<axis=0>(a, b) }")
    assert shapes_of(made(graph, given={"a": np.ones((5, 7), "f")})) == [(5, 7)]


def test_a_state_gets_the_batch():
    graph = model("g (float[?,?] x, float[2,?,8] state) => (float[] y, float[] z) { y = Neg(x) z = Neg(state) }")
    assert shapes_of(made(graph)) == [(2, 32), (2, 2, 8)]


def test_the_commands_run_a_model_of_sound(capsys):
    onnx.save(proto(FRAMES, w=WINDOW), "model.onnx")
    assert main(["inspect", "model.onnx"]) == 0
    namespace = {}
    exec(textwrap.dedent(capsys.readouterr().out.split("To run it\n")[1]), namespace)
    assert namespace["result"].shape == (2, 2, 4)
    assert main(["run", "model.onnx", "--random"]) == 0
    assert main(["fold", "model.onnx", "--optimize", "--check"]) == 0
    assert "agree on 1 output, on made-up feeds" in capsys.readouterr().out


def test_a_demand_that_no_shape_shows_is_met_by_trying():
    with wb.Builder() as b:
        x = b.placeholder("x", "float32", (None, None))
        count = op.Size(op.Where(op.Equal(x, x))) // 2
        graph = b.graph(y=op.GatherV2(op.Range(0, count, 1), 200, 0))
    wb.save(graph, "model.pb")
    assert main(["run", "model.pb", "--random"]) == 0
    assert wb.compare(graph, graph).feeds[0]["x"].shape == (1, 256)


@pytest.mark.parametrize("shape", ["batch,4", "8,4"])
def test_a_check_runs_at_the_shape_that_the_result_is_given(shape):
    onnx.save(proto("g (float[1,4] x) => (float[1,4] y) { y = Relu(x) }"), "model.onnx")
    assert main(["fold", "model.onnx", "--shape", f"x={shape}", "--check"]) == 0
