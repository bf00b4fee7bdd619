"""Sets the views beside a recording's `expected.json`, which was written by the script that drove the agent."""

import json
from unittest.mock import ANY

from tests.support.recordings import RECORDINGS


def assert_as_scripted(db, recording):
    assert_as_expected(db, RECORDINGS[recording] / "expected.json")


def assert_as_expected(db, file):
    script = json.loads(file.read_text("utf-8"))
    assert db.rows("FROM problems") == []
    assert db.value("SELECT count(*) FROM spans") == _known(script["span_count"])
    named = {each["conversation_id"] for each in script["conversations"]}
    conversations = db.rows("FROM conversations ORDER BY started_at")
    by_id = {row["conversation_id"]: row for row in conversations}
    unnamed = (row for row in conversations if row["conversation_id"] not in named)
    steps = {view: db.rows(f"FROM {view}") for view in ("llm_calls", "agent_runs", "messages", "tool_calls")}
    all_turns = db.rows("FROM turns ORDER BY turn_index")
    assert len(conversations) == len(script["conversations"])
    for scripted in script["conversations"]:
        found = by_id[scripted["conversation_id"]] if scripted["conversation_id"] else next(unnamed)
        assert (found["name"], found["forked_from"]) == (_known(scripted["name"]), scripted["forked_from"])
        turns = [turn for turn in all_turns if turn["conversation_id"] == found["conversation_id"]]
        assert found["turn_count"] == len(turns) == len(scripted["turns"])
        for turn, scripted_turn in zip(turns, scripted["turns"], strict=True):
            _assert_turn(steps, turn, scripted_turn)


def _known(value):
    """The script leaves null what the wire cannot tell."""
    return ANY if value is None else _trimmed(value)


def _trimmed(value):
    return value.strip() if isinstance(value, str) else value


def _assert_turn(steps, turn, script):
    seen = {
        "turn_id": turn["turn_id"],
        "agent": turn["agent_name"],
        "user": _trimmed(turn["user_text"]),
        "answer": _trimmed(turn["assistant_text"]),
        "status": turn["status"],
        "llm_calls": turn["llm_call_count"],
        "input_tokens": turn["input_tokens"] or 0,
        "output_tokens": turn["output_tokens"] or 0,
    }
    assert seen == {key: _known(script[key]) for key in seen}
    assert turn["cache_read_tokens"] == _known(script.get("cache_read_tokens"))

    def own(view):
        return [row for row in steps[view] if row["turn_id"] == turn["turn_id"]]

    if script["llm_calls"] is not None:
        assert sum(call["input_tokens"] or 0 for call in own("llm_calls")) == _known(script["input_tokens"])
    assert {run["agent_name"] for run in own("agent_runs")} >= set(script["subagents"])
    said = [(each["role"], each["depth"], each["text"].strip()) for each in own("messages") if each["text"]]
    if script["user"]:
        assert [text for role, depth, text in said if (role, depth) == ("user", 0)] == [script["user"].strip()]
    if script["answer"]:
        assert ("assistant", ANY, script["answer"].strip()) in said
    if script["tool_calls"] is not None:
        _assert_tool_calls(own("tool_calls"), script["tool_calls"])


def _assert_tool_calls(rows, scripted_calls):
    for scripted in scripted_calls:
        wanted = (scripted["name"], scripted["status"], _known(scripted["arguments"]))
        matches = [
            row
            for row in rows
            if (row["tool_name"], row["status"], json.loads(row["arguments"] or "null")) == wanted
            and (scripted["result_contains"] or "") in (row["result"] or "")
        ]
        assert matches, f"{scripted} is not among {rows}"
        rows.remove(matches[0])
    assert rows == []
