import pytest

import workbench as wb
from workbench.errors import FileError


@pytest.fixture(scope="module")
def logs(tf, tmp_path_factory):
    """A folder for each way of logging the graph of relu(-x), and one whose log has no graph."""
    root = tmp_path_factory.mktemp("logs")
    function = tf.function(lambda x: tf.nn.relu(-x), autograph=False)
    with tf.Graph().as_default() as graph:
        tf.nn.relu(-tf.compat.v1.placeholder(tf.float32, [2], name="x"))
        tf.compat.v1.summary.FileWriter(str(root / "file_writer"), graph).close()

    def traced():
        tf.summary.trace_on(graph=True)
        function(tf.constant([1.0, 2.0]))
        tf.summary.trace_export("trace", step=0)

    ways = {
        "trace": traced,
        "run/train": lambda: tf.summary.graph(function.get_concrete_function(tf.TensorSpec([2], name="x")).graph),
        "run/validation": lambda: tf.summary.write("loss", 1.0, step=0),
    }
    for name, write in ways.items():
        writer = tf.summary.create_file_writer(str(root / name))
        with writer.as_default():
            write()
        writer.close()
    return root


@pytest.mark.parametrize("folder", ["file_writer", "trace", "run"])
def test_the_logged_graph_runs(logs, folder):
    graph = wb.load(logs / folder)
    assert wb.Session(graph).run(next(iter(graph.outputs)), {"x": [1.0, -2.0]}).tolist() == [0, 2]


def test_a_log_may_be_unfinished_but_its_graph_not_damaged(logs):
    data = next((logs / "run/train").iterdir()).read_bytes()
    assert "Relu" in wb.load(data + data[:20]).nodes
    with pytest.raises(FileError, match="checksum"):
        wb.load(data.replace(b"Relu", b"Tanh"))


def test_a_log_without_a_graph_says_so(logs):
    with pytest.raises(FileError, match="event log with no graph"):
        wb.load(logs / "run/validation")


def test_a_model_beside_a_log_comes_first(logs, tmp_path):
    (tmp_path / "events.out.tfevents.1").write_bytes(next((logs / "trace").iterdir()).read_bytes())
    wb.save(wb.example(), tmp_path / "graph.pb")
    assert list(wb.load(tmp_path).inputs) == ["image"]
