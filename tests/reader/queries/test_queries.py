import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.support.otlp import EPOCH_NS, Trace, assistant, turn, user
from turnscope_reader.ids import Location, locate
from turnscope_reader.queries.error_position import error_offsets
from turnscope_reader.queries.examples import EXAMPLES
from turnscope_reader.queries.filters import Filter, parse_filter
from turnscope_reader.queries.insights import insights
from turnscope_reader.queries.listing import Order, list_conversations, list_turns
from turnscope_schemas.errors import QueryError


def agents(reader, text):
    return sorted(row.agent_name for row in list_conversations(reader, parse_filter(text)))


def ids(reader, text, now=None):
    return sorted(row.conversation_id for row in list_conversations(reader, parse_filter(text, now)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("京都", ["travel", "travel"]),
        ("TIDALLY", ["coordinator"]),
        ('"high red value"', ["vision"]),  # thinking
        ("savings", ["bank"]),  # a tool's arguments
        ("notes.md", ["janitor"]),
        ("14000000", ["extractor"]),  # the arguments of a call that has no span
        ("KB-19", ["helpdesk"]),  # a result
        ("unreachable", ["bank"]),  # an error
        ("Imported", ["helpdesk"]),  # the conversation's name
        ("osaka umbrella", ["forgetful"]),
        ("osaka tidally", []),
        ("tool_call_response", []),
        ("agent:sql_expert", ["oncall"]),
        ("agent:SUPPORT tool:lookup_*", ["support"]),
        ("agent:supp", []),
        ("model:gpt-4o", ["coordinator"]),
        ("status:error", ["bank", "oncall"]),
        ("-status:ok", ["bank", "oncall"]),
        ("errors:>0 -status:error", ["support"]),
        ("failed:read_balance", ["bank"]),
        ("cost:>0.001", ["coordinator", "vision"]),
        ("time:>5s", ["helpdesk"]),
        ("turns:4 tokens:>500", ["forgetful"]),
        ("is:fork", ["joker", "joker"]),
        ("is:trimmed turns:4", ["bank", "forgetful", "tutor"]),
        ("attr.agent_name:bank", ["bank"]),
    ],
)
def test_a_filter_finds_its_conversations(samples, text, expected):
    assert agents(samples, text) == expected


@pytest.mark.parametrize("text", ["'; DROP TABLE turns; --", "%", "_", ".*", "(", "\\", "?", "$1", "{key}", "Σίσυφος"])
def test_search_text_is_only_ever_text(db, text):
    db.send([*turn("a", 0, [], f"say {text.upper()} now", "ok", "with"), *turn("b", 1, [], "say now", "ok", "without")])
    assert [row.conversation_id for row in list_conversations(db.reader, Filter((text,)))] == ["with"]
    assert ids(db.reader, f'agent:"{text}" attr.x:"{text}"') == []


def test_a_hit_shows_once_with_the_text_around_it(db):
    db.send(turn("a", 0, [], "filler " * 100 + "the Needle is here", "needle, needle", "c"))
    [row] = list_conversations(db.reader, parse_filter("needle"))
    assert "filler the Needle is here" in row.snippet
    assert row.hit_turn_id == "a"


def test_times_models_and_dotted_attributes_filter(db):
    trace = Trace()
    trace.agent("old", conversation="old", more={"user.id": 42})
    trace.chat("chat", "old", more={"gen_ai.response.model": "gpt-5-2025-08-07"})
    db.send([*trace.spans, *turn("new", 7200, [], "hi", "ho", "new", more={"gen_ai.response.model": "gpt-5-mini"})])
    now = datetime.fromtimestamp(EPOCH_NS / 1e9 + 7300, UTC)
    assert ids(db.reader, "since:1h", now) == ["new"]
    assert ids(db.reader, "until:1h", now) == ids(db.reader, "attr.user.id:42") == ["old"]
    assert ids(db.reader, "model:gpt-5") == ["old"]
    assert ids(db.reader, "model:gpt-5*") == ["new", "old"]


def test_turns_are_filtered_one_by_one_and_unknown_figures_sort_last(samples):
    assert [row.turn_index for row in list_turns(samples, parse_filter("agent:bank status:error"))] == [3, 2]
    for is_descending in (True, False):
        costs = [row.cost_usd for row in list_turns(samples, order=Order("cost_usd", is_descending))]
        known = [cost for cost in costs if cost is not None]
        assert None in costs
        assert costs[: len(known)] == sorted(known, reverse=is_descending)


def test_any_id_leads_to_its_place(samples):
    [row] = samples.sql("FROM turns WHERE agent_name = 'bank' AND turn_index = 2").to_pylist()
    place = Location(row["conversation_id"], row["turn_id"], row["trace_id"])
    assert locate(samples, row["conversation_id"]) == Location(row["conversation_id"])
    assert locate(samples, f" {row['turn_id']}\n") == locate(samples, row["trace_id"].upper()) == place
    assert locate(samples, "…" + row["turn_id"][-8:]) == place
    assert locate(samples, row["turn_id"][-3:]) is None


def test_insights_add_up_to_the_views(samples):
    found = insights(samples, Filter())
    [row] = samples.sql("SELECT count(*) n, sum(cost_usd) AS usd, sum(llm_call_count) AS calls FROM turns").to_pylist()
    assert sum(period.turns for period in found.periods) == sum(agent.total for agent in found.agents) == row["n"]
    assert sum(period.cost_usd or 0 for period in found.periods) == pytest.approx(row["usd"])
    assert sum(model.total for model in found.models) == row["calls"]
    [tool] = insights(samples, parse_filter("agent:support")).tools
    assert (tool.name, tool.total, tool.failed) == ("lookup_order", 4, 2)


def test_a_turn_that_repeats_a_call_is_found(db):
    trace = Trace()
    trace.agent("looper", conversation="c")
    trace.chat("chat", "looper", given=[user("go")], reply=assistant("ok"))
    for number, page in enumerate([1, 1, 2, 1]):
        trace.tool(f"call {number}", "looper", arguments={"page": page}, more={"gen_ai.tool.name": "fetch"})
    db.send([*trace.spans, *turn("calm", 20, [], "hi", "ho")])
    [repeat] = insights(db.reader, Filter()).repeats
    assert (repeat.tool_name, repeat.arguments, repeat.calls) == ("fetch", '{"page":1}', 3)
    assert ids(db.reader, "repeated:fetch") == ["c"]


def test_every_ready_made_query_has_an_answer(samples):
    assert [title for title, query in EXAMPLES.items() if not len(samples.sql(query))] == []


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT 1,\n  nonesuch FROM turns", "nonesuch"),
        ("SELECT 1\nFROM turns WHER a b", "a"),
        ("FROM turnz", "turnz"),
        ("SELECT frob(1)", "frob"),
        (f"SELECT {'1 + ' * 60} 1 FROM turns x oops {'+ 1' * 60}", "oops"),
    ],
)
def test_an_error_is_traced_to_its_cause(samples, query, cause):
    with pytest.raises(QueryError) as raised:
        samples.sql(query)
    assert query[slice(*error_offsets(query, str(raised.value)))] == cause


def test_the_reader_and_the_viewers_rendering_need_no_textual():
    program = """
import importlib, pkgutil, sys
for layer in ("turnscope_reader", "turnscope_viewer.rendering"):
    package = importlib.import_module(layer)
    for module in pkgutil.walk_packages(package.__path__, f"{layer}."):
        importlib.import_module(module.name)
sys.exit("textual" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
