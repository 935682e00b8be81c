import pickle
import shutil

import numpy as np
import pytest

from workbench.dialects.tensorflow.files.table import unsnap
from workbench.errors import ArgumentError, FileError, UnknownNameError
from workbench.formats import load

DATA = "variables/variables.data-00000-of-00001"


def values(graph):
    return {name: value.tolist() for name, value in graph.context.variables.items()}


def listed(expected):
    return {name: np.asarray(value).tolist() for name, value in expected.items()}


@pytest.fixture
def copy(saved_model, tmp_path):
    return shutil.copytree(saved_model, tmp_path / "exports" / "10")


def test_a_saved_model_comes_with_all_its_parts(saved_model):
    graph = pickle.loads(pickle.dumps(load(saved_model, signature="product", tags="serve")))
    context = graph.context
    assert values(graph) == {"w": [[1, 2], [3, 4]], "labels": [b"", b"cat", b"\xff" * 200]}
    assert (list(graph.inputs), list(graph.outputs)) == (["x"], ["y"])
    assert list(context.signatures) == ["find", "product"]
    assert [context.assets[name] for name in context.asset_feeds.values()] == [b"a\nb\n"]
    assert context.declared_ops["MatMul"].defaults["transpose_a"] is False
    table, init = (graph.nodes[name] for name in context.initializers)
    assert [graph.nodes[name].attrs["value"].tolist() for name in table.sources()[1:]] == [[7], [0.5]]
    assert init.op == "NoOp"


def test_choices_are_listed(saved_model):
    with pytest.raises(ArgumentError, match="'find', 'product'"):
        load(saved_model)
    with pytest.raises(UnknownNameError, match="did you mean 'product'"):
        load(saved_model, signature="prodct")
    with pytest.raises(UnknownNameError, match=r"tags=\['serve'\]"):
        load(saved_model, tags=["train"])


def test_a_saved_model_as_people_have_it(copy, tmp_path):
    (copy.parent / "9").mkdir()
    (copy.parent / "9" / "saved_model.pb").write_bytes(b"an older version")
    archives = [shutil.make_archive(str(tmp_path / "m"), kind, copy.parent) for kind in ("zip", "gztar")]
    for source in (copy / "saved_model.pb", copy.parent, copy / "variables/variables.index", *archives):
        graph = load(source, signature="product")
        assert values(graph)["w"] == [[1, 2], [3, 4]]
        assert graph.context.assets


def test_a_saved_model_in_text(tf, copy):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    (copy / "saved_model.pbtxt").write_text(str(SavedModel.FromString((copy / "saved_model.pb").read_bytes())))
    (copy / "saved_model.pb").unlink()
    graph = load(copy, signature="product")
    assert values(graph)["w"] == [[1, 2], [3, 4]]
    assert graph.context.assets


@pytest.mark.parametrize("as_text", [False, True])
def test_a_tensorflow_1_model_with_two_graphs(tf, tmp_path, as_text):
    v1 = tf.compat.v1
    (tmp_path / "words.txt").write_text("a\n")
    builder = v1.saved_model.Builder(str(tmp_path / "model"))
    with tf.Graph().as_default(), v1.Session() as session:
        session.run(v1.Variable(3.0, name="v", use_resource=False).initializer)
        asset = tf.constant(str(tmp_path / "words.txt"), name="path")
        sparse = v1.saved_model.predict_signature_def({"s": v1.sparse_placeholder(tf.float32)}, {"path": asset})
        builder.add_meta_graph_and_variables(session, ["train"])
        builder.add_meta_graph(["serve"], {"only": sparse}, [asset], main_op=tf.no_op("main"))
    builder.save(as_text)
    graph = load(tmp_path / "model")
    assert list(graph.inputs) == ["s/indices", "s/values", "s/dense_shape"]
    assert (graph.context.initializers, graph.context.asset_feeds) == (("main",), {"path:0": b"words.txt"})
    training = load(tmp_path / "model", tags=["train"])
    assert (training.context.signature, values(training)) == (None, {"v": 3})


@pytest.mark.parametrize("path", ["new", "new/model-5", "new/model-5.meta", "new/checkpoint", "old/model-5.meta"])
def test_checkpoints_with_shards_parts_and_renamed_keys(training_run, path):
    root, expected = training_run
    graph = load(root / path)
    assert values(graph) == listed(expected)
    assert not any(value.flags.writeable for value in graph.context.variables.values())


def test_a_checkpoint_can_be_named(training_run, saved_model):
    root, expected = training_run
    meta = (root / "new/model-5.meta").read_bytes()
    assert not values(load(meta))
    assert values(load(meta, checkpoint=root / "old")) == listed(expected)
    with pytest.warns(UserWarning, match="No stored weights could be matched to the variable .*'step'"):
        assert values(load(root / "graph.pb", checkpoint=root / "new/model-5.index")) == {"names": [b"a", b"bc"]}
    with pytest.raises(FileError, match="another model"):
        load(meta, checkpoint=saved_model)
    with pytest.raises(FileError, match="no checkpoint at"):
        load(meta, checkpoint=root / "nothing")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda model: (model / DATA).unlink(), "data-00000-of-00001 is missing"),
        (lambda model: shutil.rmtree(model / "variables"), "index is missing"),
        (lambda model: (model / DATA).write_bytes(b"abc"), "data-00000-of-00001 is cut off"),
        (lambda model: (model / DATA).write_bytes((model / DATA).read_bytes().replace(b"cat", b"dog")), "checksum"),
        (lambda model: (model / DATA).write_bytes((model / DATA).read_bytes().replace(b"\x80?", b"\x81?")), "checksum"),
        (lambda model: (model / DATA).write_text("version https://git-lfs.github.com/spec/v1"), "LFS"),
    ],
)
def test_damaged_weights_are_refused_but_the_graph_can_be_viewed(copy, damage, words):
    damage(copy)
    with pytest.raises(FileError, match=words):
        load(copy, signature="product")
    graph = load(copy, strict=False)
    assert words in graph.context.problems[0]
    assert not graph.context.variables


@pytest.mark.parametrize("name", [DATA, "assets/words.txt"])
def test_links_out_of_the_folder_are_not_followed(copy, tmp_path, name):
    (copy / name).symlink_to((copy / name).rename(tmp_path / "outside"))
    with pytest.raises(FileError, match="outside the model's folder"):
        load(copy, signature="product")


def test_an_asset_cannot_name_a_file_elsewhere(copy):
    (copy.parent / "key").write_text("private")
    model = copy / "saved_model.pb"
    model.write_bytes(model.read_bytes().replace(b"words.txt", b"../../key"))
    with pytest.raises(FileError, match="outside the model's folder"):
        load(copy, signature="product")


def test_a_checkpoint_alone_is_named(saved_model):
    with pytest.raises(FileError, match="weights but no graph"):
        load((saved_model / "variables/variables.index").read_bytes())


def test_snappy_literals_and_overlapping_copies():
    packed = b"\x4e" + b"\x04ab" + b"\x09\x02" + b"\x0a\x08\x00" + b"\xf0\x42" + b"z" * 67
    assert unsnap(packed) == b"abababab" + b"aba" + b"z" * 67


def test_live_objects(tf):
    weight, offset = tf.Variable([2.0, 3.0]), tf.constant([b"a", b"b"])
    function = tf.function(lambda x: {"scaled": x * weight, "names": tf.strings.upper(offset)})
    concrete = function.get_concrete_function(tf.TensorSpec([2]))
    graph = load(concrete)
    assert list(graph.inputs) == ["x"]
    assert graph.outputs == {"names": concrete.outputs[0].name, "scaled": concrete.outputs[1].name}
    assert [(graph.nodes[name].op, value) for name, value in values(graph).items()] == [("VarHandleOp", [2, 3])]
    assert [node.attrs["value"].tolist() for node in graph.nodes.values() if node.op == "Const"] == [[b"a", b"b"]]
    assert list(load(concrete.graph).nodes) == [op.name for op in concrete.graph.get_operations()]
    with pytest.raises(ArgumentError, match="get_concrete_function"):
        load(function)


def test_a_signature_of_a_model_that_tensorflow_loaded(tf, saved_model):
    model = tf.saved_model.load(str(saved_model))
    graph = load(model.signatures["product"])
    assert (list(graph.outputs), list(values(graph).values())) == (["y"], [[[1, 2], [3, 4]]])
    with pytest.raises(ArgumentError, match="table"):
        load(model.signatures["find"])
