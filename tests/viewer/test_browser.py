"""The keys that leave the terminal's text: the browser and pictures."""

from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from tests.support.pages import Parsed, blob, one_turn, png
from tests.support.scores import trial
from tests.viewer.driver import SMALL, viewing
from turnscope_reader.queries.examples import EXAMPLES


@pytest.fixture
def opened(monkeypatch):
    """The content and the anchor of each address that a browser would have been given."""
    pages = []

    def browser(address):
        parts = urlsplit(address)
        pages.append((Path(url2pathname(parts.path)).read_bytes(), parts.fragment))
        return True

    monkeypatch.setattr("webbrowser.open", browser)
    return pages


@pytest.mark.slow
async def test_a_conversation_opens_at_the_cursors_turn_and_a_picture_shows(db, opened, monkeypatch):
    picture = png((400, 300))
    db.send(one_turn("lamp", ["Hello"], "Hi"))
    db.send(one_turn("lamp", [blob("image/png", picture), blob("image/png", picture[:60])], "A lamp", at=10))
    async with viewing(db.reader, SMALL) as viewer:
        assert "! recovered" in viewer.text and "● LLM call  ◆ tool" in viewer.text
        await viewer.press("B", "enter", "v")
        assert "Picture  400 × 300" in viewer.text
        await viewer.press("B", "escape", "B")
        assert [anchor for _, anchor in opened] == ["", "", "turn-2"]
        assert "A lamp" in Parsed(opened[0][0]).text and opened[1][0] == picture
        viewer.app.clear_notifications()
        await viewer.press("j", "v")
        assert "this attachment is no picture" in viewer.text
        monkeypatch.setattr("webbrowser.open", lambda _: False)
        await viewer.press("B")
        assert "Found no browser" in viewer.text
        viewer.app.clear_notifications()
        await viewer.press("4")
        assert all(name in viewer.text for name in EXAMPLES)


async def test_a_comparison_opens_as_its_report(db, opened):
    db.send([*trial("old", "lamp", {"right": True}), *trial("new", "lamp", {"right": False}, at=9)])
    async with viewing(db.reader) as viewer:
        await viewer.press("5", "enter", "B", "enter", "B")
    assert [anchor for _, anchor in opened] == ["", "case-1"]
    assert "old → new" in Parsed(opened[0][0]).text
