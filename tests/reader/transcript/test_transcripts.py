import json

import pytest

from tests.support.otlp import Trace, assistant, said, turn, user
from turnscope_reader.queries.listing import list_conversations
from turnscope_reader.transcript import entries, history_changes
from turnscope_reader.transcript.context import load_context
from turnscope_reader.transcript.load import load_transcript
from turnscope_reader.transcript.timeline import load_timeline


def sample(reader, agent):
    [row] = [row for row in list_conversations(reader) if row.agent_name == agent]
    return load_transcript(reader, row.conversation_id)


def only(kind, transcript):
    return [entry for entry in transcript.entries if isinstance(entry, kind)]


def request(call_id, name="look", **arguments):
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def result(call_id, response):
    return said("tool", {"type": "tool_call_response", "id": call_id, "response": response})


def last_context(db):
    transcript = load_transcript(db.reader, "c")
    return load_context(db.reader, transcript.call_pair(transcript.llm_calls[-1]))


@pytest.mark.slow
def test_every_sample_shows_each_step_and_each_text_once(samples):
    for row in list_conversations(samples):
        transcript = load_transcript(samples, row.conversation_id)
        own = [entry for entry in transcript.entries if not transcript.is_inherited(entry.turn)]
        steps = [e for e in own if isinstance(e, entries.ModelCall) or (isinstance(e, entries.ToolUse) and e.call)]
        query = "SELECT text FROM messages WHERE conversation_id = ? AND role = 'user' AND text IS NOT NULL"
        prompts = [e.text for e in own if isinstance(e, entries.Said) and e.role == "user" and e.text]
        assert len(steps) == row.step_count
        assert sorted(prompts) == sorted(samples.sql(query, [row.conversation_id]).column(0).to_pylist())
        assert len({entry.key for entry in transcript.entries}) == len(transcript.entries)


def test_approvals_and_retries_are_marked(samples):
    uses = [
        (use.turn.turn_index, use.arguments["path"], use.outcome)
        for use in only(entries.ToolUse, sample(samples, "janitor"))
    ]
    assert uses == [
        (1, "old.log", "deferred"),
        (1, "notes.md", "deferred"),
        (2, "old.log", "approved"),
        (2, "notes.md", "denied"),
    ]
    assert [use.outcome for use in only(entries.ToolUse, sample(samples, "support"))] == ["retry", None] * 2


def test_sub_agents_nest_and_count_what_is_beneath_them(samples):
    transcript = sample(samples, "coordinator")
    researcher, checker, _ = only(entries.SubAgent, transcript)
    confirmed = next(entry for entry in only(entries.Said, transcript) if entry.text == "Confirmed.")
    assert confirmed.inside == (researcher.key, checker.key)
    assert (researcher.llm_call_count, researcher.tool_call_count, checker.llm_call_count) == (4, 2, 1)


def test_calls_that_share_an_id_or_have_none_get_their_own_results(db):
    trace, history = Trace(), [user("go")]
    trace.agent("agent", conversation="c")
    for number, call_id in enumerate(["0", "0", None, None]):
        reply = assistant(request(call_id, page=number))
        trace.chat(f"chat {number}", "agent", (number + 1, number + 1.5), history, reply)
        history = [*history, reply, result(call_id, f"page {number}")]
    trace.chat("last", "agent", (8, 9), history, assistant("done"))
    db.send(trace.spans)
    uses = only(entries.ToolUse, load_transcript(db.reader, "c"))
    assert [(use.arguments["page"], use.result) for use in uses] == [(n, f"page {n}") for n in range(4)]


def test_instructions_show_once_and_again_when_they_change_or_go(db):
    for number, text in enumerate(["Be kind.", "Be kind.", "Be brief.", None]):
        trace = Trace(str(number))
        trace.agent("agent", at=(number * 10, number * 10 + 5), conversation="c", call=str(number))
        more = {"gen_ai.system_instructions": text and json.dumps([{"type": "text", "content": text}])}
        trace.chat(
            f"chat {number}", "agent", (number * 10 + 1, number * 10 + 2), [user("hi")], assistant("ho"), more=more
        )
        db.send(trace.spans)
    shown = only(entries.Instructions, load_transcript(db.reader, "c"))
    assert [(entry.turn.turn_index, entry.content) for entry in shown] == [(1, "Be kind."), (3, "Be brief."), (4, None)]
    assert last_context(db).instructions == "missing"


@pytest.mark.parametrize(
    ("agent", "marks"),
    [
        ("forgetful", ["2 messages dropped", "2 messages dropped", "3 messages dropped", "2 messages dropped"]),
        ("tutor", ["4 messages summarised"]),
        ("memo", []),
        ("support", []),
        ("vision", []),
    ],
)
def test_the_transcript_marks_where_history_was_trimmed(samples, agent, marks):
    assert [entry.remark for entry in only(entries.HistoryChange, sample(samples, agent))] == marks


def test_trimming_is_still_marked_when_there_is_too_much_to_compare(samples, monkeypatch):
    monkeypatch.setattr(history_changes, "_MOST_MESSAGES", 0)
    assert len(only(entries.HistoryChange, sample(samples, "forgetful"))) == 4


def test_a_shortened_result_is_a_rewrite_and_changed_tools_are_named(db):
    def tools(**descriptions):
        return {"gen_ai.tool.definitions": json.dumps([{"name": n, "description": d} for n, d in descriptions.items()])}

    asked = [user("go"), assistant(request("1"))]
    db.send(
        turn(
            "a",
            0,
            [*asked, result("1", "long " * 50), assistant("seen")],
            "more",
            "ok",
            "c",
            (90, 5),
            tools(a="", b=""),
        )
    )
    history = [*asked, result("1", "[cleared]"), assistant("seen"), user("more"), assistant("ok")]
    db.send(turn("b", 1, history, "again", "ok", "c", (40, 5), tools(b="new", c="")))
    context = last_context(db)
    assert [change.fate for change in context.changes] == [
        "kept",
        "kept",
        "rewritten",
        "kept",
        "kept",
        "added",
        "added",
    ]
    assert context.tools == (["c"], ["a"], ["b"])
    [mark] = only(entries.HistoryChange, load_transcript(db.reader, "c"))
    assert mark.remark == "1 message rewritten"


@pytest.mark.parametrize(("billed", "marks"), [(130, []), (101, ["2 messages dropped"])])
def test_a_history_that_the_provider_holds_is_told_from_one_that_was_forgotten(db, billed, marks):
    db.send(
        [*turn("a", 0, [], "I am Mei.", "Hi.", "c", (100, 20)), *turn("b", 1, [], "Who am I?", "?", "c", (billed, 1))]
    )
    assert [entry.remark for entry in only(entries.HistoryChange, load_transcript(db.reader, "c"))] == marks
    assert last_context(db).is_continued == (not marks)


def test_a_fork_of_a_fork_inherits_from_both(db):
    first, second = [user("one"), assistant("1")], [user("two"), assistant("2")]
    db.send([*turn("a1", 0, [], "one", "1", "a"), *turn("a2", 1, first, "other", "x", "a")])
    db.send([*turn("b1", 2, first, "two", "2", "b"), *turn("c1", 3, first + second, "three", "3", "c")])
    transcript = load_transcript(db.reader, "c")
    assert [(t.turn_id, transcript.is_inherited(t)) for t in transcript.turns] == [
        ("a1", True),
        ("b1", True),
        ("c1", False),
    ]
    forks = only(entries.Fork, load_transcript(db.reader, "b"))
    assert [(fork.direction, fork.other.conversation_id) for fork in forks] == [("from", "a"), ("to", "c")]


def test_an_unchanged_conversation_is_not_built_again(db):
    db.send(turn("a", 0, [], "hi", "ho", "c"))
    known = load_transcript(db.reader, "c")
    db.send(turn("other", 1, [], "hey", "ho", "d"))
    assert load_transcript(db.reader, "c", known=known) is known
    db.send(turn("b", 2, [], "hi again", "ho", "c"))
    assert len(load_transcript(db.reader, "c", known=known).turns) == 2


def test_a_timeline_holds_plain_spans_and_counts_parallel_time_once(db):
    trace = Trace()
    trace.span("GET /chat", at=(0, 20))
    trace.agent("agent", "GET /chat", (0, 10), conversation="c")
    trace.chat("chat", "agent", (0, 2))
    trace.tool("left", "agent", (2, 6))
    trace.tool("right", "agent", (3, 7))
    trace.span("SELECT orders", "left", (2, 5))
    trace.agent("another turn", "GET /chat", (11, 12), conversation="d")
    db.send(trace.spans)
    transcript = load_transcript(db.reader, "c")
    timeline = load_timeline(db.reader, transcript, transcript.turns[0])
    assert [(span.depth, span.name.split()[-1]) for span in timeline.spans] == [
        (0, "agent"), (1, "chat"), (1, "left"), (2, "orders"), (1, "right"),
    ]  # fmt: skip
    assert timeline.spent_ms == {"model": 2000, "tool": 5000, "other": 3000}


def test_spans_that_are_each_others_parents_have_a_timeline(db):
    trace = Trace()
    trace.agent("agent", "chat", conversation="c")
    trace.chat("chat", "agent")
    db.send(trace.spans)
    transcript = load_transcript(db.reader, "c")
    assert len(load_timeline(db.reader, transcript, transcript.turns[0]).spans) == 2
