"""The headless Chromium that `make test-browser` installs."""

from contextlib import contextmanager
from pathlib import Path

_CHROMIUM = Path(__file__).parents[2] / ".venv" / "browser" / "chromium"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=_CHROMIUM)
        yield browser
        browser.close()
