"""Fixtures for the optional tools. Where one is missing its tests are skipped; with WORKBENCH_NO_SKIPS they fail."""

import os
import shutil

import pytest

pytest_plugins = ["tests.sample_files"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")


@pytest.fixture(scope="session")
def tf():
    return pytest.importorskip("tensorflow", reason="needs TensorFlow: pip install -e '.[oracle]'")


@pytest.fixture(scope="session")
def chromium():
    """The path of the browser that Playwright is to drive."""
    pytest.importorskip("playwright", reason="needs Playwright: pip install -e '.[browser]'")
    names = (os.environ.get("WORKBENCH_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, (shutil.which(name) for name in names if name)), None)
    return path or pytest.skip("needs Chromium on the PATH, or its path in WORKBENCH_CHROMIUM")


@pytest.fixture
def own_ops(monkeypatch):
    """Undoes whatever ops the test registers."""
    from workbench.graph.dialects import dialect_names
    from workbench.ops.dialect import dialect_named

    for registry in (dialect_named(name).ops for name in dialect_names()):
        for table in ("classes", "_stated_signatures", "_guessed_signatures"):
            monkeypatch.setattr(registry, table, dict(getattr(registry, table)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skip((yield))


def _without_skip(report):
    if report.skipped and os.environ.get("WORKBENCH_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"a skip counts as a failure here: {report.longrepr}"
    return report
