"""Graphs for the tests of the views. The kernel of the JupyterLab tests builds them too."""

import numpy as np

import workbench as wb
from tests.feeds.models import proto

HOSTILE = [
    "<script>window.hacked=1</script>",
    '"]; a -> b [label="',
    "a\\nb & {c|d}",
    "модель",
    "<img src=x onerror=f()>",
]


def hostile(names=HOSTILE):
    b = wb.Builder()
    b.placeholder("x", shape=[2])
    graph = b.graph()
    negations = [wb.Node(name, "Neg", ("x:0",), attrs={"T": graph.nodes["x"].attrs["dtype"]}) for name in names]
    return graph.with_nodes([*graph.nodes.values(), *negations])


def looping(lowered=False):
    """Doubles x three times, and then takes one of two branches."""
    b = wb.Builder()
    x = b.placeholder("x", shape=[None, 2])
    _, doubled = wb.while_loop(lambda i, v: i < 3, lambda i, v: (i + 1, v * 2.0), 0, x, name="loop", lowered=lowered)
    is_large = wb.op.Sum(doubled, [0, 1], name="total") > 0.0
    y = wb.cond(
        is_large, lambda v: wb.op.Sqrt(v, name="root"), lambda v: wb.op.Neg(v, name="minus"), doubled, lowered=lowered
    )
    return b.graph(y=y)


def going_wrong():
    """`inner/log` makes a NaN of a negative x, and `inner/pick` fails for an index past the end."""
    b = wb.Builder()
    x, index = b.placeholder("x", shape=[3]), b.placeholder("index", "int32", [])
    with b.scope("inner"):
        logarithm = wb.op.Log(x - 1.0, name="log")
        picked = wb.op.GatherV2(logarithm * 2.0, index, 0, name="pick")
    return b.graph(y=wb.op.Identity(picked, name="out"))


def layers(names, width=4):
    """A chain of dense layers, each in a scope of its own."""
    b, random = wb.Builder(), np.random.default_rng(0)
    x = b.placeholder("x", shape=[None, width])
    for name in names:
        with b.scope(name):
            weights = b.constant(random.normal(size=(width, width)).astype(np.float32), name="kernel")
            x = wb.op.Tanh(x @ weights + 1.0, name="act")
    return b.graph(y=x)


def chain(length):
    """No scopes, and no two neighbouring stretches alike."""
    b, random = wb.Builder(), np.random.default_rng(0)
    x = b.placeholder("x", shape=[2])
    for position, op in enumerate(random.choice(["Neg", "Abs", "Tanh", "Sin"], length)):
        x = b.add(str(op), x, name=f"n{position}")
    return b.graph(y=x)


def training():
    """A classifier with its loss, accuracy, gradients, updates and summary, and no signature."""
    b = wb.Builder()
    labels, rate = b.placeholder("labels", shape=[None, 3]), b.placeholder("rate", shape=[])
    features = b.placeholder("features", shape=[None, 4])
    weights = b.add("VariableV2", name="w", dtype="float32", shape=[4, 3])
    wb.op.Assign(weights, np.zeros((4, 3), np.float32), name="w/Assign")
    scores = wb.op.Softmax(features @ wb.op.Identity(weights, name="w/read"), name="head/Softmax")
    loss = wb.op.Mean(wb.op.Square(scores - labels), [0, 1], name="loss")
    wb.op.Equal(wb.op.ArgMax(scores, 1, name="accuracy/guess"), wb.op.ArgMax(labels, 1), name="accuracy/correct")
    wb.op.ScalarSummary("loss", loss, name="loss_summary")
    with b.scope("gradients"):
        slope = wb.op.MatMul(features, scores - labels, transpose_a=True)
        for _ in range(20):
            wb.op.Identity(slope, name="unused")
    wb.op.ApplyGradientDescent(weights, rate, slope, name="update")
    return b.graph()


def slicing():
    """`flat` has 6 * min((rows + 1) // 2, 5) elements."""
    b = wb.Builder()
    return b.graph(y=wb.op.Reshape(b.placeholder("x", shape=[None, 6])[::2][:5], [-1], name="flat"))


def broadcasting():
    """`sum` has as many elements as whichever of its inputs has not just one."""
    b = wb.Builder()
    return b.graph(y=wb.op.AddV2(b.placeholder("a", shape=[None]), b.placeholder("b", shape=[None]), name="sum"))


def summing(lowered=False):
    """Adds up the squares of x's elements, one in each iteration."""
    b = wb.Builder()
    x = b.placeholder("x", shape=[None])

    def body(i, total, x):
        square = wb.op.Square(wb.op.GatherV2(x, i, 0, name="element"), name="square")
        return i + 1, wb.op.AddV2(total, square, name="sum"), x

    _, total, _ = wb.while_loop(lambda i, total, x: i < wb.op.Size(x), body, 0, 0.0, x, name="loop", lowered=lowered)
    return b.graph(y=total)


def endless():
    b = wb.Builder()
    (count,) = wb.while_loop(lambda i: i >= 0.0, lambda i: (i + 1.0,), b.placeholder("x", shape=[]))
    return b.graph(y=count)


def with_variables(folder):
    """A SavedModel as TensorFlow 2 has it: one call, which is handed the variables of a dense layer and its scale."""

    @wb.function(name="__inference_serve_17")
    def serve(x, kernel, scale):
        weights = wb.op.ReadVariableOp(kernel, dtype="float32", name="dense/kernel")
        hidden = wb.op.Relu(wb.op.MatMul(x, weights, name="dense/MatMul"), name="dense/Relu")
        return wb.op.Mul(
            hidden, wb.op.Exp(wb.op.ReadVariableOp(scale, dtype="float32"), name="head/exp"), name="head/mul"
        )

    values = {"kernel": np.arange(12, dtype="f").reshape(3, 4) - 5, "scale": np.float32([0, 1, 2, 3])}
    with wb.Builder() as b:
        handles = [wb.op.VarHandleOp(dtype="float32", shape=v.shape, name=k, shared_name=k) for k, v in values.items()]
        graph = b.graph(scores=serve(b.placeholder("x", shape=[None, 3]), *handles, name="call"))
    wb.save(graph.with_nodes(graph.nodes.values(), variables=values), folder, format="saved_model")
    return wb.load(folder)


def spectral():
    """The multiply-adds of `front/spectrum` have no count."""
    b = wb.Builder()
    x = b.placeholder("x", shape=[4, 4])
    with b.scope("front"):
        y = wb.op.RFFT(wb.op.MatMul(x, x, name="product"), [4], name="spectrum")
    return b.graph(y=y)


def with_a_skip():
    """The height of x must be a multiple of 8."""
    b = wb.Builder()
    x = b.placeholder("x", shape=(None, None, 1, 1))
    small = wb.op.MaxPool(x, ksize=[1, 8, 1, 1], strides=[1, 8, 1, 1], padding="VALID")
    return b.graph(y=wb.op.ConcatV2([x, wb.op.Tile(small, [1, 8, 1, 1])], 3, name="skip"))


def parting():
    """The classifier in its two formats, of which the first has another activation."""
    changed = wb.replace(wb.example(), "conv2/Relu", wb.op.Elu)
    return wb.compare(changed, wb.example("digits.onnx"), wb.example_feeds())


def two_rates(lowered=False):
    """At a rate of 16000 it takes rows of 6, and at any other rows of 3."""
    b = wb.Builder()
    x = b.placeholder("x", shape=[None, None])
    rate = b.placeholder("rate", "int32", [])

    def product(depth, name):
        return lambda v: wb.op.MatMul(v, np.ones((depth, 2), "f"), name=name)

    is_high = wb.op.Equal(rate, 16000, name="is_high")
    return b.graph(y=wb.cond(is_high, product(6, "wide"), product(3, "narrow"), x, name="choice", lowered=lowered))


def folding_inside():
    """A loop whose body has `root`, a constant to fold, and a branch with `cube`, another."""
    b = wb.Builder()

    def body(i, v):
        v = wb.op.Mul(v, wb.op.Sqrt(4.0, name="root"), name="scaled")
        return i + 1, wb.cond(i < 1, lambda w: w + wb.op.Pow(2.0, 3.0, name="cube"), lambda w: -w, v, name="choice")

    _, y = wb.while_loop(lambda i, v: i < 3, body, 0, b.placeholder("x", shape=[2]), name="loop")
    return b.graph(y=y)


def with_a_rare_product(lowered=False):
    """A loop of 300 turns, too long to be traced whole. `rare` runs only in turn 150."""
    b = wb.Builder()

    def body(i, v):
        for _ in range(60):
            v = -v
        is_due = wb.op.Equal(i, 150)
        return i + 1, wb.cond(is_due, lambda w: wb.op.MatMul(w, w, name="rare"), lambda w: -w, v, lowered=lowered)

    _, y = wb.while_loop(lambda i, v: i < 300, body, 0, b.placeholder("x", shape=[2, 2]), name="loop", lowered=lowered)
    return b.graph(y=y)


def onnx_graph(nodes, inputs, outputs, weights=None):
    """`inputs` and `outputs` have the type and the shape of each, by name."""
    from onnx import helper, numpy_helper

    def declared(ends):
        types = {name: helper.np_dtype_to_tensor_dtype(np.dtype(dtype)) for name, (dtype, _) in ends.items()}
        return [helper.make_tensor_value_info(name, types[name], shape) for name, (_, shape) in ends.items()]

    initializers = [numpy_helper.from_array(value, name) for name, value in (weights or {}).items()]
    return helper.make_graph(nodes, "graph", declared(inputs), declared(outputs), initializers)


def onnx_model(*parts):
    from onnx import helper

    return wb.load(helper.make_model(onnx_graph(*parts), opset_imports=[helper.make_opsetid("", 17)], ir_version=10))


def scanning():
    """An ONNX Loop of `turns` iterations, which doubles x and stacks up each result."""
    from onnx.helper import make_node

    nodes = [
        make_node("Identity", ["going"], ["still_going"]),
        make_node("Add", ["v", "v"], ["doubled"], "double"),
        make_node("Identity", ["doubled"], ["row"]),
    ]
    vector = "f", [2]
    inputs = {"i": ("int64", []), "going": ("bool", []), "v": vector}
    body = onnx_graph(nodes, inputs, {"still_going": ("bool", []), "doubled": vector, "row": vector})
    loop = make_node("Loop", ["turns", "", "x"], ["last", "rows"], "loop", body=body)
    return onnx_model([loop], {"turns": ("int64", []), "x": vector}, {"last": vector, "rows": ("f", [None, 2])})


def embedding():
    """Like a BERT, it has inputs of [batch, length], and a table for 512 positions."""
    from onnx.helper import make_node

    nodes = [
        make_node("Shape", ["tokens"], ["length"], start=1),
        make_node("Slice", ["table", "zero", "length"], ["positions"]),
        make_node("Add", ["tokens", "positions"], ["placed"], "place"),
        make_node("Mul", ["placed", "mask"], ["masked"], "masking"),
        make_node("MatMul", ["masked", "positions"], ["y"], "product"),
    ]
    rows = "f", ["batch", "length"]
    weights = {"table": np.arange(512, dtype="f"), "zero": np.int64([0])}
    return onnx_model(nodes, {"tokens": rows, "mask": rows}, {"y": ("f", ["batch"])}, weights)


def with_a_namespace():
    """As PyTorch's exporter does, it has a node's scope in the node's metadata, and not in its name."""
    from onnx.helper import make_node

    mean = make_node("ReduceMean", ["x"], ["y"], "node_mean")
    mean.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'pooler', 'mean']")
    mean.metadata_props.add(key="namespace", value=": Model/pooler: torch.nn.AdaptiveAvgPool2d/mean: aten.mean.dim")
    return onnx_model([mean], {"x": ("f", [2])}, {"y": ("f", [1])})


def feature_maps():
    """`maps` has 40 channels of 6 x 12. Each is its input times a power of two."""
    b = wb.Builder()
    filters = np.zeros((3, 3, 1, 40), "f")
    filters[1, 1, 0] = 2.0 ** np.arange(40)
    x = b.placeholder("x", shape=[None, 6, 12, 1])
    return b.graph(y=wb.op.Conv2D(x, filters, strides=[1, 1, 1, 1], padding="SAME", name="maps"))


def converted(activation="Relu"):
    """What `with_variables` computes, in ONNX."""
    from onnx import TensorProto, helper, numpy_helper

    values = {"kernel": np.arange(12, dtype="f").reshape(3, 4) - 5, "scale": np.exp(np.float32([0, 1, 2, 3]))}
    nodes = [
        helper.make_node("MatMul", ["x", "kernel"], ["h"], "product"),
        helper.make_node(activation, ["h"], ["a"], "activation"),
        helper.make_node("Mul", ["a", "scale"], ["scores"], "scaling"),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["n", 4])
    weights = [numpy_helper.from_array(value, name) for name, value in values.items()]
    graph = helper.make_graph(nodes, "converted", [x], [scores], weights)
    return wb.load(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]))


def clipping():
    """The sensitivity of two layers, of which the first clips and has markup for a name."""

    def rounded(name):
        return f"{name}q = QuantizeLinear({name}, s, z) {name}d = DequantizeLinear({name}q, s, z)"

    def graph(nodes):
        made = proto(f"g (float[256] x) => (float[256] bd) {{ {nodes} }}", s=np.float32(0.01), z=np.int8(0))
        for node in made.graph.node:
            node.name = {"Neg": "<b>&", "Tanh": "fine"}.get(node.op_type, "")
        return wb.load(made)

    small = graph(f"a = Neg(x) {rounded('a')} b = Tanh(ad) {rounded('b')}")
    return wb.sensitivity(graph("a = Neg(x) bd = Tanh(a)"), small, {"x": np.linspace(-2, 2, 256, dtype=np.float32)})
