import json
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.support.otlp import Trace, assistant, spans_request, turn, user
from turnscope_collector.decode.protobuf import decode_protobuf

HOSTILE = "\x1b]0;title\x07 \x9b31m [/oops] <script>x</script> ![](http://example.com/a.png)\n```\n# heading"


@pytest.fixture
def record(receiver, tmp_path, monkeypatch):
    """Puts spans in the default database."""
    monkeypatch.setenv("TURNSCOPE_DB", str(tmp_path / "received.duckdb"))
    return lambda spans: receiver.store.add(decode_protobuf(spans_request(spans), "traces"))


def test_list_takes_the_viewers_filters_and_writes_json(default_samples, command):
    [row] = json.loads(command("list", "status:error", "agent:oncall", "--format", "JSON").out)
    assert (row["conversation_id"], row["turn_count"], row["title"]) == ("incident-77", 2, "Why is checkout slow?")
    rows = json.loads(command("list", "--turns", "--sort", "tokens", "--limit", 3, "--format", "json").out)
    assert len(rows) == 3 and rows[0]["tokens"] >= rows[1]["tokens"] >= rows[2]["tokens"]


def test_search_shows_the_text_around_a_hit(default_samples, command):
    header, row, hit = command("search", "MISSING", "index", "--turns").out.splitlines()
    assert header.split()[:2] == ["ID", "Turn"] and row.split()[1:3] == ["incident-77", "1"]
    assert "Missing index on customer_id" in hit


def test_a_terminal_gets_colour_and_lines_that_fit(default_samples, command, monkeypatch):
    plain = command("list").out
    monkeypatch.setattr("turnscope.cli.list_.terminal_width", lambda: 60)
    assert max(map(len, command("list").out.splitlines())) <= 60 < max(map(len, plain.splitlines()))
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[" in command("show", "77").out and "\x1b" not in plain


def test_show_prints_the_transcript_in_order(default_samples, command):
    out = command("show", "t-77").out
    said = ["Turn 1", "✗ query_metrics", "  │ ✓ grep_logs", "Add an index", "Turn 2", "provider unavailable"]
    assert sorted(said, key=out.index) == said
    [last] = json.loads(command("show", "77", "--turn", "-1", "--format", "json").out)["turns"]
    assert (last["user_text"], last["messages"][0]["text"], len(last["llm_calls"])) == ("Apply it", "Apply it", 1)
    assert "Turn 1" not in command("show", last["turn_id"]).out


def test_long_tool_results_are_shortened_unless_asked_for_and_messages_never(record, command):
    trace = Trace()
    trace.agent("agent", conversation="c")
    trace.chat("chat", "agent", given=[user("p" * 5000)], reply=assistant("Hm."))
    trace.tool("read", "agent", result="r" * 5000)
    record(trace.spans)
    brief = command("show", "c").out
    assert "p" * 5000 in brief and "r" * 1001 not in brief and "more characters" in brief
    assert "r" * 5000 in command("show", "c", "--full").out


def test_ids_that_are_ambiguous_or_unknown_list_the_nearest(record, command):
    ids = ["order-1", "big-order-1", "refund-21", "something-else"]
    record([span for at, each in enumerate(ids) for span in turn(each, at, [], f"About {each}", "OK", each)])
    assert command("show", "order-1").out.startswith("About order-1")
    for wrong, nearest in (("r-1", ids[:2]), ("refnud-21", ["refund-21"]), ("SOME", ["something-else"])):
        code, out, err = command("show", wrong)
        assert (code, out, {line.split()[0] for line in err.splitlines()[1:]}) == (3, "", set(nearest))


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("list agent:nobody", 0, "Nothing passes"),
        ("list --db missing.duckdb", 1, "no database"),
        ("export 77 -o no/such/folder.md", 1, "cannot write"),
        ("list stauts:ok", 2, "Did you mean status:"),
        ("export --all -o data.jsonl", 2, "say which with --format"),
        ("export", 2, "give ids"),
        ("export 77 --fork", 2, "needs --format pydantic-ai"),
        ("export 77 --until 1 --turn 1", 2, "not both"),
        ("export --all --format pydantic-ai", 2, "one conversation"),
        ("search no-such-word", 3, "Nothing matches"),
        ("export 77 --until 3", 3, "no turn 3; its turns are numbered 1 to 2"),
        ("export --filter agent:nobody", 3, "Nothing passes"),
    ],
)
def test_exit_codes_tell_failures_from_mistakes_and_misses(default_samples, command, arguments, code, cause):
    outcome = command(*arguments.split())
    assert (outcome.code, outcome.out) == (code, "") and cause in outcome.err


def test_a_fork_gets_the_id_that_is_given_or_a_new_one(default_samples, command):
    def ids(*arguments):
        return {each["conversation_id"] for each in json.loads(command("export", *arguments).out)}

    assert ids("77", "--format", "pydantic-ai") == {"incident-77"}
    assert ids("--fork", "mine", "77", "--format", "pydantic-ai") == {"mine"}
    [first], [second] = ids("77", "--fork", "--format", "pydantic-ai"), ids("77", "--format", "pydantic-ai", "--fork")
    assert len({first, second, "incident-77"}) == 3


def test_an_export_that_fails_leaves_the_file_as_it_was(default_samples, command):
    silent = next(row for row in json.loads(command("list", "--format", "json").out) if row["title"] is None)
    (kept := Path("kept.messages.json")).write_text("before")
    before = set(Path().iterdir())
    code, _, err = command("export", silent["conversation_id"], "-o", kept)
    assert (code, kept.read_text(), set(Path().iterdir())) == (1, "before", before) and "was not captured" in err


def test_a_data_set_has_one_valid_chat_on_each_line(default_samples, command):
    code, out, err = command("export", "--all", "--format", "openai")
    chats = [json.loads(line) for line in out.splitlines()]
    conversations = command("export", "--all", "--format", "json").out.splitlines()
    assert code == 0 and len(chats) + err.count("Left out: ") == len(conversations) > len(chats) > 15
    for chat in chats:
        waiting = set()
        for message in chat["messages"]:
            if message["role"] == "tool":
                waiting.remove(message["tool_call_id"])
            else:
                assert not waiting and message["role"] in ("system", "user", "assistant")
                waiting = {call["id"] for call in message.get("tool_calls", ())}
        assert not waiting
    [order] = [chat for chat in chats if {"role": "user", "content": "Where is order 42?"} in chat["messages"]]
    assert order["tools"][0]["function"]["name"] == "lookup_order"
    assert '"type": "image_url", "image_url": {"url": "data:image/png;base64,' in out


def test_hostile_text_stays_text_everywhere(record, command):
    record(turn("turn", 0, [], HOSTILE, f"\t{HOSTILE}", f"{HOSTILE}end"))
    formats = ("markdown", "json", "openai", "pydantic-ai", "otlp")
    runs = [["list"], ["search", "oops"], ["show", "end"], *(["export", "end", "--format", each] for each in formats)]
    for arguments in [*runs, ["show", "unknown"]]:
        _, out, err = command(*arguments)
        assert "oops" in out + err and not {"\x1b", "\x9b", "\x07"} & set(out + err)
    page = MarkdownIt().render(command("export", "end").out)
    assert ("<script" in page, "<img" in page, page.count("<h1>")) == (False, False, 1)


def test_an_answer_keeps_its_markdown_and_cannot_swallow_what_follows(record, command):
    first = turn("first", 0, [], "Code?", "**Yes**, `a<b>`:\n```\nnever closed", "c")
    record([*first, *turn("second", 1, [], "Thanks", "Bye", "c")])
    page = MarkdownIt().render(command("export", "c").out)
    assert "<strong>Yes</strong>" in page and "<h2>Turn 2</h2>" in page


def test_the_shell_completes_ids_and_is_offered_none_that_it_would_evaluate(record, command, monkeypatch):
    record([span for each in ("inc-1", "inc-$(id)", "other") for span in turn(each, 0, [], "Hi", "OK", each)])
    for words in ("show inc", "export inc"):
        settings = {"_TURNSCOPE_COMPLETE": "complete_bash", "COMP_WORDS": f"turnscope {words}", "COMP_CWORD": "2"}
        for name, setting in settings.items():
            monkeypatch.setenv(name, setting)
        assert command().out.split() == ["inc-1"]


def test_histories_go_out_and_come_back_without_pydantic_ai(default_samples):
    script = """
import sys
sys.modules["pydantic_ai"] = None
from turnscope.cli.main import app
for line in ("export 77 -o h.messages.json", "import h.messages.json --db new.duckdb", "show 77 --db new.duckdb"):
    app(line.split(), standalone_mode=False)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "Add an index on orders.customer_id." in done.stdout
