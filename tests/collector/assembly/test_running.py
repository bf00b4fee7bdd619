import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.cases import input_files
from tests.support.otlp import EPOCH_NS, Trace, assistant, span_id, user
from tests.viewer.driver import viewing
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_reader import formatting
from turnscope_reader.exports.lines import load_lines
from turnscope_schemas import attributes as names

AGENT = {names.OPERATION: "invoke_agent", names.AGENT_NAME: "support", names.CONVERSATION_ID: "c"}
TOOL = {names.OPERATION: "execute_tool", names.TOOL_NAME: "look_up", names.TOOL_ARGUMENTS: '{"order":"A-3"}'}
ASK = assistant({"type": "tool_call", "id": "call_1", "name": "look_up", "arguments": {"order": "A-3"}})
TOTALS = "SELECT status, llm_call_count, tool_call_count, input_tokens FROM turns"


def notice(label, parent, began, at, attributes):
    own = {
        names.NOTICE_PARENT_ID: span_id(parent).hex() if parent else "",
        names.NOTICE_DURATION: int((at - began) * 1e9),
    }
    return Trace().log(label, at, attributes=attributes | own, event_name=names.NOTICE_EVENT)


@pytest.fixture
def clock(monkeypatch):
    def set_to(seconds):
        moment = datetime.fromtimestamp(EPOCH_NS // 10**9, UTC) + timedelta(seconds=seconds)
        monkeypatch.setattr(formatting, "now", lambda: moment)

    return set_to


def shown(db):
    return "\n".join(line.plain for line in load_lines(db.reader, "c", None, is_whole=False))


def test_a_turn_is_there_from_its_first_notice_and_each_notice_gives_way_to_its_span(db, clock):
    chat = {names.OPERATION: "chat", names.REQUEST_MODEL: "gpt-5", names.INPUT_TOKENS: 99}
    db.send_logs([notice("run", None, 0, 1, AGENT), notice("chat", "run", 0.2, 1, chat)])
    clock(2)
    assert db.tuples(TOTALS) == [("incomplete", 0, 0, None)]
    assert "◌ gpt-5  LLM call · running 1s" in shown(db)

    db.send([Trace().chat("chat", "run", (0.2, 3), [user("Where?")], ASK, (10, 5))])
    db.send_logs([notice("tool", "run", 3, 4, TOOL)])
    clock(15)
    assert db.tuples(TOTALS) == [("incomplete", 1, 0, 10)]
    assert shown(db).count("look_up") == 1
    assert "◌ look_up  tool · running 12s" in shown(db)

    db.send_logs([notice("run", None, 0, 400, AGENT)])
    clock(420)
    assert "look_up  tool · running 6m57s" in shown(db)
    clock(400 + 7 * 60)
    assert "look_up  tool · last heard of 7m ago" in shown(db)

    db.send([Trace().tool("tool", "run", (3, 900), result="ok"), Trace().agent("run", at=(0, 901), conversation="c")])
    assert db.tuples(TOTALS) == [("ok", 1, 1, 10)]
    assert db.rows("FROM running_steps") == []


def test_an_odd_notice_harms_nothing(db):
    odd = {names.NOTICE_DURATION: "soon", names.NOTICE_PARENT_ID: [1], names.NOTICE_SCOPE: {"a": 1}}
    own_parent = notice("loop", "loop", -(10**9), 1, TOOL)
    db.send_logs([Trace().log("run", 1, attributes=AGENT | odd, event_name=names.NOTICE_EVENT), own_parent])
    assert db.tuples(TOTALS) == [("incomplete", 0, 0, None)]
    assert db.rows("FROM problems") == []


def test_logfires_pending_spans_say_what_a_killed_run_was_doing(db):
    for file in input_files("findings/logfire-pending-cut"):
        db.store.add(decode_protobuf(file.read_bytes(), "traces"))
    agent, tool = db.tuples("SELECT kind, name, arguments_preview FROM running_steps ORDER BY started_at")
    assert (agent, tool[:2], json.loads(tool[2])) == (
        ("agent", "support", None),
        ("tool", "slow_status"),
        {"order_id": "A-3"},
    )


async def test_the_viewers_clock_moves_while_nothing_arrives(db, clock):
    db.send_logs([notice("run", None, 0, 1, AGENT), notice("tool", "run", 0, 1, TOOL)])
    clock(12)
    async with viewing(db.reader) as viewer:
        await viewer.sees("running")
        await viewer.press("enter")
        assert any('◌ look_up({"order":"A-3"})' in line and "running 12s" in line for line in viewer.lines)
        clock(7 * 60 + 5)
        await viewer.sees("last heard of 7m ago")
