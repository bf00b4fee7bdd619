from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from turnscope.samples import demo_database
from turnscope_collector.access.local import StoreReader
from turnscope_collector.store.store import Store

# Only a test that is already failing waits this long.
_PATIENCE_MS = 30_000


@pytest.fixture(scope="session")
def demo():
    with closing(Store(demo_database())) as store:
        yield StoreReader(store)


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=_PATIENCE_MS)
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file. The test fails if the page asks for anything, or the browser complains of it."""
    pages, complaints = [], []

    def refuse(route):
        complaints.append(f"asked for {route.request.url}")
        route.abort()

    def open_page(content, anchor="", **settings):
        (file := tmp_path / f"{len(pages)}.html").write_bytes(content)
        pages.append(page := browser.new_page(**settings))
        page.set_default_timeout(_PATIENCE_MS)
        page.complaints = complaints
        page.context.route(lambda url: url.partition("#")[0] != file.as_uri(), refuse)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.goto(file.as_uri() + anchor)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not complaints
