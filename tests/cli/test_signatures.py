import json

import pytest

import workbench as wb
from workbench.cli import main


@pytest.fixture(scope="module")
def model(tf, tmp_path_factory):
    """Two signatures and no default. `count` always writes to `total`, and `scale` only when training."""
    module = tf.Module()
    module.total, module.weight = tf.Variable(1.0), tf.Variable(3.0)
    x, training = tf.TensorSpec([], name="x"), tf.TensorSpec([], tf.bool, "training")

    def count(x):
        return {"y": module.total.assign_add(x * module.weight) * 1.0}

    def scale(x, training):
        return {"y": tf.cond(training, lambda: module.total.assign(x) * 1.0, lambda: x * module.total)}

    signatures = {
        "count": tf.function(count, input_signature=[x], autograph=False),
        "scale": tf.function(scale, input_signature=[x, training], autograph=False),
    }
    path = str(tmp_path_factory.mktemp("stateful") / "model")
    tf.saved_model.save(module, path, signatures)
    return path


def test_inspect_lists_the_signatures_and_counts_only_needed_ops(model, capsys):
    assert main(["inspect", model, "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert (list(data["signatures"]), data["cannot_run"], data["ops"]["Mul"]) == (["count", "scale"], {}, 2)
    assert main(["run", model]) == 1
    assert "--signature: 'count', 'scale'" in capsys.readouterr().err


def test_fold_keeps_all_signatures_and_the_state_that_they_share(tf, model, tmp_path):
    out = str(tmp_path / "small")
    assert main(["fold", model, "--optimize", "--check", "--format", "saved_model", "-o", out]) == 0
    served = tf.saved_model.load(out)
    assert [variable.numpy() for variable in served.variables] == [1]
    assert [served.signatures["count"](x=tf.constant(2.0))["y"].numpy() for _ in range(2)] == [7, 13]
    assert served.signatures["scale"](x=tf.constant(2.0), training=tf.constant(False))["y"].numpy() == 26


@pytest.mark.parametrize("passes", [[], ["--optimize"]])
def test_fold_pins_before_it_freezes(model, tmp_path, capsys, passes):
    words = ["fold", model, "--signature", "scale", *passes, "--check", "-o", str(tmp_path / "small.pb")]
    assert main(words) == 1
    assert "saved_model" in capsys.readouterr().err
    assert main([*words, "--value", "training=False"]) == 0
    small = wb.load(tmp_path / "small.pb")
    assert wb.Session(small).run(list(small.outputs), {"scale_x": 5.0}) == [5]
