"""What may be written over, and what is kept when it is."""

import gzip
import io
import os
import stat
import zipfile

import numpy as np
import pytest

import workbench as wb
from workbench.dialects.tensorflow.files.kinds import TABLE_MAGIC
from workbench.errors import FileError
from workbench.formats.arrays import write_arrays
from workbench.formats.wire import delimited
from workbench.formats.writing import write_file
from workbench.views.explorer.report import write_report


def small_graph():
    """Its names are fields of model files, which must not make a drawing or a trace of it pass for a model."""
    with wb.Builder() as b:
        y = wb.op.Neg(wb.op.Neg(wb.op.Neg(1.0, name="node"), name="class_name"), name="library")
    return b.graph(y=y)


WRITERS = {
    ".pb": lambda path: wb.save(small_graph(), path),
    ".pbtxt": lambda path: wb.save(small_graph(), path),
    ".html": lambda path: write_report(small_graph(), path),
    ".svg": lambda path: wb.draw(small_graph()).save(path),
    ".png": lambda path: wb.draw(small_graph()).save(path),
    ".dot": lambda path: wb.draw(small_graph()).save(path),
    ".gv": lambda path: wb.draw(small_graph()).to_graphviz().save(path),
    ".rendered.svg": lambda path: wb.draw(small_graph()).to_graphviz().render(outfile=path),
    ".json": lambda path: wb.Session(small_graph()).trace("y").save_chrome(path),
    ".npz": lambda path: write_arrays(path, {"y": np.ones(2)}),
}


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def model_files(binary, text):
    meta = delimited(2, binary)
    return {
        "saved_model.pb": b"\x08\x01" + delimited(2, meta),
        "fingerprint.pb": b"\x08\x01",
        "assets/words.txt": b"cat\n",
        "variables/variables.index": bytes(40) + TABLE_MAGIC,
        "variables/variables.data-00000-of-00001": bytes(8),
        "checkpoint": b'model_checkpoint_path: "model"',
        "model.meta": meta,
        "meta.pbtxt": f"graph_def {{ {text} }}".encode(),
        "packed.pb": gzip.compress(binary),
        "model.zip": zipped("model.pb", binary),
        "onnx.pb": b"\x08\x07" + delimited(7, b"\x12\x01g"),
        "model.h5": b"\x89HDF\r\n\x1a\n",
    }


@pytest.mark.parametrize("suffix", [".pb", ".html", ".svg", ".gv", ".json", ".npz"])
def test_nothing_is_written_over_the_files_of_a_model(model_files, tmp_path, suffix):
    for number, (name, content) in enumerate(model_files.items()):
        path, link = tmp_path / name, tmp_path / f"link{number}{suffix}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        link.symlink_to(path)
        with pytest.raises(FileError, match="would be lost"):
            WRITERS[suffix](link)
        assert path.read_bytes() == content


@pytest.mark.parametrize("suffix", [suffix for suffix in WRITERS if suffix not in (".pb", ".pbtxt")])
def test_only_a_graph_replaces_a_graph(binary, text, tmp_path, suffix):
    path = tmp_path / f"old{suffix}"
    for content in (binary, binary[:-9], text.encode(), f"# a comment\n{text}".encode("utf-16")):
        path.write_bytes(content)
        with pytest.raises(FileError, match="a model's graph"):
            WRITERS[suffix](path)
        assert path.read_bytes() == content


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_replaces_its_like_through_a_link_and_keeps_the_mode(tmp_path, suffix):
    path, link = tmp_path / f"old{suffix}", tmp_path / f"link{suffix}"
    WRITERS[suffix](path)
    path.chmod(0o640)
    link.symlink_to(path)
    before = path.stat()
    WRITERS[suffix](link)
    assert link.is_symlink()
    assert path.stat().st_ino != before.st_ino
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_read_only_file_is_kept(tmp_path, suffix):
    path = tmp_path / f"old{suffix}"
    path.write_text("mine")
    path.chmod(0o444)
    with pytest.raises(FileError, match="read-only"):
        WRITERS[suffix](path)
    assert path.read_text() == "mine"


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "trace.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(FileError, match="No space"):
        write_file(path, b"new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"trace.json": "old"}


def test_a_loop_of_links_is_refused(tmp_path):
    link = tmp_path / "loop.json"
    link.symlink_to(link)
    with pytest.raises(FileError, match="links"):
        write_file(link, b"new")
    assert link.is_symlink()


def test_a_report_does_not_replace_its_feeds(tmp_path):
    np.savez(path := tmp_path / "feeds.npz", **wb.example_feeds())
    with pytest.raises(FileError, match="one file"):
        write_report(wb.example(), path, feeds=str(path))
    assert list(np.load(path)) == ["image"]
