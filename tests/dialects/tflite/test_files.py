"""Reading and writing TensorFlow Lite files."""

import io
import tracemalloc
import zipfile

import numpy as np
import pytest

import workbench as wb
from tests.dialects.tflite import oracle
from tests.dialects.tflite.cases import drawn
from tests.dialects.tflite.models import FLOAT, Kind, Model
from workbench.dialects.tflite import metadata
from workbench.dialects.tflite.files import writing
from workbench.dialects.tflite.registry import REGISTRY
from workbench.dialects.tflite.schema import SCHEMA
from workbench.errors import FileError
from workbench.formats.examples import FOLDER
from workbench.formats.flat import Reader, encoded

ROUNDS = 80
X = np.float32([[1, -2, 3]])
INT8 = (FOLDER / "digits_int8.tflite").read_bytes()


def tables(data):
    return Reader(SCHEMA, np.frombuffer(data, np.uint8)).root("Model")


def saved(graph, folder):
    wb.save(graph, path := folder / "saved.tflite")
    return path.read_bytes()


def run(data, *feeds, **options):
    graph = wb.load(data, **options)
    return wb.Session(graph).run(list(graph.outputs), dict(zip(graph.inputs, feeds, strict=True)))


def scaling():
    model = Model()
    return model.gives(model.op("MUL", [model.input(X), model.constant(np.float32([2, 3, 4]))], FLOAT))


def with_two_signatures():
    model = scaling()
    model.begin("other")
    model.gives(model.op("NEG", [model.input(X)], FLOAT))
    model.table["signature_defs"] = [
        {
            "signature_key": key,
            "subgraph_index": index,
            "inputs": [{"name": "x", "tensor_index": 0}],
            "outputs": [{"name": "y", "tensor_index": 2 - index}],
        }
        for index, key in enumerate(["scale", "negate"])
    ]
    return model.bytes()


def described():
    model = scaling()
    picture = {"steps": [{"step": ("Normalization", {"mean": [127.5], "deviation": [64.0]})}]}
    scores = {"files": [{"name": "labels.txt", "type": 2}]}
    table = {"subgraphs": [{"inputs": [picture], "outputs": [scores]}]}
    description = bytes(encoded(metadata.SCHEMA, "Model", table, b"M001"))
    model.table["metadata"] = [
        {"name": name, "buffer": model.buffer(data)} for name, data in [("TFLITE_METADATA", description), ("own", b"1")]
    ]
    file = io.BytesIO(model.bytes())
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "\ufeffant\r\nbee\r\ncafé\r\n")
    return file.getvalue()


def sparse():
    model = Model()
    rows = {"format": "SPARSE_CSR", "array_segments": ("Int32Vector", {"values": [0, 1, 3]})}
    rows["array_indices"] = "Int32Vector", {"values": [2, 0, 1]}
    sparsity = {"traversal_order": [0, 1], "dim_metadata": [{"dense_size": 2}, rows]}
    weights = model.constant(np.float16([5, 6, 7]), shape=(2, 3), sparsity=sparsity)
    dense = model.op("DENSIFY", [weights], model.tensor(Kind("float16"), (2, 3)))
    return model.gives(model.op("MUL", [model.input(X), model.op("DEQUANTIZE", [dense], FLOAT)], FLOAT)).bytes()


def test_saving_keeps_every_table(tmp_path):
    def content(model):
        (subgraph,) = model["subgraphs"]
        for holder in (*subgraph["tensors"], *model["metadata"]):
            holder["buffer"] = model["buffers"][holder.get("buffer", 0)].get("data", np.uint8([])).tobytes()
        tensors = [{key: str(value) for key, value in tensor.items()} for tensor in subgraph["tensors"]]
        operators = [
            (model["operator_codes"][each.get("opcode_index", 0)], list(each["inputs"]), list(each["outputs"]))
            for each in subgraph["operators"]
        ]
        return tensors, operators, model["metadata"], model["description"]

    assert content(tables(saved(wb.load(INT8), tmp_path))) == content(tables(INT8))


def test_saved_weights_are_aligned(tmp_path):
    data = np.frombuffer(saved(wb.load(INT8), tmp_path), np.uint8)
    buffers = [each["data"] for each in Reader(SCHEMA, data).root("Model")["buffers"] if "data" in each]
    assert {(each.ctypes.data - data.ctypes.data) % 16 for each in buffers} == {0}


def test_weights_are_not_copied_on_loading():
    graph = wb.load(INT8)
    weights = [node.attrs["value"] for node in graph.nodes.values() if node.op == "Constant"]
    assert weights and all(np.shares_memory(each, np.frombuffer(INT8, np.uint8)) for each in weights)


def test_weights_that_do_not_fit_in_the_tables_lie_after_them(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_MOST_INSIDE", 0)
    data = saved(wb.load(scaling().bytes()), tmp_path)
    assert tables(data)["buffers"][1]["offset"] % 16 == 0
    assert run(data, X)[0].tolist() == oracle.answers(data, [X])[0].tolist() == [[2, -6, 12]]


def test_each_signature_opens_and_all_are_saved(tmp_path):
    data = saved(wb.optimize(wb.load(with_two_signatures(), signature="negate")).graph, tmp_path)
    assert run(data, X)[0].tolist() == [[2, -6, 12]]
    assert run(data, X, signature="negate")[0].tolist() == [[-1, 2, -3]]
    with pytest.raises(FileError, match=r"no signature 'sum'. It has 'scale', 'negate'"):
        wb.load(data, signature="sum")


def test_a_renamed_input_has_its_new_name_in_litert(tmp_path):
    data = saved(wb.rename(wb.load(with_two_signatures()), {"x": "pixels"}), tmp_path)
    assert oracle.interpreter(data).get_signature_runner("scale")(pixels=X)["y"].tolist() == [[2, -6, 12]]


def test_metadata_and_labels_outlive_optimizing_and_renaming(tmp_path):
    data = saved(wb.rename(wb.optimize(wb.load(described())).graph, {"t2": "scores"}), tmp_path)
    graph = wb.load(data)
    assert metadata.labels(graph, graph.outputs["scores"]) == ["ant", "bee", "café"]
    assert metadata.media_metadata(graph, graph.inputs["t0"]).normalization == ([127.5], [64.0])
    assert zipfile.ZipFile(io.BytesIO(data)).namelist() == ["labels.txt"]


def test_a_cut_drops_the_description_of_what_it_no_longer_gives(tmp_path):
    data = saved(wb.extract(wb.load(described()), "t1"), tmp_path)
    assert [each["name"] for each in tables(data)["metadata"]] == ["own"]


def test_sparse_and_half_weights_run_and_stay_small(tmp_path):
    data = saved(wb.optimize(wb.load(sparse())).graph, tmp_path)
    assert run(data, X)[0].tolist() == [[0, 0, 15], [6, -14, 0]]
    assert [len(each.get("data", ())) for each in tables(data)["buffers"]] == [0, 6]


def test_strings_are_read_and_written(tmp_path):
    model = Model()
    words = model.constant(np.array([b"one", b"", b"caf\xc3\xa9"], object), Kind("string"))
    model.gives(model.op("GATHER", [words, model.input(np.int32([2, 1]))], Kind("string")))
    assert run(saved(wb.load(model.bytes()), tmp_path), np.int32([2, 1]))[0].tolist() == ["café".encode(), b""]


def test_a_custom_op_is_saved_and_can_be_given_a_kernel(tmp_path, monkeypatch):
    model = Model()
    model.gives(model.op("Shift", [model.input(X)], FLOAT, amount=2.5))
    data = saved(wb.load(model.bytes()), tmp_path)
    with pytest.raises(wb.WorkbenchError, match=r"(?s)Shift, in 't1'.*dialect='tflite'"):
        run(data, X)
    monkeypatch.setattr(REGISTRY, "classes", dict(REGISTRY.classes))
    monkeypatch.setattr(REGISTRY, "_guessed_signatures", {})
    wb.register_op("Shift", dialect="tflite")(lambda x, *, amount: x + amount)
    assert run(data, X)[0].tolist() == [[3.5, 0.5, 5.5]]


def test_what_cannot_be_written_again_is_not_lost_in_silence(tmp_path):
    model = scaling()
    model.subgraph["tensors"][1]["external_buffer"] = 1
    with pytest.raises(FileError, match="would lose external weights"):
        saved(wb.load(model.bytes()), tmp_path)


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("operators", {"inputs": [0, 9]}, "in subgraph 'main', there is no tensor 9, of 3"),
        ("operators", {"opcode_index": 4}, "there is no op 4, of 1"),
        ("operators", {"outputs": [0]}, "the tensor 't0' has two sources"),
        ("tensors", {"buffer": 7}, "there is no buffer 7, of 2"),
        ("tensors", {"shape": [4]}, "in tensor 't1', it has 12 bytes for 4 elements of float32"),
        ("tensors", {"buffer": 0}, "no earlier operator gives it one"),
    ],
)
def test_an_inconsistent_file_is_refused_with_the_place(part, change, message):
    model = scaling()
    model.subgraph[part][part == "tensors"] |= change
    with pytest.raises(FileError, match=message):
        wb.load(model.bytes())


def test_a_result_of_a_type_that_its_op_cannot_give_is_refused():
    model = scaling()
    model.subgraph["tensors"][2]["type"] = "INT32"
    with pytest.raises(FileError, match="in operator 0, MUL cannot give int32 for float32, float32"):
        wb.load(model.bytes())


def test_a_subgraph_that_calls_itself_is_refused():
    model = Model()
    model.gives(model.op("WHILE", [model.input(X)], FLOAT))
    with pytest.raises(FileError, match="'main' calls itself"):
        wb.load(model.bytes())


def damaged(data, random):
    if random.random() < 0.2:
        return data[: random.integers(8, len(data))]
    copy = np.frombuffer(data, np.uint8).copy()
    places = random.integers(8, len(data), random.integers(1, 6))
    copy[places] = random.choice([0, 1, 127, 128, 255, random.integers(256)], len(places))
    return copy.tobytes()


@pytest.mark.parametrize(
    "make",
    [lambda: INT8, described, sparse, with_two_signatures]
    + [lambda name=name: drawn(name, 0).bytes() for name in ("WHILE/float32", "VARIABLE/float32", "CONV_2D/int4")],
)
def test_a_damaged_file_gives_an_error_or_a_graph_in_little_memory(make):
    data, random, outcomes = make(), np.random.default_rng(0), set()
    wb.infer_shapes(wb.load(data))
    tracemalloc.start()
    try:
        for _ in range(ROUNDS):
            try:
                wb.infer_shapes(wb.load(damaged(data, random)))
                outcomes.add("a graph")
            except wb.WorkbenchError:
                outcomes.add("an error")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert outcomes == {"a graph", "an error"}
    assert peak < 300 * 2**20
