"""`delete` and `prune` for a ClickHouse database. They choose what goes by the same rules as in a local one."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from turnscope_collector.clickhouse.counters import checked_counters
from turnscope_collector.clickhouse.literals import listed, literal
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.tombstones import LONG_LISTS, Conditions, delete_rows
from turnscope_collector.store.maintenance.labels import Labels
from turnscope_collector.store.maintenance.selection import Selection, of_conversation, of_turns
from turnscope_collector.store.maintenance.source import Rows, Source, Trace
from turnscope_collector.store.maintenance.tasks import Counts

_UNITS_A_ROUND = 20_000


def delete_conversation(url: str, conversation_id: str, dry_run: bool = False) -> Counts:
    source = ClickHouseSource(url)
    # ClickHouse is not told of `--conversation-attribute`, but a trace that states the id shows it.
    named = f"SELECT trace_id FROM {source.segments} AND is_named AND conversation_id = {literal(conversation_id)}"
    labels = Labels(source, conversation_id, None)
    attribute = next((labels.infer_attribute(trace_id) for (trace_id,) in source.rows(f"{named} LIMIT 1")), None)
    return source.remove(of_conversation(source, conversation_id, attribute), dry_run)


def prune(url: str, before: datetime, dry_run: bool = False) -> Counts:
    """Drop the conversations, the traces without turns and the log records without a trace that ended before then.

    A conversation that has a mark stays.
    """
    source = ClickHouseSource(url)
    old = _ended_before(source, max(0, round(before.timestamp() * 1_000_000)))
    return sum((source.remove(selection, dry_run) for selection in old), Counts())


def _ended_before(source: "ClickHouseSource", before_us: int) -> Iterator[Selection]:
    is_new = f"intDiv(at_ns, 1000) >= {before_us}"
    marked = {each for (each,) in source.rows("SELECT conversation_id FROM scores WHERE source = 'mark'") if each}
    scores = list(source.scores(source.among("coalesce(conversation_id, '')", marked), "1"))
    kept_traces, kept_logs = {score[0] for score in scores}, {int(score[2]) for score in scores if score[2]}
    for digests in source.rounds(f"SELECT {source.log_digest} FROM {source.logs} AND trace_id = '' AND NOT {is_new}"):
        yield Selection(source, "0", logs=digests - kept_logs)
    turnless = f"""
        SELECT trace_id FROM (
            SELECT trace_id, intDiv(greatest(at_ns, end_ns), 1000) >= {before_us} AS stays FROM {source.spans}
            UNION ALL SELECT trace_id, {is_new} AS stays FROM {source.logs} AND trace_id != ''
            UNION ALL SELECT trace_id, 1 AS stays FROM {source.segments}
        ) AS records
        GROUP BY trace_id HAVING max(stays) = 0"""
    for trace_ids in source.rounds(turnless):
        yield Selection(source, "0", traces=trace_ids - kept_traces)
    conversations = f"""
        SELECT conversation_id FROM {source.segments}
        GROUP BY conversation_id HAVING max(greatest(turn_started_us, turn_ended_us)) < {before_us}"""
    for conversation_ids in source.rounds(conversations):
        yield of_turns(source, source.among("conversation_id", conversation_ids - marked))


class ClickHouseSource(Source):
    segments = "stored_segments FINAL WHERE deleted = 0"
    spans = "stored_spans FINAL WHERE deleted = 0"
    logs = "stored_logs FINAL WHERE deleted = 0"
    trace = "trace_id"
    log_digest = "slot"

    def __init__(self, url: str) -> None:
        self._session = Session(url)
        checked_counters(self._session)

    def remove(self, selection: Selection, dry_run: bool) -> Counts:
        if (counts := selection.count()) != Counts() and not dry_run:
            spans, traces = selection.span_condition(), self.among(self.trace, selection.traces)
            delete_rows(self._session, Conditions(spans, selection.log_condition(), traces, selection.turns))
        return counts

    def rounds(self, query: str) -> Iterator[set[Any]]:
        values = self._session.values(query)
        return (set(values[start : start + _UNITS_A_ROUND]) for start in range(0, len(values), _UNITS_A_ROUND))

    def rows(self, query: str) -> Rows:
        return zip(*[column.to_pylist() for column in self._session.select(query, **LONG_LISTS).columns], strict=True)

    def among(self, expression: str, values: Collection[int | str]) -> str:
        return f"{expression} IN {listed(list(values))}" if values else "0"

    def steps(self, traces: str, turns: str) -> Rows:
        span_id = "arrayJoin(arrayConcat([lead_span_id], step.span_id))"
        return self.rows(f"SELECT trace_id, {span_id}, {turns} FROM {self.segments} AND {traces}")

    def templates(self, table: str, condition: str, holding: Sequence[str] = (), fragment: int | None = None) -> Rows:
        columns = ("attributes_template", "resource")
        tests = [f"position({column}, {literal(text)}) > 0" for text in holding for column in columns]
        if fragment is not None:
            tests.append(f"has(digests, toUInt64({fragment}))")
        return self.rows(f"""
            SELECT trace_id, span_id, slot, resource, attributes_template, digests
            FROM {table} AND {condition} AND ({" OR ".join(tests) or "1"})""")

    def scores(self, condition: str, test: str) -> Rows:
        return self.rows(
            f"SELECT carrier_trace_id AS carrier, carrier_span_id, log_id, {test} FROM scores WHERE {condition}"
        )

    def fragment_key(self, digest: int) -> int:
        return digest

    def no_trace(self) -> Trace:
        return ""

    def stale_traces(self) -> set[Trace]:
        return set()
