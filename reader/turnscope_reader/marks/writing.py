"""Stores marks, as the GenAI conventions' evaluation events.

A record is aimed at a turn's span, never at a conversation's id, which can move. It holds the whole mark, so the latest
in a trace replaces the others for that turn. One that an earlier grouping left at another span is cleared there.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from turnscope_reader.ids import Location
from turnscope_reader.marks.mark import Change, Mark
from turnscope_reader.marks.reading import Marks, TurnIds, load_marks, turns_of
from turnscope_reader.otlp_json import logs_line
from turnscope_reader.queries.sql import sql, values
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
    turn_id: str | None
    is_about_conversation: bool
    mark: Mark


def write_marks(reader: Reader, write: Write, changes: Sequence[tuple[Location, Change]]) -> str | None:
    """A location with no turn is the whole conversation. Returns any warning."""
    conversation_ids = {location.conversation_id for location, _ in changes}
    before = after = load_marks(reader, conversation_ids)
    for location, change in changes:
        after = after.changed(location, change)
    turns = turns_of(reader, conversation_ids)
    changed = [location for location in dict(changes) if after.at(location) != before.at(location)]
    records = [record for at in changed for record in _records(at, after.at(at), before, turns[at.conversation_id])]
    if not records:
        return None
    # The clock of whoever marked it before may have been ahead of this one.
    latest = sql(_LATEST, ids=values({record.trace_id for record in records})).run(reader)[0][0].as_py() or 0
    times = count(max(time.time_ns(), int(latest) + 1_000), 1_000)
    return write(reader, logs_line(map(_log, records, times)))


def _records(location: Location, mark: Mark, before: Marks, turns: Sequence[TurnIds]) -> Iterator[_Record]:
    earlier, is_whole = before.all_at(location), location.turn_id is None
    named = [each for each in turns if location.turn_id in (None, each.turn_id)]
    if not named:
        raise NotFoundError(f"{location.turn_id or location.conversation_id} is no longer in the database")
    turn = next((each for each in named if each.trace_id == location.trace_id), named[-1])
    if is_whole and earlier:
        # It stays with the turn that its expected answer is for.
        turn = earlier[-1].made_at or turn
    here = turn.trace_id, turn.span_id
    yield from (_Record(*each.aimed_at, None, is_whole, Mark()) for each in earlier if each.aimed_at != here)
    yield _Record(*here, turn.turn_id, is_whole, mark)


def _log(record: _Record, time_ns: int) -> dict[str, Any]:
    mark = record.mark
    attributes = {
        names.MARK_SCOPE: "conversation" if record.is_about_conversation else "turn",
        names.AGENT_CALL_ID: record.turn_id,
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
