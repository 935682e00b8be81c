"""Models in a Hugging Face cache, which is made of links."""

import pytest

import workbench as wb
from tests.formats.external import cached, contents, factor_of, link, with_data
from workbench.errors import FileError

pytestmark = pytest.mark.parametrize("shared", [False, True], ids=["own blobs", "shared blobs"])


def test_an_onnx_model_opens(tmp_path, shared):
    with_data(tmp_path / "source/onnx/m.onnx")
    snapshot = cached(tmp_path / "source", tmp_path / "hub", shared=shared)
    for path in (snapshot / "onnx/m.onnx", snapshot, snapshot.parents[1]):
        assert factor_of(path) == 2


def test_a_saved_model_opens_with_its_variables_and_assets(saved_model, tmp_path, shared):
    graph = wb.load(cached(saved_model, tmp_path / "hub", shared=shared), signature="product")
    assert wb.Session(graph).run("y", {"x": [[1, 1]]}).tolist() == [[4, 6]]
    assert graph.context.assets == {b"words.txt": b"a\nb\n"}


def test_a_checkpoint_opens(training_run, tmp_path, shared):
    root, _ = training_run
    snapshot = cached(root / "new", tmp_path / "hub", shared=shared)
    for graph in (wb.load(snapshot), wb.load(snapshot / "model-5.meta", checkpoint=snapshot)):
        assert graph.context.variables["step"] == 41


@pytest.mark.parametrize("way", ["link", "blob", "folder of blobs", "other repository", "store"])
def test_no_link_leads_to_what_is_not_the_model_s(tmp_path, shared, way):
    with_data(tmp_path / "source/m.onnx")
    with_data(tmp_path / "private/m.onnx", 3)
    secret = tmp_path / "private/m.onnx.data"
    data = cached(tmp_path / "source", tmp_path / "hub", shared=shared) / "m.onnx.data"
    other = cached(tmp_path / "private", tmp_path / "hub", "other", shared=shared) / "m.onnx.data"
    blobs = data.parents[2] / "blobs"
    if way == "link":
        link(data, secret)
    elif way == "blob":
        link(blobs / data.readlink().name, secret)
    elif way == "folder of blobs":
        model = data.with_name("m.onnx")
        model.unlink()
        model.write_bytes((tmp_path / "source/m.onnx").read_bytes())
        blobs.rename(tmp_path / "old blobs")
        link(blobs, secret.parent)
        link(data, blobs / secret.name)
    else:
        link(data, other.resolve() if way == "store" else other.parent / other.readlink())
    with pytest.raises(FileError, match="outside the model's folder"):
        wb.load(data.with_name("m.onnx"))


def test_nothing_is_written_into_a_blob(tmp_path, shared):
    with_data(tmp_path / "source/m.onnx")
    (tmp_path / "source/notes.csv").write_text("a,b\n")
    wb.save(wb.example(), tmp_path / "source/tf", format="saved_model")
    snapshot = cached(tmp_path / "source", tmp_path / "hub", shared=shared)
    before = contents(tmp_path / "hub")
    graph = wb.load(snapshot / "m.onnx")
    for write in (
        lambda: wb.save(graph, snapshot / "m.onnx"),
        lambda: wb.save(wb.example(), snapshot / "tf", format="saved_model"),
        lambda: wb.costs(graph).table().to_csv(snapshot / "notes.csv"),
    ):
        with pytest.raises(FileError, match=r"Hugging Face cache.*Choose another name"):
            write()
    assert contents(tmp_path / "hub") == before
    wb.save(graph, snapshot / "copy.onnx")
    assert factor_of(snapshot / "copy.onnx") == 2
