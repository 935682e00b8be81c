"""A save that is interrupted anywhere leaves the old model or the new one, whole."""

import io
import itertools
import os
import shutil
import sys

import numpy as np
import pytest

import workbench as wb
from tests.formats.external import contents, factor_of, link, with_data

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")

ONLY_LOOKING = {
    "fspath",
    "getcwd",
    "lstat",
    "readlink",
    "urandom",
    "seek",
    "read",
    "_path_normpath",
    "_path_splitroot_ex",
}


def is_file_operation(function):
    if function is os.close:  # finalizers call it, and Python drops what is raised in those
        return False
    is_method = isinstance(getattr(function, "__self__", None), io.IOBase)
    is_function = function.__module__ in ("posix", "nt", "io", "_io")
    return (is_method or is_function) and function.__name__ not in ONLY_LOOKING


def interrupted(save, moment, look):
    """Presses Ctrl-C at one of the moments before and after each file operation. Gives that, or None if none is left.

    `look` is called first, and so sees what a killed process would leave.
    """
    moments = itertools.count()
    reached = []

    def watch(_, event, function):
        if event in ("c_call", "c_return") and is_file_operation(function) and next(moments) == moment:
            reached.append((event, function.__name__))
            look()
            raise KeyboardInterrupt

    sys.setprofile(watch)
    try:
        save()
    except KeyboardInterrupt:
        return reached[0]
    finally:
        sys.setprofile(None)
    assert not reached, "the interrupt was swallowed"
    return None


@pytest.mark.parametrize("name", ["real/m.onnx", "links/m.onnx"])
def test_a_model_with_external_data(tmp_path, name):
    source, work = tmp_path / "source", tmp_path / "work"
    with_data(source / "real/m.onnx", 2)
    for file in ("m.onnx", "m.onnx.data"):
        link(source / "links" / file, source / "real" / file)
    new = wb.load(with_data(tmp_path / "new.onnx", 3))
    wb.save(new, tmp_path / "warm.onnx")  # so that nothing is left to import
    before = contents(source)
    outcomes = {}

    def look():
        assert factor_of(work / name) == factor_of(work / "real/m.onnx") in (2, 3)

    for moment in itertools.count():
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(source, work, symlinks=True)
        operation = interrupted(lambda: wb.save(new, work / name), moment, look)
        look()
        after = contents(work)
        outcomes[operation] = factor_of(work / name)
        if outcomes[operation] == 2:
            assert after == before, operation
        else:
            assert after["real/m.onnx.data"] == before["real/m.onnx.data"]
            assert {file.rpartition("/")[2] for file in after.keys() - before.keys()} == {"m.1.onnx.data"}
        if operation is None:
            break
    assert (outcomes["c_call", "replace"], outcomes["c_return", "replace"], outcomes[None]) == (2, 3, 3)
    assert {("c_return", step) for step in ("open", "writelines", "fsync", "chmod")} <= outcomes.keys()


def test_a_saved_model(tmp_path):
    def constant(value):
        with wb.Builder() as b:
            return b.graph(y=b.placeholder("x", shape=()) * np.float32(value))

    model = tmp_path / "model"
    found = set()
    for moment in itertools.count():
        wb.save(constant(2), model, format="saved_model")
        operation = interrupted(lambda: wb.save(constant(3), model, format="saved_model"), moment, lambda: None)
        found.add(float(wb.Session(wb.load(model)).run("y", {"x": 1.0})))
        if operation is None:
            break
    assert found == {2, 3}
