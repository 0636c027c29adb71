import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from studio import Studio

from polarwatch.storage.database import connect, migrate

PATIENCE_MS = 60_000  # only ends a hang


@pytest.fixture
def studio(one_database_url):
    with connect(one_database_url) as db:
        migrate(db)
        yield Studio(db, one_database_url)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        flags = [*quiet, "--disable-quic", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def tab(browser):
    """A page that fails its test if it logs an error, runs a record or asks another host."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.errors, requests = [], []
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert (page.errors, page.evaluate("window.ran")) == ([], None)
        assert all(url.startswith(("http://127.0.0.1:", "file:", "data:")) for url in requests)
