"""Headless Chromium, for tests. Import both fixtures into a test module and ask for `page`."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.services import require

_LOOPBACK_ONLY = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@pytest.fixture(scope="module")
def chromium():
    """Per module, since Playwright keeps an event loop running in this thread, which `asyncio.run` refuses."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "chromium is not installed")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_LOOPBACK_ONLY) as browser,
    ):
        yield browser


@pytest.fixture
def page(chromium):
    """A fresh profile at 1280 x 800. An uncaught error in the page fails the test."""
    errors = []
    with chromium.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda event: errors.append(event.error))
        yield context.new_page()
    assert not errors
