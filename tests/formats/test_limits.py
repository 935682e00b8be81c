"""Each limit, when passed, is named with its figure."""

import gzip
import io
import zipfile

import pytest

from workbench.errors import FileError, GraphError
from workbench.formats import limits, load, save
from workbench.formats.wire import delimited


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def nested_attributes(levels):
    attr = delimited(1, b"f")
    for _ in range(levels):
        attr = delimited(1, b"f") + delimited(2, delimited(10, delimited(1, b"f") + delimited(2, attr)))
    return delimited(1, delimited(1, b"a") + delimited(2, b"NoOp") + delimited(5, attr))


def test_the_size_of_a_graph(binary, text, tmp_path, monkeypatch):
    graph = load(binary)
    monkeypatch.setattr(limits, "TEXT_BYTES", 100)
    with pytest.raises(FileError, match="limit of 100 B for a text graph"):
        load(text.encode())
    with pytest.raises(FileError, match="limit of 100 B"):
        save(graph, tmp_path / "graph.pbtxt")
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 50)
    with pytest.raises(FileError, match="limit of 50 B for a binary graph"):
        load(binary)
    with pytest.raises(FileError, match="limit of 50 B"):
        save(graph, tmp_path / "graph.pb")


@pytest.mark.parametrize("levels", [40, 2000])
def test_the_nesting_of_messages(levels):
    binary = nested_attributes(levels)
    text = b'node { name: "a" op: "NoOp" ' + b'attr { key: "f" value { func { ' * levels + b"}}}" * levels + b"}"
    for source in (binary, text, b"\x08\x01" + delimited(2, delimited(2, binary))):
        with pytest.raises(FileError, match="limit of 100 levels"):
            load(source)


def test_a_garbled_message_is_not_blamed_on_nesting():
    assert "a" in load(nested_attributes(30)).nodes
    with pytest.raises(FileError, match="damaged"):
        load(nested_attributes(30) + delimited(1, delimited(1, b"\xff")))


def test_the_depth_of_a_search(binary, tmp_path):
    folder = tmp_path.joinpath(*"abcdef")
    folder.mkdir(parents=True)
    (folder / "model.pb").write_bytes(binary)
    (tmp_path / "a" / "weights.h5").write_bytes(b"\x89HDF\r\n")
    assert "y" in load(tmp_path / "a").nodes
    for source in (tmp_path, zipped({"a/" * 6 + "model.pb": binary}), zipped({"a/" * 99 + "model.pb": binary})):
        with pytest.raises(FileError, match="limit of 6 levels"):
            load(source)


def test_the_entries_of_a_search(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FOLDER_ENTRIES", 2)
    for name in "abc":
        (tmp_path / name).touch()
    for source in (tmp_path, zipped(dict.fromkeys("abc", b""))):
        with pytest.raises(FileError, match="limit of 2 entries"):
            load(source)


def test_archives(binary, monkeypatch):
    packed = binary
    for _ in range(5):
        packed = gzip.compress(packed)
    with pytest.raises(FileError, match="limit of 4 levels"):
        load(packed)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100)
    with pytest.raises(FileError, match=r"100 B, the limit .*100 times"):
        load(gzip.compress(binary))


def test_assets(text, tmp_path, monkeypatch):
    asset = 'asset_file_def { tensor_info { name: "x:0" } filename: "words" }'
    (tmp_path / "saved_model.pbtxt").write_text(f"meta_graphs {{ graph_def {{ {text} }} {asset} }}")
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets/words").write_bytes(bytes(11))
    monkeypatch.setattr(limits, "ASSET_BYTES", 10)
    with pytest.raises(FileError, match="assets are past the limit of 10 B"):
        load(tmp_path)


def test_the_tensors_of_one_argument():
    attrs = b'attr { key: "N" value { i: 131073 } } attr { key: "T" value { type: DT_FLOAT } }'
    with pytest.raises(GraphError, match="131,072"):
        load(b'node { name: "a" op: "AddN" %s }' % attrs)
