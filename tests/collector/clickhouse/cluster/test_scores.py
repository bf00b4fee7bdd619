"""Scores and experiments read the same from ClickHouse."""

import dataclasses
from contextlib import closing

import pytest

from tests.collector.clickhouse.cluster.comparing import assert_same_views, comparable, reading
from tests.support.database import Database
from tests.support.scores import add_recorded
from turnscope_collector.clickhouse.maintenance import delete_conversation
from turnscope_collector.clickhouse.reader import ClickHouseReader
from turnscope_collector.clickhouse.shipping import ship_whole
from turnscope_collector.store.maintenance.deleting import delete
from turnscope_reader.experiments.comparison import compare
from turnscope_reader.experiments.wording import comparison_lines
from turnscope_reader.exports.lines import load_lines
from turnscope_reader.exports.otlp import otlp_lines
from turnscope_reader.listings import listed
from turnscope_reader.queries.filters import parse_filter
from turnscope_reader.queries.insights import insights
from turnscope_reader.queries.lookups import vocabulary

FILTERS = (
    "score:fail",
    "-score:*",
    "score.JUDGE_score:<0.5",
    "score.tone:apol*",
    "experiment:*v2 case:cancel",
    "is:judge",
)


def readings(reader):
    yield from (
        listed(reader, parse_filter(text), by_turn, "score").to_pylist() for text in FILTERS for by_turn in (0, 1)
    )
    yield [line.plain for line in comparison_lines(compare(reader, "prompt-v2"))]
    yield [line.plain for line in load_lines(reader, "support-3", None, is_whole=False)]
    yield dataclasses.asdict(insights(reader, parse_filter("")))["scores"]
    yield vocabulary(reader)["score"]
    yield sum(line.count(b"gen_ai.evaluation.name") for line in otlp_lines(reader, ["support-3"]))


@pytest.fixture
def scored(tmp_path):
    with closing(Database(tmp_path / "scored.duckdb")) as db:
        add_recorded(db, "evals-offline", "evals-online", "evaluation-events", "strands-evals")
        yield db


def test_scores_read_and_are_deleted_the_same(url, scored):
    ship_whole(scored.store, url)
    assert_same_views(url, scored)
    for found, wanted in zip(readings(ClickHouseReader(url)), readings(scored.reader), strict=True):
        assert comparable(found) == comparable(wanted)
    for conversation_id in ("support-1", "support-3"):
        assert delete_conversation(url, conversation_id) == delete(scored.store, conversation_id)
    names = "SELECT name FROM scores WHERE experiment_id IS NULL ORDER BY name"
    assert reading(url).column(names) == scored.column(names)
