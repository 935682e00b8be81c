"""Seeded ONNX models that are made of what exporters write, and that run at several sizes."""

import itertools
import random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.dialects.onnx.oracle import runtime

SIZES = [{"n": 2, "h": 4, "w": 6}, {"n": 1, "h": 7, "w": 4}, {"n": 3, "h": 1, "w": 9}]
INPUTS = {"image": ("n", 2, "h", "w"), "rows": ("n", "w", 4), "flat": ("n", 4), "still": (2, 1, 4, 4)}
END = 2**63 - 1


def feeds_for(sizes, flag):
    draws = np.random.default_rng(sum(sizes.values()))
    shapes = {name: [sizes.get(size, size) for size in dims] for name, dims in INPUTS.items()}
    return {name: draws.uniform(-2, 2, shape).astype("f") for name, shape in shapes.items()} | {"flag": np.array(flag)}


FEEDS = [feeds_for(sizes, position % 2 == 0) for position, sizes in enumerate(SIZES)]


def odd_feeds(seed, count):
    """Feeds with sizes from 0 up. In every other one, the inputs do not agree on the sizes that have one name."""
    draws = np.random.default_rng(seed)
    for position in range(count):
        feeds = {"flag": np.array(draws.random() < 0.5)}
        sizes = {name: draws.choice([0, 0, 1, 2, 3, 4, 6]) for name in "nhw"}
        for name, dims in INPUTS.items():
            if position % 2:
                sizes = sizes | {draws.choice(["n", "w"]): draws.integers(5)}
            feeds[name] = draws.uniform(-2, 2, [sizes.get(size, size) for size in dims]).astype("f")
        yield feeds


class RandomModel:
    """Adds one pattern after another, and takes back each that ONNX Runtime cannot run at all the sizes."""

    def __init__(self, seed, steps=10):
        self.chance = random.Random(seed)
        self.draws = np.random.default_rng(seed)
        self.opset = self.chance.choice([11, 12, 13, 15, 18, 21])
        self.names = (f"v{number}" for number in itertools.count())
        self.nodes, self.weights = [], []
        self.shapes = {name: [feeds[name].shape for feeds in FEEDS] for name in INPUTS}
        latest = self.chance.choice(list(INPUTS))
        for _ in range(steps):
            latest = self.try_a_pattern(latest if self.chance.random() < 0.8 else self.chance.choice(list(self.shapes)))
        computed = [name for name in self.shapes if name not in INPUTS] or [self.add("Neg", latest)]
        self.outputs = list(dict.fromkeys([computed[-1], self.chance.choice(computed)]))
        if self.shapes.get(latest, [()])[0]:
            self.outputs.append(with_its_sizes(self, latest, self.shapes[latest][0]))
            self.shapes[self.outputs[-1]] = [(len(self.shapes[latest][0]) + 2,)]

    def model(self, outputs):
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, dims) for name, dims in INPUTS.items()]
        inputs.append(helper.make_tensor_value_info("flag", TensorProto.BOOL, ()))
        graph = helper.make_graph(self.nodes, "drawn", inputs, list(map(self.declared, outputs)), self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=8)

    def declared(self, name):
        if name not in self.shapes:
            return onnx.ValueInfoProto(name=name)
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * len(self.shapes[name][0]))

    def try_a_pattern(self, x):
        nodes, weights, shapes = len(self.nodes), len(self.weights), dict(self.shapes)
        try:
            y = self.chance.choice(PATTERNS)(self, x, self.shapes[x][0])
            assert y not in self.shapes
            session = runtime(self.model([y]))
            results = [session.run(None, feeds)[0] for feeds in FEEDS]
            self.shapes[y] = [result.shape for result in results]
            runtime(self.model([name for node in self.nodes for name in node.output]))  # its own inference must agree
            assert len({result.ndim for result in results}) == 1
            assert all(0 < r.size < 3000 and r.ndim < 6 and np.abs(r).max() < 1e4 for r in results)
        except Exception:
            del self.nodes[nodes:], self.weights[weights:]
            self.shapes = shapes
            return x
        return y

    def add(self, op, *inputs, outputs=1, **attributes):
        results = [next(self.names) for _ in range(outputs)]
        operands = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, operands, results, **attributes))
        return results[0] if outputs == 1 else results

    def with_axes(self, op, x, axes, since=13, **attributes):
        return self.add(op, x, axes, **attributes) if self.opset >= since else self.add(op, x, axes=axes, **attributes)

    def constant(self, value):
        if self.chance.random() < 0.5:
            return self.add("Constant", value=numpy_helper.from_array(np.asarray(value)))
        self.weights.append(numpy_helper.from_array(np.asarray(value), next(self.names)))
        return self.weights[-1].name

    def floats(self, *shape):
        return self.draws.uniform(0.5, 1.5, shape).astype("f") * np.float32(self.chance.choice([1, 1, -1]))

    def size(self, x, axis):
        """One size as a vector, in one of the ways that exporters get it."""
        shape = self.add("Shape", x)
        if self.chance.random() < 0.3:
            return self.add("Slice", shape, [axis], [axis + 1])
        return self.with_axes("Unsqueeze", self.add("Cast", self.add("Gather", shape, np.int64(axis)), to=7), [0])

    def subgraph(self, build, inputs=()):
        """`build` gives the results, each with its type."""
        outer, self.nodes = self.nodes, []
        try:
            results = [helper.make_tensor_value_info(self.add("Identity", y), dtype, None) for y, dtype in build()]
            return helper.make_graph(self.nodes, next(self.names), inputs, results)
        finally:
            self.nodes = outer


def unary(m, x, shape):
    return m.add(m.chance.choice(["Relu", "Neg", "Abs", "Tanh", "Identity", "Dropout", "Sigmoid"]), x)


def with_a_constant(m, x, shape):
    axis = m.chance.randrange(len(shape) or 1)
    along = [size if position == axis else 1 for position, size in enumerate(shape)][m.chance.choice([0, axis]) :]
    value = m.chance.choice([np.float32(0), np.float32(1), m.floats(), m.floats(1), m.floats(*along), m.floats(*along)])
    op = m.chance.choice(["Add", "Sub", "Mul", "Mul", "Div", "Max", "Min"])
    return m.add(op, *((value, x) if op != "Div" and m.chance.random() < 0.3 else (x, value)))


def with_another(m, x, shape):
    other = m.chance.choice(list(m.shapes))
    if m.chance.random() < 0.4:
        spread = m.add("Shape", m.chance.choice([x, other]))
        other = m.add("Expand", other, spread) if m.chance.random() < 0.5 else m.add("ConstantOfShape", spread)
    return m.add(m.chance.choice(["Add", "Mul", "Sub"]), x, other)


def clipped(m, x, shape):
    return m.add("Clip", m.add("Relu", x), np.float32(m.chance.uniform(-1, 1)), np.float32(m.chance.uniform(-0.5, 2)))


def cast_about(m, x, shape):
    x = m.add("Cast", m.add("Greater", x, np.float32(0.123)), to=1) if m.chance.random() < 0.5 else x
    return m.add("Cast", m.add("Cast", x, to=m.chance.choice([1, 11, 11, 9])), to=1)


def selected(m, x, shape):
    condition = m.chance.choice([m.add("Not", m.add("Less", x, np.float32(0.123))), np.array(True), np.array([False])])
    return m.add("Where", condition, x, m.chance.choice([m.add("Neg", x), m.floats()]))


def transposed(m, x, shape):
    return m.add("Transpose", x, perm=m.chance.sample(range(len(shape)), len(shape)))


def unsqueezed(m, x, shape):
    return m.with_axes("Unsqueeze", x, [m.chance.randint(-len(shape) - 1, len(shape))])


def squeezed(m, x, shape):
    return m.with_axes("Squeeze", x, [m.chance.choice([axis for axis, size in enumerate(shape) if size == 1])])


def reshaped(m, x, shape):
    kept = m.chance.randrange(len(shape) + 1)
    rest = m.chance.choice([[-1], [-1, 2], [1, -1], [-1, shape[-1]]])
    return m.add("Flatten", x, axis=kept) if m.chance.random() < 0.2 else m.add("Reshape", x, [0] * kept + rest)


def reshaped_by_sizes(m, x, shape):
    parts = [m.size(x, axis) for axis in m.chance.sample(range(len(shape)), len(shape))]
    if len(parts) > 1 and m.chance.random() < 0.5:
        parts[:2] = [m.add("Mul", *parts[:2])]
    if m.chance.random() < 0.5:
        parts[m.chance.randrange(len(parts))] = [-1]
    return m.add("Reshape", x, m.add("Concat", *parts, axis=0))


def reshaped_like_another(m, x, shape):
    """Its first size comes from another input, as the batch size often does."""
    first = m.size(m.chance.choice(["image", "rows", "flat"]), 0)
    rest = m.chance.choice([[[-1]], [m.size(x, axis) for axis in range(1, len(shape))]])
    return m.add("Reshape", x, m.add("Concat", first, *rest, axis=0))


def merged_and_split(m, x, shape):
    """Two axes become one and then two again, as around a dense layer."""
    sizes = [m.size(x, axis) for axis in range(len(shape))]
    axis = m.chance.randrange(len(shape) - 1)
    merged = [*sizes[:axis], m.add("Mul", *sizes[axis : axis + 2]), *sizes[axis + 2 :]]
    y = m.add("Reshape", x, m.add("Concat", *merged, axis=0))
    if m.chance.random() < 0.5:
        return y
    return m.add("Reshape", m.add("Softsign", y) if m.chance.random() < 0.5 else y, m.add("Concat", *sizes, axis=0))


def with_its_sizes(m, x, shape):
    """Sizes as numbers, so that a wrong one shows even if the tensor is empty."""
    other = m.chance.choice(list(INPUTS))
    sizes = m.add("Concat", m.add("Shape", x), m.add("Sub", m.size(other, 0), m.size(x, 0)), m.size(other, 1), axis=0)
    return m.add("Cast", sizes, to=1)


def there_and_back(m, x, shape):
    order = m.chance.sample(range(len(shape)), len(shape))
    y = m.add("Transpose", x, perm=order) if m.chance.random() < 0.6 else reshaped(m, x, shape)
    y = m.add("Mul", y, m.add("Tanh", with_a_constant(m, y, ()))) if m.chance.random() < 0.6 else y
    if m.chance.random() < 0.4:
        y = m.with_axes("Unsqueeze", y, [len(shape)])
        return m.add("Transpose", y, perm=[*np.argsort(order).tolist(), len(shape)])
    return m.add("Transpose", y, perm=np.argsort(order).tolist()) if m.chance.random() < 0.5 else reshaped(m, y, shape)


def sliced(m, x, shape):
    axis = m.chance.randrange(len(shape))
    size = m.size(m.chance.choice([x, "image"]), min(axis, 3))
    start = m.chance.choice([[0], [0], [1], [-1], [-3], m.add("Sub", size, [2])])
    end = m.chance.choice([[END], [2], [-1], size, m.add("Sub", size, [1]), [-END], m.add("Div", size, [2])])
    return m.add("Slice", x, start, end, [axis - m.chance.choice([0, len(shape)])], [m.chance.choice([1, 1, 1, 2, -1])])


def rolled(m, x, shape):
    axis = m.chance.randrange(len(shape))
    return m.add("Concat", m.add("Slice", x, [2], [END], [axis]), m.add("Slice", x, [0], [2], [axis]), axis=axis)


def scaled_in_floats(m, x, shape):
    size = m.add("Cast", m.size(x, len(shape) - 1), to=1)
    size = m.add(m.chance.choice(["Mul", "Div", "Add"]), size, np.float32(m.chance.choice([0.5, 1.5, 2, 3, 0.7])))
    size = m.add("Cast", m.add(m.chance.choice(["Floor", "Ceil", "Identity"]), size), to=7)
    steps = m.add("Range", np.int64(0), m.with_axes("Squeeze", size, [0]), np.int64(1))
    return m.add("Gather", x, m.add("Mod", steps, m.size(x, len(shape) - 1)), axis=-1)


def joined(m, x, shape):
    axis = m.chance.randrange(len(shape))
    return m.add(
        "Concat", *m.chance.choice([[x], [x, m.add("Neg", x)], [m.add("Concat", x, x, axis=axis), x]]), axis=axis
    )


def padded(m, x, shape):
    pads = [m.chance.choice([0, 0, 1, 2]) * (axis % len(shape) > 1) for axis in range(2 * len(shape))]
    return m.add("Pad", x, pads, np.float32(m.chance.choice([0, 0, 1])))


def expanded(m, x, shape):
    target = m.add("Concat", [2], *[m.chance.choice([m.size(x, axis), [-1]]) for axis in range(len(shape))], axis=0)
    ones = m.add("ConstantOfShape", m.add("Shape", target), value=numpy_helper.from_array(np.int64([1])))
    return m.add("Expand", x, m.add("Where", m.add("Equal", target, m.add("Mul", ones, np.int64(-1))), ones, target))


def reduced(m, x, shape):
    axes, op = [m.chance.randrange(len(shape))], m.chance.choice(["ReduceSum", "ReduceMean", "ReduceMax"])
    y = m.with_axes(op, x, axes, 13 if op == "ReduceSum" else 18, keepdims=m.chance.randrange(2))
    return m.with_axes("Unsqueeze", y, axes) if m.chance.random() < 0.5 else y


def normalized(m, x, channels):
    parameters = [m.floats(channels), m.floats(channels), m.floats(channels), np.abs(m.floats(channels))]
    return m.add("BatchNormalization", x, *parameters) if m.chance.random() < 0.6 else x


def convolved(m, x, shape):
    x = m.chance.choice([padded, with_a_constant, lambda m, x, shape: x])(m, x, shape)
    groups, window = m.chance.choice([1, shape[1]]), [m.chance.choice([1, 2, 3]) for _ in shape[2:]]
    op, bias = m.chance.choice(["Conv", "Conv", "ConvTranspose"]), [m.floats(2 * groups)] * m.chance.randrange(2)
    weight = m.floats(2 * groups, shape[1] // groups, *window) if op == "Conv" else m.floats(shape[1], 2, *window)
    y = m.add(op, x, weight, *bias, group=groups, pads=[m.chance.randrange(size) for size in window * 2])
    return normalized(m, transposed(m, y, shape) if m.chance.random() < 0.2 else y, 2 * groups)


def pooled(m, x, shape):
    window = {"kernel_shape": [m.chance.choice([2, 3])] * (len(shape) - 2)}
    window["strides"] = [m.chance.choice([1, 2, 3])] * (len(shape) - 2)
    if m.chance.random() < 0.3:
        return m.add("MaxPool", x, **window)
    return m.add("AveragePool", padded(m, x, shape), count_include_pad=m.chance.randrange(2), **window)


def multiplied(m, x, shape):
    products = [m.add("MatMul", x, m.floats(shape[-1], 3)) for _ in range(m.chance.choice([1, 1, 3]))]
    if m.chance.random() < 0.7:
        products = [m.add("Add", product, m.floats(3)) for product in products]
    return normalized(m, m.add("Max", *products), 3)


def general_product(m, x, shape):
    flip = m.chance.randrange(2)
    operands = [
        m.add("Transpose", x) if flip else x,
        m.floats(3, shape[-1]),
        m.floats(*m.chance.choice([[3], [1, 3], []])),
    ]
    return normalized(m, m.add("Gemm", *operands, transA=flip, transB=1, alpha=0.5, beta=2.0), 3)


def through_a_sequence(m, x, shape):
    if m.chance.random() < 0.5:
        sequence = m.add("SequenceInsert", m.add("SequenceConstruct", x), m.add("Neg", x))
    else:
        sizes = m.chance.choice([[], [np.int64(2)], [[1, max(shape[-1] - 1, 1)]]])
        sequence = m.add("SplitToSequence", x, *sizes, axis=-1, keepdims=m.chance.randrange(2))
    if m.chance.random() < 0.3:
        return m.add("ConcatFromSequence", sequence, axis=0, new_axis=m.chance.randrange(2))
    return m.add("SequenceAt", sequence, np.int64(m.chance.choice([0, 1, -1])))


def picked_by_the_data(m, x, shape):
    """Some elements, found twice over. The mask is of an input, so that rounding cannot change it."""
    places = [m.add("Transpose", m.add("NonZero", m.add("Greater", "flat", np.float32(-1)))) for _ in range(2)]
    return m.add("Add", *[m.add("GatherND", "flat", each) for each in places])


def branching(m, x, shape):
    size = m.size(x, m.chance.randrange(len(shape)))
    condition = m.chance.choice(["flag", m.add("Equal", size, [1]), m.add("Greater", size, [2])])

    def branch():
        return [(m.chance.choice(PATTERNS)(m, x, shape), TensorProto.FLOAT)]

    return m.add("If", condition, then_branch=m.subgraph(branch), else_branch=m.subgraph(branch))


def looping(m, x, shape):
    names = [next(m.names) for _ in range(3)]
    types = zip(names, (TensorProto.INT64, TensorProto.BOOL, TensorProto.FLOAT), ((), (), None), strict=True)

    def body():
        carried = m.chance.choice([unary, with_a_constant, joined, sliced, reshaped_by_sizes])(m, names[2], shape)
        row = m.chance.choice([unary, reshaped, transposed])(m, x, shape)
        return [(names[1], TensorProto.BOOL), (carried, TensorProto.FLOAT), (row, TensorProto.FLOAT)]

    trips = m.chance.choice([np.int64(2), m.add("Gather", m.add("Shape", "flat"), np.int64(0))])
    subgraph = m.subgraph(body, [helper.make_tensor_value_info(*each) for each in types])
    return m.chance.choice(m.add("Loop", trips, np.array(True), x, outputs=2, body=subgraph))


PATTERNS = [
    *(unary, with_a_constant, with_a_constant, with_another, clipped, cast_about, selected),
    *(transposed, unsqueezed, squeezed, reshaped, reshaped_by_sizes, there_and_back, there_and_back),
    *(reshaped_like_another, merged_and_split, merged_and_split),
    *(sliced, sliced, rolled, scaled_in_floats, joined, padded, expanded, reduced),
    *(convolved, convolved, convolved, pooled, multiplied, general_product),
    *(through_a_sequence, picked_by_the_data, branching, branching, looping),
]
