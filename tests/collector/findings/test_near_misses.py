"""What healthy agents do that looks like a fault, each beside the fault that it resembles."""

import json
from contextlib import closing

import pytest

from tests.collector.findings.test_rules import ANSWER, ASK, HELLO, RESULT, cached, instructed, rounds
from tests.support.database import Database
from tests.support.otlp import Trace, assistant, said, user

RULES = "Refunds take five days. " * 1000
MORE = user("More")
CLAUDE = {"gen_ai.request.model": "claude-sonnet-4-5"}
NAMED = {"gen_ai.agent.name": "support"}
SEARCHED = assistant({"type": "tool_call", "id": "srvtoolu_1", "name": "web_search"}, "Found it.")
LONG_RESULT = said("tool", {**RESULT["parts"][0], "response": "some words " * 1900})


def document(number):
    return f"Page {number} says this, " * 900


def offered(*tools):
    return {"gen_ai.tool.definitions": json.dumps(tools)}


def chat(given, more=None, reply=ANSWER, pause=0, error=None):
    """`pause` is the seconds since the step before ended."""
    attributes = {"gen_ai.request.model": "gpt-4o"} | (more or {})
    return "chat", pause, {"given": given, "reply": None if error else reply, "more": attributes, "error": error}


def tool(name, result=None, error=None, **arguments):
    return "tool", 0, {"arguments": arguments, "result": result, "error": error, "more": {"gen_ai.tool.name": name}}


def openinference(response):
    more = {"openinference.span.kind": "LLM", "llm.token_count.prompt": 9, "output.value": json.dumps(response)}
    return chat([HELLO], more, reply=None)


def completion(content, finish_reason, kind="chat.completion", **more):
    said = {"role": "assistant", "content": content, **more}
    return {"object": kind, "choices": [{"message": said, "finish_reason": finish_reason}]}


def openllmetry(more):
    return chat([HELLO], {"llm.request.type": "chat", "gen_ai.is_streaming": True, **more})


def pages(first, last):
    return [each for number in range(first, last) for each in (user(document(number)), assistant(f"Read {number}."))]


def asking(count):
    return [chat([HELLO, *rounds(*["no"] * done)], cached(100, None), ASK) for done in range(count)]


def dated(day):
    return instructed(f"Today is 2026-01-0{day}. {RULES}") | CLAUDE


# Each is a conversation's steps, and the kind and cause of its findings. A step is a turn of its own, unless it is in
# a list, which is one agent's run.
STORIES = {
    "new_question_after_examples": ([chat([HELLO, ANSWER, user(document(n))], cached(4000, 0)) for n in range(2)], []),
    "retrieved_text_left_out_of_history": (
        [chat([user(document(1))], cached(9400, 0)), chat([HELLO, ANSWER, user(document(2))], cached(9400, 5888))],
        [],
    ),
    "retrieved_text_in_a_late_system_message": (
        [
            chat([said("system", RULES), HELLO, said("system", document(1))], cached(9400, 0)),
            chat([said("system", RULES), HELLO, ANSWER, MORE, said("system", document(2))], cached(9400, 5888)),
        ],
        [],
    ),
    "retrieved_text_ends_the_instructions": (
        [
            chat([HELLO], cached(9400, 0) | instructed(RULES + document(1))),
            chat([HELLO, ANSWER, MORE], cached(9400, 5888) | instructed(RULES + document(2))),
        ],
        [],
    ),
    "implicit_cache_misses_before_a_reminder": (
        [
            chat([HELLO, user("Be brief.")], cached(9000, 8000) | {"gen_ai.request.model": "gemini-2.5-pro"}),
            chat([HELLO, ANSWER, MORE], cached(9100, None) | {"gen_ai.request.model": "gemini-2.5-pro"}),
        ],
        [],
    ),
    "short_instructions_for_other_documents": (
        [chat([user(document(n))], cached(4000, 0) | instructed(f"Translate to language {n}.")) for n in range(2)],
        [],
    ),
    "clock_before_other_questions": (
        [chat([user(f"Question {day}")], cached(6010, 0, 6000) | dated(day)) for day in (1, 2)],
        [("cache_miss", "instructions")],
    ),
    "date_changes_overnight": (
        [
            chat([HELLO], cached(6010, 0, 6000) | dated(1)),
            chat([HELLO, ANSWER, MORE], cached(6030, 0, 6020) | dated(2), pause=36_000),
        ],
        [("cache_miss", "expired")],
    ),
    "handoff_between_unnamed_agents": (
        [
            chat([HELLO], cached(6000, 0) | instructed("You sort requests.")),
            chat([HELLO, ANSWER, MORE], cached(6100, 0) | instructed("Settle bills, and be kind about it.")),
        ],
        [],
    ),
    "unnamed_calls_without_content": ([chat([], cached(6000, 0, 6000) | CLAUDE, None) for _ in range(2)], []),
    "compaction": (
        [chat([*pages(0, 6), MORE], cached(21_000, 20_480)), chat([HELLO, *pages(5, 6), MORE], cached(4200, 0))],
        [],
    ),
    "sliding_window": (
        [chat([*pages(0, 6), MORE], cached(21_000, 0)), chat([*pages(1, 6), MORE, ANSWER, HELLO], cached(17_600, 0))],
        [("cache_miss", "history")],
    ),
    "search_by_the_provider": (
        [
            chat([HELLO], cached(29_000, 20_000, 9000) | CLAUDE | NAMED, SEARCHED),
            chat([HELLO, SEARCHED, MORE], cached(34_000, 22_000, 12_000) | CLAUDE | NAMED, SEARCHED),
        ],
        [],
    ),
    "search_that_only_the_offer_shows": (
        [
            chat(given, cached(30_000, 20_000, 10_000) | CLAUDE | offered({"name": "web_search"}))
            for given in ([HELLO], [HELLO, ANSWER, MORE])
        ],
        [],
    ),
    "search_results_are_no_prefix": (
        [chat([HELLO, *[ANSWER, MORE] * n], cached(9000 + n, 0) | CLAUDE, SEARCHED) for n in range(3)],
        [],
    ),
    "steady_instructions_with_no_history": (
        [chat([user(f"Question {n}")], cached(6010 - n, 0) | dated(1)) for n in range(3)],
        [("never_cached", None)],
    ),
    "tool_of_a_hosted_server": (
        [chat([HELLO], offered({"type": "mcp"}), assistant({**ASK["parts"][0], "id": "mcp_1"}, "Done."))],
        [],
    ),
    "title_by_another_model": (
        [chat([HELLO], instructed("Be kind.")), chat([HELLO, ANSWER, user("Name this chat.")], CLAUDE)],
        [],
    ),
    "only_a_side_call_has_instructions": (
        [chat([HELLO]), chat([HELLO, ANSWER], instructed("Is this safe?")), chat([HELLO, ANSWER, MORE])],
        [],
    ),
    "warming_the_cache": (
        [chat([HELLO], {"gen_ai.response.finish_reasons": ["max_tokens"], "gen_ai.usage.output_tokens": 0}, None)],
        [],
    ),
    "result_after_history_held_by_provider": ([chat([LONG_RESULT], cached(18_000, None))], []),
    "result_after_unrecorded_tools": (
        [[chat([HELLO], cached(13_000, None), ASK), chat([HELLO, ASK, LONG_RESULT], cached(18_000, None))]],
        [],
    ),
    "guest_logs_in": ([chat([HELLO], {"user.id": name}) for name in ("anonymous", "ann")], []),
    "retries_that_succeed": ([[*[chat([HELLO], error="429")] * 3, chat([HELLO])]], []),
    "retries_that_do_not": ([[chat([HELLO], error="429")] * 3], [("loop", "same_error")]),
    "fallbacks_that_fail": ([[chat([HELLO], {"gen_ai.request.model": name}, error="503") for name in "abc"]], []),
    "parallel_calls_that_fail": ([[chat([HELLO], pause=-0.9, error="Cancelled")] * 3], []),
    "polling_that_fails_until_ready": (
        [[*[tool("report", error="Not ready", id=1)] * 3, tool("report", "Here.", id=1)]],
        [],
    ),
    "polling_that_only_fails": ([[tool("report", error="Not ready", id=1)] * 3], [("loop", "same_error")]),
    "pictures_withheld": ([[tool("screenshot", '{"type":"blob","mime_type":"image/png"}')] * 3], []),
    "scrolling": ([[tool("scrollDown", "Scrolled down by one page.")] * 3], []),
    "results_cut_by_the_sender": (
        [[*[tool("read_log", RULES[:500])] * 3, chat([], {"gen_ai.input.messages": json.dumps([user(RULES)])[:500]})]],
        [],
    ),
    "polling_by_the_client": ([*[[each] for each in asking(5)], [chat([HELLO, *rounds(*["no"] * 4, "yes")])]], []),
    "loop_of_a_tool_with_no_span": ([[tool("other", "Done."), *asking(5)]], [("loop", "same_result")]),
    "whole_streams": (
        [
            openinference(completion("Hello", "stop", "chat.completion.chunk")),
            openllmetry({"gen_ai.response.finish_reasons": ["stop"]}),
        ],
        [],
    ),
    "broken_streams": (
        [openinference(completion("Hel", None, "chat.completion.chunk")), openllmetry({})],
        [("unfinished_stream", None)] * 2,
    ),
    "replies_that_are_not_text": (
        [
            openinference(completion(None, "stop", audio={"transcript": "Yes"})),
            chat([HELLO], {"gen_ai.request.model": "gpt-audio", "gen_ai.usage.input_tokens": 9}, assistant()),
        ],
        [],
    ),
    "stream_cancelled_before_a_word": ([openinference({"role": "assistant", "content": [], "stop_reason": None})], []),
    "empty_responses": (
        [
            openinference(completion("", "stop")),
            openinference({"role": "assistant", "content": [], "stop_reason": "end_turn"}),
            chat([HELLO], {"gen_ai.usage.input_tokens": 9}, assistant()),
        ],
        [("empty_answer", None)] * 3,
    ),
    "unknown_tool_with_a_huge_name": (
        [chat([HELLO], offered({"name": "look"}), assistant({"type": "tool_call", "id": "1", "name": "x" * 10**6}))],
        [("unknown_tool", None)],
    ),
    "loop_that_never_answers": ([tuple(asking(5))], [("loop", "same_result")]),
}


def spans_of(name, turns):
    """A tuple of steps lies under a span that is no agent."""
    now, own = 1, {"gen_ai.conversation.id": name}
    for number, turn in enumerate(turns):
        trace, start = Trace(f"{name} {number}"), now
        is_bare = type(turn[0]) is str
        for place, (kind, pause, fields) in enumerate([turn] if is_bare else turn):
            now += pause + 1
            fields = fields | {"more": fields["more"] | own}
            getattr(trace, kind)(f"{trace.label} {place}", None if is_bare else "run", (now - 1, now), **fields)
        if type(turn) is list:
            trace.agent("run", at=(start - 1, now), conversation=name)
        elif not is_bare:
            trace.span("run", at=(start, now))
        yield from trace.spans


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    with closing(Database(tmp_path_factory.mktemp("findings") / "a.duckdb")) as database:
        database.send([span for name, (turns, _) in STORIES.items() for span in spans_of(name, turns)])
        assert set(database.column("SELECT conversation_id FROM conversations")) == set(STORIES)
        rows = database.rows("FROM findings")
        assert not database.path.with_name("a.duckdb.log").exists()
        return rows


@pytest.mark.parametrize("story", STORIES)
def test_a_story_has_its_findings_and_no_others(found, story):
    assert [(row["kind"], row["cause"]) for row in found if row["conversation_id"] == story] == STORIES[story][1]


def test_a_loop_with_no_tool_spans_is_priced(found):
    [loop] = [row for row in found if row["conversation_id"] == "loop_that_never_answers"]
    assert (loop["tokens"], loop["cost_usd"]) == (300, pytest.approx(300 * 2.50 / 1e6))
