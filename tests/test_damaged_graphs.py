"""Whatever is done to a graph, each step from opening it to running it gives a result or a WorkbenchError."""

import contextlib
import dataclasses
import random

import numpy as np
import pytest

import workbench as wb
from tests.random_graphs import random_feeds, random_graph
from workbench.graph import DType, FunctionRef, Shape

ODD_VALUES = [-1, 0, 7, 2**40, 0.5, "", "SAME", True, (), (1, 2), DType.of("int8"), Shape(None), FunctionRef("ghost")]
ODD_VALUES += [np.array([-5, 2**31 - 1], np.int32), np.array(b"text", object), np.float32([[np.nan]])]
OPS = ["Const", "Switch", "Merge", "Enter", "Exit", "NextIteration", "Reshape", "IdentityN", "While", "NoOp", "Mystery"]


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


@pytest.mark.parametrize("seed", range(80))
def test_only_our_own_errors_come_out(seed, tmp_path):
    data, outputs, feeds = damaged_file(seed, tmp_path / "damaged.pb")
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
        lambda: wb.save(wb.fold_constants(graph, outputs).graph, tmp_path / "folded.pb"),
        lambda: wb.save(wb.optimize(graph, outputs).graph, tmp_path / "optimized.pb"),
        lambda: wb.freeze(graph, outputs),
        lambda: wb.Session(graph).callable(outputs, list(feeds)),
    ]
    if not any(node.op in ("Enter", "StatelessWhile") for node in graph.nodes.values()):  # a damaged loop may not end
        steps += [lambda: wb.Session(graph).run(outputs, feeds), lambda: wb.Session(graph).trace(outputs, feeds)]
        steps += [lambda: wb.Session(graph, False, "dataflow").run(outputs, feeds)]
    for step in steps:
        with contextlib.suppress(wb.WorkbenchError):
            step()
