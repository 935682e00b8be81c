"""Whatever is done to a file, loading and saving it give a result or a WorkbenchError."""

import gzip
import random
import shutil

import pytest

from workbench.dialects.tensorflow.files import checkpoint, table
from workbench.errors import WorkbenchError
from workbench.formats import load, save

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TRIALS = 150


def mutants(data):
    rng = random.Random(0)
    for _ in range(TRIALS):
        at, other = rng.randrange(len(data)), rng.randrange(len(data))
        yield rng.choice(
            [
                data[:at],
                data[:at] + data[at + rng.randint(1, 8) :],
                data[:at] + data[other : other + 16] + data[at:],
                data[:at] + b"\xff" * 4 + data[at + 4 :],
                *[data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]] * 3,
                *[data[:at] + bytes([data[other]]) + data[at + 1 :]] * 3,
            ]
        )


def refusals(file, source, folder, **options):
    """Tries each mutant of a file, and counts those that are refused."""
    refused = 0
    for index, data in enumerate(mutants(file.read_bytes())):
        file.write_bytes(data)
        try:
            graph = load(source, strict=index % 4 > 0, **options)
            save(graph.with_nodes(graph.nodes.values(), variables={}), folder / f"out.pb{'txt' * (index % 10 == 0)}")
        except WorkbenchError:
            refused += 1
    return refused


@pytest.mark.parametrize("form", ["binary", "text", "gzip", "zip", "tar"])
def test_graphs(tmp_path, binary, text, form):
    (folder := tmp_path / "in").mkdir()
    file = folder / "graph"
    file.write_bytes({"text": text.encode(), "gzip": gzip.compress(binary, mtime=0)}.get(form, binary))
    if form in ("zip", "tar"):
        file = tmp_path / shutil.make_archive(str(tmp_path / "packed"), form, folder)
    assert refusals(file, file, tmp_path) > 0


@pytest.mark.parametrize("name", ["saved_model.pb", "variables/variables.index", "variables/variables.data-*"])
def test_saved_models(saved_model, tmp_path, name):
    model = shutil.copytree(saved_model, tmp_path / "model")
    assert refusals(next(model.glob(name)), model, tmp_path, signature="product") > 0


class MatchesAll:
    def __ne__(self, other):
        return False


@pytest.mark.parametrize("name", ["new/model-5.meta", "new/model-5.index", "old/model-5-00000-of-00002"])
def test_checkpoints_whose_checksums_were_forged(training_run, tmp_path, monkeypatch, name):
    for module in (table, checkpoint):
        monkeypatch.setattr(module, "checksum", lambda *_: MatchesAll())
    file = shutil.copytree(training_run[0], tmp_path / "run") / name
    assert refusals(file, file.with_name("model-5.meta"), tmp_path) > 0
