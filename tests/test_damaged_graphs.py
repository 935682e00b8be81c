"""Whatever is done to a graph, each step from opening it to running it gives a result or a WorkbenchError."""

import contextlib
import dataclasses
import os
import random

import numpy as np
import onnx
import pytest

import workbench as wb
from tests.dialects.onnx.oracle import parsed
from tests.random_graphs import random_feeds, random_graph
from workbench.formats.examples import FOLDER
from workbench.graph import DType, FunctionRef, Shape

ODD_VALUES = [-1, 0, 7, 2**40, 0.5, "", "SAME", True, (), (1, 2), DType.of("int8"), Shape(None), FunctionRef("ghost")]
ODD_VALUES += [np.array([-5, 2**31 - 1], np.int32), np.array(b"text", object), np.float32([[np.nan]])]
OPS = ["Const", "Switch", "Merge", "Enter", "Exit", "NextIteration", "Reshape", "IdentityN", "While", "NoOp", "Mystery"]

NESTED_ONNX = """g (float[n, 2] x, bool flag) => (float[n, 2] y, float[2] sums) <float[2] zero = {0, 0}> {
    a = l.Scaled<by = 2.0>(x)
    y = If(flag) <then_branch = t () => (float[n, 2] r) { r = Sqrt(a) },
        else_branch = e () => (float[n, 2] r) { s = SequenceConstruct(a) r = ConcatFromSequence<axis = 0>(s) }>
    sums = Scan(zero, y) <num_scan_inputs = 1,
        body = b (float[2] t, float[2] row) => (float[2] u) { u = Add(t, row) }> }
    <domain: "l", opset_import: ["": 17]> Scaled <by> (p) => (q) {
        c = Constant<value_float: float = @by>() q = Mul(p, c) }"""


def damaged(nodes, chance):
    nodes = dict(nodes)
    node, other = (chance.choice(list(nodes.values())) for _ in range(2))
    attr = chance.choice([*node.attrs, "T"])
    inputs = [*node.inputs]
    inputs[(at := chance.randrange(len(inputs) + 1)) : at + 1] = chance.choice(
        [[], [f"{other.name}:0"], [f"{other.name}:1"]]
    )
    changes = [
        {"op": chance.choice([*OPS, other.op])},
        {"inputs": tuple(inputs)},
        {"control_inputs": (other.name,)},
        {"attrs": {**node.attrs, attr: chance.choice(ODD_VALUES)}},
        {"attrs": {name: value for name, value in node.attrs.items() if name != attr}},
    ]
    nodes[node.name] = node._replace(**chance.choice(changes))
    return nodes


def damaged_file(seed, path):
    chance = random.Random(seed)
    graph, feeds = (random_graph(seed % 7)[0], random_feeds(0)[0]) if seed % 3 else (wb.example(), wb.example_feeds())
    outputs = list(graph.outputs)
    if graph.functions and chance.random() < 0.3:
        function = chance.choice(list(graph.functions.values()))
        function = dataclasses.replace(function, nodes=damaged(function.nodes, chance))
        graph = graph.with_nodes(graph.nodes.values(), functions={**graph.functions, function.name: function})
    else:
        graph = graph.with_nodes(damaged(graph.nodes, chance).values())
    wb.save(graph, path)
    data = bytearray(path.read_bytes())
    if chance.random() < 0.2:
        data[chance.randrange(len(data))] = chance.randrange(256)
    return bytes(data), outputs, feeds


def damaged_onnx_file(seed, path):
    """A sample model in which one message has another name, number or input, or in which a byte is changed."""
    chance = random.Random(seed)
    if seed % 2:
        model, feeds = onnx.load(FOLDER / "digits.onnx"), wb.example_feeds("digits.onnx")
    else:
        model, feeds = parsed(NESTED_ONNX, domains=', "l": 1'), {"x": np.float32([[1, 2], [3, 4]]), "flag": True}
    outputs, messages = [value.name for value in model.graph.output], list(all_messages(model))
    words = [text for m in messages if isinstance(m, onnx.NodeProto) for text in (m.op_type, *m.input, *m.output)]
    message = chance.choice([message for message in messages if message.ListFields()])
    field, value = chance.choice(message.ListFields())
    odd = {field.TYPE_STRING: ["", "x:0", *words], field.TYPE_INT64: [-1, 0, 3, 2**40], field.TYPE_INT32: [0, 7, 8, 99]}
    if field.type not in odd or chance.random() < 0.2:
        message.ClearField(field.name)
    elif field.is_repeated:
        value[chance.randrange(len(value))] = chance.choice(odd[field.type])
    else:
        setattr(message, field.name, chance.choice(odd[field.type]))
    data = bytearray(model.SerializeToString())
    if chance.random() < 0.2:
        data[chance.randrange(min(len(data), 2000))] = chance.randrange(256)
    return bytes(data), outputs, feeds


def all_messages(message):
    yield message
    for field, value in message.ListFields():
        for inner in (value if field.is_repeated else [value]) if field.message_type else ():
            yield from all_messages(inner)


@pytest.mark.filterwarnings("ignore:The (rank|type) of")
@pytest.mark.parametrize(("damage", "suffix"), [(damaged_file, ".pb"), (damaged_onnx_file, ".onnx")])
@pytest.mark.parametrize("seed", range(int(os.environ.get("WORKBENCH_DAMAGES", "80"))))
def test_only_our_own_errors_come_out(seed, damage, suffix, tmp_path):
    data, outputs, feeds = damage(seed, tmp_path / f"damaged{suffix}")
    try:
        graph = wb.load(data, strict=False)
    except wb.WorkbenchError as error:
        assert str(error)
        return
    shapes = wb.infer_shapes(graph)
    assert all(error.node in graph.nodes for error in shapes.errors)
    assert all(str(shapes.why(tensor)) for tensor in list(shapes)[::5])
    steps = [
        lambda: wb.evaluate_constant(graph, outputs[0], shapes=shapes),
        lambda: wb.draw(graph).svg if seed % 10 == 0 else str(graph),
        lambda: wb.save(wb.fold_constants(graph, outputs).graph, tmp_path / f"folded{suffix}"),
        lambda: wb.save(wb.optimize(graph, outputs).graph, tmp_path / f"optimized{suffix}"),
        lambda: wb.save(graph, tmp_path / f"again{suffix}"),
        lambda: wb.freeze(graph, outputs),
        lambda: wb.Session(graph).callable(outputs, list(feeds)),
    ]
    if not any(node.op in ("Enter", "StatelessWhile") for node in graph.nodes.values()):  # a damaged loop may not end
        steps += [lambda: wb.Session(graph).run(outputs, feeds), lambda: wb.Session(graph).trace(outputs, feeds)]
        steps += [lambda: wb.Session(graph, False, "dataflow").run(outputs, feeds)]
    for step in steps:
        with contextlib.suppress(wb.WorkbenchError):
            step()
