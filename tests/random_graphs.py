"""Seeded random graphs with unknown input sizes, shape arithmetic, constants, branches, loops and calls."""

import functools

import numpy as np

import workbench as wb
from workbench import op


@functools.cache
def random_graph(seed, steps=14):
    """A graph of the inputs x[n, 4], y[m, 4] and flag, and the names of its outputs.

    Every tensor in the pool is a float matrix. An op is kept only if the graph still runs on the first feeds.
    """
    random = np.random.default_rng(seed)
    b = wb.Builder()
    flag = b.placeholder("flag", "bool", ())
    pool = [b.placeholder("x", shape=(None, 4)), b.placeholder("y", shape=(None, 4))]
    pool.append(b.constant(random.normal(size=(4, 4)).astype(np.float32)))
    makers = _makers(random, flag) + _control_flow(random, flag)
    feeds = random_feeds(0)[0]
    for _ in range(steps):
        before = dict(b.nodes)
        first, second = (pool[-1 - min(int(random.exponential(2)), len(pool) - 1)] for _ in range(2))
        with b:
            made = makers[random.integers(len(makers))](first, second)
        try:
            value = wb.Session(b.graph(), optimize=False).run(made.name, feeds)
        except wb.ExecutionError:
            value = None
        if value is not None and value.size < 2000 and np.abs(value).max(initial=0) < 100:
            pool.append(made)
        else:
            b.nodes.clear()
            b.nodes.update(before)
    outputs = {f"out{index}": tensor for index, tensor in enumerate(pool[-3:])}
    return b.graph(**outputs), list(outputs)


def random_feeds(seed):
    """Feeds, and the sizes that they give the symbols. Sizes of 0 and 1 are common."""
    random = np.random.default_rng(seed)
    n, m = (3, 3) if seed == 0 else random.choice([0, 1, 1, 2, 3, 4, 6], 2).tolist()
    x, y = (random.normal(size=(rows, 4)).astype(np.float32) for rows in (n, m))
    return {"x": x, "y": y, "flag": np.array(seed % 2 == 0)}, {"n": n, "m": m}


def _makers(random, flag):
    def small(low, high):
        return int(random.integers(low, high))

    def weights(*shape):
        return random.normal(size=shape).astype(np.float32)

    def size(a, axis):
        return op.Shape(a)[axis]

    return [
        lambda a, b: a + b,
        lambda a, b: op.Tanh(a) * b,
        lambda a, b: op.Tanh(a) - op.Tanh(a),
        lambda a, b: a * 1.0 + 0.0,
        lambda a, b: a + np.zeros((small(1, 4), 1), np.float32),
        lambda a, b: op.Neg(op.Neg(op.Identity(a, after=b))),
        lambda a, b: a @ weights(4, 4),
        lambda a, b: op.MatMul(a, b, transpose_b=True),
        lambda a, b: (a @ weights(4, 4) + weights(4)) * weights(4) + weights(4),
        lambda a, b: op.Transpose(a, [1, 0]),
        lambda a, b: op.Transpose(op.Transpose(a, [1, 0]), [1, 0]),
        lambda a, b: op.ConcatV2([a, b], small(0, 2)),
        lambda a, b: op.Reshape(a, [-1, small(1, 5)]),
        lambda a, b: op.Reshape(a, [size(a, 1), size(a, 0)]),
        lambda a, b: op.Reshape(a, [size(a, 0) * 2, -1]),
        lambda a, b: op.Reshape(a, [size(b, 0) - 1, 4]),
        lambda a, b: a[small(-3, 3) :: small(1, 3)],
        lambda a, b: a[: small(-3, 4)],
        lambda a, b: a[::-1],
        lambda a, b: a[: size(b, 0)],
        lambda a, b: op.Pad(a, [[small(0, 3), size(b, 0) % 2], [0, 0]]),
        lambda a, b: op.Tile(a, [small(1, 3), 1]),
        lambda a, b: op.Fill([(size(a, 0) + 1) // 2, size(b, 1)], 0.5),
        lambda a, b: op.Sum(a, small(0, 2), keep_dims=True),
        lambda a, b: op.Split(1, a, num_split=2)[small(0, 2)],
        lambda a, b: op.GatherV2(a, op.Where(op.Sum(a, 1) > 0.37)[:, 0], 0),
        lambda a, b: a * op.Size(b).astype("float32") / 16.0,
        lambda a, b: op.SelectV2(flag, a, b),
        lambda a, b: op.IdentityN([a, b])[small(0, 2)],
        lambda a, b: op.Relu(op.ZerosLike(a) + b),
    ]


def _control_flow(random, flag):
    def lowered():
        return bool(random.integers(2))

    @wb.function
    def doubled(a):
        return op.Reshape(op.ConcatV2([a, a], 0), [op.Shape(a)[0] * 2, op.Shape(a)[1]])

    def branch(pred, a, b):
        return wb.cond(pred, lambda a, b: op.Tanh(a) + 1.0, lambda a, b: doubled(b), a, b, lowered=lowered())

    def loop(body, a, b, count=3):
        test, step = (lambda i, a, b: i < count), (lambda i, a, b: (i + 1, body(a, b, i), b))
        return wb.while_loop(test, step, 0, a, b, lowered=lowered())[1]

    return [
        lambda a, b: doubled(a),
        lambda a, b: branch(flag, a, b),
        lambda a, b: branch(bool(random.integers(2)), a, b),
        lambda a, b: branch(op.Shape(a)[1] > 3, a, b),
        lambda a, b: loop(lambda a, b, i: op.Tanh(a) * 0.5 + 1.0, a, b, count=int(random.integers(3))),
        lambda a, b: loop(lambda a, b, i: op.ConcatV2([a, b], 0), a, b),
        lambda a, b: loop(lambda a, b, i: a + op.Shape(a)[0].astype("float32") * 0.1 + b, a, b),
        lambda a, b: loop(lambda a, b, i: branch(i < 1, a, a[:2]), a, b),
        lambda a, b: loop(lambda a, b, i: loop(lambda a, b, i: op.Sin(a)[: op.Shape(a)[0] - i], a, b, 2), a, b, 2),
    ]
