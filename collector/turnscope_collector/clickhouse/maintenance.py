"""`delete` and `prune` for a ClickHouse database. They choose what goes by the same rules as in a local one."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import duckdb
import pyarrow as pa

from turnscope_collector import jsontext
from turnscope_collector.clickhouse.counters import checked_marks
from turnscope_collector.clickhouse.literals import listed, literal
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.tombstones import LONG_LISTS, Doomed, erase
from turnscope_collector.store.maintenance.selection import shares
from turnscope_collector.store.maintenance.tasks import Amount
from turnscope_collector.store.tables import Tables
from turnscope_schemas.attributes import CONVERSATION_ID

_UNITS_A_ROUND = 20_000
_SEGMENTS = "stored_segments FINAL WHERE deleted = 0"
_SPANS = "stored_spans FINAL WHERE deleted = 0"
_LOGS = "stored_logs FINAL WHERE deleted = 0"
_LABEL = f'"{CONVERSATION_ID}":'


def delete_conversation(url: str, conversation_id: str, dry_run: bool = False) -> Amount:
    """Its turns go, and what is labelled with its id outside any turn."""
    remover = _Remover(url, dry_run)
    is_labelled = f"position(attributes_template, {literal(_LABEL + jsontext.encode(conversation_id).decode())}) > 0"
    has_any_label = f"position(attributes_template, {literal(_LABEL)}) > 0"
    labelled = remover.values(f"SELECT DISTINCT trace_id FROM {_SPANS} AND {is_labelled}")
    with_turns = remover.values(f"SELECT DISTINCT trace_id FROM {_SEGMENTS} AND {_among('trace_id', labelled)}")
    turnless = _among("trace_id", sorted(set(labelled) - set(with_turns)))
    marks = remover.rows(f"SELECT trace_id, span_id, {is_labelled} FROM {_SPANS} AND {turnless} AND {has_any_label}")
    return remover.remove([conversation_id], marks, is_labelled)


def prune(url: str, before: datetime, dry_run: bool = False) -> Amount:
    """Drop the conversations, the traces without turns and the log records without a trace that ended before then."""
    remover = _Remover(url, dry_run)
    before_us = max(0, round(before.timestamp() * 1_000_000))
    conversations = remover.values(f"""
        SELECT conversation_id FROM {_SEGMENTS}
        GROUP BY conversation_id HAVING max(greatest(turn_started_us, turn_ended_us)) < {before_us}""")
    turnless = remover.values(f"""
        SELECT trace_id FROM (
            SELECT trace_id, intDiv(greatest(at_ns, end_ns), 1000) >= {before_us} AS stays FROM {_SPANS}
            UNION ALL SELECT trace_id, intDiv(at_ns, 1000) >= {before_us} AS stays FROM {_LOGS} AND trace_id != ''
            UNION ALL SELECT trace_id, 1 AS stays FROM {_SEGMENTS}
        ) AS records
        GROUP BY trace_id HAVING max(stays) = 0""")
    total = remover.remove([], [], f"intDiv(at_ns, 1000) < {before_us}")
    for some in _rounds(turnless):
        total += remover.remove([], [(trace_id, "", True) for trace_id in some])
    for some in _rounds(conversations):
        total += remover.remove(some, [])
    return total


class _Remover:
    def __init__(self, url: str, dry_run: bool) -> None:
        self._session = Session(url)
        self._dry_run = dry_run
        checked_marks(self._session)

    def values(self, query: str) -> list[Any]:
        return self._session.values(query, **LONG_LISTS)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        columns = self._session.select(query, **LONG_LISTS).columns
        return list(zip(*[column.to_pylist() for column in columns], strict=True))

    def remove(self, conversations: Sequence[str], marks: list[tuple[Any, ...]], untraced_logs: str = "0") -> Amount:
        """A mark is a trace id, a span id and whether that span goes. The conversations' own are added here."""
        chosen = _among("conversation_id", conversations)
        traces = self.values(f"SELECT DISTINCT trace_id FROM {_SEGMENTS} AND {chosen}")
        marks = marks + self.rows(f"""
            SELECT trace_id, arrayJoin(arrayConcat([lead_span_id], step.span_id)), {chosen}
            FROM {_SEGMENTS} AND {_among("trace_id", traces)}""")
        shared = {trace_id for trace_id, _, goes in marks if not goes}
        whole = _among("trace_id", sorted({trace_id for trace_id, _, _ in marks} - shared))
        parts = self._parts(sorted(shared), [mark for mark in marks if mark[0] in shared])
        spans = f"""({whole} OR {_among("concat(trace_id, ifNull(span_id, ''))", parts)})"""
        doomed = Doomed(spans, f"({spans} OR (trace_id = '' AND {untraced_logs}))", spans, whole, chosen)
        amount = Amount(
            *self.rows(f"SELECT uniqExact(conversation_id), uniqExact(turn_digest) FROM {_SEGMENTS} AND {chosen}")[0],
            *self.values(f"SELECT count() FROM {_SPANS} AND {doomed.spans}"),
            *self.values(f"SELECT count() FROM {_LOGS} AND {doomed.logs}"),
        )
        if amount != Amount() and not self._dry_run:
            erase(self._session, doomed)
        return amount

    def _parts(self, trace_ids: list[str], marks: list[tuple[Any, ...]]) -> list[str]:
        """The spans that go from traces that stay, each as its trace's id and its own."""
        if not trace_ids:
            return []
        keys = {trace_id: key for key, trace_id in enumerate(trace_ids)}
        query = f"SELECT trace_id, span_id, parent_span_id FROM {_SPANS} AND {_among('trace_id', trace_ids)}"
        tree = self._session.select(query, **LONG_LISTS)
        tree = tree.append_column("trace_key", pa.array(map(keys.get, tree["trace_id"].to_pylist()), pa.int64()))
        with duckdb.connect() as connection:
            connection.execute("CREATE SCHEMA facts")
            connection.from_arrow(tree).create("facts.spans")
            going = shares(Tables(connection), [(keys[trace_id], span_id, goes) for trace_id, span_id, goes in marks])
        return [trace_ids[key] + span_id for key, span_ids in going.items() for span_id in span_ids]


def _among(expression: str, values: Sequence[str]) -> str:
    return f"{expression} IN {listed(values)}" if values else "0"


def _rounds(units: list[str]) -> Iterator[list[str]]:
    return (units[start : start + _UNITS_A_ROUND] for start in range(0, len(units), _UNITS_A_ROUND))
