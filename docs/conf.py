"""Sphinx's settings, for `make docs`. The site's sources are the repository's Markdown files, where they lie."""

project = html_title = "Graph Workbench"
extensions = ["myst_parser", "sphinx_external_toc"]
include_patterns = ["*.md", "docs/**.md"]
exclude_patterns = [".*", "build", "node_modules"]
external_toc_path = "docs/contents.yml"
myst_heading_anchors = 3  # the anchors that GitHub gives, so that one link serves both
smartquotes = False  # they would make a dash of the -- in an option
html_theme = "furo"
html_show_copyright = False
html_copy_source = False
