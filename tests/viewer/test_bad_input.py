import json
import unicodedata

import pytest
from rich.cells import cell_len

from tests.support.otlp import Trace, assistant, said, user
from tests.viewer.driver import SMALL, viewing

NASTY = "[/oops] [b]x \x1b]52;c;eA==\x07\x1b[2J\x9b \u202eשלום عربى 東京🙂\t&#27;&#x202e; :smile: [URL=http://x"


def nasty_trace():
    trace = Trace()
    call = {"type": "tool_call", "id": NASTY, "name": NASTY, "arguments": {NASTY: NASTY}}
    reply = assistant({"type": "reasoning", "content": NASTY}, NASTY, call)
    given = [user(NASTY, {"type": "uri", "uri": NASTY, "mime_type": NASTY}, {"type": NASTY})]
    model = {
        "gen_ai.response.model": NASTY,
        "gen_ai.system_instructions": NASTY,
        "gen_ai.tool.definitions": json.dumps([{"name": NASTY}]),
        NASTY: NASTY,
    }
    trace.agent(NASTY, conversation=NASTY, call=NASTY + "1", error=NASTY)
    trace.chat("chat", NASTY, (1, 2), given, reply, more=model)
    trace.tool("tool", NASTY, (3, 4), {NASTY: NASTY}, NASTY, {"gen_ai.tool.name": NASTY}, error=NASTY)
    trace.chat("again", NASTY, (5, 4), [said(NASTY, NASTY)], more=model, error=NASTY)
    return trace


def assert_is_aligned_text(viewer):
    for strip in viewer.strips:
        assert [c for c in strip.text if unicodedata.category(c) == "Cc" or c == "\u202e"] == []
        assert cell_len(strip.text) == viewer.app.size.width
        assert not any(part.style and part.style.link for part in strip)


@pytest.mark.slow
async def test_markup_escapes_and_wide_text_are_shown_as_text_on_every_screen(db):
    db.send(nasty_trace().spans)
    tour = [
        "2", "d", "3", "enter", "1", "escape", "/ t o o l : tab", "enter", "escape",
        "enter", "j l", "j", "j", "j", "j", "j l", "j", "j l", "enter", "escape", "r", "escape", "c a", "]", "escape",
        "t", "escape", "G", "x", "escape",
    ]  # fmt: skip
    async with viewing(db.reader, (120, 24)) as viewer:
        for keys in tour:
            await viewer.press(*keys.split())
            assert_is_aligned_text(viewer)
            assert "[/oop" in viewer.text or keys == "x"
        await viewer.press("4", "ctrl+r")
        assert_is_aligned_text(viewer)
        assert [note.message for note in viewer.app._notifications if note.severity == "error"] == []


async def test_a_hostile_id_stays_inside_the_folder_as_a_file_name(db, tmp_path):
    trace = Trace()
    trace.agent("agent", conversation="../../~/.ssh/\x1b x")
    db.send(trace.spans)
    async with viewing(db.reader, SMALL) as viewer:
        await viewer.press("x", "enter")
    assert (tmp_path / "ssh-x.otlp.jsonl").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "result",
    [
        pytest.param("x" * 5_000_000 + " needle", id="one line"),
        pytest.param(json.dumps([*({"n": n, "text": "word " * 15} for n in range(50_000)), "needle"]), id="JSON"),
    ],
)
async def test_a_5_mb_result_can_be_searched_read_to_its_end_and_copied(db, result):
    trace = Trace()
    trace.agent("agent", conversation="c")
    trace.tool("dump", "agent", result=result)
    db.send(trace.spans)
    async with viewing(db.reader) as viewer:
        await viewer.open("needle")
        await viewer.press("enter")
        assert "needle" in viewer.highlighted
        await viewer.press("g", "y")
        assert "Arguments" in viewer.text
        assert viewer.app.clipboard == db.value("SELECT result FROM tool_calls")
