"""Drives the explorer in a browser, in a real JupyterLab or as a report. The benchmark and screenshots use it too."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

EMPTY_NOTEBOOK = {
    "cells": [{"cell_type": "code", "id": "a", "source": "", "metadata": {}, "outputs": [], "execution_count": None}],
    "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
    "nbformat": 4,
    "nbformat_minor": 5,
}
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


class Watched:
    """A page that notes console errors, and stops and notes every request to a host other than `home`."""

    def __init__(self, browser, home="", **options):
        self.page = browser.new_page(**{"viewport": {"width": 1200, "height": 900}, **options})
        self.page.set_default_timeout(20_000)
        self.complaints = []
        self.page.on("console", lambda message: message.type == "error" and self.complaints.append(message.text))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.context.route(lambda url: urlsplit(url).netloc not in ("", home), self._refuse)

    def _refuse(self, route):
        self.complaints.append(f"request to {route.request.url}")
        route.abort()


class Panel:
    """One explorer on a page, seen as a user sees it. Each action waits until the explorer is idle again."""

    def __init__(self, page):
        self.page = page
        self.root = page.locator(".wb").last
        self.root.locator(".wb-viewport .wb-box").first.wait_for(state="attached")
        self.settle()

    def settle(self):
        self.root.evaluate(
            """async (root) => {
                for (let idle = 0; idle < 3; idle = root.ariaBusy === "true" ? 0 : idle + 1) {
                    await new Promise((resolve) => setTimeout(resolve, 10));
                }
            }"""
        )
        return self

    def find(self, selector):
        return self.root.locator(selector)

    def box(self, name):
        return self.find(f".wb-viewport .wb-box[data-name={json.dumps(name, ensure_ascii=False)}]")

    def text(self, selector):
        return self.find(selector).inner_text()

    def click(self, locator, **options):
        locator.click(**options)
        return self.settle()

    def press(self, name):
        return self.click(self.root.get_by_role("button", name=name, exact=True).first)

    def tab(self, name):
        return self.click(self.root.get_by_role("tab", name=name, exact=True))

    def enter(self, label, text):
        field = self.root.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")
        return self.settle()

    def choose(self, label, value):
        self.root.get_by_label(label, exact=True).select_option(value)
        return self.settle()

    def key(self, key):
        self.find(".wb-viewport").press(key)
        return self.settle()

    def slide(self, step):
        self.root.get_by_label("Step", exact=True).fill(str(step))
        return self.settle()


class Lab(Watched):
    """A notebook of one cell, open in JupyterLab."""

    def __init__(self, browser, address, **options):
        super().__init__(browser, urlsplit(address).netloc, **options)
        self.page.goto(address)
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'",
            timeout=120_000,
        )
        self.page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")

    def start_cell(self, code):
        """Runs code in the cell, in place of what it held."""
        self.page.evaluate(
            """(code) => {
                const cell = jupyterapp.shell.currentWidget.content.widgets[0];
                cell.model.sharedModel.setSource(code);
                cell.model.outputs.clear();
                window.cellDone = jupyterapp.commands.execute("notebook:run-cell");
            }""",
            code,
        )

    def show(self, code):
        self.start_cell(code)
        self.page.evaluate("cellDone")
        if errors := self.page.locator('[data-mime-type="application/vnd.jupyter.stderr"]').all_inner_texts():
            raise RuntimeError(errors[0])
        return Panel(self.page)

    def python(self, code, result="None"):
        """Runs code in the kernel, and gives the `repr` of an expression."""
        reply = self.page.evaluate(
            """async ([code, result]) => {
                const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
                return (await kernel.requestExecute({ code, user_expressions: { result } }).done).content;
            }""",
            [code, result],
        )
        outcome = reply["user_expressions"]["result"] if reply["status"] == "ok" else reply
        if outcome["status"] != "ok":
            raise RuntimeError(f"{outcome['ename']}: {outcome['evalue']}")
        return outcome["data"]["text/plain"]

    def set_theme(self, theme):
        name = f"JupyterLab {theme.title()}"
        self.page.evaluate("(theme) => jupyterapp.commands.execute('apputils:change-theme', { theme })", name)
        self.page.locator(f'body[data-jp-theme-name="{name}"]').wait_for(state="attached")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def jupyter_lab(folder):
    """Serves a folder, with settings of its own, and gives the address of an empty notebook in it."""
    folder, port, token = Path(folder), free_port(), secrets.token_hex(16)
    (folder / "notebook.ipynb").write_text(json.dumps(EMPTY_NOTEBOOK))
    for name, values in SETTINGS.items():
        path = folder / ".settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    places = (
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTER_RUNTIME_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
        "IPYTHONDIR",
    )
    environment = {**os.environ, **{place: str(folder / f".{place.lower()}") for place in places}}
    environment |= {"JUPYTERLAB_SETTINGS_DIR": str(folder / ".settings"), "JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--expose-app-in-browser"]
    command += ["--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0", "--LabApp.extension_manager=readonly"]
    log = folder / ".log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while "is running at" not in log.read_text():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/lab/tree/notebook.ipynb?token={token}"
        finally:
            server.terminate()
