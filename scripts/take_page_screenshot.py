"""Writes docs/images/page.png: a sample conversation as a web page."""

from pathlib import Path

from tests.support.browser import chromium
from turnscope.samples import open_samples
from turnscope_reader.exports import ExportFormat, export_conversation

IMAGE = Path(__file__).parents[1] / "docs" / "images" / "page.png"

if __name__ == "__main__":
    with open_samples() as reader, chromium() as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 900}, device_scale_factor=1.5)
        page.set_content(export_conversation(reader, "incident-77", ExportFormat.HTML).content.decode())
        page.locator(".timeline summary").first.click()
        page.evaluate("document.activeElement.blur()")
        bottom = page.locator(".turn").first.evaluate("turn => turn.offsetTop + turn.offsetHeight")
        page.set_viewport_size({"width": 1200, "height": bottom + 14})
        page.evaluate("scrollTo(0, 0)")
        page.screenshot(path=IMAGE)
