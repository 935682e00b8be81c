"""Takes the pictures in docs/images from the explorer in a real JupyterLab.

    python -m assets.make_screenshots MODELS

MODELS is the folder that benchmarks/models.py wrote. It needs the `browser` extra and Chromium.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.views.browser import Lab, jupyter_lab

IMAGES = Path(__file__).parents[1] / "docs/images"


def first_view(show):
    return show(
        "wb.explore(wb.load('bert_small/frozen.pb'), input_shapes={'ids': ('batch', 'seq'), 'mask': ('batch', 'seq')})"
    )


def explorer(show):
    panel = show("wb.explore(wb.example(), input_shapes={'image': ('batch', 'h', 'w', 1)}, mode='shapes', height=760)")
    panel.click(panel.find("tr[data-step]").filter(has_text="flatten/stack"))
    panel.press("Forward").enter("Search", "flatten/Reshape").press("Why this shape?")
    return panel.key("ArrowUp").key("ArrowUp")


def folding(show):
    panel = show("wb.explore(wb.load('mobilenet_v2/frozen.pb'), mode='folding', height=720)")
    return panel.click(panel.find("tr[data-step]").filter(has_text="bn_Conv1").first)


def execution(show):
    panel = show("wb.explore(wb.example(), feeds=wb.example_feeds(), mode='execution', height=720)")
    panel.enter("Search", "conv1/Relu").press("Run to this node")
    panel.find(".wb-thumbnail").wait_for()
    panel.find(".wb-page").evaluate("page => page.scrollTop = 150")
    return panel


def functions(show):
    panel = show("wb.explore(wb.load('lstm/saved_model'), mode='functions')")
    return panel.click(panel.find("tr[data-step]").filter(has_text="while_body").first).press("Forward")


def costs(show):
    return show(
        "wb.explore(wb.costs(wb.load('bert_small/frozen.pb'), {'ids': ('batch', 'seq'), 'mask': ('batch', 'seq')}))"
    )


def compare(show):
    changed = "wb.replace(wb.example(), 'conv2/Relu', wb.op.Elu)"
    return show(f"wb.explore(wb.compare(wb.example('digits.onnx'), {changed}, wb.example_feeds('digits.onnx')))")


SHOTS = {
    explorer: "light",
    first_view: "light",
    costs: "light",
    compare: "light",
    folding: "light",
    execution: "dark",
    functions: "dark",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("--chromium", default=shutil.which("chromium"))
    options = parser.parse_args()
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, jupyter_lab(folder) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=options.chromium)
        lab = Lab(browser, address, viewport={"width": 1260, "height": 1000}, device_scale_factor=1.5)
        lab.python(f"import os, workbench as wb; os.chdir({str(options.models.resolve())!r})")  # paths are on show
        for shot, theme in SHOTS.items():
            lab.set_theme(theme)
            panel = shot(lab.show)
            lab.page.mouse.move(0, 0)
            lab.page.evaluate("document.activeElement.blur()")
            panel.root.screenshot(path=IMAGES / f"{shot.__name__}.png")
        if lab.complaints:
            raise SystemExit("\n".join(lab.complaints))


if __name__ == "__main__":
    main()
