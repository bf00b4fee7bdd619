"""Whatever is left out or read in part, the answer is the one that the views give."""

from tests.support.otlp import assistant, turn, user
from turnscope_reader.queries import listing, refreshing
from turnscope_reader.queries.details import load_details
from turnscope_reader.queries.filters import Filter, parse_filter
from turnscope_reader.queries.inventory import UNKNOWN
from turnscope_reader.queries.listing import Order, list_conversations, list_turns, newest_part
from turnscope_reader.transcript.lineage import Window
from turnscope_reader.transcript.sliding_window import load_around


def test_a_transcript_is_the_same_with_no_inventory(samples, monkeypatch):
    having = ["conversations WHERE forked_from IS NOT NULL", "tool_calls"]
    chosen = [samples.sql(f"SELECT min(conversation_id) FROM {each}")[0][0].as_py() for each in having]
    quick = [load_around(samples, each, Window(1)) for each in chosen]
    monkeypatch.setattr("turnscope_reader.transcript.sliding_window.take_inventory", lambda *_: UNKNOWN)
    monkeypatch.setattr("turnscope_reader.transcript.load.take_inventory", lambda *_: UNKNOWN)
    assert [load_around(samples, each, Window(1)) for each in chosen] == quick


def test_a_change_elsewhere_costs_a_screen_one_query(db, monkeypatch):
    db.send(turn("a", 0, [], "hello", "hi", "a"))
    transcript, details = load_around(db.reader, "a", Window(1)), load_details(db.reader, {"a"})
    db.send(turn("b", 1, [], "elsewhere", "hi", "b"))
    asked, sql = [], db.reader.sql
    monkeypatch.setattr(db.reader, "sql", lambda *arguments: asked.append(arguments) or sql(*arguments))
    assert load_around(db.reader, "a", Window(1), transcript) is transcript
    assert load_details(db.reader, {"a"}, details) == details
    assert len(asked) == 2

    db.send(turn("c", 2, [user("hello"), assistant("hi")], "more", "yes", "a"))
    assert len(load_around(db.reader, "a", Window(1), transcript).turns) == 2
    assert len(load_details(db.reader, {"a"}, details).steps["a"]) == 2


def test_a_list_kept_up_to_date_is_the_list_read_afresh(db, monkeypatch):
    monkeypatch.setattr(refreshing, "_FEWEST_ROWS", 1)
    known = dict.fromkeys([list_conversations, list_turns])
    for label, at, conversation in [("a", 5, "a"), ("b", 6, "b"), ("c", 6, "c"), ("earlier", 1, "b"), ("d", 9, "a")]:
        db.send(turn(label, at, [], label, "hi", conversation))
        for load, before in known.items():
            known[load] = refreshing.refreshed(db.reader, load, Filter(), Order(), before)
            assert known[load].rows == load(db.reader)
    assert refreshing.refreshed(db.reader, list_turns, Filter(), Order(), known[list_turns]) is known[list_turns]


def test_the_first_hits_of_a_search_are_the_last_to_have_been_stored(db, monkeypatch):
    search = parse_filter("needle")
    for at in range(12):
        db.send(turn(f"t{at}", at, [], f"needle {at}", f"answer {at}", f"c{at}"))
    assert newest_part(db.reader, search) == search
    monkeypatch.setattr(listing, "_MESSAGES_SEARCHED_FIRST", 4)
    first, every = (list(list_conversations(db.reader, each)) for each in (newest_part(db.reader, search), search))
    assert len(every) == 12 and 0 < len(first) < 4 and first == every[: len(first)]
