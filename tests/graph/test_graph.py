import pickle

import networkx as nx
import pytest

import workbench as wb
from workbench.graph import DType, Graph, Node


@pytest.fixture
def graph():
    b = wb.Builder()
    x = b.placeholder("x", shape=(None, 4))
    left, right = wb.op.Split(1, x, num_split=2, name="halves")
    wb.op.AddV2(left, right, name="y", after=x, device="/cpu:0")
    return b.graph()


def test_it_prints_as_a_program(graph):
    assert str(graph).splitlines() == [
        "graph(x):",
        "    x = Placeholder(dtype=float32, shape=[?, 4])",
        "    halves/split_dim = Const(dtype=int32, value=1)",
        "    halves = Split(halves/split_dim, x, num_split=2)",
        "    y = AddV2(halves, halves:1) after x on /cpu:0",
        "    return y",
    ]


def test_networkx_has_every_edge_and_is_read_only(graph):
    view = graph.to_networkx()
    assert [edge["output"] for edge in view["halves"]["y"].values()] == [0, 1]
    assert view["x"]["y"][0]["control"]
    with pytest.raises(nx.NetworkXError):
        view.add_node("z")


def test_a_loop_is_a_cycle():
    b = wb.Builder()
    wb.while_loop(lambda i: i < 3, lambda i: i + 1, b.placeholder("i", "int32", ()), lowered=True)
    assert not nx.is_directed_acyclic_graph(b.graph().to_networkx())


def test_a_misspelt_node_gets_the_nearest_name(graph):
    with pytest.raises(KeyError, match="did you mean 'halves'"):
        graph.nodes["halfes"]


def test_names_are_unique():
    with pytest.raises(wb.WorkbenchError, match="named 'a'"):
        Graph([Node("a", "NoOp"), Node("a", "NoOp")])


def test_it_pickles(graph):
    wb.infer_shapes(graph)
    assert str(pickle.loads(pickle.dumps(graph))) == str(graph)


@pytest.mark.parametrize(
    ("name", "bits"),
    [
        ("int2", 2),
        ("uint4", 4),
        ("float4_e2m1fn", 4),
        ("float6_e2m3fn", 6),
        ("bool", 8),
        ("int64", 64),
        ("float64", 64),
    ],
)
def test_the_bits_of_a_type(name, bits):
    assert DType.of(name).bits == bits
