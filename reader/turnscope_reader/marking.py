"""Stores marks, as the GenAI conventions' evaluation events.

A record is aimed at a turn's span, never at a conversation's id, which can move. It holds the whole mark, so the latest
in a trace replaces the others for that turn. One that an earlier grouping left at another span is cleared there.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from turnscope_reader.exports.otlp_json import logs_line
from turnscope_reader.ids import Location
from turnscope_reader.marks.mark import Change, Mark
from turnscope_reader.marks.reading import Marks, load_marks
from turnscope_reader.queries.sql import sql, values
from turnscope_reader.transcript.lineage import rows_where
from turnscope_schemas import attributes as names
from turnscope_schemas.errors import NotFoundError
from turnscope_schemas.reader import Reader

Write = Callable[[Reader, bytes], str | None]
"""Stores an OTLP request in the database that a reader reads. It may return a warning."""

_ORIGIN = {"resource": json.dumps({names.SERVICE_NAME: "turnscope"}), "scope": json.dumps({"name": "turnscope.marks"})}
_LATEST = "SELECT max(time_ns) FROM logs WHERE trace_id IN ({ids}) AND service_name = 'turnscope'"


class _Record(NamedTuple):
    trace_id: str
    span_id: str
    call_id: str | None
    is_about_conversation: bool
    mark: Mark


def write_marks(reader: Reader, write: Write, changes: Sequence[tuple[Location, Change]]) -> str | None:
    """A location with no turn is the whole conversation. Returns any warning."""
    conversation_ids = {location.conversation_id for location, _ in changes}
    before = after = load_marks(reader, conversation_ids)
    for location, change in changes:
        after = after.changed(location, change)
    columns = "conversation_id, turn_id, trace_id, span_id"
    turns = rows_where(reader, "turns", "conversation_id", conversation_ids, columns, "turn_index").to_pylist()
    changed = [location for location in dict(changes) if after.at(location) != before.at(location)]
    records = [record for location in changed for record in _records(location, after.at(location), before, turns)]
    if not records:
        return None
    # The clock of whoever marked it before may have been ahead of this one.
    latest = sql(_LATEST, ids=values({record.trace_id for record in records})).run(reader)[0][0].as_py() or 0
    times = count(max(time.time_ns(), int(latest) + 1_000), 1_000)
    return write(reader, logs_line(map(_log, records, times)))


def _records(location: Location, mark: Mark, before: Marks, turns: Sequence[dict[str, Any]]) -> Iterator[_Record]:
    earlier = [each.aimed_at for each in before.all_at(location)]
    named = [
        turn
        for turn in turns
        if turn["conversation_id"] == location.conversation_id and location.turn_id in (None, turn["turn_id"])
    ]
    if not named:
        raise NotFoundError(f"{location.turn_id or location.conversation_id} is no longer in the database")
    # A conversation's mark stays with the turn that was the last when it was made, which its expected answer is for.
    turn = max(
        reversed(named),
        key=lambda each: (each["trace_id"] == location.trace_id, (each["trace_id"], each["span_id"]) in earlier),
    )
    trace_id, span_id, is_whole = turn["trace_id"], turn["span_id"], location.turn_id is None
    yield from (_Record(*span, None, is_whole, Mark()) for span in earlier if span != (trace_id, span_id))
    yield _Record(trace_id, span_id, None if turn["turn_id"] == span_id else turn["turn_id"], is_whole, mark)


def _log(record: _Record, time_ns: int) -> dict[str, Any]:
    mark = record.mark
    attributes = {
        names.MARK_SCOPE: "conversation" if record.is_about_conversation else "turn",
        names.AGENT_CALL_ID: record.call_id,
        names.EVALUATION_NAME: "mark",
        names.EVALUATION_LABEL: mark.label,
        names.EVALUATION_VALUE: float(mark.label == "good") if mark.label else None,
        names.EVALUATION_EXPLANATION: mark.note,
        names.MARK_TAGS: mark.tags or None,
        names.MARK_EXPECTED: mark.expected,
    }
    given = json.dumps({name: value for name, value in attributes.items() if value is not None}, ensure_ascii=False)
    return {
        **dict.fromkeys(("severity_number", "severity_text", "body")),
        **_ORIGIN,
        "trace_id": record.trace_id,
        "span_id": record.span_id,
        "time_ns": time_ns,
        "observed_ns": time_ns,
        "event_name": names.EVALUATION_EVENT,
        # An argument in another encoding holds surrogates, which are not text.
        "attributes": given.encode(errors="replace"),
        "details": "{}",
    }
