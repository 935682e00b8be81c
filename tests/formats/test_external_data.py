"""Saving ONNX models with external data: what is written, what is left, and who may read it."""

import json
import os
import stat

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import workbench as wb
from tests.dialects.onnx.oracle import parsed, runtime
from tests.formats.external import FEEDS, contents, factor_of, link, scaling, with_data
from workbench.cli import main
from workbench.errors import FileError
from workbench.formats import limits
from workbench.views.explorer.report import write_report

TABLE = np.arange(512, dtype="f")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_save_names_what_it_wrote_and_what_it_left(tmp_path):
    path = with_data(tmp_path / "m.onnx", location="weights.bin")
    (tmp_path / "backup").write_bytes(path.read_bytes())
    new = wb.load(with_data(tmp_path / "new/m.onnx", 3))
    assert wb.save(new, path) == ((path, tmp_path / "m.onnx.data"), (tmp_path / "weights.bin",))
    assert wb.save(new, path) == ((path, tmp_path / "m.1.onnx.data"), (tmp_path / "m.onnx.data",))
    assert factor_of(tmp_path / "m.1.onnx.data") == 3
    assert wb.save(wb.example("digits.onnx"), path) == ((path,), (tmp_path / "m.1.onnx.data",))
    assert factor_of(tmp_path / "backup") == 2


def test_the_data_of_a_model_in_text_is_named_too(tmp_path):
    graph = wb.load(with_data(tmp_path / "source.onnx"))
    wb.save(graph, tmp_path / "m.textproto")
    assert wb.save(graph, tmp_path / "m.textproto").left == (tmp_path / "m.onnx.data",)


def test_a_name_that_an_older_model_had_is_not_given_again(tmp_path):
    path = with_data(tmp_path / "m.onnx")
    graph = wb.load(path)
    (tmp_path / "m.onnx.data").unlink()
    assert wb.save(graph, path).written[1].name == "m.1.onnx.data"
    assert wb.save(graph, path).written[1].name == "m.2.onnx.data"


def test_the_command_line_tells_of_every_file(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with_data(tmp_path / "m.onnx")
    assert main(["fold", "m.onnx", "-o", "m.onnx"]) == 0
    assert "Saved m.onnx\nSaved m.1.onnx.data\nLeft m.onnx.data, " in capsys.readouterr().out
    assert main(["fold", "m.onnx", "-o", "m.onnx", "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert (data["written"], data["left"]) == (["m.onnx", "m.2.onnx.data"], ["m.1.onnx.data"])


@pytest.mark.parametrize("links_data", [False, True])
def test_through_a_link_the_data_goes_beside_the_model(tmp_path, links_data):
    real = with_data(tmp_path / "real/m.onnx")
    latest = tmp_path / "links/latest.onnx"
    link(latest, real)
    if links_data:
        link(latest.with_name("m.onnx.data"), real.with_name("m.onnx.data"))
    saved = wb.save(wb.load(with_data(tmp_path / "new.onnx", 3)), latest)
    assert saved.written[:2] == (real, real.with_name("m.1.onnx.data"))
    assert latest.is_symlink() and factor_of(latest) == factor_of(real) == 3
    for path in (real, latest) if links_data else (real,):
        assert runtime(path).run(None, FEEDS)[0].max() == 3


@pytest.mark.parametrize(
    ("model_mode", "data_mode", "keeps_data", "expected"),
    [
        (0o600, 0o600, True, [0o600, 0o600]),
        (0o644, 0o640, True, [0o644, 0o640]),
        (0o600, None, True, [0o600, 0o600]),
        (0o644, 0o600, False, [0o600]),
    ],
)
def test_weights_get_no_more_readers(tmp_path, model_mode, data_mode, keeps_data, expected):
    path = tmp_path / "m.onnx"
    if data_mode is None:
        onnx.save(scaling(2), path)
    else:
        with_data(path).with_name("m.onnx.data").chmod(data_mode)
    path.chmod(model_mode)
    graph = wb.load(with_data(tmp_path / "new.onnx") if keeps_data else scaling(2))
    assert list(map(mode, wb.save(graph, path).written)) == expected


@pytest.mark.skipif(not hasattr(os, "chown"), reason="files have no owners here")
def test_new_data_has_the_owner_of_the_old(tmp_path):
    path = with_data(tmp_path / "m.onnx")
    owner = (1234, 4321) if os.geteuid() == 0 else (os.geteuid(), [os.getegid(), *os.getgroups()][-1])
    os.chown(tmp_path / "m.onnx.data", *owner)
    status = wb.save(wb.load(path), path).written[1].stat()
    assert (status.st_uid, status.st_gid) == owner


WRITERS = {
    "csv": lambda graph, path: wb.costs(graph).table().to_csv(path),
    "trace": lambda graph, path: wb.Session(graph).trace("y", FEEDS).save_chrome(path),
    "report": write_report,
    "dot": lambda graph, path: wb.draw(graph).to_graphviz().save(path),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_nothing_is_written_over_the_data_of_an_open_model(tmp_path, writer):
    path = with_data(tmp_path / "m.onnx", location="weights").rename(tmp_path / "oddly named")
    graph = wb.load(path)
    with pytest.raises(FileError, match="external data of oddly named"):
        WRITERS[writer](graph, tmp_path / "weights")
    assert factor_of(graph) == 2


@pytest.mark.parametrize(
    "command", ["costs -o", "shapes -o", "report -o", "fold -o", "run --random -o", "run --random --trace"]
)
def test_no_command_writes_over_the_data_of_another_model(tmp_path, capsys, command):
    (tmp_path / "parts").mkdir()
    with_data(tmp_path / "m.onnx", location="parts/weights.pb")
    before = contents(tmp_path)
    assert main([*command.split(), str(tmp_path / "parts/weights.pb")]) != 0
    assert "external data of m.onnx" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_other_binary_files_are_replaced(tmp_path):
    graph = wb.load(with_data(tmp_path / "m.onnx"))
    (tmp_path / "old.csv").write_bytes((tmp_path / "m.onnx.data").read_bytes())
    wb.costs(graph).table().to_csv(tmp_path / "old.csv")
    assert "MatMul" in (tmp_path / "old.csv").read_text()


def sparse(tensor):
    return helper.make_sparse_tensor(tensor, numpy_helper.from_array(np.arange(TABLE.size)), [1024])


def subgraph(tensor):
    return helper.make_graph([], "inner", [], [helper.make_tensor_value_info(tensor.name, 1, [512])], [tensor])


def as_attribute(wrap):
    return lambda model, tensor: model.graph.node[0].attribute.append(helper.make_attribute("a", wrap(tensor)))


def in_function(model, tensor):
    model.functions[0].node[0].attribute.append(helper.make_attribute("a", [tensor]))


def as_default(model, tensor):
    model.functions[0].attribute_proto.append(helper.make_attribute("a", tensor))


def in_subgraph(model, tensor):
    inner = subgraph(numpy_helper.from_array(-TABLE, "other"))
    inner.sparse_initializer.append(sparse(tensor))
    model.graph.node[0].attribute.append(helper.make_attribute("a", inner))


PLACES = {
    "tensor": as_attribute(lambda tensor: tensor),
    "tensors": as_attribute(lambda tensor: [tensor]),
    "sparse tensor": as_attribute(sparse),
    "sparse tensors": as_attribute(lambda tensor: [sparse(tensor)]),
    "graph": as_attribute(subgraph),
    "graphs": as_attribute(lambda tensor: [subgraph(tensor)]),
    "sparse initializer": lambda model, tensor: model.graph.sparse_initializer.append(sparse(tensor)),
    "training": lambda model, tensor: model.training_info.add(algorithm=subgraph(tensor)),
    "function": in_function,
    "function's default": as_default,
    "subgraph": in_subgraph,
}


@pytest.mark.parametrize("place", PLACES)
def test_a_tensor_keeps_its_data_wherever_it_stands(tmp_path, place):
    def with_tensor(tensor):
        model = parsed(
            """g (float[2] x) => (float[2] y) { a = acme.Thing(x) y = local.F(a) }
            <domain: "local", opset_import: ["acme": 1]> F (p) => (q) { q = acme.Thing(p) }""",
            domains=', "acme": 1, "local": 1',
        )
        PLACES[place](model, tensor)
        return model

    inside = numpy_helper.from_array(TABLE, "table")
    outside = onnx.TensorProto(name="table", data_type=1, dims=TABLE.shape, data_location=1)
    outside.external_data.add(key="location", value="table.bin")
    (tmp_path / "table.bin").write_bytes(TABLE.tobytes())
    (tmp_path / "m.onnx").write_bytes(with_tensor(outside).SerializeToString())
    wb.save(wb.load(tmp_path / "m.onnx"), tmp_path / "copy.onnx")
    wb.save(wb.load(with_tensor(inside)), tmp_path / "expected.onnx")
    (tmp_path / "table.bin").unlink()
    assert TABLE.tobytes() in (tmp_path / "copy.onnx").read_bytes()
    assert onnx.load(tmp_path / "copy.onnx") == onnx.load(tmp_path / "expected.onnx")

    with pytest.raises(FileError, match=r"'table\.bin' is missing"):
        wb.load(tmp_path / "m.onnx")
    with pytest.raises(FileError, match="Cannot save"):
        wb.save(wb.load(tmp_path / "m.onnx", strict=False), tmp_path / "copy.onnx")


def test_data_that_cannot_be_mapped_has_a_limit(tmp_path, monkeypatch):
    model = parsed("g (float x) => (float y) { y = acme.Thing(x) }", domains=', "acme": 1')
    PLACES["tensors"](model, numpy_helper.from_array(TABLE, "table"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, convert_attribute=True)
    monkeypatch.setattr(limits, "UNMAPPED_BYTES", 1024)
    with pytest.raises(FileError, match=r"past the limit of 1\.0 KiB.*strict=False"):
        wb.load(tmp_path / "m.onnx")


def saved_with_data(model, folder):
    """The model after a load and a save, with weights enough for external data."""
    model.graph.initializer.append(scaling(2).graph.initializer[0])
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=1 << 20)
    path, _ = wb.save(wb.load(folder / "m.onnx"), folder / "copy.onnx").written
    return path


@pytest.mark.parametrize("as_node", [False, True])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_what_shape_inference_reads_stays_in_the_model(tmp_path, dtype, as_node):
    model = parsed(
        """g (float[1, 600] x) => (float[1, 2] y) <int64 first = {0}> {
            product = MatMul(x, w)
            parts = SplitToSequence<axis = 1>(product, sizes)
            y = SequenceAt(parts, first) }"""
    )
    sizes = numpy_helper.from_array(np.full(300, 2, dtype), "sizes")
    if as_node:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["sizes"], value=sizes))
    else:
        model.graph.initializer.append(sizes)
    path = saved_with_data(model, tmp_path)
    onnx.shape_inference.infer_shapes_path(path, tmp_path / "inferred.onnx", strict_mode=True, data_prop=True)
    assert runtime(path).run(None, FEEDS)[0].tolist() == [[2, 2]]


def test_the_table_of_an_op_stays_in_the_model(tmp_path):
    model = parsed(
        """g (float[1, 600] x) => (float[1, 600] y) {
            product = MatMul(x, w)
            y = ai.onnx.ml.LabelEncoder(product) }""",
        domains=', "ai.onnx.ml": 4',
    )
    for name, table in (("keys_tensor", TABLE), ("values_tensor", -TABLE), ("default_tensor", TABLE[:1])):
        model.graph.node[1].attribute.append(helper.make_attribute(name, numpy_helper.from_array(table)))
    assert runtime(saved_with_data(model, tmp_path)).run(None, FEEDS)[0].max() == -2
