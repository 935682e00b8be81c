"""Times the explorer in JupyterLab, and Netron on the same file in the same browser.

    python -m benchmarks.explorer MODELS

MODELS holds resnet50, bert_small, deep_10k and deep_100k, each with a frozen.pb. It needs the `browser` extra, Chromium
and `pip install netron`. Every first picture is timed in a new kernel, up to the frame after it is drawn. The exit
status is 1 if a figure misses its target.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import sync_playwright

from tests.views.browser import Lab, Panel, Watched, free_port, jupyter_lab

FIRST_PICTURE = {"resnet50": 1.0, "bert_small": 1.0, "deep_100k": 5.0}
STEP, OPEN, SHARE_OF_NETRON, NETRON_PATIENCE = 0.05, 0.5, 1 / 3, 180

# Resolves to the seconds from an action until its result has been painted.
TIMER = """
window.timed = async (action, isDone) => {
    const frame = () => new Promise(requestAnimationFrame);
    const start = performance.now();
    action();
    do await frame(); while (!isDone() && performance.now() - start < 60000);
    await new Promise((resolve) => setTimeout(resolve));
    return (performance.now() - start) / 1000;
};
undefined
"""
RUN_CELL = """(code) => {
    const cell = jupyterapp.shell.currentWidget.content.widgets[0];
    cell.model.sharedModel.setSource(code);
    return timed(() => jupyterapp.commands.execute("notebook:run-cell"), () => cell.node.querySelector(".wb-box"));
}"""
STEP_FORWARD = """(root) => {
    const counter = root.querySelector(".wb-counter"), before = counter.textContent;
    return timed(() => root.querySelector('[aria-label="Forward"]').click(), () => counter.textContent !== before);
}"""
OPEN_SCOPE = """(root) => {
    const frames = () => root.querySelectorAll(".wb-frame").length, before = frames();
    const closed = root.querySelectorAll(".wb-viewport .kind-group [data-toggle]");
    const click = () => closed[closed.length >> 1].dispatchEvent(new MouseEvent("click", { bubbles: true }));
    return timed(click, () => frames() > before);
}"""


def first_picture(lab, setup, code):
    lab.page.evaluate(
        """async () => {
            const notebook = jupyterapp.shell.currentWidget;
            notebook.content.widgets[0].model.outputs.clear();
            await notebook.sessionContext.restartKernel();
        }"""
    )
    lab.python(setup)
    time.sleep(1)  # JupyterLab has questions of its own for a new kernel
    return lab.page.evaluate(RUN_CELL, code)


def slowest_opening(panel):
    times = []
    for _ in range(4):
        times.append(panel.root.evaluate(OPEN_SCOPE))
        panel.settle()
    return max(times)


def step_time(panel, mode):
    """The 95th percentile of 40 steps."""
    panel.tab(mode).press("First step")
    return statistics.quantiles([panel.root.evaluate(STEP_FORWARD) for _ in range(40)], n=20)[-1]


def netron_time(browser, path):
    """From starting its server until the graph is drawn, agreeing at once to whatever it asks."""
    import netron

    port = free_port()
    watched = Watched(browser, f"127.0.0.1:{port}")
    page, start = watched.page, time.perf_counter()
    netron.start(str(path), ("127.0.0.1", port), browse=False)
    try:
        page.goto(f"http://127.0.0.1:{port}")
        page.wait_for_function(
            """() => {
                if (document.body.matches(".notification")) document.querySelector("#message-button").click();
                return document.body.matches(".default") && document.querySelector("#canvas .node");
            }""",
            timeout=NETRON_PATIENCE * 1000,
        )
        return time.perf_counter() - start
    except BrowserTimeout:
        sys.exit(f"Netron drew nothing in {NETRON_PATIENCE} s, so there is no figure to compare with.")
    finally:
        page.close()
        netron.stop()


def measure(models, browser, lab, repeats):
    """Yields what was timed, its seconds, and its target."""
    for name, target in FIRST_PICTURE.items():
        setup = f"import workbench as wb; g = wb.load({str(models / name / 'frozen.pb')!r})"
        times = [first_picture(lab, setup, "wb.explore(g)") for _ in range(repeats)]
        yield f"{name}: first picture", statistics.median(times), target
        panel = Panel(lab.page)
        yield f"{name}: opening a scope", slowest_opening(panel), OPEN
        for mode in ("Shapes", "Folding", "Execution"):
            yield f"{name}: a step in {mode}", step_time(panel, mode), STEP
    path = models / "deep_10k/frozen.pb"
    code = f"import workbench as wb; wb.explore(wb.load({str(path)!r}))"
    ours = statistics.median(first_picture(lab, "", code) for _ in range(repeats))
    theirs = netron_time(browser, path)
    yield f"deep_10k: from the file (Netron: {theirs:.1f} s)", ours, theirs * SHARE_OF_NETRON


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--chromium", default=shutil.which("chromium"))
    options, missed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as folder, jupyter_lab(folder) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=options.chromium)
        lab = Lab(browser, address)
        lab.page.evaluate(TIMER)
        for what, seconds, target in measure(options.models.resolve(), browser, lab, options.repeats):
            missed |= seconds > target
            print(f"{what:50} {seconds:7.3f} s  target {target:6.2f} s{'  MISSED' * (seconds > target)}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
