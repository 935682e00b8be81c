"""Writing SavedModels, and reading them as people export them. TensorFlow gives the answers."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench import op
from workbench.errors import FileError

WORDS = np.array([b"cat", b"dog", b"ant"], object)
ROWS = np.float32([[1, -2, 3], [0.5, 0, -1]])
STAGES = {
    "loaded": lambda graph: graph,
    "folded": lambda graph: wb.fold_constants(graph).graph,
    "small": lambda graph: wb.optimize(wb.freeze(graph)).graph,
}


def by_tensorflow_2(tf, path, x, signature="serving_default", calls=1):
    model = tf.saved_model.load(str(path))
    serve = model.signatures[signature]
    (name,) = serve.structured_input_signature[1]
    return [next(iter(serve(**{name: tf.constant(x)}).values())).numpy() for _ in range(calls)][-1]


def by_tensorflow_1(tf, path, x):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(path)).signature_def["serving_default"]
        return session.run(signature.outputs["y"].name, {signature.inputs["x"].name: x})


def by_us(graph, x):
    (fetched,) = graph.outputs
    return wb.Session(graph).run(fetched, dict.fromkeys(graph.inputs, x))


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def exports(tf, tmp_path_factory):
    """Models from words to `y`, whose vocabulary file is gone from where it was at the export."""
    root = tmp_path_factory.mktemp("exports")
    words = root / "words.txt"
    words.write_text("ant\nbee\ncat\n")

    def vocabulary(path):
        return tf.lookup.TextFileInitializer(path, tf.string, -2, tf.int64, -1)

    model = tf.Module()
    model.ids = tf.lookup.StaticHashTable(vocabulary(str(words)), 3)
    model.nested = [{"rows": tf.Variable([1.0, 2, 3, 4])}, tf.Variable(2.0), tf.Variable([b"", b"\xff" * 200, b"a"])]
    model.mutable = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    model.dense = tf.lookup.experimental.DenseHashTable(tf.string, tf.float32, 0.0, "", "$", initial_num_buckets=8)
    model.mutable.insert(["cat"], [50.0])
    model.dense.insert(["dog"], [700.0])

    def serve(x):
        y = tf.gather(model.nested[0]["rows"] * model.nested[1], model.ids.lookup(x))
        y += tf.cast(tf.reduce_sum(tf.strings.length(model.nested[2])), tf.float32)
        return {"y": y + model.mutable.lookup(x) + model.dense.lookup(x)}

    spec = [tf.TensorSpec([None], tf.string, "x")]
    signatures = {
        "serving_default": tf.function(serve, input_signature=spec, autograph=False),
        "ids": tf.function(lambda x: {"n": model.ids.lookup(x)}, input_signature=spec, autograph=False),
    }
    tf.saved_model.save(model, str(root / "module"), signatures)
    without_saver = tf.saved_model.SaveOptions(experimental_skip_saver=True)
    tf.saved_model.save(model, str(root / "no_saver"), signatures, options=without_saver)

    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x, path = v1.placeholder(tf.string, [None]), tf.constant(str(words))
        table = v1.lookup.StaticHashTable(vocabulary(tf.identity(path)), 3)
        rows, scale = v1.Variable([1.0, 2, 3, 4], use_resource=False), v1.Variable(1.0, name="scale")
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": tf.gather(rows, table.lookup(x)) * scale})
        session.run(v1.global_variables_initializer())
        main_op = tf.group(v1.tables_initializer(), scale.assign_add(2.0))
        builder = v1.saved_model.Builder(str(root / "main_op"))
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"serving_default": signature}, assets_collection=[path], main_op=main_op
        )
        builder.save()
    words.unlink()
    return root


EXPECTED = {"module": [257, 909, 203], "no_saver": [257, 909, 203], "main_op": [9, 12, 3]}


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", EXPECTED)
def test_what_is_written_serves_in_every_loader(tf, exports, tmp_path, name, stage):
    wb.save(STAGES[stage](wb.load(exports / name)), tmp_path / "out", format="saved_model")
    assert by_tensorflow_2(tf, tmp_path / "out", WORDS).tolist() == EXPECTED[name]
    assert by_tensorflow_1(tf, tmp_path / "out", WORDS).tolist() == EXPECTED[name]
    assert by_us(wb.load(tmp_path / "out"), WORDS).tolist() == EXPECTED[name]


def test_all_signatures_and_assets_are_written_even_over_the_source(tf, exports, tmp_path):
    model = shutil.copytree(exports / "module", tmp_path / "model")
    wb.save(wb.load(model), model, format="saved_model")
    assert by_tensorflow_2(tf, model, WORDS, "ids").tolist() == [2, 3, 0]
    assert (model / "assets/words.txt").read_text() == "ant\nbee\ncat\n"
    assert os.listdir(tmp_path) == ["model"]


@pytest.mark.parametrize("name", ["module", "main_op"])
def test_a_pb_keeps_its_vocabulary_and_compares_with_its_source(tf, exports, tmp_path, name):
    source = wb.load(exports / name)
    small = STAGES["small"](source)
    wb.save(small, tmp_path / "small.pb")
    saved = wb.load(tmp_path / "small.pb")
    assert by_us(saved, WORDS).tolist() == EXPECTED[name]
    assert wb.compare(source, saved) and wb.compare(saved, source) and wb.compare(source, saved, {"x": WORDS})
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString((tmp_path / "small.pb").read_bytes()), name="")
        session.run(list(saved.context.initializers))
        assert session.run(small.outputs["y"], {small.inputs["x"]: WORDS}).tolist() == EXPECTED[name]


def test_a_pb_gets_the_vocabulary_without_freezing_or_is_refused(exports, tmp_path):
    ids = wb.optimize(wb.load(exports / "module", signature="ids")).graph
    wb.save(ids, tmp_path / "ids.pb")
    assert by_us(wb.load(tmp_path / "ids.pb"), WORDS).tolist() == [2, 3, 0]
    with pytest.raises(FileError, match=r"words\.txt"):
        wb.save(ids.with_nodes(ids.nodes.values(), assets={}), tmp_path / "lost.pb")
    assert not (tmp_path / "lost.pb").exists()


def test_a_comparison_with_a_pb_sees_a_difference(exports, tmp_path):
    source = wb.load(exports / "main_op")
    wb.save(wb.freeze(source, values={"scale": 5.0}), tmp_path / "other.pb")
    assert not wb.compare(source, wb.load(tmp_path / "other.pb"), {"x": WORDS})


def test_a_session_s_variables_are_those_after_the_init_op(exports):
    graph = wb.load(exports / "main_op")
    values = wb.Session(graph).variables()
    assert values["scale"] == 3
    assert by_us(wb.freeze(graph, values=values), WORDS).tolist() == EXPECTED["main_op"]


def test_an_init_op_runs_for_a_table_that_is_shared_by_name():
    with wb.Builder() as b:
        tables = [op.HashTableV2(key_dtype="int64", value_dtype="int64", shared_name="t") for _ in range(2)]
        op.LookupTableImportV2(tables[0], np.int64([1]), np.int64([7]), name="init")
        graph = b.graph(y=op.LookupTableFindV2(tables[1], b.placeholder("x", "int64"), np.int64(0)))
    graph = graph.with_nodes(graph.nodes.values(), initializers=("init",))
    for each in (graph, wb.optimize(graph).graph, wb.freeze(graph)):
        assert wb.Session(each).run("y", {"x": [1, 2]}).tolist() == [7, 0]


def test_keras_3_is_matched_by_its_object_graph_and_converts_to_tflite(tf, tmp_path):
    keras = tf.keras
    x = keras.Input((3,))
    model = keras.Model(x, keras.layers.Dense(2)(keras.layers.Dense(4, "tanh")(x)))
    tf.saved_model.save(model, str(tmp_path / "model"))
    graph, expected = wb.load(tmp_path / "model"), model(ROWS).numpy()
    np.testing.assert_allclose(by_us(graph, ROWS), expected, atol=1e-5)
    for stage in ("loaded", "small"):
        wb.save(STAGES[stage](graph), tmp_path / stage, format="saved_model")
        lite = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / stage)).convert()
        result = tf.lite.Interpreter(model_content=lite).get_signature_runner()(**dict.fromkeys(graph.inputs, ROWS))
        np.testing.assert_allclose(result["output_0"], expected, atol=1e-5)


def test_weights_that_match_nothing_are_a_listed_problem(tf, exports, tmp_path):
    model = shutil.copytree(exports / "no_saver", tmp_path / "model")
    tf.train.Checkpoint(unrelated=tf.Variable(1.0)).write(str(model / "variables/variables"))
    with pytest.warns(UserWarning, match="No stored weights could be matched"):
        graph = wb.load(model)
    assert "Variable_1" in graph.context.problems[0]
    with pytest.raises(FileError, match="no value for the variable"):
        wb.save(graph, tmp_path / "out", format="saved_model")


@pytest.mark.parametrize("intruder", ["notes.txt", "variables/older.index", "assets.extra/warmup"])
def test_only_a_saved_model_is_replaced(tmp_path, intruder):
    model = tmp_path / "model"
    wb.save(wb.example(), model, format="saved_model")
    (model / intruder).parent.mkdir(exist_ok=True)
    (model / intruder).write_text("mine")
    before = files_in(tmp_path)
    for target in (model, model / intruder, model / "variables", tmp_path):
        with pytest.raises(FileError, match="Choose another name"):
            wb.save(wb.example(), target, format="saved_model")
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("failing", ["write", "rename"])
def test_a_failure_leaves_the_old_folder_whole(tmp_path, monkeypatch, failing):
    wb.save(wb.example(), tmp_path / "model", format="saved_model")
    before, rename = files_in(tmp_path), Path.rename

    def fail(*_):
        raise OSError("the disk is full")

    if failing == "write":
        monkeypatch.setattr(os, "fsync", fail)
    else:
        monkeypatch.setattr(Path, "rename", lambda old, new: fail() if old.suffix == ".tmp" else rename(old, new))
    with pytest.raises(FileError, match="the disk is full"):
        wb.save(wb.extract(wb.example(), "conv1/Relu"), tmp_path / "model", format="saved_model")
    assert (files_in(tmp_path), os.listdir(tmp_path)) == (before, ["model"])


def test_an_unknown_format_names_the_known_one(tmp_path):
    with pytest.raises(ValueError, match='"saved_model"'):
        wb.save(wb.example(), tmp_path / "model", format="savedmodel")
