"""What a SavedModel keeps when it is saved again, or saved over."""

import shutil
import stat

import pytest

import workbench as wb
from tests.formats.external import contents
from workbench.cli import main
from workbench.errors import FileError


@pytest.fixture
def model(saved_model, tmp_path):
    return shutil.copytree(saved_model, tmp_path / "model")


def signatures_in(path):
    from tensorflow.python.saved_model import loader_impl

    return loader_impl.parse_saved_model(str(path)).meta_graphs[0].signature_def


def test_other_signatures_are_not_dropped_unasked(model, capsys):
    before = contents(model)
    small = wb.optimize(wb.load(model, signature="product")).graph
    with pytest.raises(FileError, match=r"signature 'find' would be lost.*delete the folder first"):
        wb.save(small, model, format="saved_model")
    assert main(["fold", str(model), "--signature", "product", "--format", "saved_model", "-o", str(model)]) != 0
    assert "'find' would be lost" in capsys.readouterr().err
    assert contents(model) == before
    assert main(["fold", str(model), "--format", "saved_model", "-o", str(model)]) == 0
    assert set(signatures_in(model)) == {"find", "product"}
    shutil.rmtree(model)
    written = wb.save(small, model, format="saved_model").written
    assert set(written) == {model / name for name in contents(model)}
    assert set(signatures_in(model)) == {"product"}


def test_nor_are_other_graphs(tf, tmp_path):
    builder = tf.compat.v1.saved_model.Builder(str(tmp_path / "model"))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.identity(tf.compat.v1.placeholder(tf.float32, name="x"), name="y")
        builder.add_meta_graph_and_variables(session, ["serve"])
        builder.add_meta_graph(["train"])
    builder.save()
    with pytest.raises(FileError, match=r"tags \['serve'\] and \['train'\]"):
        wb.save(wb.load(tmp_path / "model"), tmp_path / "model", format="saved_model")


def test_nor_are_files_among_the_assets(model):
    (model / "assets/labels.txt").write_text("mine")
    with pytest.raises(FileError, match=r"holds assets/labels\.txt, which would be lost"):
        wb.save(wb.load(model, signature="product"), model, format="saved_model")


@pytest.mark.parametrize("private", ["variables", "variables/variables.data-00000-of-00001"])
@pytest.mark.parametrize("freezes", [False, True])
def test_private_variables_stay_private(saved_model, tmp_path, private, freezes):
    model = tmp_path / "model"
    graph = wb.extract(wb.load(saved_model, signature="product"), "y")
    wb.save(graph, model, format="saved_model")
    (model / private).chmod(0o700)
    wb.save(wb.freeze(graph) if freezes else graph, model, format="saved_model")
    holder = model / ("saved_model.pb" if freezes else private)
    assert stat.S_IMODE(holder.stat().st_mode) & 0o077 == 0


@pytest.mark.parametrize("change", [lambda graph: graph, lambda graph: wb.optimize(graph).graph])
def test_ragged_and_sparse_values_stay_whole(tf, tmp_path, change):
    def serve(rows):
        return {"negated": -rows, "sparse": rows.to_sparse()}

    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        rows = v1.ragged.placeholder(tf.float32, 2, [])
        infos = [
            {k: v1.saved_model.build_tensor_info(v) for k, v in side.items()} for side in ({"rows": rows}, serve(rows))
        ]
        signature = v1.saved_model.build_signature_def(*infos, method_name="acme/negate")
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature})
    builder.save()
    wb.save(change(wb.load(tmp_path / "model")), tmp_path / "copy", format="saved_model")
    saved = signatures_in(tmp_path / "copy")["serving_default"]
    assert saved.method_name == "acme/negate"
    assert saved.outputs["sparse"].tensor_shape == signature.outputs["sparse"].tensor_shape
    with tf.Graph().as_default(), v1.Session() as session:
        v1.saved_model.load(session, ["serve"], str(tmp_path / "copy"))
        fed, negated = map(v1.saved_model.get_tensor_from_tensor_info, (saved.inputs["rows"], saved.outputs["negated"]))
        value = v1.ragged.constant_value([[[1.0], []], [[2.0, 3.0]]])
        assert session.run(negated, {fed: value}).to_list() == [[[-1], []], [[-2, -3]]]


def test_the_default_of_an_input_is_kept(tf, tmp_path):
    module = tf.Module()
    specs = [tf.TensorSpec([], name="x"), tf.TensorSpec([], name="scale")]
    module.serve = tf.function(lambda x, scale=tf.constant(3.0): {"y": x * scale}, input_signature=specs)  # noqa: B008
    tf.saved_model.save(module, str(tmp_path / "model"), module.serve)
    wb.save(wb.load(tmp_path / "model"), tmp_path / "copy", format="saved_model")
    defaults = signatures_in(tmp_path / "copy")["serving_default"].defaults
    assert {key: tf.make_ndarray(value) for key, value in defaults.items()} == {"scale": 3}
