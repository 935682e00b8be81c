"""The manual is true: its code runs and prints what it shows, its links work, and it covers the public API."""

import contextlib
import doctest
import inspect
import io
import itertools
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest import mock

import nbformat
import pytest

import workbench as wb
from workbench.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
NEEDS_TENSORFLOW = "import tensorflow"
SAYS_NO = "<!-- exits with 1 -->\n"
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
NOT_RUN = re.compile(r"#|make |pip install |python3 -m venv |source |mkdir |cd |conda ")
"""The lines of a shell block that are comments, or that set up what the tests already run in."""


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def run_command(line, expected):
    """model.pb stands for the reader's own file. `workbench lab` does all but start the server: see .ci/wheel."""
    if not Path("model.pb").exists():
        wb.save(wb.example(), "model.pb")
    program, *arguments = shlex.split(line, comments=True)
    assert program == "workbench", f"nothing tests this line: {line}"
    with contextlib.ExitStack() as stack:
        if arguments[0] == "lab":
            for name in ("importlib", "os", "subprocess"):
                stack.enter_context(mock.patch(f"workbench.cli.lab.{name}", **{"call.return_value": 0}))
        complaints = stack.enter_context(contextlib.redirect_stderr(sys.stdout))
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
    assert status == expected, f"{line} exits with {status}:\n{complaints.getvalue()}"


def run_page(path, with_tensorflow):
    """Runs in a process of its own, since a page may register ops."""
    if not with_tensorflow:
        sys.modules["tensorflow"] = None
    text = path.read_text()
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code, shown = block.groups()
        line = text.count("\n", 0, block.start(2))
        assert language in ("python", "sh"), f"{path.name}:{line} is a block that nothing tests"
        if NEEDS_TENSORFLOW in code and not with_tensorflow:
            continue
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if language == "python":
                exec(compile("\n" * line + code, str(path), "exec"), namespace)
            else:
                for command in itertools.filterfalse(NOT_RUN.match, code.splitlines()):
                    run_command(command, 1 if text.endswith(SAYS_NO, 0, block.start()) else 0)
        is_shown = shown is None or doctest.OutputChecker().check_output(shown, printed.getvalue(), LOOSELY)
        assert is_shown, f"{path.name}:{line} prints:\n{printed.getvalue()}"


def run_apart(path, folder, *flags):
    done = subprocess.run([sys.executable, __file__, path, *flags], cwd=folder, capture_output=True, text=True)
    return done.stderr if done.returncode else None


@each([path for path in PAGES if BLOCK.search(path.read_text())])
def test_a_page_runs_without_tensorflow(path, tmp_path):
    if failure := run_apart(path, tmp_path):
        pytest.fail(failure, pytrace=False)


@each([path for path in PAGES if f"\n{NEEDS_TENSORFLOW}" in path.read_text()])
def test_a_page_runs_with_tensorflow(path, tmp_path, tf):
    if failure := run_apart(path, tmp_path, "--with-tensorflow"):
        pytest.fail(failure, pytrace=False)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```python\nprint(1)\n```\n\n```text\n2\n```\n", "prints:\n1"),
        ("```sh\nworkbench run no.pb\n```\n", "no.pb"),
        ("```sh\nworkbench inspect\n```\n\n```text\n... 55 nodes...\n```\n", "54 nodes"),
        ("<!-- exits with 1 -->\n```sh\nworkbench shapes\n```\n", "exits with 0"),
        ("```sh\nworkbnech run\n```\n", "nothing tests"),
        ("```yaml\nrun: workbench\n```\n", "nothing tests"),
    ],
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


def broken_links(path):
    """By GitHub's rules. `make docs` checks the same links on the site."""
    broken = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(path)):
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    return broken


@each(PAGES + NOTEBOOKS)
def test_links_lead_somewhere(path):
    assert broken_links(path) == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A title\n[a](#a-title) [b](page.md#a-title) [c](gone.md) [d](page.md#gone)")
    assert broken_links(page) == ["gone.md#", "page.md#gone"]


def test_the_generated_parts_are_current():
    script = runpy.run_path(str(ROOT / "assets/make_reference.py"))
    pages = {path.name: path.read_text("utf-8") for path in script["PAGES"]}
    assert [name for name, page in pages.items() if script["updated"](page) != page] == [], "run `make reference`"
    assert sorted(re.findall(r"^### wb\.(\w+)", pages["api.md"], re.MULTILINE)) == sorted(wb.__all__)
    assert sorted(re.findall(r"generated: command (\w+)", pages["commands.md"])) == sorted(script["commands"]())


def test_the_conda_environment_asks_for_the_versions_that_the_package_does():
    renamed = {"pysoundfile": "soundfile", "soxr-python": "soxr"}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = {"python" + project["requires-python"], *project["dependencies"]}
    wanted.update(project["optional-dependencies"]["lab"])
    listed = re.findall(r"^ +- (?:python-)?([\w-]+)(>=\S+)", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    assert {renamed.get(name, name) + version for name, version in listed} == wanted


def test_the_readme_lists_every_page():
    assert [
        path.name for path in PAGES[1:] if f"({path.relative_to(ROOT).as_posix()})" not in PAGES[0].read_text()
    ] == []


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
