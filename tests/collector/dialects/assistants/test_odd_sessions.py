"""What the recordings do not show: refusals, interruptions, older formats and damaged rows."""

import copy
import json
import random

from tests.support.assistants import SESSIONS, files_of, import_files, telemetry
from turnscope_collector.assembly.turns import assemble
from turnscope_collector.dialects.assistants.registry import add_session_steps
from turnscope_collector.importing.decoding import decode_entry
from turnscope_collector.importing.sessions.cursors import Cursors
from turnscope_collector.importing.sources import find_sources

USAGE = {"input_tokens": 10, "output_tokens": 2}


def load(db, tmp_path, rows):
    stamped = [{"timestamp": f"2026-01-01T10:00:{second:02}Z", **row} for second, row in enumerate(rows)]
    (file := tmp_path / "session.jsonl").write_text("".join(json.dumps(row) + "\n" for row in stamped))
    import_files(db, [file])


def claude(kind, content, number, **more):
    message = {"id": f"msg{number}", "model": "m", "usage": USAGE} if kind == "assistant" else {}
    return {"type": kind, "sessionId": "s", "uuid": f"u{number}", "message": {**message, "content": content}, **more}


def codex(kind, **payload):
    return {"type": kind, "payload": payload}


def test_claude_code_with_a_refused_tool_an_interruption_and_no_prompt_ids(db, tmp_path):
    use = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "rm -r build"}}
    refusal = "The user doesn't want to proceed with this tool use."
    rows = [
        claude("user", "<command-name>/clear</command-name>", 0),
        claude("user", [{"type": "text", "text": "<ide_opened_file>a.py"}, {"type": "text", "text": "Clean up."}], 1),
        claude("assistant", [{"type": "thinking", "thinking": ""}, {"type": "text", "text": "On it."}, use], 2),
        claude("user", [{"type": "tool_result", "tool_use_id": "t", "is_error": True, "content": refusal}], 3),
        claude("user", "[Request interrupted by user for tool use]", 4),
        claude("user", "<command-name>/review</command-name><command-args>a.py</command-args>", 5),
        claude("assistant", [{"type": "text", "text": "Fine."}], 6),
        {"type": "custom-title", "customTitle": "Tidying", "sessionId": "s"},
    ]
    load(db, tmp_path, rows)
    turns = db.tuples("SELECT user_text, assistant_text, status FROM turns ORDER BY turn_index")
    assert turns == [("Clean up.", None, "incomplete"), ("/review a.py", "Fine.", "ok")]
    assert db.tuples("SELECT status, outcome FROM tool_calls") == [("error", "denied")]
    assert db.value("SELECT name FROM conversations") == "Tidying"


def test_an_older_codex_file_names_no_turns_and_repeats_its_counts(db, tmp_path):
    def turn(number):
        counts = {"last_token_usage": USAGE, "total_token_usage": {"input_tokens": 10 * number}}
        yield codex("turn_context", model="gpt-5")
        yield codex("event_msg", type="user_message", message=f"Question {number}")
        yield codex("response_item", type="message", role="assistant", content=[{"type": "output_text", "text": "Yes"}])
        yield from [codex("event_msg", type="token_count", info=counts)] * 2

    load(db, tmp_path, [codex("session_meta", id="s"), *turn(1), *turn(2)])
    turns = db.tuples("SELECT user_text, assistant_text, model, input_tokens, status FROM turns ORDER BY turn_index")
    assert turns == [(f"Question {number}", "Yes", "gpt-5", 10, "ok") for number in (1, 2)]


def test_a_codex_tool_that_never_ran_is_an_error(db, tmp_path):
    outputs = {
        "refused": "exec command rejected by user",
        "broken": "failed to parse function arguments: missing field `cmd`",
        "quoting": "Process exited with code 0\nOutput:\nrejected by user\nExit code: 1",
    }
    rows = [codex("session_meta", id="s"), codex("event_msg", type="task_started", turn_id="t")]
    for name, output in outputs.items():
        rows.append(codex("response_item", type="function_call", name="exec_command", call_id=name, arguments="{}"))
        rows.append(codex("response_item", type="function_call_output", call_id=name, output=output))
    load(db, tmp_path, rows)
    found = db.tuples("SELECT status, outcome FROM tool_calls ORDER BY step_index")
    assert found == [("error", "denied"), ("error", None), ("ok", None)]


def test_the_history_that_gemini_cli_keeps_after_a_summary_is_not_said_again(db, tmp_path):
    def exchange(number, **more):
        yield {"id": f"q{number}", "type": "user", "content": [{"text": "Why?"}]}
        yield {"id": f"a{number}", "type": "gemini", "content": "Because.", **more}

    summary = {"id": "summary", "type": "user", "content": [{"text": "<state_snapshot>So far</state_snapshot>"}]}
    tokens = {"input": 10, "output": 2}
    rows = [*exchange(1, tokens=tokens), summary, *exchange(2), {"$patch": {}}, *exchange(3, tokens=tokens)]
    load(db, tmp_path, [{"sessionId": "s", "projectHash": "p"}, *rows])
    assert db.tuples("SELECT turn_count, llm_call_count FROM conversations") == [(2, 2)]


def test_claude_code_logs_a_refused_tool_only_as_a_decision(db):
    batch = telemetry("claude-code/defaults")
    batch.logs = [log for log in batch.logs if log.attributes["event.name"] != "tool_result"]
    for log in batch.logs:
        if "decision" in log.attributes:
            log.attributes["decision"] = "reject"
    db.store.add(batch)
    assert db.tuples("SELECT status, outcome FROM tool_calls") == [("error", "denied")] * 3


def test_a_call_from_an_unknown_source_beside_the_main_one_is_background(db):
    batch = telemetry("claude-code/defaults")
    last = [log for log in batch.logs if log.attributes["event.name"] == "api_request"][-1]
    batch.logs.append(extra := copy.deepcopy(last))
    extra.attributes |= {"query_source": "something_new", "request_id": "another", "model": "small"}
    extra.attributes |= {"input_tokens": 50_000, "cache_read_tokens": 0, "cache_creation_tokens": 0}
    extra.time_ns += 10**9
    db.store.add(batch)
    assert db.tuples("SELECT model FROM llm_calls WHERE purpose = 'background'") == [("small",)]
    assert db.tuples("SELECT DISTINCT model, status FROM turns") == [("claude-opus-5-6", "ok")]
    assert db.rows("FROM findings") == []


def test_a_codex_turn_with_no_prompt_is_told_apart_by_its_answer(db):
    batch = telemetry("codex/subagent")
    batch.logs = [log for log in batch.logs if log.attributes.get("prompt") != "Thanks, that is all."]
    db.store.add(batch)
    assert db.tuples("SELECT user_text IS NULL, assistant_text, llm_call_count FROM turns ORDER BY turn_index") == [
        (False, "The reviewer found one bug, in total().", 5),
        (True, "You are welcome.", 1),
    ]


def damaged(value, chance):
    if chance.random() < 0.04:
        return chance.choice([None, 7, -1.5, "", "x", [], [None], {}, {"a": []}, True])
    if type(value) is dict:
        return {key: damaged(each, chance) for key, each in value.items() if chance.random() > 0.02}
    return [damaged(each, chance) for each in value] if type(value) is list else value


def test_values_of_the_wrong_type_never_cost_a_session(tmp_path):
    chance, turns = random.Random(1), 0
    for name in [*SESSIONS] * 4:
        for file in files_of(name)[0].rglob("*.jsonl"):
            rows = [damaged(json.loads(line), chance) for line in file.read_text("utf-8").splitlines()]
            (tmp_path / file.name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        sources = find_sources([tmp_path], Cursors(None))
        entries = [entry for source in sources if source.is_session for entry in source.read(tmp_path / "none")]
        sent = telemetry(name)
        for record in (*sent.spans, *sent.logs):
            record.attributes = {key: damaged(each, chance) for key, each in record.attributes.items()}
        records = [*sent.spans, *sent.logs, *[log for entry in entries for log in decode_entry(entry.body).logs]]
        add_session_steps(steps := {}, records, Together())
        turns += sum(len(assemble(trace_id, own)) for trace_id, own in steps.items())
        for file in tmp_path.glob("*.jsonl"):
            file.unlink()
    assert turns > 4 * len(SESSIONS)


class Together(dict):
    def get(self, trace_id, default):
        return "one session"


def test_an_hour_s_cache_costs_more_and_totals_that_fit_no_rate_give_no_price(db, tmp_path):
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 1000}
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": 1000}
    replies = [claude("assistant", "Yes", number) for number in (1, 2)]
    for reply, model in zip(replies, ("claude-sonnet-4-5", "next"), strict=True):
        reply["message"] |= {"model": model, "usage": usage}
    totals = {"next": {"inputTokens": 7, "cacheCreationInputTokens": 1000, "costUSD": 0.0123}}
    load(db, tmp_path, [claude("user", "Hi", 0), *replies, {"type": "cost-state", "modelUsage": totals}])
    assert db.column("SELECT cost_usd FROM llm_calls ORDER BY step_index") == [0.006, None]
