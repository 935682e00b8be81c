import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile

import pytest

from workbench.errors import ArgumentError, FileError, MissingFileError
from workbench.formats import limits, load


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("./model/graph")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def littered(data):
    return zipped({"m/m.pb": data, "__MACOSX/m/._m.pb": b"\0\5", "m/labels.pbtxt": b"item { id: 1 }", "a.txt": b"node"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_as_editors_save_it(text, binary, saved, encoding, newline):
    assert saved(load(f"# für alle\n\n{text}".replace("\n", newline).encode(encoding))) == binary


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, tarred, littered])
def test_the_content_tells_the_format(tmp_path, binary, saved, pack):
    (tmp_path / "model.pbtxt").write_bytes(pack(binary))
    for source in (tmp_path / "model.pbtxt", tmp_path, io.BytesIO(pack(binary))):
        assert saved(load(source)) == binary


def test_an_unknown_text_field_is_skipped_aloud(text):
    with pytest.warns(UserWarning, match='line 1: the field "later"'):
        assert len(load(f"later {{ a: 1 }}\n{text}".encode()).nodes) == 3


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b"# nothing\n", "empty"),
        (b"\x89HDF\r\n\x1a\n", "Keras"),
        (zipped({"config.json": b"{}", "model.weights.h5": b""}), "Keras"),
        (b"\x08\x08\x12\x07pytorch\x3a\x03\x12\x01g", "no opset_import"),
        (zipped({"archive/data.pkl": b"\x80\x02}"}), "PyTorch"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html>", "HTML"),
        (b'{"modelTopology": {}}', "TensorFlow.js"),
        (b"item { id: 1 }", "no graph"),
        (b"\x0a\x20\x0a\x01x\x12", "cut off"),
        (gzip.compress(b"node {}")[:-6], "cut off"),
        (b'node {\n name: "x"\n op: }', "line 3"),
        (b'node { name: "x" op: "NoOp"\n name: "y" op: "NoOp" }', "line 2"),
        (b"node { " + b'attr { key: "a" value { func { ' * 3000, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_we_cannot_read_is_named(tmp_path, data, words):
    (tmp_path / "m.pb").write_bytes(data)
    with pytest.raises(FileError, match=rf"m\.pb.*{words}"):
        load(tmp_path / "m.pb")


def test_archives_have_limits(binary, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_FREELY", 1000)
    for bomb in (gzip.compress(bytes(10**6)), zipped({"m.pb": bytes(10**6)})):
        with pytest.raises(FileError, match="unpacks to more than"):
            load(bomb)
    for _ in range(limits.ARCHIVE_NESTING + 1):
        binary = gzip.compress(binary)
    with pytest.raises(FileError, match="nested"):
        load(binary)


@pytest.mark.parametrize(("limit", "filler"), [("NODES", b"\x0a\x00"), ("FIELDS", b"\x18\x01")])
def test_counts_have_limits(binary, monkeypatch, limit, filler):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(FileError, match=f"limit of 100 {limit.lower()}"):
        load(binary + filler * 200)


def test_a_recursive_function_is_no_obstacle_to_finding_the_saver(tmp_path):
    (tmp_path / "saved_model.pbtxt").write_text("""meta_graphs { graph_def {
        node { name: "call" op: "Again" }
        node { name: "restore" op: "RestoreV2" }
        library { function { signature { name: "Again" } node_def { name: "call" op: "Again" } } } } }""")
    assert list(load(tmp_path).functions) == ["Again"]


def test_several_models_are_listed(binary):
    with pytest.raises(FileError, match=r"several models.*a\.pb.*b\.pb"):
        load(zipped({"a.pb": binary, "b.pb": binary}))


def test_wrong_paths_and_arguments(tmp_path, binary):
    (tmp_path / "model.pb").write_bytes(binary)
    with pytest.raises(MissingFileError, match=r"did you mean 'model\.pb'"):
        load(tmp_path / "modle.pb")
    with pytest.raises(FileError, match="not a regular file"):
        load(os.devnull)
    with pytest.raises(ArgumentError, match="no signatures"):
        load(binary, signature="serving_default")
    with pytest.raises(ArgumentError, match="not a NoneType"):
        load(None)
    assert load(tmp_path / "model.pb").context.source == "model.pb"
