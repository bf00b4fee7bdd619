import subprocess
import sys
import threading

import pytest

from tests.support.otlp import Trace, assistant, turn, user
from tests.viewer.driver import SMALL, viewing
from turnscope_collector.access.by_path import PathReader
from turnscope_collector.access.remote import RemoteReader
from turnscope_collector.privacy.last_used import remember
from turnscope_collector.privacy.options import Privacy
from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings
from turnscope_viewer.rendering.transcript import EntryRenderer
from turnscope_viewer.tabs.conversations import ConversationsTab


async def test_new_data_appears_and_leaves_the_cursor_alone_unless_following(db):
    db.send([*turn("a", 0, [], "first", "ok", "a"), *turn("b", 1, [], "second", "ok", "b")])
    async with viewing(db.reader, SMALL) as viewer:
        await viewer.press("j")
        db.send(turn("c", 2, [], "third", "ok", "c"))
        await viewer.sees("third")
        assert "first" in viewer.cursor
        await viewer.press("enter", "j")
        db.send(turn("a2", 3, [user("first"), assistant("ok")], "fourth", "fine", "a"))
        await viewer.sees("fourth")
        assert "first" in viewer.cursor
        await viewer.press("F")
        db.send(turn("a3", 4, [], "fifth", "the latest answer", "a"))
        await viewer.until(lambda: "the latest answer" in viewer.cursor)
        db.send(turn("d", 5, [], "sixth", "ok", "d"))
        await viewer.press("escape")
        await viewer.until(lambda: "sixth" in viewer.cursor)


async def test_an_open_turn_is_followed_into_the_conversation_that_it_turns_out_to_be_in(db):
    chat, agent = turn("a", 0, [], "hello", "hi", "real-id")
    db.send([chat])
    async with viewing(db.reader) as viewer:
        await viewer.press("enter")
        assert "waiting for its agent span" in viewer.text
        db.send([agent])
        await viewer.sees("real-id")
        assert "Turn 1 ✓" in viewer.text


@pytest.mark.slow
async def test_queries_stay_off_the_ui_thread_and_unchanged_data_is_not_redrawn(db, monkeypatch):
    threads, drawn, sql, draw = [], [], db.reader.sql, EntryRenderer._draw
    monkeypatch.setattr(db.reader, "sql", lambda *a, **k: threads.append(threading.current_thread()) or sql(*a, **k))
    monkeypatch.setattr(EntryRenderer, "_draw", lambda *arguments: drawn.append(1) or draw(*arguments))
    db.send(turn("a", 0, [], "hello", "hi", "a"))
    async with viewing(db.reader) as viewer:
        await viewer.press("2", "3", "1", "enter", "c", "escape", "t", "escape", "r", "escape")
        queries, drawings = len(threads), len(drawn)
        db.send(turn("b", 1, [], "elsewhere", "hi", "b"))
        await viewer.until(lambda: len(threads) > queries)
        await viewer.settle()
        assert len(drawn) == drawings
    assert threading.current_thread() not in threads


async def test_a_conversation_near_the_cursor_opens_without_waiting_for_a_query(db, monkeypatch):
    db.send([*turn("a", 0, [], "first", "an early answer", "a"), *turn("b", 1, [], "second", "ok", "b")])
    async with viewing(db.reader, SMALL) as viewer:
        tab = viewer.app.screen.query_one(ConversationsTab)
        await viewer.until(lambda: tab.ready(tab.grid.rows[1]))
        released, sql = threading.Event(), db.reader.sql
        monkeypatch.setattr(db.reader, "sql", lambda *a, **k: released.wait() and sql(*a, **k))
        try:
            viewer.app.simulate_key("j")
            viewer.app.simulate_key("enter")
            await viewer.sees("an early answer")
        finally:
            released.set()


@pytest.mark.slow
async def test_the_empty_screen_offers_samples_and_an_example_that_works(receiver):
    async with viewing(receiver.reader, SMALL) as viewer:
        assert f"OTEL_EXPORTER_OTLP_ENDPOINT={receiver.reader.endpoints().http_url}" in viewer.text
        await viewer.press("y", "o")
        await viewer.sees("40 conversations")
        await viewer.press("o")
        await viewer.sees("Waiting for an agent")
        subprocess.run([sys.executable, "-c", viewer.app.clipboard], check=True)
        await viewer.until(lambda: "greeter" in viewer.cursor)


async def test_the_empty_screen_says_when_no_span_is_genai(db):
    trace = Trace()
    trace.span("GET /")
    db.send(trace.spans)
    async with viewing(db.reader, SMALL) as viewer:
        assert "1 span arrived, but none is GenAI" in viewer.text


async def test_a_hint_is_shown_once_in_a_conversation_that_lacks_content(samples):
    query = "SELECT conversation_id, hints ->> 0 FROM turns WHERE agent_name = 'travel' AND user_text IS NULL"
    [(conversation_id, hint)] = set(zip(*samples.sql(query).to_pydict().values(), strict=True))
    async with viewing(samples, SMALL) as viewer:
        await viewer.paste(conversation_id)
        assert " ".join(viewer.text.split()).count(hint[:40]) == 1
        assert "not recorded" in viewer.text


async def test_spans_that_could_not_be_read_are_counted_and_explained(db, monkeypatch):
    db.send(turn("a", 0, [], "hello", "hi", "c"))
    sql, view = db.reader.sql, "SELECT trace_id, span_id, 'its messages are not JSON' AS problem FROM llm_calls"
    # The view is given a row, so that this does not depend on a dialect's weakness.
    monkeypatch.setattr(db.reader, "sql", lambda query, *a, **k: sql(f"WITH problems AS ({view}) {query}", *a, **k))
    async with viewing(db.reader, SMALL) as viewer:
        assert "1 problem in what arrived" in viewer.text
        await viewer.press("!")
        assert "its messages are not JSON" in viewer.cursor
        await viewer.press("enter")
        assert "gen_ai.operation.name  chat" in viewer.text


@pytest.mark.slow
async def test_the_viewer_says_when_a_remote_receiver_goes_and_reconnects(db, tmp_path):
    path = tmp_path / "served.duckdb"
    first = receiving(Settings(path, http_port=0, grpc_port=0, token="secret"))
    reader = RemoteReader(first.__enter__().reader.endpoints().http_url, "secret")
    async with viewing(reader) as viewer:
        assert "listening on" in viewer.lines[0]
        first.__exit__(None, None, None)
        await viewer.sees("receiver gone, reconnecting")
        with receiving(Settings(path, http_port=0, grpc_port=0, token="secret")) as second:
            # The old port may be anyone's by now, so the address follows the receiver.
            reader.__init__(second.reader.endpoints().http_url, "secret")
            await viewer.sees("listening on")


async def test_the_viewer_warns_that_its_receiver_lacks_a_privacy_option_that_the_last_one_had(db):
    remember(db.store, Privacy(no_content=True))
    db.close()
    with receiving(Settings(db.path, http_port=0, grpc_port=0)) as receiver:
        async with viewing(receiver.reader) as viewer:
            await viewer.sees("--no-content")
            assert "▲ warning" in viewer.lines[0]
    db.__init__(db.path)


async def test_a_database_stays_readable_while_its_receiver_comes_and_goes(db):
    db.send(turn("a", 0, [], "hello", "hi", "c"))
    db.close()
    async with viewing(PathReader(db.path)) as viewer:
        assert "no receiver" in viewer.lines[0]
        with receiving(Settings(db.path, http_port=0, grpc_port=0)):
            await viewer.sees("listening on")
        await viewer.sees("receiver gone")
        await viewer.press("enter")
        assert "Turn 1 ✓" in viewer.text
    db.__init__(db.path)


@pytest.mark.slow
async def test_help_the_palette_the_mouse_and_themes(samples):
    async with viewing(samples) as viewer:
        await viewer.click("? Help")
        assert "follow new data" in viewer.text
        await viewer.press("escape")
        await viewer.click("Where is order 42?")
        await viewer.click("Where is order 42?")
        await viewer.click("lookup_order(order_id=1042)")
        assert '"state": "shipped"' in viewer.text
        await viewer.press("ctrl+p")
        await viewer.type("time went")
        await viewer.sees("Key: t")
        await viewer.until(lambda: viewer.app.screen.query_one("CommandList").highlighted == 0)
        await viewer.press("enter")
        await viewer.sees("execute_tool lookup_order")
        dark = viewer.style_of("execute_tool").bgcolor.get_truecolor()
        await viewer.press("T")
        assert sum(viewer.style_of("execute_tool").bgcolor.get_truecolor()) > sum(dark) + 500
        await viewer.click("‹")
        assert "Turn 2" in viewer.text
    async with viewing(samples, SMALL) as viewer:
        assert not viewer.app.current_theme.dark


async def test_no_color_leaves_no_colour(samples, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with viewing(samples) as viewer:
        await viewer.press("enter", "e")
        colours = {part.style.color.get_truecolor() for strip in viewer.strips for part in strip if part.style.color}
        assert all(red == green == blue for red, green, blue in colours)
        assert viewer.cursor.startswith("✗ query_metrics")


async def test_panes_make_way_as_the_window_shrinks(samples):
    async with viewing(samples) as viewer:
        await viewer.press("enter", "e")
        for size in [(110, 30), (20, 5), SMALL]:
            await viewer.pilot.resize_terminal(*size)
            await viewer.settle()
            assert "Stack trace" not in viewer.text
        assert "query_metrics" in viewer.cursor
        await viewer.press("enter")
        assert "Stack trace" in viewer.text
        await viewer.press("escape", "tab", "j", "enter")
        assert viewer.cursor.startswith("Turn 2")
