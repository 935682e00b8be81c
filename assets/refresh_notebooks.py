"""Runs the tutorials, or the notebooks that are named, and stores their outputs.

Text and still pictures are kept. Widget views, widget state and timestamps are not: they mean nothing without the
kernel that made them, and JupyterLab would show an error where the picture should be.
"""

import sys
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.manager import run_kernel

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
KEPT = ("text/plain", "image/png", "image/svg+xml")
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def outputs_of(kernel: Any, source: str) -> list[nbformat.NotebookNode]:
    messages: list[dict[str, Any]] = []
    reply = kernel.execute_interactive(source, output_hook=messages.append, allow_stdin=False, timeout=300)["content"]
    if reply["status"] != "ok":
        sys.exit("\n".join(["This cell failed, so its notebook was left as it was:", source, *reply["traceback"]]))
    outputs: list[nbformat.NotebookNode] = []
    for message in messages:
        if message["msg_type"] not in ("stream", "display_data", "execute_result"):
            continue
        output = nbformat.v4.output_from_msg(message)
        if output.output_type != "stream":
            output.data, output.metadata = {kind: output.data[kind] for kind in KEPT if kind in output.data}, {}
        elif outputs and outputs[-1].get("name") == output.name:  # where a stream is cut depends on timing
            output.text = outputs.pop().text + output.text
        outputs.append(output)
    return outputs


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    with run_kernel(kernel_name="python3", cwd=path.parent) as kernel:
        for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
            cell.update(outputs=outputs_of(kernel, cell.source), execution_count=count, metadata={})
    notebook.metadata = METADATA
    nbformat.write(notebook, path)
    print(f"{path.name}: {path.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    for notebook_path in [Path(name) for name in sys.argv[1:]] or sorted(NOTEBOOKS.glob("*.ipynb")):
        refresh(notebook_path)
