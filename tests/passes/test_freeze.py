import numpy as np
import pytest

import workbench as wb
from workbench import op


def test_a_saved_model_freezes_to_a_graph_that_tensorflow_runs(tf, tmp_path):
    module = tf.Module()
    module.table, module.scale = tf.Variable(np.arange(12.0, dtype="f").reshape(4, 3)), tf.Variable(0.5)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32, "ids")], autograph=False)
    def serve(ids):
        def step(i, total):
            return i + 1, total * module.scale + tf.gather(module.table, ids)

        total = tf.while_loop(lambda i, _: i < 3, step, (0, tf.gather(module.table, ids)))[1]
        return {"y": tf.cond(tf.size(ids) > 1, lambda: total + module.scale, lambda: total)}

    tf.saved_model.save(module, str(tmp_path / "model"), serve)
    graph, expected = wb.load(tmp_path / "model"), serve(tf.constant([3, 1]))["y"].numpy()
    with pytest.raises(wb.WorkbenchError, match="freeze"):
        wb.save(graph, tmp_path / "frozen.pb")
    for frozen in (wb.freeze(graph), wb.optimize(wb.freeze(graph)).graph):
        np.testing.assert_allclose(wb.Session(frozen).run("y", {"ids": [3, 1]}), expected)
        wb.save(frozen, tmp_path / "frozen.pb")
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString((tmp_path / "frozen.pb").read_bytes()), name="")
            np.testing.assert_allclose(session.run(frozen.outputs["y"], {frozen.inputs["ids"]: [3, 1]}), expected)


def test_values_can_come_from_a_session_and_a_write_is_refused(b, work):
    v = op.VariableV2(shape=(), dtype="float32", name="v")
    op.Assign(v, 3.0, name="init")
    graph = b.graph(y=op.Identity(v) * b.placeholder("x"), count=op.AssignAdd(v, 1.0))
    with pytest.raises(ValueError, match="no value for the variable 'v'"):
        wb.freeze(graph, "y")
    session = wb.Session(graph)
    session.run([], targets="init")
    frozen = wb.freeze(graph, "y", values=session.variables())
    assert (work(frozen), wb.Session(frozen).run("y", {"x": 2.0})) == (["Mul"], 6)
    with pytest.raises(ValueError, match="AssignAdd node 'AssignAdd' changes a variable"):
        wb.freeze(graph, "count", values=session.variables())


def test_given_values_are_checked_and_copied(b):
    graph = b.graph(y=op.ReadVariableOp(op.VarHandleOp(dtype="float32", shape=(2,), name="bias"), dtype="float32"))
    value = np.ones(2, np.float32)
    frozen = wb.freeze(graph, values={"bias": value})
    value[:] = 0
    assert wb.Session(frozen).run("y").tolist() == [1, 1]
    with pytest.raises(KeyError, match="no node 'bais'"):
        wb.freeze(graph, values={"bias": value, "bais": value})
    with pytest.raises(ValueError, match=r"has the shape \[2\], but its value \[3\]"):
        wb.freeze(graph, values={"bias": [1, 2, 3]})
