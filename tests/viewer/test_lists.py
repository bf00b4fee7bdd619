import pytest

from tests.support.otlp import turn
from tests.viewer.driver import SMALL, viewing
from turnscope_reader.queries.listing import Listing


async def test_a_hit_has_a_snippet_and_opens_at_its_message_highlighted(samples):
    async with viewing(samples) as viewer:
        await viewer.search("ROTATES")
        assert "1 of 22 conversations" in viewer.text
        assert viewer.highlighted == ["rotates"]
        await viewer.press("enter")
        # The hit is inside a sub-agent, which unfolds.
        assert "verify(" in viewer.cursor
        assert "rotates" in viewer.highlighted
        assert "1 of 2 hits" in viewer.text
        await viewer.press("n")
        assert "The Moon rotates once per orbit" in viewer.cursor


async def test_the_box_completes_filters_and_explains_mistakes(samples):
    async with viewing(samples) as viewer:
        await viewer.press("/", "a", "g", "tab", "s", "u", "tab")
        assert "/ agent:support" in viewer.lines[1]
        await viewer.press("tab")
        assert "/ agent:summariser" in viewer.lines[1]
        await viewer.type(" tokens:many")
        await viewer.press("enter")
        assert "tokens: takes a comparison" in viewer.text
        await viewer.press("escape")
        await viewer.search("nothing-has-this")
        assert "No conversation matches" in viewer.text
        await viewer.press("escape")
        assert "Why is checkout slow?" in viewer.cursor


async def test_a_pasted_or_typed_id_opens_its_place(samples):
    [row] = samples.sql("FROM turns WHERE agent_name = 'bank' AND turn_index = 3").to_pylist()
    async with viewing(samples, SMALL) as viewer:
        await viewer.paste(row["trace_id"] + "\n")
        assert viewer.cursor.startswith("Turn 3 ✗")
        await viewer.press("escape")
        await viewer.search("incident-77")
        assert "Why is checkout slow?" in viewer.lines[0]
        await viewer.press("escape", "/")
        await viewer.paste(row["turn_id"])
        assert viewer.cursor.startswith("Turn 3 ✗")
        await viewer.press("escape")
        assert "22 conversations" in viewer.lines[1]


async def test_the_turns_tab_finds_the_dearest_the_slowest_and_the_failed(samples):
    async with viewing(samples) as viewer:
        await viewer.press("2", "s")
        assert "Why does the Moon" in viewer.cursor
        await viewer.click("Time")
        assert "LX-200" in viewer.cursor
        await viewer.press("S")
        assert "Time▲" in viewer.text
        await viewer.search("status:error")
        assert "3 of 54 turns" in viewer.text
        await viewer.press("enter")
        assert viewer.cursor.startswith("Turn 2 ✗")


@pytest.mark.slow
async def test_an_insight_follows_the_filter_and_opens_its_turns(samples):
    async with viewing(samples) as viewer:
        await viewer.press("3")
        await viewer.search("errors:>0")
        assert "6 turns in 3 conversations" in viewer.text
        await viewer.press("tab", "tab")
        assert viewer.cursor.split()[:3] == ["lookup_order", "4", "50%"]
        await viewer.press("enter")
        assert "/ errors:>0 tool:lookup_order" in viewer.text
        assert "2 of 54 turns" in viewer.text


async def test_a_long_list_reads_only_the_rows_on_screen(db, monkeypatch):
    db.send([span for n in range(600) for span in turn(f"t{n}", n, [], f"prompt {n}.", "ok", f"c{n}")])
    read = set()
    original = Listing.__getitem__
    monkeypatch.setattr(Listing, "__getitem__", lambda rows, index: read.add(index) or original(rows, index))
    async with viewing(db.reader, SMALL) as viewer:
        await viewer.press("G")
        assert "prompt 0." in viewer.cursor
        assert len(read) < 50


async def test_keys_that_come_in_one_burst_with_a_move_of_focus_follow_it(samples):
    async with viewing(samples) as viewer:
        await viewer.type("/rotates")
        await viewer.press("enter")
        assert "1 of 22 conversations" in viewer.text
        await viewer.press("enter")
        await viewer.type("/quite/so")
        assert "/ quite/so" in viewer.text
        await viewer.press("escape")
        await viewer.type("4select 8/2 as quotient")
        assert "select 8/2 as quotient" in viewer.text
