"""What a file says about itself: who may read it, its byte order, and which checkpoint is the latest."""

import numpy as np
import pytest

from workbench.dialects.tensorflow.files.kinds import TABLE_MAGIC
from workbench.dialects.tensorflow.files.schema import message
from workbench.dialects.tensorflow.files.table import checksum
from workbench.errors import FileError, GraphError
from workbench.formats import load
from workbench.formats.wire import varint

VARIABLE = b"""node {
  name: "w" op: "VariableV2"
  attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape { dim { size: 2 } } } }
}"""


def block(entries):
    """A block of a table without its trailer, and with it."""
    body = b"".join(b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in entries.items())
    body += bytes(4) + (1).to_bytes(4, "little")
    return body, body + b"\0" + checksum(body, b"\0").to_bytes(4, "little")


def write_checkpoint(prefix, values, **header):
    data = np.array(values, ">f4" if header.get("endianness") else "<f4").tobytes()
    entry = message("BundleEntry")(dtype=1, shape={"dim": [{"size": 2}]}, size=len(data), crc32c=checksum(data))
    head = message("BundleHeader")(num_shards=1, **header)
    body, content = block({b"": head.SerializeToString(), b"w": entry.SerializeToString()})
    index, whole_index = block({b"x": varint(0) + varint(len(body))})
    handle = varint(len(content)) + varint(len(index))
    prefix.parent.mkdir(exist_ok=True)
    prefix.with_name(f"{prefix.name}.index").write_bytes(
        content + whole_index + (handle + handle).ljust(40, b"\0") + TABLE_MAGIC
    )
    prefix.with_name(f"{prefix.name}.data-00000-of-00001").write_bytes(data)
    return prefix


def restored(checkpoint):
    return load(VARIABLE, checkpoint=checkpoint).context.variables["w"].tolist()


@pytest.mark.parametrize(
    ("versions", "cause"),
    [("min_consumer: 2475", "min_consumer"), ("bad_consumers: [3, 2474]", "bad_consumers"), ("producer: -1", "-1")],
)
def test_a_graph_may_rule_out_its_reader(versions, cause):
    text = f'node {{ name: "a" op: "NoOp" }} versions {{ {versions} }}'
    for source in (text, f"graph_def {{ {text} }}"):
        with pytest.raises(GraphError, match=cause):
            load(source.encode())
        assert cause in load(source.encode(), strict=False).context.problems[0]


def test_a_newer_producer_alone_is_no_fault():
    text = b'node { name: "a" op: "NoOp" } versions { producer: 9999 min_consumer: 2474 bad_consumers: 2473 }'
    assert load(text).context.problems == ()


@pytest.mark.parametrize("version", [{"min_consumer": 2}, {"bad_consumers": [1]}])
def test_a_checkpoint_may_rule_out_its_reader(tmp_path, version):
    with pytest.raises(FileError, match=next(iter(version))):
        restored(write_checkpoint(tmp_path / "model", [1, 2], version=version))


def test_a_big_endian_checkpoint_gives_no_numbers(tmp_path):
    prefix = write_checkpoint(tmp_path / "model", [1, 2], endianness=1)
    with pytest.raises(FileError, match="big-endian"):
        restored(prefix)
    assert not load(VARIABLE, checkpoint=prefix, strict=False).context.variables


def test_tensorflow_reads_the_same_headers(tf, tmp_path):
    swapped = write_checkpoint(tmp_path / "big", [1, 2], endianness=1)
    assert tf.train.load_variable(str(swapped), "w").tolist() == [1, 2]
    for version in ({"min_consumer": 2}, {"bad_consumers": [1]}):
        prefix = write_checkpoint(tmp_path / "new", [1, 2], version=version)
        with pytest.raises(Exception, match="consumer"):
            tf.raw_ops.RestoreV2(prefix=str(prefix), tensor_names=["w"], shape_and_slices=[""], dtypes=[tf.float32])


@pytest.mark.parametrize(
    ("state", "name"),
    [
        (r'model_checkpoint_path: "mod\303\250le"', "modèle"),
        ('model_checkpoint_path: "modèle"', "modèle"),
        (r"model_checkpoint_path: 'it\'s'", "it's"),
        ('all_model_checkpoint_paths: "model" model_checkpoint_path: "la" "st"  # not "model"', "last"),
        ('model_checkpoint_path: "model"\nmodel_checkpoint_path: "last"\nnew_field: 1', "last"),
        (r'model_checkpoint_path: "C:\\runs\\last"', "last"),
        ('model_checkpoint_path: "best/model"', "best/model"),
        ('model_checkpoint_path: "FOLDER/best/model"', "best/model"),
    ],
)
def test_the_checkpoint_file_is_a_text_proto(tmp_path, state, name):
    write_checkpoint(tmp_path / "model", [0, 0])
    write_checkpoint(tmp_path / name, [1, 2])
    (tmp_path / "checkpoint").write_text(state.replace("FOLDER", tmp_path.as_posix()), encoding="utf-8")
    assert restored(tmp_path) == [1, 2]


def test_a_checkpoint_file_that_does_not_parse_is_ignored(tmp_path):
    write_checkpoint(tmp_path / "model", [1, 2])
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "mod')
    with pytest.warns(UserWarning, match="checkpoint is ignored"):
        assert restored(tmp_path) == [1, 2]
