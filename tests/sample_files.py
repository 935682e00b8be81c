"""Fixtures of sample files. Those with variables are written by TensorFlow, once."""

import numpy as np
import pytest

from workbench.formats import load, save

TEXT = """\
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node {
  name: "w"
  op: "Const"
  attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: [2, 3] } } }
}
node { name: "y" op: "Scale" input: "x" input: "w:0" input: "^w" device: "/cpu:0" }
library {
  function {
    signature {
      name: "Scale"
      input_arg { name: "a" type: DT_FLOAT }
      input_arg { name: "b" type: DT_FLOAT }
      output_arg { name: "out" type: DT_FLOAT }
    }
    node_def { name: "m" op: "Mul" input: "a" input: "b" attr { key: "T" value { type: DT_FLOAT } } }
    ret { key: "out" value: "m:z:0" }
  }
}
versions { producer: 27 }
"""


@pytest.fixture
def text():
    return TEXT


@pytest.fixture
def saved(tmp_path_factory):
    """Gives the bytes of a graph's file."""

    def encode(graph, suffix=".pb"):
        path = tmp_path_factory.mktemp("saved") / f"graph{suffix}"
        save(graph, path)
        return path.read_bytes()

    return encode


@pytest.fixture
def binary(saved):
    return saved(load(TEXT.encode()))


@pytest.fixture(scope="session")
def saved_model(tf, tmp_path_factory):
    """A TensorFlow 2 model with two signatures, an asset, a string variable and a mutable table."""
    root = tmp_path_factory.mktemp("tf2")
    (root / "words.txt").write_text("a\nb\n")
    model = tf.Module()
    model.w = tf.Variable([[1.0, 2.0], [3.0, 4.0]], name="w")
    model.labels = tf.Variable([b"", b"cat", b"\xff" * 200], name="labels")
    model.words = tf.saved_model.Asset(str(root / "words.txt"))
    model.table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
    model.table.insert(tf.constant([7], tf.int64), [0.5])
    product = tf.function(lambda x: {"y": x @ model.w}).get_concrete_function(tf.TensorSpec([None, 2], name="x"))
    find = tf.function(lambda key: {"found": model.table.lookup(key)})
    signatures = {"product": product, "find": find.get_concrete_function(tf.TensorSpec([], tf.int64))}
    tf.saved_model.save(model, str(root / "model"), signatures)
    return root / "model"


@pytest.fixture(scope="session")
def training_run(tf, tmp_path_factory):
    """A TensorFlow 1 folder with a sharded checkpoint in each format, and the values that TensorFlow has."""
    v1, root = tf.compat.v1, tmp_path_factory.mktemp("tf1")
    with tf.Graph().as_default() as graph:
        v1.set_random_seed(0)
        v1.get_variable("rows", [200, 3], partitioner=v1.fixed_size_partitioner(3))
        columns = v1.fixed_size_partitioner(2, axis=1)
        v1.get_variable("columns", [2, 5], partitioner=columns, use_resource=False)
        with tf.device("/cpu:1"):
            step = v1.Variable(np.int64(41), name="step", use_resource=False)
            v1.Variable([b"a", b"bc"], name="names", use_resource=False)
        stored = {variable.op.name: variable for variable in v1.global_variables()}
        renamed = [variable for variable in stored.values() if variable is not step]
        keys = {variable.op.name: variable for variable in renamed if "part_" not in variable.name}
        keys |= {name: [v for v in renamed if v.name.startswith(name)] for name in ("rows", "columns")}
        with v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
            session.run(v1.global_variables_initializer())
            (root / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
            for folder, version in (("new", 2), ("old", 1)):
                saver = v1.train.Saver(keys | {"other_key": step}, sharded=True, write_version=version)
                (root / folder).mkdir()
                saver.save(session, str(root / folder / "model"), global_step=5)
            return root, session.run(stored)
