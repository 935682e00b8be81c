"""Weights that are mapped, and what happens when their file changes."""

import gc
import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import workbench as wb
from tests.dialects.onnx.oracle import parsed
from tests.formats.external import FEEDS, SIDE, factor_of, scaling, with_data
from workbench.formats import replacing
from workbench.graph.mapped import ChangedFileError
from workbench.views.explorer.report import write_report
from workbench.views.explorer.service import Service
from workbench.views.workspace.workspace import Workspace


@pytest.fixture
def data(tmp_path):
    """A model's data file, written long enough ago for any clock to tell a new write."""
    path = with_data(tmp_path / "m.onnx").with_name("m.onnx.data")
    os.utime(path, (0, 0))
    return path


def overwrite(path):
    with open(path, "r+b") as file:
        file.write(np.float32(7).tobytes())


def built_session(graph):
    session = wb.Session(graph)
    session.run("y", FEEDS)
    return lambda: session.run("y", FEEDS)


def open_explorer(graph):
    service = Service(Workspace.of(graph, None, FEEDS, None))
    service.state("graph")
    diagram = service.workspace.diagrams.top
    return lambda: service.inspect("graph", diagram.key, diagram.outline.index["w"], 0)


def later(use):
    return lambda graph: lambda: use(graph)


def on_result(change, use=factor_of):
    return lambda graph: later(use)(change(graph))


def on_shapes(graph):
    shapes = wb.infer_shapes(graph)
    return lambda: wb.evaluate_constant(graph, "w", shapes=shapes)


def joined(graph):
    return wb.join(wb.load(scaling(1)), graph, {"x": "y"})


USES = {  # each prepares while the file is whole, and gives what to do once it has changed
    "run": later(factor_of),
    "built session": built_session,
    "stepper": lambda graph: wb.Session(graph).stepper("y", FEEDS).run,
    "trace": later(lambda graph: wb.Session(graph).trace("y", FEEDS)),
    "compare, first": later(lambda graph: wb.compare(graph, wb.load(scaling(2)))),
    "compare, second": later(lambda graph: wb.compare(wb.load(scaling(2)), graph, FEEDS)),
    "optimize": later(wb.optimize),
    "fold": later(wb.fold_constants),
    "constant": later(lambda graph: wb.evaluate_constant(graph, "w")),
    "constant, with shapes": on_shapes,
    "costs": later(wb.costs),
    "draw": later(lambda graph: wb.draw(graph).svg),
    "report": later(lambda graph: write_report(graph, "report.html")),
    "open explorer": open_explorer,
    "save": later(lambda graph: wb.save(graph, "copy.onnx")),
    "pickle": later(pickle.dumps),
    "optimized graph": on_result(lambda graph: wb.optimize(graph).graph),
    "joined graph": on_result(joined),
}


@pytest.mark.parametrize("change", [overwrite, lambda path: os.truncate(path, 0)], ids=["overwritten", "cut"])
@pytest.mark.parametrize("use", USES)
def test_a_changed_file_is_an_error(data, monkeypatch, use, change):
    monkeypatch.chdir(data.parent)
    go_on = USES[use](wb.load("m.onnx"))
    change(data)
    with pytest.raises(ChangedFileError, match=r"m\.onnx\.data has changed.*Load the model again"):
        go_on()


def test_weights_inside_a_branch_are_watched(tmp_path):
    model = parsed(
        f"""g (float[1, {SIDE}] x, bool flag) => (float[1, {SIDE}] y) {{
            y = If(flag) <then_branch = t () => (float[1, {SIDE}] r) {{ r = MatMul(x, w) }},
                          else_branch = e () => (float[1, {SIDE}] r) {{ r = Neg(x) }}> }}"""
    )
    model.graph.node[0].attribute[0].g.initializer.extend(scaling(2).graph.initializer)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    session = wb.Session(wb.load(tmp_path / "m.onnx"))
    assert session.run("y", FEEDS | {"flag": True}).max() == 2
    os.truncate(tmp_path / "m.data", 0)
    with pytest.raises(ChangedFileError):
        session.run("y", FEEDS | {"flag": True})


def test_a_change_during_a_save_keeps_the_old_model(data, tmp_path, monkeypatch):
    graph = wb.load(tmp_path / "m.onnx")
    other = with_data(tmp_path / "other.onnx", 3)
    monkeypatch.setattr(replacing.os, "fsync", lambda _: overwrite(data))
    with pytest.raises(ChangedFileError):
        wb.save(graph, other)
    assert factor_of(other) == 3


def test_a_file_that_is_replaced_or_deleted_still_serves(data, tmp_path):
    gc.collect()
    graph = wb.load(tmp_path / "m.onnx")
    data.chmod(0o600)
    data.rename(tmp_path / "moved")
    shutil.copy(with_data(tmp_path / "new.onnx", 3).with_name("new.onnx.data"), data)
    (tmp_path / "moved").unlink()
    assert factor_of(graph) == 2


def test_a_pickled_graph_needs_no_file(data, tmp_path):
    copy = pickle.loads(pickle.dumps(wb.load(tmp_path / "m.onnx")))
    os.truncate(data, 0)
    assert factor_of(copy) == 2


def test_weights_take_no_memory(data, tmp_path):
    wb.load(tmp_path / "m.onnx")
    tracemalloc.start()
    graph = wb.load(tmp_path / "m.onnx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.stat().st_size / 4 and factor_of(graph) == 2


def test_a_model_may_have_more_files_than_may_be_open(tmp_path):
    names = [f"w{index}" for index in range(200)]
    model = parsed(f"g (float[8192] x) => (float[8192] y) {{ y = Sum(x, {', '.join(names)}) }}")
    for index, name in enumerate(names):
        model.graph.initializer.append(numpy_helper.from_array(np.full(8192, index, "f"), name))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    program = """
import os, resource, numpy as np, workbench as wb
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
graph = wb.load("m.onnx")
run = wb.Session(graph).run
print(len(graph.mapped_files), run("y", {"x": np.zeros(8192, "f")})[0])
os.truncate("w199", 0)
run("y", {"x": np.zeros(8192, "f")})
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "200 19900.0\n" and "w199 has changed" in done.stderr
