"""Control flow and containers as TensorFlow itself builds them, in both styles and with their gradients."""

import numpy as np
import pytest

import workbench as wb


def scan(tf, x):
    return tf.scan(lambda total, row: tf.tanh(total * row + 1), x)


def mapped_branches(tf, x):
    return tf.map_fn(lambda row: tf.cond(row[0] > 0, lambda: row * row, lambda: tf.sin(row)), x)


def nested_loops(tf, x):
    def outer(i, y):
        return i + 1, tf.while_loop(lambda j, _: j < i, lambda j, z: (j + 1, tf.tanh(z * x)), (0, y))[1]

    return tf.while_loop(lambda i, _: i < 3, outer, (0, x))[1]


def growing_array(tf, x):
    def step(i, array):
        return i + 1, array.write(i, x[: i + 1] * 2)

    empty = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, 3])
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, (0, empty))[1].concat()


def gather_and_scatter(tf, x):
    count = tf.shape(x)[0]
    array = tf.TensorArray(tf.float32, count, clear_after_read=False).scatter(tf.range(count)[::-1], x)
    return array.gather([0, 0]) + array.read(count - 1) * tf.cast(array.size(), tf.float32)


def split_rows(tf, x):
    return tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, tf.stack([1, tf.shape(x)[0] - 1])).read(1)


def case(tf, x):
    return tf.switch_case(tf.shape(x)[0] - 1, [lambda: x + 1, lambda: x * x, lambda: tf.exp(x)])


@pytest.mark.parametrize("functional", [False, True])
@pytest.mark.parametrize(
    "build", [scan, mapped_branches, nested_loops, growing_array, gather_and_scatter, split_rows, case]
)
def test_values_gradients_and_shapes(tf, build, functional):
    v1 = tf.compat.v1
    (v1.enable_control_flow_v2 if functional else v1.disable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as built:
            x = v1.placeholder(tf.float32, (None, 3), "x")
            y = build(tf, x)
            names = [y.name, tf.convert_to_tensor(tf.gradients(y * y, x)[0]).name]
    finally:
        v1.enable_control_flow_v2()
    graph = wb.load(built)
    shapes = wb.infer_shapes(graph, {"x": ("n", 3)})
    assert not shapes.errors
    sessions = [wb.Session(graph, optimize, name) for optimize in (False, True) for name in ("compiled", "dataflow")]
    with v1.Session(graph=built) as oracle:
        for rows in (2, 5):
            feeds = {"x:0": np.random.default_rng(rows).normal(size=(rows, 3)).astype(np.float32)}
            for index, expected in enumerate(oracle.run(names, feeds)):
                for session in sessions:
                    np.testing.assert_allclose(session.run(names, feeds)[index], expected, 1e-4, 1e-5, strict=True)
                for size, actual in zip(shapes[names[index]].dims or expected.shape, expected.shape, strict=True):
                    assert (size if isinstance(size, int) else size.evaluate({"n": rows})) in (None, actual)
