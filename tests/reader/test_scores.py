"""Scores in filters, lists, transcripts and insights."""

from contextlib import closing

import pytest

from tests.support.database import Database
from tests.support.scores import add_recorded
from turnscope.client import Client
from turnscope_reader.exports.document import as_document
from turnscope_reader.exports.lines import load_lines
from turnscope_reader.listings import listed
from turnscope_reader.queries.filters import FilterError, parse_filter
from turnscope_reader.queries.insights import insights
from turnscope_reader.transcript.load import load_transcript


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    with closing(Database(tmp_path_factory.mktemp("scored") / "scored.duckdb")) as db:
        add_recorded(db, "evals-offline", "evals-online", "evaluation-events", "logfire-feedback")
        yield db.reader


@pytest.mark.parametrize(
    ("text", "turns", "conversations"),
    [
        ("", 21, 15),
        ("is:judge", 14, 14),
        ("score:fail", 8, 7),
        ("score:error", 1, 1),
        ("-score:*", 3, 2),
        ("score.JUDGE_SCORE:<0.5", 5, 4),
        ("score.relevance:>-1", 2, 1),
        ("score.tone:apol*", 3, 3),
        ("score.data_quality:stale", 1, 1),
        ("score.coherence:0.8", 0, 1),
        ("experiment:prompt-v2 score.EqualsExpected:pass", 3, 3),
        ("experiment:prompt-* case:cancel", 2, 2),
    ],
)
def test_a_filter_keeps_the_right_rows(reader, text, turns, conversations):
    assert [len(listed(reader, parse_filter(text), by_turn)) for by_turn in (True, False)] == [turns, conversations]


def test_a_comparison_with_no_number_is_explained():
    with pytest.raises(FilterError, match="takes a result or a comparison"):
        parse_filter("score.tone:>rude")


def test_a_list_sorts_by_the_score_that_its_filter_names(reader):
    rows = listed(reader, parse_filter("score.Brevity:*"), True, "score").to_pylist()
    values = [float(row["scores"].partition("Brevity ")[2].partition(",")[0]) for row in rows]
    assert (values, values[0]) == (sorted(values), 0.38)
    assert rows[0]["has_failed_check"]


def test_transcripts_and_the_client_give_each_score_with_its_turn(reader):
    text = "\n".join(line.plain for line in load_lines(reader, "support-3", None, is_whole=False))
    assert text.index("relevance  2 · not_relevant") < text.index("Turn 3") < text.index("0.8 · of the whole")
    turns = as_document(load_transcript(reader, "support-1"))["turns"]
    assert [len(turn["scores"]) for turn in turns] == [5, 5, 5]
    client = Client(reader)
    assert [len(client.scores(*given)) for given in ((), ("support-3",), ("support-3", 2))] == [80, 9, 3]


def test_insights_plot_each_score_and_keep_judges_out_of_the_totals(reader):
    found = insights(reader, parse_filter(""))
    trends = {trend.name: trend for trend in found.scores}
    assert (trends["judge_pass"].is_share, trends["judge_pass"].overall) == (True, 8 / 13)
    assert (trends["Tone"].label, trends["Toxicity"].errors, trends["coherence"].overall) == ("neutral", 1, 0.8)
    plotted = [figure for figure in trends["judge_score"].by_period if figure is not None]
    assert len(plotted) > 1 and plotted[-1] < 0.5
    assert [model.name for model in found.models] == ["gpt-4o-mini"]
    assert found.judges_cost_usd > found.totals.cost_usd
