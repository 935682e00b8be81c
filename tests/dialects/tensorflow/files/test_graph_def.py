import dataclasses
import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from workbench.errors import ArgumentError, FileError, GraphError
from workbench.formats import load, save
from workbench.formats.wire import delimited
from workbench.graph import AttrRef, Context, DType, FunctionRef, Graph, Node, Opaque, Shape
from workbench.graph.attributes import attr_key

FLOAT = DType.of("float32")


def test_names_follow_the_model(text):
    graph = load(text.encode())
    y = graph.nodes["y"]
    assert (y.inputs, y.control_inputs, y.device, y.attrs) == (("x:0", "w:0"), ("w",), "/cpu:0", {})
    assert graph.functions["Scale"].nodes["m"].inputs == ("a", "b")
    assert graph.functions["Scale"].returns == {"out": "m:z:0"}
    assert graph.context.producer == 27


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
def test_every_kind_of_attribute_survives(suffix, saved):
    singles = [0, -(2**63), 0.0, 1.5, False, "", "\udcffé", FLOAT, Shape(None), Shape(()), Shape((None, 0))]
    singles += [np.arange(3), FunctionRef("f", {"T": FLOAT, "g": FunctionRef("g", {"n": AttrRef("N")})})]
    values = [*singles, *((value, value) for value in singles), (), AttrRef("T"), Opaque(b"")]
    attrs = {f"a{index}": value for index, value in enumerate(values)}
    again = load(saved(Graph([Node("n", "Mystery", attrs=attrs)]), suffix))
    assert attr_key(again.nodes["n"].attrs) == attr_key(attrs)


def test_unknown_fields_survive_at_every_level(saved):
    def attr(name, value):
        return delimited(5, delimited(1, name) + delimited(2, value))

    marks = [delimited(90 + index, b"mark") for index in range(7)]
    node = delimited(1, b"n") + delimited(2, b"Op") + attr(b"a", marks[0]) + attr(b"b", b"\x18\x05" + marks[1])
    function = delimited(1, delimited(1, b"f") + marks[2]) + marks[3]
    data = delimited(1, node + marks[4]) + delimited(2, delimited(1, function) + marks[5]) + marks[6]
    graph = pickle.loads(pickle.dumps(load(data)))
    assert graph.nodes["n"].attrs["b"] == 5
    assert [saved(graph).count(mark) for mark in marks] == [1] * 7
    changed = graph.with_nodes([graph.nodes["n"]._replace(attrs={"b": 6})])
    assert load(saved(changed)).nodes["n"].attrs == {"b": 6}
    with pytest.warns(UserWarning, match="Save as .pb"):
        saved(graph, ".pbtxt")


def test_nodes_of_every_size_keep_their_order_and_share_attributes(saved):
    sizes = [*range(300), 16300, 16384, 70000] * 2
    nodes = [Node(f"n{i}", "NoOp", attrs={"n": 1}, device="d" * size) for i, size in enumerate(sizes)]
    again = list(load(saved(Graph(nodes))).nodes.values())
    assert [(node.name, node.device) for node in again] == [(node.name, node.device) for node in nodes]
    assert len({id(node.attrs) for node in again}) == 1


def test_loading_holds_one_copy_of_the_weights(tmp_path):
    weight = np.arange(1 << 20, dtype=np.float32)
    save(Graph([Node("w", "Const", attrs={"dtype": FLOAT, "value": weight})]), tmp_path / "g.pb")
    load(tmp_path / "g.pb")
    tracemalloc.start()
    load(tmp_path / "g.pb")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert weight.nbytes < peak < 1.2 * weight.nbytes


def test_an_empty_graph_survives(saved):
    assert not load(saved(Graph([], Context(producer=0)))).nodes


@pytest.mark.parametrize(
    ("addition", "words"),
    [
        ('node { name: "w" op: "NoOp" }', "duplicate name 'w'"),
        ('node { name: "z" op: "Neg" input: "ghost" }', "ghost"),
        ('node { name: "z" op: "Neg" input: "z" }', "cycle"),
        ('node { name: "z" }', "no op"),
    ],
)
def test_a_malformed_graph_opens_only_on_request(text, addition, words):
    with pytest.raises(GraphError, match=f"{words}.*strict=False"):
        load((text + addition).encode())
    graph = load((text + addition).encode(), strict=False)
    assert len(graph.nodes) == 4
    assert words in graph.context.problems[0]


def test_a_failed_save_leaves_the_old_file(tmp_path, binary, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "g.pb").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FileError, match=r"g\.pb: No space"):
        save(load(binary), tmp_path / "g.pb")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("g.pb", b"old")]


def test_save_explains_what_it_refuses(tmp_path, binary):
    graph = load(binary)
    with pytest.raises(FileError, match="pbtxt"):
        save(graph, tmp_path / "g.onnx")
    with pytest.raises(FileError, match="does not exist"):
        save(graph, tmp_path / "no" / "g.pb")
    with pytest.raises(ArgumentError, match="Graph and then a path"):
        save("g.pb", graph)
    with pytest.raises(FileError, match="node 'n', attribute 'a'"):
        save(Graph([Node("n", "NoOp", attrs={"a": {1}})]), tmp_path / "g.pb")
    with pytest.raises(FileError, match=r"wb\.freeze"):
        save(graph.with_nodes(graph.nodes.values(), variables={"w": np.ones(2)}), tmp_path / "g.pb")
    assert not list(tmp_path.iterdir())


def test_tensorflow_runs_a_graph_made_in_memory(tf, binary, saved):
    loaded = load(binary)
    x, w, y = loaded.nodes.values()
    placed = w._replace(attrs={**w.attrs, "_class": ("loc:@gone",)})
    functions = {"Scale": dataclasses.replace(loaded.functions["Scale"], extra=b"")}
    data = saved(Graph([x, placed, y], Context(functions)))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(data), name="")
        assert session.run("y:0", {"x:0": 2}).tolist() == [4, 6]


def test_a_round_trip_changes_nothing_that_tensorflow_sees(tf, saved):
    from google.protobuf import text_format

    @tf.function
    def loop(x):
        items = tf.TensorArray(tf.float32, 3)
        for i in tf.range(3):
            items = items.write(i, x if i > 1 else -x)
        return items.stack()

    original = loop.get_concrete_function(tf.TensorSpec([None])).graph.as_graph_def(add_shapes=True)
    assert type(original).FromString(saved(load(original))) == original
    assert text_format.Parse(saved(load(str(original).encode()), ".pbtxt"), type(original)()) == original


def test_a_small_graph_needs_no_heavy_import(tmp_path, binary):
    (tmp_path / "g.pb").write_bytes(binary)
    script = "import sys; from workbench.formats import load; load('g.pb'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"tensorflow", "networkx", "ml_dtypes", "tarfile", "google_crc32c"} & set(done.stdout.split())
