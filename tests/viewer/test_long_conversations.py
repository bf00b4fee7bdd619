"""A conversation that is many times longer than the window of turns that the viewer holds."""

import pytest

from tests.support.database import Database
from tests.support.otlp import Trace, assistant, turn, user
from tests.viewer.driver import SMALL, WIDE, viewing

TURNS = 150


def said_in(number):
    spans = turn(f"t{number}", number, [], f"prompt {number}.{' zebra' * (number in (2, 70, 140))}", "ok", "long")
    if number == 100:
        trace = Trace(f"t{number}", spans)
        trace.tool("fetch", f"t{number}", (number + 0.81, number + 0.85), error="it broke")
    return spans


@pytest.fixture(autouse=True)
def _small_window(monkeypatch):
    monkeypatch.setattr("turnscope_reader.transcript.sliding_window._MOST_TURNS", 12)


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("long") / "long.duckdb")
    db.send([span for number in range(1, TURNS + 1) for span in said_in(number)])
    yield db
    db.close()


async def test_scrolling_passes_every_turn_once_and_holds_only_a_window(long):
    async with viewing(long.reader, SMALL) as viewer:
        await viewer.press("enter")
        for number in range(2, 28):
            await viewer.press("]")
            assert viewer.cursor.startswith(f"Turn {number} ")
        assert len(viewer.app.screen._loader.transcript.turns) == 25
        await viewer.press("G")
        assert f"prompt {TURNS}." in viewer.text
        await viewer.press("g")
        assert viewer.cursor.startswith("Turn 1 ")


@pytest.mark.slow
async def test_hits_and_errors_are_found_beyond_the_window_going_round_at_the_end(long):
    async with viewing(long.reader, WIDE) as viewer:
        await viewer.press("enter")
        await viewer.search("ZEBRA")
        for key, number in (("n", 70), ("n", 140), ("n", 2), ("N", 140)):
            await viewer.press(key)
            assert f"prompt {number}. zebra" in viewer.cursor
        await viewer.press("e")
        assert "it broke" in viewer.cursor
        await viewer.search("giraffe")
        await viewer.sees("Nothing here matches.")
        assert "it broke" in viewer.cursor


@pytest.mark.slow
async def test_a_hit_in_the_list_opens_at_its_turn_and_the_timeline_goes_on_past_the_window(long):
    async with viewing(long.reader, SMALL) as viewer:
        await viewer.open('"prompt 70."')
        assert "prompt 70." in viewer.cursor
        await viewer.press("t", *"]" * 14)
        assert "turn 84" in viewer.lines[0]


@pytest.mark.slow
async def test_a_fork_far_along_is_found_and_leads_there_and_back(db):
    history = [message for number in range(60) for message in (user(f"prompt {number}."), assistant("ok"))]
    db.send([span for n in range(60) for span in turn(f"t{n}", n, history[: 2 * n], f"prompt {n}.", "ok", "long")])
    db.send(turn("fork", 500, history[:80], "another way", "fine", "branch"))
    async with viewing(db.reader, SMALL) as viewer:
        await viewer.paste("long")
        await viewer.press("m")
        assert "forked into another way" in viewer.cursor
        await viewer.press("enter")
        assert "forked from" in viewer.cursor
        await viewer.press("enter")
        assert "forked into another way" in viewer.cursor
        await viewer.press("enter", "g")
        assert viewer.cursor.startswith("Turn 1 ") and "inherited" in viewer.cursor


@pytest.mark.slow
async def test_a_large_value_is_read_only_when_opened_and_a_live_update_reads_only_the_new_turn(db, monkeypatch):
    large = "the start " + "filler " * 30_000 + "the end"
    db.send(turn("a", 0, [], large, "an early answer", "c"))
    read, sql = [], db.reader.sql
    monkeypatch.setattr(db.reader, "sql", lambda *a, **k: read.append(table := sql(*a, **k)) or table)
    async with viewing(db.reader, WIDE) as viewer:
        await viewer.press("enter", "j")
        assert "Only the start" in viewer.text
        assert max(table.nbytes for table in read) < len(large)
        read.clear()
        db.send(turn("b", 1, [user(large), assistant("an early answer")], "more", "a later answer", "c"))
        await viewer.sees("a later answer")
        assert "an early answer" not in repr([table.to_pylist() for table in read])
        await viewer.press("enter", "G")
        assert "the end" in viewer.text
        await viewer.press("escape")
        await viewer.search("the end")
        assert "1 of 1 hit" in viewer.text
