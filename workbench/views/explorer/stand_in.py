"""The still picture that a saved notebook shows in place of an explorer whose kernel is gone."""

from __future__ import annotations

NEEDS_A_KERNEL = "This is a still picture. Run the cell to explore the graph."

# The first rule hides the picture while the explorer is on the page. The second hides JupyterLab's complaint in the
# output before this one while it is not.
_HTML = """<style>
body:has(.wb[data-key="{key}"]) :is(#wb-{key}, .jp-OutputArea-child:has(#wb-{key})) {{ display: none }}
.jp-OutputArea-child:has(+ .jp-OutputArea-child #wb-{key}):not(:has(.wb)) {{ display: none }}
</style>
<figure id="wb-{key}" class="wb-still" style="margin: 0; text-align: left">
<figcaption>{caption}</figcaption>
<img alt="The graph" style="max-width: 100%" src="data:image/png;base64,{png}">
</figure>"""


def stand_in(key: str, png: str) -> dict[str, str]:
    """An output's data. A notebook that is not trusted, and a reader with no widgets, show the bare PNG."""
    html = _HTML.format(key=key, caption=NEEDS_A_KERNEL, png=png)
    return {"text/html": html, "image/png": png, "text/plain": NEEDS_A_KERNEL}
