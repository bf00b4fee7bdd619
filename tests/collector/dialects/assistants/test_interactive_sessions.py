"""What people do at the prompt: cut in, branch, review, run commands of their own, and leave others running."""

import json

from tests.support.assistants import import_files
from turnscope_collector.decode.records import Batch
from turnscope_collector.importing.decoding import decode_entry

START_NS = 1_767_261_600 * 10**9  # 2026-01-01 10:00 UTC
USAGE = {"input_tokens": 10, "output_tokens": 2}
TURNS = "SELECT user_text, assistant_text, status FROM turns ORDER BY started_at"


def load(db, tmp_path, **files):
    """A row's place in its file is its time in seconds, unless it has one."""
    for name, rows in files.items():
        stamped = [{"timestamp": at(second), **row} for second, row in enumerate(rows)]
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in stamped))
    import_files(db, [tmp_path / f"{name}.jsonl" for name in files])


def at(second):
    return f"2026-01-01T10:00:{second:02}Z"


def attributes(values):
    return [{"key": key, "value": {"stringValue": str(value)}} for key, value in values.items()]


def send(db, scope, common, records, spans=()):
    """Takes the time in seconds, the name and the attributes of each. All are in one trace."""

    def otlp(second, values):
        nanoseconds = str(START_NS + round(second * 10**9))
        times = dict.fromkeys(("timeUnixNano", "startTimeUnixNano", "endTimeUnixNano"), nanoseconds)
        return times | {"traceId": "ab" * 16, "attributes": attributes(common | values)}

    logs = [otlp(second, {"event.name": name, **values}) for second, name, values in records]
    timed = [otlp(each[0], each[2]) | {"name": each[1], "spanId": f"{n:016}"} for n, each in enumerate(spans, 1)]
    requests = [
        {"resourceLogs": [{"scopeLogs": [{"scope": {"name": scope}, "logRecords": logs}]}]},
        {"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": timed}]}]},
    ]
    db.store.add(Batch.joined(decode_entry(json.dumps(request).encode()) for request in requests))


def claude(kind, content, name, **more):
    message = {"id": name, "model": "m", "usage": USAGE} if kind == "assistant" else {}
    return {"type": kind, "sessionId": "s", "uuid": name, "message": {**message, "content": content}, **more}


def test_a_branch_of_claude_code_starts_with_its_own_first_prompt(db, tmp_path):
    parent = [claude("user", "Hi", "q", promptId="p1"), claude("assistant", "Hello", "a")]
    parent.append(claude("user", "<command-name>/model</command-name>", "m", promptId="p2"))
    fork = [row | {"forkedFrom": {"sessionId": "s"}} for row in parent]
    fork.append({"type": "system", "subtype": "local_command", "content": "<command-name>/branch</command-name>"})
    fork += [claude("user", "More", "q2", promptId="p3"), claude("assistant", "Yes", "a2")]
    load(db, tmp_path, s=parent, fork=[row | {"sessionId": "fork"} for row in fork])
    assert db.column("SELECT user_text FROM turns ORDER BY started_at") == ["Hi", "/model", "More"]


def test_a_fork_of_claude_code_that_starts_with_a_command_does_not_repeat_its_parent_s_prompts(db, tmp_path):
    rows = [
        claude("user", "Hi", "q", promptId="own", turnPromptId="earlier"),
        claude("assistant", "Hello", "a", requestSessionId="parent"),
        claude("user", "<command-name>/compact</command-name>", "c", promptId="own"),
    ]
    load(db, tmp_path, s=rows)
    assert db.tuples(TURNS) == [("/compact", None, "ok")]


def test_a_sub_agent_that_forks_claude_code_does_not_repeat_the_call_that_started_it(db, tmp_path):
    asking = claude("assistant", [{"type": "tool_use", "id": "t", "name": "Agent", "input": {}}], "a")
    started = claude("user", [{"type": "tool_result", "tool_use_id": "t", "content": "Started"}], "r", promptId="p")
    agent = [{"type": "fork-context-ref"}, asking, started, claude("assistant", "Found it", "b")]
    load(db, tmp_path, s=[claude("user", "Look", "q", promptId="p"), asking, started], **{"agent-1": agent})
    assert db.tuples("SELECT llm_call_count, tool_call_count FROM turns") == [(2, 1)]


def test_a_tool_that_is_stopped_as_it_runs_was_not_refused(db, tmp_path):
    result = {
        "type": "tool_result",
        "tool_use_id": "t",
        "is_error": True,
        "content": "The user doesn't want to proceed",
    }
    rows = [
        claude("user", "Wait", "q"),
        claude("assistant", [{"type": "tool_use", "id": "t", "name": "Bash", "input": {}}], "a"),
        claude("user", [result], "r", toolCallEnded="stopped_during_run"),
    ]
    load(db, tmp_path, s=rows)
    assert db.tuples("SELECT status, outcome FROM tool_calls") == [("error", None)]


def test_claude_code_s_telemetry_of_a_shell_command_an_mcp_tool_and_an_interruption(db):
    details = json.dumps({"mcp_server_name": "shop", "mcp_tool_name": "stock"})
    records = [
        (1, "api_request", {"prompt.id": "p", "request_id": "r1", **USAGE}),
        (2, "tool_result", {"prompt.id": "p", "tool_name": "mcp_tool", "tool_parameters": details}),
    ]
    spans = [
        (0, "claude_code.interaction", {"user_prompt": "ls"}),
        (3, "claude_code.llm_request", {"request_id": "r2", "success": "false", "error_class": "aborted"}),
    ]
    send(db, "com.anthropic.claude_code", {"session.id": "s"}, records, spans)
    assert db.tuples(TURNS) == [("ls", None, "incomplete")]
    assert db.column("SELECT tool_name FROM tool_calls") == ["mcp__shop__stock"]


def codex(kind, **payload):
    return {"type": kind, "payload": payload}


def event(kind, **payload):
    return codex("event_msg", type=kind, **payload)


def item(turn_id, kind, **fields):
    return event("item_completed", turn_id=turn_id, item={"type": kind, **fields})


def asked(turn_id, words, **more):
    return [event("task_started", turn_id=turn_id, **more), item(turn_id, "UserMessage", content=[{"text": words}])]


def said(words):
    return codex("response_item", type="message", role="assistant", content=[{"type": "output_text", "text": words}])


def total(calls):
    counts = {"last_token_usage": USAGE, "total_token_usage": {"input_tokens": 10 * calls}}
    return event("token_count", info=counts if calls else None)


def uuid7(number):
    return f"{number:08}-0000-7000-8000-000000000000"


def older_turn(number, turn_id):
    start = [event("task_started", turn_id=turn_id), event("user_message", message=f"Question {number}")]
    return [*start, total(number - 1), said("Yes"), total(number), event("task_complete")]


def test_a_codex_command_stays_in_the_turn_and_the_script_that_started_it(db, tmp_path):
    def script(name):
        return codex("response_item", type="custom_tool_call", name="exec", call_id=name, input=f"run('{name}')")

    rows = [codex("session_meta", id="s"), *asked("t1", "Serve"), script("serve"), script("ls"), event("task_complete")]
    rows += [*asked("t2", "Thanks"), item("t1", "CommandExecution", id="c", command=["serve"]), said("Bye")]
    load(db, tmp_path, s=rows)
    assert db.tuples("SELECT tool_call_count, assistant_text FROM turns ORDER BY turn_index") == [(3, None), (0, "Bye")]
    parent = "SELECT parent_span_id FROM tool_calls WHERE tool_call_id = 'c'"
    assert db.value(f"SELECT tool_call_id FROM tool_calls WHERE span_id = ({parent})") == "serve"


def test_codex_s_files_have_the_user_s_own_commands_and_the_images_that_a_script_viewed(db, tmp_path):
    shell = item("t1", "CommandExecution", id="c", command=["bash", "-lc", "ls"], source="user_shell")
    rows = [codex("session_meta", id="s"), event("task_started", turn_id="t1"), shell, event("task_complete")]
    load(db, tmp_path, s=[*rows, *asked("t2", "Look"), item("t2", "ImageView", id="i", path="a.png")])
    assert db.tuples(TURNS)[0] == ("!ls", None, "ok")
    assert db.column("SELECT tool_name FROM tool_calls ORDER BY started_at") == ["exec_command", "view_image"]


def send_codex(db, thread_id, records):
    send(db, "codex", {"conversation.id": thread_id}, [(at, f"codex.{name}", more) for at, name, more in records])


def call(second):
    return [
        (second, "api_request", {}),
        (second + 0.5, "sse_event", {"input_token_count": 10, "output_token_count": 2}),
    ]


def test_a_codex_review_is_one_turn_and_counts_once(db, tmp_path):
    work = [*asked("inner", "Review it", root_turn_id="review"), item("inner", "CommandExecution", id="exec-1")]
    parent = [codex("session_meta", id="s"), item("review", "EnteredReviewMode"), *work]
    agent = [codex("session_meta", id="agent", parent_thread_id="s"), *work, codex("token_usage_record", usage=USAGE)]
    load(db, tmp_path, s=[*parent, said("Fine"), event("task_complete")], agent=agent)
    send_codex(db, "agent", [(2, "user_prompt", {"prompt": "Review it"}), *call(3)])
    assert db.tuples(TURNS) == [("Review it", "Fine", "ok")]
    assert db.tuples("SELECT input_tokens, tool_call_count FROM conversations") == [(10, 1)]


def test_older_codex_files_count_neither_a_repeated_total_nor_a_copy_of_their_parent(db, tmp_path):
    parent = [codex("session_meta", id=uuid7(1)), *older_turn(1, uuid7(2)), *older_turn(2, uuid7(3))]
    source = {"subagent": {"thread_spawn": {"parent_thread_id": uuid7(1)}}}
    copied = [row | {"timestamp": at(20)} for row in parent]
    at_once = [row | {"timestamp": at(20)} for row in older_turn(3, uuid7(5))]
    later = [row | {"timestamp": at(30)} for row in older_turn(3, "0")]
    agent = [codex("session_meta", id=uuid7(4), source=source), *copied, *at_once]
    fork = [codex("session_meta", id=uuid7(6), forked_from_id=uuid7(1)), *copied, *later]
    load(db, tmp_path, parent=parent, agent=agent, fork=fork)
    assert db.tuples("SELECT turn_count, input_tokens FROM conversations ORDER BY conversation_id") == [
        (2, 30),
        (1, 10),
    ]


def test_codex_s_counts_with_no_running_total_are_not_repeats(db, tmp_path):
    counts = event("token_count", info={"last_token_usage": USAGE})
    load(db, tmp_path, s=[codex("session_meta", id="s"), *asked("t", "Hi"), said("One"), counts, said("Two"), counts])
    assert db.value("SELECT input_tokens FROM turns") == 20


def test_an_older_codex_file_has_a_row_for_a_turn_s_error(db, tmp_path):
    load(db, tmp_path, s=[codex("session_meta", id="s"), *asked("t", "Hi"), event("error"), event("task_complete")])
    assert db.tuples(TURNS) == [("Hi", None, "error")]


def test_codex_s_telemetry_of_a_message_that_cuts_in_a_summary_in_mid_turn_and_an_interruption(db):
    records = [(0, "user_prompt", {"prompt": "Go"}), *call(1), (2, "tool_result", {"call_id": "c"})]
    records += [(2.01, "user_prompt", {"prompt": "Faster"}), *call(3), *call(4)]
    records += [(4.2, "agent_response", {"response": "Done", "turn.id": "t"})]
    send_codex(db, "s", [*records, (4.52, "user_prompt", {"prompt": "Again"}), *call(5)])
    assert db.tuples(TURNS) == [("Go", "Done", "ok"), ("Again", None, "incomplete")]
    assert db.column("SELECT purpose FROM llm_calls ORDER BY started_at") == [None, "background", None, None]


def test_a_codex_turn_that_telemetry_cuts_in_two_is_one_with_its_file(db, tmp_path):
    rows = [codex("session_meta", id="s"), *asked("t", "Go"), item("t", "UserMessage", content=[{"text": "Faster"}])]
    load(db, tmp_path, s=[*rows, said("Done"), codex("token_usage_record", usage=USAGE), event("task_complete")])
    first = [(2, "user_prompt", {"prompt": "Go"}), (2.1, "api_request", {})]
    send_codex(db, "s", [*first, (3, "user_prompt", {"prompt": "Faster"}), *call(4)])
    assert db.tuples("SELECT turn_count, input_tokens FROM conversations") == [(1, 10)]


def gemini(*messages):
    return [{"sessionId": "s", "projectHash": "p"}, *[{"id": str(n), **each} for n, each in enumerate(messages)]]


def parts(kind, words):
    return {"type": kind, "content": [{"text": words}]}


def test_what_gemini_cli_only_adds_to_its_history_is_no_call(db, tmp_path):
    stopped = [{"functionResponse": {"response": {"error": "Reason: Operation cancelled by user"}}}]
    tools = [{"id": name, "name": name, "status": "cancelled", "result": stopped} for name in "abcde"]
    rows = gemini(
        parts("user", "From a saved chat"),
        parts("gemini", "Its answer"),
        parts("user", "Wait"),
        {"type": "gemini", "content": "", "tokens": {"input": 10}, "toolCalls": tools},
        parts("gemini", "[The previous response was interrupted before it completed.]"),
        parts("user", "I ran the following shell command:\n```sh\nls\n```\n\nThis produced the following result:"),
    )
    load(db, tmp_path, s=rows)
    assert db.tuples(TURNS) == [("Wait", None, "incomplete"), ("!ls", None, "ok")]
    assert db.tuples("SELECT tool_name, outcome FROM tool_calls ORDER BY step_index") == [(n, None) for n in "abcde"]


def test_a_prompt_that_gemini_cli_does_not_log_starts_a_turn(db):
    texts = ["See @a.py", "\n--- Content from referenced files ---", "print(1)"]
    history = json.dumps([{"role": "user", "parts": [{"text": each} for each in texts]}])
    first, second = ({"prompt_id": f"s########{number}", "role": "main"} for number in (0, 1))
    records = [(0, "user_prompt", first | {"prompt": "Hi"}), (1, "api_request", first), (2, "api_response", first)]
    records += [(3, "api_request", second | {"request_text": history}), (4, "api_response", second)]
    send(db, "gemini-cli", {"session.id": "s"}, records)
    assert db.column("SELECT user_text FROM turns ORDER BY turn_index") == ["Hi", "See @a.py"]
