"""The manual is true: its code runs and prints what it shows, its links work, and it covers the public API."""

import contextlib
import inspect
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import nbformat
import pytest

import workbench as wb
from workbench.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
NEEDS_TENSORFLOW = "import tensorflow"


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def run_command(line):
    """model.pb stands for the reader's own file. `workbench lab` does all but start the server: see .ci/wheel."""
    if not Path("model.pb").exists():
        wb.save(wb.example(), "model.pb")
    arguments = shlex.split(line, comments=True)[1:]
    with contextlib.ExitStack() as stack:
        if arguments[0] == "lab":
            for name in ("importlib", "os", "subprocess"):
                stack.enter_context(mock.patch(f"workbench.cli.lab.{name}", **{"call.return_value": 0}))
        assert main(arguments) == 0, line


def run_page(path, with_tensorflow):
    """Runs in a process of its own, since a page may register ops."""
    if not with_tensorflow:
        sys.modules["tensorflow"] = None
    text, namespace = path.read_text(), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code, shown = block.groups()
        if language == "python" and (with_tensorflow or NEEDS_TENSORFLOW not in code):
            line = text.count("\n", 0, block.start(2))
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile("\n" * line + code, str(path), "exec"), namespace)
            assert shown in (None, printed.getvalue()), f"{path.name}:{line} prints:\n{printed.getvalue()}"
        elif language != "python":
            for command in re.findall(r"^(?:\$ )?(workbench .*)", code, re.MULTILINE):
                run_command(command)


def run_apart(path, folder, *flags):
    done = subprocess.run([sys.executable, __file__, path, *flags], cwd=folder, capture_output=True, text=True)
    return done.stderr if done.returncode else None


@each(PAGES)
def test_a_page_runs_without_tensorflow(path, tmp_path):
    if failure := run_apart(path, tmp_path):
        pytest.fail(failure, pytrace=False)


@each([path for path in PAGES if f"\n{NEEDS_TENSORFLOW}" in path.read_text()])
def test_a_page_runs_with_tensorflow(path, tmp_path, tf):
    if failure := run_apart(path, tmp_path, "--with-tensorflow"):
        pytest.fail(failure, pytrace=False)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("```python\nprint(1)\n```\n\n```text\n2\n```\n", "prints:\n1"), ("```sh\nworkbench run no.pb\n```\n", "no.pb")],
)
def test_a_wrong_page_is_noticed(text, complaint, tmp_path):
    (tmp_path / "page.md").write_text(text)
    assert complaint in run_apart(tmp_path / "page.md", tmp_path)


def prose(path):
    if path.suffix == ".ipynb":
        return "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    return BLOCK.sub("", path.read_text())


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@each(PAGES + NOTEBOOKS)
def test_links_lead_somewhere(path):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(path)):
        target = path.parent / name if name else path
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    assert [path.name for path in PAGES[1:] if f"({path.relative_to(ROOT).as_posix()})" not in PAGES[0].read_text()] == []


@each(NOTEBOOKS)
def test_a_notebook_can_be_read_before_it_is_run(path):
    notebook = nbformat.read(path, 4)
    kinds = {kind for cell in notebook.cells for output in cell.get("outputs", ()) for kind in output.get("data", ())}
    assert "image/png" in kinds
    assert "widgets" not in notebook.metadata and not any("widget" in kind for kind in kinds), "run `make notebooks`"
    assert path.stat().st_size < 500_000


def test_the_manual_names_exactly_the_public_names():
    named = {name for path in PAGES for name in re.findall(r"\bwb\.([A-Za-z]\w*)", path.read_text())}
    assert named == set(wb.__all__)


@pytest.mark.parametrize("name", wb.__all__)
def test_a_public_name_has_a_docstring(name):
    thing = getattr(wb, name)
    assert thing.__doc__ and not thing.__doc__.startswith(f"{name}(")  # which is what a dataclass makes up


def test_public_objects_have_a_repr_of_their_own():
    g, feeds, b = wb.example(), wb.example_feeds(), wb.Builder()
    negate, x = wb.function(lambda x: -x, name="negate"), b.placeholder("x")
    runtime, session = wb.FunctionRuntime(b.graph(y=negate(x))), wb.Session(g)
    shapes, rewrite, trace = wb.infer_shapes(g), wb.optimize(g), session.trace("probabilities", feeds)
    objects = [
        *(g, g.nodes["image"], b, x, wb.op, negate, negate.define("float32")),
        *(shapes, shapes["image"], shapes["image"].dims[0], shapes.why("image"), wb.evaluate_constant(g, "image")),
        *(rewrite, rewrite.steps[0], wb.compare(g, rewrite.graph), wb.draw(g), wb.explore(g)),
        *(session, session.callable("probabilities", "image"), session.stepper("probabilities", feeds)),
        *(trace, trace.events[0], trace.events[0].outputs[0]),
        *(runtime, runtime.instantiation(runtime.instantiate("negate")), wb.ProcessRuntime(g)),
        *(wb.RuntimeOptions(), wb.Device(), wb.ThreadPool()),
    ]
    public = [getattr(wb, name) for name in wb.__all__]
    classes = {thing for thing in public if inspect.isclass(thing) and not issubclass(thing, Exception)}
    assert classes <= set(map(type, objects))
    assert [text for text in map(repr, objects) if " at 0x" in text or len(text) > 400] == []


if __name__ == "__main__":
    run_page(Path(sys.argv[1]), "--with-tensorflow" in sys.argv)
