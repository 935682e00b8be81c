"""Opening and saving ONNX files."""

import gzip
import json
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import workbench as wb
from tests.dialects.onnx.oracle import parsed, runtime
from workbench.dialects.onnx.files import saving
from workbench.formats.examples import FOLDER
from workbench.formats.wire import delimited

X = np.float32([[1, -2], [3, 4]])


def scaling(size=2):
    model = parsed(f"g (float[n, {size}] x) => (float[n, {size}] y) {{ y = MatMul(x, w) }}")
    model.graph.initializer.append(numpy_helper.from_array(2 * np.eye(size, dtype="f"), "w"))
    return model


def with_external_data(folder, size=2, location="model.onnx.data"):
    folder.mkdir(exist_ok=True)
    path = folder / "model.onnx"
    onnx.save(scaling(size), path, save_as_external_data=True, location=location, size_threshold=0)
    return path


def doubles(source, size=2):
    x = np.ones((1, size), "f")
    return wb.Session(wb.load(source)).run("y", {"x": x}).tolist() == (2 * x).tolist()


def saved_again(model, folder, name="again.onnx"):
    wb.save(wb.load(model), folder / name)
    return onnx.load(folder / name)


@pytest.mark.parametrize("notation", ["protobuf", "textproto", "json", "onnxtxt"])
@pytest.mark.filterwarnings("ignore:.*experimental")
def test_each_notation_is_told_by_its_content(notation, tmp_path):
    onnx.save(scaling(), tmp_path / "model.bin", format=notation)
    assert doubles(tmp_path / "model.bin") and doubles(tmp_path)
    assert doubles(gzip.compress((tmp_path / "model.bin").read_bytes()))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(encoding):
    assert doubles(onnx.printer.to_text(scaling()).replace("\n", "\r\n").encode(encoding))


def texts():
    model = scaling()
    model.doc_string = "a # is no comment here"
    notations = ("textproto", "json", "onnxtxt")
    return {name: onnx.serialization.registry.get(name).serialize_proto(model).decode() for name in notations}


@pytest.mark.filterwarnings("ignore:.*experimental")
@pytest.mark.parametrize("notation", ["textproto", "onnxtxt"])
@pytest.mark.parametrize(
    "start", ["# licence\n" * 20_000, "\n" * 5000, "# mod\u00e8le\n"], ids=["long", "blank", "cp1252"]
)
def test_text_after_comments(notation, start, tmp_path):
    (tmp_path / "model.txt").write_bytes((start + texts()[notation]).encode("cp1252"))
    assert doubles(tmp_path / "model.txt")
    assert saved_again(tmp_path / "model.txt", tmp_path).doc_string == "a # is no comment here"


@pytest.mark.filterwarnings("ignore:.*experimental")
def test_text_with_its_fields_in_any_order():
    fields = json.loads(texts()["json"])
    for first in fields:
        assert doubles(json.dumps({first: None} | fields).encode())
    version, rest = texts()["textproto"].split("\n", 1)
    assert doubles(f"{rest}{version}".encode())
    assert doubles(texts()["onnxtxt"].replace("<", '<producer_name: "me",', 1).encode())


@pytest.mark.filterwarnings("ignore:.*experimental")
@pytest.mark.parametrize("notation", ["textproto", "json", "onnxtxt"])
def test_a_string_that_is_not_utf_8_is_refused(notation):
    with pytest.raises(wb.WorkbenchError, match="not in UTF-8"):
        wb.load(texts()[notation].replace("no comment", "d\u00e9j\u00e0").encode("cp1252"))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"\x18\0\0\0ORTM" + bytes(64), r"ONNX Runtime's own format.*Open the \.onnx file"),
        (b"\x1c\0\0\0ET12" + bytes(64), "ExecuTorch"),
        (b"\x18\0\0\0CIR0" + bytes(64), "FlatBuffers"),
        (numpy_helper.from_array(X, "x").SerializeToString(), "a single tensor"),
        (numpy_helper.from_array(X[0, 0]).SerializeToString(), "a single tensor"),
        (b"ftrt" + bytes(64), "TensorRT"),
        (b"\x08\x04" + delimited(2, delimited(1, delimited(1, b"image"))) + delimited(500, bytes(2)), "Core ML"),
        (delimited(1, b"LeNet") + delimited(100, delimited(1, b"conv1")), "Caffe"),
        (b'name: "LeNet"\nlayer {\n name: "data"\n}', "Caffe"),
        (b'<?xml version="1.0"?>\n<net name="m" version="11">', "OpenVINO"),
        (b"7767517\n3 3\n", "ncnn"),
    ],
)
def test_a_file_of_another_kind_is_named_and_kept(content, name, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(wb.WorkbenchError, match=name):
        wb.load(tmp_path / "model.onnx")
    with pytest.raises(wb.WorkbenchError, match="a model in another format"):
        wb.save(wb.load(scaling()), tmp_path / "model.onnx")


def test_a_zip_with_external_data(tmp_path):
    with_external_data(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        for path in (tmp_path / "m").iterdir():
            archive.write(path, f"m/{path.name}")
    assert doubles(tmp_path / "m.zip")


def test_the_data_leads_to_its_model(tmp_path):
    assert doubles(with_external_data(tmp_path).with_name("model.onnx.data"))


def test_a_folder_with_both_formats_opens_as_tensorflow(tmp_path):
    onnx.save(scaling(), tmp_path / "model.onnx")
    (tmp_path / "a" / "b").mkdir(parents=True)
    wb.save(wb.example(), tmp_path / "a" / "b" / "model.pb")
    assert wb.load(tmp_path).context.dialect == "tensorflow"


def test_saving_changes_nothing(tmp_path):
    model = parsed(
        """g (float[n, 2] x, bool flag, float w) => (float[n, 2] y, float[1, 7] wrong) <float[n, 2] a> {
            a = acme.Thing<names = ["p", "q"], rate = 0.5>(x, , w)
            wrong, , extra = acme.Three(x)
            y = If(flag) <then_branch = t () => (float[n, 2] r) { r = local.Twice<by = 3.0>(a) },
                          else_branch = e () => (float[n, 2] r) { r = Neg(a) }> }
        <domain: "local", opset_import: ["": 17]> Twice <by> (p) => (q) {
            c = Constant<value_float: float = @by>() q = Mul(p, c) }""",
        domains=', "acme": 1, "local": 1',
    )
    model.graph.initializer.append(numpy_helper.from_array(np.float32(2), "w"))
    model.doc_string, model.graph.doc_string, model.graph.node[0].doc_string = "model", "graph", "node"
    model.graph.node[0].name = model.graph.node[1].name = "twice the same"
    model.graph.node[0].attribute.add(name="none", type=onnx.AttributeProto.FLOATS, doc_string="empty")
    model.graph.node[0].metadata_props.add(key="k", value="v")
    helper.set_model_props(model, {"author": "somebody"})

    def without_empty_fields(message):
        """An empty name and one that is not set mean the same."""
        return [line for line in str(message).splitlines() if not line.endswith(': ""') or "put:" in line]

    for name in ("again.onnx", "again.textproto"):
        assert without_empty_fields(saved_again(model, tmp_path, name)) == without_empty_fields(model)


@pytest.mark.parametrize("number", [n for n in TensorProto.DataType.values() if n], ids=TensorProto.DataType.Name)
@pytest.mark.parametrize("size", [3, 5001])
def test_every_type_of_initializer(number, size, tmp_path):
    values = np.arange(size) % 2 + (number == TensorProto.FLOAT8E8M0)
    dtype = helper.tensor_dtype_to_np_dtype(number)
    array = values.astype(str).astype(object) if number == TensorProto.STRING else values.astype(dtype)
    output = helper.make_tensor_value_info("w", number, [size])
    model = helper.make_model(helper.make_graph([], "g", [], [output], [numpy_helper.from_array(array, "w")]))
    for source in (model, saved_again(model, tmp_path)):
        got = wb.Session(wb.load(source)).run("w")
        assert got.dtype == array.dtype and got.tolist() == array.tolist()


def test_a_comment_in_another_encoding_is_kept(tmp_path):
    model = scaling()
    model.graph.node[0].doc_string = "C:/Users/J?rg"
    wb.save(wb.load(model.SerializeToString().replace(b"J?rg", b"J\xf6rg")), tmp_path / "again.onnx")
    assert b"J\xf6rg" in (tmp_path / "again.onnx").read_bytes()


def test_a_sparse_initializer_stays_sparse(tmp_path):
    model = parsed("g (float[2, 2] x) => (float[2, 2] y) { y = Add(x, w) }")
    values, places = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.int64([[1, 0]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 2]))
    assert wb.Session(wb.load(model)).run("y", {"x": X}).tolist() == [[1, -2], [8, 4]]
    assert saved_again(model, tmp_path).graph.sparse_initializer == model.graph.sparse_initializer


def test_an_old_model_lists_its_new_initializers_as_inputs(tmp_path):
    model = parsed("g (float[2, 2] x, float w) => (float[2, 2] y) <float w = {2}> { v = Neg(w) y = Mul(x, v) }", 8, 3)
    graph = wb.load(model)
    assert list(graph.inputs) == ["x"]
    wb.save(wb.optimize(graph).graph, tmp_path / "old.onnx")
    onnx.checker.check_model(tmp_path / "old.onnx", full_check=True)
    assert [value.name for value in onnx.load(tmp_path / "old.onnx").graph.input] == ["x", "v"]


def test_new_input_sizes_reach_the_outputs(tmp_path):
    model = parsed("g (float[1, 2] x, float unused) => (float[1, 2] y) <float[1, 2] a> { a = Abs(x) y = Neg(a) }")
    wb.save(wb.optimize(wb.load(model), input_shapes={"x": ("rows", 2)}).graph, tmp_path / "free.onnx")
    graph = onnx.load(tmp_path / "free.onnx").graph
    assert [value.name for value in graph.input] == ["x", "unused"]
    assert [dim.dim_param or dim.dim_value for dim in graph.output[0].type.tensor_type.shape.dim] == ["rows", 2]
    assert not graph.value_info


def test_a_cut_has_typed_ends(tmp_path):
    model = parsed("g (float[n, 4] x) => (float[n, 2] y) { a, b = Split<axis = 1>(x) c = Add(a, b) y = Neg(c) }")
    wb.save(wb.extract(wb.load(model), ["c", "a"], feeds=["b"]), tmp_path / "cut.onnx")
    onnx.checker.check_model(tmp_path / "cut.onnx", full_check=True)
    feeds = {"x": np.ones((2, 4), "f"), "b": X}
    assert runtime(tmp_path / "cut.onnx").run(["c"], feeds)[0].tolist() == (X + 1).tolist()


def test_a_cut_that_ends_in_an_unknown_op_declares_no_type(tmp_path):
    model = parsed(
        "g (float[n, 2] x) => (float[n, 2] y) { a = Abs(x) b = acme.Op(a) y = Relu(b) }",
        domains=', "acme": 1',
    )
    with pytest.warns(UserWarning, match="type of 'b' is not known.*register_op"):
        wb.save(wb.extract(wb.load(model), "b"), tmp_path / "cut.onnx")
    assert not onnx.load(tmp_path / "cut.onnx").graph.output[0].HasField("type")


@pytest.mark.parametrize("shapes", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda graph: graph,
        lambda graph: wb.optimize(graph, input_shapes={"x": (1, 2)}).graph,
        lambda graph: wb.extract(graph, "a"),
        lambda graph: wb.extract(graph, "y", feeds=["a"]),
    ],
)
def test_values_keep_what_the_file_says_of_them(change, shapes, tmp_path):
    model = parsed("g (float[n, 2] x) => (float[n, 2] y) <float[n, 2] a> { a = Abs(x) y = Sin(a) }")
    for value in (*model.graph.input, *model.graph.value_info, *model.graph.output):
        value.doc_string = f"about {value.name}"
        value.metadata_props.add(key="unit", value="metre")
        value.type.denotation = "TENSOR"
        value.type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    wb.save(change(wb.load(model)), tmp_path / "m.onnx", shapes=shapes)
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    saved = onnx.load(tmp_path / "m.onnx").graph
    values = {value.name: value for value in (*saved.input, *saved.value_info, *saved.output)}
    assert values.keys() == {name for node in saved.node for name in (*node.input, *node.output)}
    for name, value in values.items():
        assert (value.doc_string, value.metadata_props[0].value) == (f"about {name}", "metre")
        assert value.type.denotation == "TENSOR"
        assert [axis.denotation for axis in value.type.tensor_type.shape.dim] == ["DATA_BATCH", ""]


def test_fields_of_a_later_version_are_kept(tmp_path):
    model = scaling()
    parts = [model, model.graph, model.graph.node[0], model.graph.initializer[0], model.graph.input[0]]
    for number, part in enumerate(parts):
        part.MergeFromString(delimited(90, f"novelty {number}".encode()))
    assert saved_again(model, tmp_path).SerializeToString().count(b"novelty") == len(parts)


def test_one_format_is_not_saved_as_the_other(tmp_path):
    with pytest.raises(wb.WorkbenchError, match=r"this is an ONNX model.*must end in \.onnx"):
        wb.save(wb.load(scaling()), tmp_path / "model.pb")
    with pytest.raises(wb.WorkbenchError, match=r"this is a TensorFlow graph.*must end in \.pb"):
        wb.save(wb.example(), tmp_path / "model.onnx")
    with pytest.raises(wb.WorkbenchError, match="no format 'saved_model'"):
        wb.save(wb.load(scaling()), tmp_path / "model", format="saved_model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("location", ["../secret", "/etc/hostname", "link"])
def test_external_data_must_lie_in_the_folder(location, tmp_path):
    path = with_external_data(tmp_path / "m")
    (tmp_path / "secret").write_bytes(bytes(16))
    (tmp_path / "m" / "link").symlink_to(tmp_path / "secret")
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    path.write_bytes(model.SerializeToString())
    with pytest.raises(wb.WorkbenchError, match="outside the model's folder"):
        wb.load(path)


def test_without_its_data_a_model_can_be_looked_at(tmp_path):
    path = with_external_data(tmp_path)
    path.with_name("model.onnx.data").unlink()
    with pytest.raises(wb.WorkbenchError, match=r"'model\.onnx\.data' is missing.*strict=False"):
        wb.load(path)
    graph = wb.load(path, strict=False)
    assert str(wb.infer_shapes(graph)["y"]) == "float32[n, 2]" and "model.onnx.data" in graph.context.problems[0]
    with pytest.raises(wb.UnsupportedOpError, match="external data is missing"):
        wb.Session(graph).run("y", {"x": X})
    with pytest.raises(wb.WorkbenchError, match="would be lost"):
        wb.save(graph, path)


def test_a_model_that_is_too_large_gets_external_data(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "_MOST_IN_THE_MODEL", 1000)
    wb.save(wb.load(scaling(64)), tmp_path / "large.onnx")
    assert (tmp_path / "large.onnx.data").stat().st_size == 64 * 64 * 4
    assert runtime(tmp_path / "large.onnx").run(None, {"x": np.ones((1, 64), "f")})[0].sum() == 128


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("g (float x) => (float y) { y = Add(x, ghost) }", "ghost"),
        ("g (float x) => (float y) { z = Neg(x) }", "No node gives the output 'y'"),
        ("g (float x) => (float y) { y = Neg(x) y = Abs(x) }", "More than one node or input defines the value 'y'"),
        ("g (float x) => (float y) { a = Add(x, y) y = Neg(a) }", "cycle"),
        (
            'g (float x) => (float y) { y = l.F(x) } <domain: "l", opset_import: ["l": 1]> F (a) => (b) { b = l.F(a) }',
            "calls itself",
        ),
        (
            """g (float[2] x) => (float[2] y) { y = l.F(x) }
            <domain: "l", opset_import: ["": 11]> F (a) => (b) { b = Softmax(a) }""",
            "another opset",
        ),
    ],
)
def test_a_malformed_model_is_refused_with_the_cause(text, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.load(parsed(text, domains=', "l": 1'))


def test_every_cut_off_file_is_refused():
    whole = scaling().SerializeToString()
    for length in range(len(whole)):
        with pytest.raises(wb.WorkbenchError):
            wb.load(whole[:length])


def test_deeply_nested_text_is_refused():
    with pytest.raises(wb.WorkbenchError, match="nested past the limit"):
        wb.load(b"<ir_version: 8> g (" + b"seq(" * 100_000)


def test_the_bundled_model_is_the_same_classifier():
    ours = wb.Session(wb.example("digits.onnx")).run("probabilities", wb.example_feeds("digits.onnx"))
    np.testing.assert_allclose(ours, wb.Session(wb.example()).run("probabilities", wb.example_feeds()), atol=1e-5)
    theirs = runtime(FOLDER / "digits.onnx").run(None, wb.example_feeds("digits.onnx"))[0]
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
