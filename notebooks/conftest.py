"""nbval compares the tutorials' text. It passes over PNG pictures by itself, and over SVG and HTML because of this."""


def pytest_collectstart(collector):
    if collector.path.suffix == ".ipynb":
        collector.skip_compare += ("image/svg+xml", "text/html")
