"""A real browser, for the pages that have scripts."""

import shutil
from contextlib import contextmanager

import pytest

QUIET = ("quic", "background-networking", "component-update", "sync", "gpu")


@contextmanager
def chromium(*flags):
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("needs chromium on the PATH")
    with api.sync_playwright() as playwright:
        quiet = [f"--disable-{name}" for name in QUIET]
        yield playwright.chromium.launch(executable_path=path, args=[*quiet, *flags])
