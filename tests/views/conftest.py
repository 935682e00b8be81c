import os
from pathlib import Path

import pytest

import workbench as wb
from tests.views import graphs
from tests.views.browser import Lab, Panel, Watched, jupyter_lab
from workbench.views.explorer.report import write_report


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(chromium, downloads):
    """Chromium, or the Firefox whose path is in WORKBENCH_FIREFOX."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if firefox := os.environ.get("WORKBENCH_FIREFOX"):
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=firefox, downloads_path=downloads)
        else:
            yield playwright.chromium.launch(executable_path=chromium, downloads_path=downloads)


@pytest.fixture(scope="module")
def lab_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def running_lab(browser, lab_folder):
    pytest.importorskip("jupyterlab", reason="needs JupyterLab: pip install -e '.[browser]'")
    with jupyter_lab(lab_folder) as address:
        lab = Lab(browser, address)
        lab.python(f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})")
        lab.python("import workbench as wb; from tests.views import graphs")
        yield lab
        lab.page.close()


@pytest.fixture
def lab(running_lab):
    yield running_lab
    complaints, running_lab.complaints[:] = list(running_lab.complaints), []
    assert not complaints


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, paths = tmp_path_factory.mktemp("reports"), {}

    def report(graph, feeds):
        if (graph, feeds) not in paths:
            paths[graph, feeds] = path = folder / f"{len(paths)}.html"
            write_report(eval(graph, {"wb": wb, "graphs": graphs}), path, feeds=eval(feeds))
        return paths[graph, feeds]

    return report


@pytest.fixture
def report(browser, reports):
    watched = Watched(browser, offline=True)

    def show(graph, feeds="None"):
        watched.page.goto(reports(graph, feeds).as_uri())
        return Panel(watched.page)

    yield show
    watched.page.close()
    assert not watched.complaints


@pytest.fixture(params=["lab", "report"])
def show(request):
    host = request.getfixturevalue(request.param)
    return (
        host
        if request.param == "report"
        else lambda graph, feeds="None": host.show(f"wb.explore({graph}, feeds={feeds})")
    )
