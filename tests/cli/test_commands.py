import json
from unittest import mock

import nbformat
import numpy as np
import pytest

import workbench as wb
from tests.views import graphs
from workbench.cli import commands, folding, main
from workbench.cli.lab import copy_tutorials, start_notebook


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wb.save(wb.example(), "model.pb")
    np.save("images.npy", wb.example_feeds()["image"].astype(np.float64))
    np.savez("named.npz", **wb.example_feeds())
    return tmp_path


def answer(capsys, *words):
    assert main([*words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"workbench {wb.__version__}\n"


def test_inspect(capsys):
    data = answer(capsys, "inspect", "model.pb", "--shape", "image=n,8,8,1", "--why", "flatten/Prod")
    assert (data["outputs"][0]["shape"], data["ops"]["Conv2D"], data["cannot_run"]) == (["n", 10], 2, {})
    assert "the constant 512" in data["why"]["flatten/Prod"]


def test_fold_checks_and_saves(capsys):
    data = answer(capsys, "fold", "--optimize", "--check", "--shape", "image=1,8,8,1", "-o", "small.pbtxt")
    assert (data["first_difference"], data["after"]["nodes"]) == (None, len(wb.load("small.pbtxt").nodes))
    assert wb.infer_shapes(wb.load("small.pbtxt"))["probabilities"].dims == (1, 10)


def test_fold_saves_nothing_if_the_check_fails(capsys, monkeypatch, folder):
    def spoil(graph):
        return graph.with_nodes(n._replace(op="Tanh") if n.op == "Relu" else n for n in graph.nodes.values())

    monkeypatch.setattr(folding, "optimize", lambda *a, **k: wb.optimize(*a, **k, passes=[spoil]))
    assert main(["fold", "--optimize", "--check", "-o", "wrong.pb"]) == 1
    assert "conv1/Relu:0" in capsys.readouterr().err
    assert not (folder / "wrong.pb").exists()


@pytest.mark.parametrize("feed", ["images.npy", "image=images.npy", "named.npz"])
def test_run(capsys, feed):
    data = answer(capsys, "run", "model.pb", "--feed", feed, "-o", "out.npz", "--trace", "trace.json")
    expected = wb.Session(wb.example()).run("probabilities", wb.example_feeds())
    np.testing.assert_allclose(data["probabilities"]["values"], expected, atol=1e-5)
    np.testing.assert_allclose(np.load("out.npz")["probabilities"], expected, atol=1e-5)


def test_run_can_initialize_first(capsys):
    with wb.Builder() as b:
        v = wb.op.VariableV2(shape=(), dtype="int32")
        wb.op.Assign(v, 7, name="init")
    wb.save(b.graph(y=-v), "state.pb")
    assert answer(capsys, "run", "state.pb", "--init", "init", "--fetch", "y")["y"]["values"] == -7


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["inspect", "nothing.pb"], "nothing.pb"),
        (["run", "model.pb"], "--random"),
        (["run", "--feed", "model.pb"], "no .npy or .npz"),
        (["run", "--fetch", "probability"], "did you mean 'probabilities'"),
        (["fold", "--shape", "image"], "--shape x=batch"),
        (["fold", "--shape", "image=8.0,8,8,1"], "'8.0' is not a size"),
        (["fold", "-o", "missing/out.pb"], "does not exist"),
        (["lab", "images.npy"], "images.npy"),
    ],
)
def test_a_failure_is_one_message(capsys, words, message):
    assert main(words) == 1
    assert message in capsys.readouterr().err


def test_the_value_of_an_option_for_jupyterlab_is_not_taken_for_the_file(monkeypatch):
    seen = []
    monkeypatch.setattr("workbench.cli.lab.lab", seen.append)
    main(["lab", "--port", "8931", "--no-browser", "model.pb", "--ServerApp.ip", "localhost"])
    assert (seen[0].file, seen[0].rest) == ("model.pb", ["--port=8931", "--no-browser", "--ServerApp.ip=localhost"])


@pytest.mark.parametrize(
    ("graph", "name", "output"),
    [
        (graphs.training, "training.pb", "head/Softmax"),
        (lambda: wb.example("digits.onnx"), "a.onnx", "probabilities"),
    ],
)
def test_the_notebook_for_a_file_asks_about_its_likely_output(graph, name, output, folder):
    wb.save(graph(), folder / name)
    with (
        mock.patch("workbench.cli.lab.importlib"),
        mock.patch("workbench.cli.lab.os.execv"),
        mock.patch("subprocess.call"),
    ):
        main(["lab", str(folder / name), "--dir", str(folder / "notes")])
    (path,) = (folder / "notes").iterdir()
    source = "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells)
    assert f"shapes.why({output!r})" in source
    exec(source, {})


def test_lab_overwrites_no_notebook(folder):
    tour = copy_tutorials(folder / "course")
    tour.write_text("my notes")
    assert copy_tutorials(folder / "course").read_text() == "my notes"
    first, second = (start_notebook(folder, folder / "model.pb", {}, ["dense/logits"]) for _ in range(2))
    assert (first.name, second.name) == ("explore-model.ipynb", "explore-model-2.ipynb")
    notebook = nbformat.read(first, as_version=4)
    nbformat.validate(notebook)
    exec("\n".join(cell.source for cell in notebook.cells), {})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["report", "model.pb", "-o", "model.pb"], "a model's graph"),
        (["report", "-o", "./model.pb"], "a model's graph"),
        (["run", "model.pb", "--random", "-o", "model.pb"], "a model's graph"),
        (["run", "model.pb", "--random", "-o", "out.npz", "--trace", "model.pb"], "a model's graph"),
        (["run", "--feed", "named.npz", "-o", "./named.npz"], "-o and --feed name one file"),
        (["run", "--feed", "image=images.npy", "--trace", "images.npy"], "--trace and --feed name one file"),
        (["report", "--feed", "images.npy", "-o", "images.npy"], "-o and --feed name one file"),
        (["run", "-o", "out", "--trace", "./out"], "--trace and -o name one file"),
        (["fold", "-o", "small.keras"], "must end in .pb"),
    ],
)
def test_an_output_that_would_lose_a_file_is_refused_first(capsys, monkeypatch, folder, words, message):
    monkeypatch.setattr(commands.values, "open_model", lambda *_, **__: pytest.fail("the work began"))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(words) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_fold_may_replace_its_own_graph(capsys):
    data = answer(capsys, "fold", "model.pb", "-o", "model.pb")
    assert len(wb.load("model.pb").nodes) == data["after"]["nodes"] < data["before"]["nodes"]
