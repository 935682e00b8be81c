"""Times the explorer in JupyterLab, and Netron on the same file in the same browser.

    python -m benchmarks.explorer MODELS [NAME...]

MODELS holds resnet50, bert_small, deep_10k and deep_100k, each with a frozen.pb. It needs the `browser` and `netron`
extras and Chromium. Every first picture is timed in a new kernel, up to the frame after it is drawn. The exit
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
    """From starting its server until the graph is drawn. The cookie spares it a question, and a look-up online."""
    import netron

    port = free_port()
    watched = Watched(browser, f"127.0.0.1:{port}")
    watched.page.context.add_cookies([{"name": "consent", "value": "1", "url": f"http://127.0.0.1:{port}"}])
    page, start = watched.page, time.perf_counter()
    netron.start(str(path), ("127.0.0.1", port), browse=False)
    try:
        page.goto(f"http://127.0.0.1:{port}")
        page.locator("body.default #canvas .node").first.wait_for(state="attached", timeout=NETRON_PATIENCE * 1000)
        return time.perf_counter() - start
    except BrowserTimeout:
        sys.exit(f"Netron drew nothing in {NETRON_PATIENCE} s. It says: {page.text_content('#message-text')!r}")
    finally:
        page.close()
        netron.stop()


def measure(path, lab, repeats):
    """Yields what was timed, its seconds, and its target."""
    setup = f"import workbench as wb; g = wb.load({str(path)!r})"
    times = [first_picture(lab, setup, "wb.explore(g)") for _ in range(repeats)]
    yield "first picture", statistics.median(times), FIRST_PICTURE[path.parent.name]
    panel = Panel(lab.page)
    yield "opening a scope", slowest_opening(panel), OPEN
    for mode in ("Shapes", "Folding", "Execution"):
        yield f"a step in {mode}", step_time(panel, mode), STEP


def race_netron(path, lab, repeats):
    code = f"import workbench as wb; wb.explore(wb.load({str(path)!r}))"
    ours = statistics.median(first_picture(lab, "", code) for _ in range(repeats))
    theirs = netron_time(lab.page.context.browser, path)
    yield f"from the file (Netron: {theirs:.1f} s)", ours, theirs * SHARE_OF_NETRON


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default all four")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--chromium", default=shutil.which("chromium"))
    options, missed = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as folder, jupyter_lab(folder) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=options.chromium)
        lab = Lab(browser, address)
        lab.page.evaluate(TIMER)
        for name in options.names or (*FIRST_PICTURE, "deep_10k"):
            timings = measure if name in FIRST_PICTURE else race_netron
            for what, seconds, target in timings(options.models.resolve() / name / "frozen.pb", lab, options.repeats):
                missed |= seconds > target
                verdict = "  MISSED" if seconds > target else ""
                print(f"{name:11} {what:34} {seconds:7.3f} s  target {target:5.2f} s{verdict}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
