import json
import threading

import pytest

from tests.support.otlp import turn
from tests.viewer.driver import SMALL, viewing
from turnscope.client import Client
from turnscope_collector.importing.writing import write_otlp
from turnscope_schemas.errors import UnavailableError

LABELS = "SELECT turn_id, label FROM scores WHERE source = 'mark' ORDER BY 1"


def three_turns(db):
    db.send([span for at in range(3) for span in turn(f"t{at}", at, [], f"Question {at}", "Answer", f"c{at}")])


@pytest.mark.slow
async def test_a_review_takes_one_key_a_turn_and_can_be_undone(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    three_turns(db)
    async with viewing(db.reader, SMALL) as viewer:
        await viewer.press("2")
        await viewer.search("marked:no")
        await viewer.type("+-")
        await viewer.sees("1 of 3 turns")
        assert db.tuples(LABELS) == [("t1", "bad"), ("t2", "good")]
        assert "Question 0" in viewer.cursor
        await viewer.press("u")
        await viewer.sees("2 of 3 turns")
        await viewer.press("X", "enter")
        cases = (tmp_path / "turns.cases.jsonl").read_text().splitlines()
        assert [json.loads(case)["name"] for case in cases] == ["c0/1", "c1/1"]
        await viewer.press("escape")
        assert viewer.cursor.startswith("✓+")
        await viewer.press("delete")
        assert db.tuples(LABELS) == []


@pytest.mark.slow
async def test_a_turn_is_marked_and_annotated_in_its_transcript(db):
    three_turns(db)
    Client(db.reader).mark("t2", note="Two\nlines \x1b[31m[/oops]")
    async with viewing(db.reader, SMALL) as viewer:
        await viewer.press("enter", "-", "a", "tab")
        await viewer.type("geo, q1")
        await viewer.press("tab")
        await viewer.type("42")
        await viewer.press("ctrl+s")
        await viewer.sees("- marked bad: #geo #q1")
        assert "Expected: 42" in viewer.text
        assert "\x1b" not in viewer.text
        assert db.value("SELECT comment FROM scores") == "Two\nlines \x1b[31m[/oops]"
        await viewer.press("escape")
        assert viewer.cursor.startswith("✓-")


async def test_a_mark_shows_before_it_is_stored_and_is_stored_even_if_the_viewer_quits(db):
    three_turns(db)
    may_write = threading.Event()
    async with viewing(db.reader, SMALL) as viewer:
        marker = viewer.app.marker
        marker._write = lambda *request: may_write.wait() and write_otlp(*request)
        await viewer.pilot.press("minus", "plus")
        assert [line[2] for line in viewer.lines if "Question" in line][:2] == ["-", "+"]
        assert db.tuples(LABELS) == []
    may_write.set()
    marker.flush()
    assert db.tuples("SELECT conversation_id, turn_id, label FROM scores ORDER BY 1") == [
        ("c1", None, "good"),
        ("c2", None, "bad"),
    ]


async def test_a_mark_that_cannot_be_stored_is_taken_back(db):
    def refuse(reader, request):
        raise UnavailableError("the disk is full")

    three_turns(db)
    async with viewing(db.reader, SMALL) as viewer:
        viewer.app.marker._write = refuse
        await viewer.press("-")
        await viewer.sees("the disk is full")
        assert not viewer.app.marks
