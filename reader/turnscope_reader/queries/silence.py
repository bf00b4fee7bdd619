"""Explains a list that has no turns, or turns that have no words: who sent them, and what to do."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from turnscope_reader.formatting import plural, sender
from turnscope_reader.queries.sql import joined, sql, value
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import one_line

_MOST_NOTES = 3
_MOST_CONVERSATIONS = 50
_UNREAD = f"""
    SELECT service_name, scope_name, hint, count(*) AS traces FROM unread_traces
    GROUP BY service_name, scope_name, hint ORDER BY traces DESC, service_name, scope_name, hint LIMIT {_MOST_NOTES}"""
_WORDLESS = """
    SELECT service_name, producer, hints FROM turns
    WHERE conversation_id IN ({ids}) AND status = 'ok' AND user_preview IS NULL AND assistant_preview IS NULL
    LIMIT 10000"""
_SENDERS = """
    SELECT service_name FROM (SELECT service_name FROM {view} LIMIT 10000) some_records
    GROUP BY service_name ORDER BY count(*) DESC, service_name"""
_NOT_GENAI = (
    "The exporter works. Now switch on your framework's own instrumentation, "
    "such as Agent.instrument_all() in Pydantic AI."
)
_NO_SPANS = "Turns are made of spans, so have the sender export traces as well as logs."


class Note(NamedTuple):
    what: str
    advice: str

    def __str__(self) -> str:
        return f"{self.what} {self.advice}"


def unread_traffic(reader: Reader) -> list[Note]:
    return [
        Note(f"{plural(traces, 'trace')} from {sender(service, scope)} gave no turn.", one_line(hint))
        for service, scope, hint, traces in map(dict.values, reader.sql(_UNREAD).to_pylist())
    ]


def why_no_turns(reader: Reader) -> list[Note]:
    """For a database that has none. Empty if nothing has arrived."""
    if notes := unread_traffic(reader):
        return notes
    for view, noun, outcome, advice in (
        ("spans", "span", "none is GenAI", _NOT_GENAI),
        ("logs", "log record", "no spans", _NO_SPANS),
    ):
        if count := reader.sql(f"SELECT count(*) FROM {view}")[0][0].as_py():
            rows = reader.sql(_SENDERS.format(view=view)).to_pylist()
            names = ", ".join(sender(row["service_name"]) for row in rows[:_MOST_NOTES])
            others = " and others" if len(rows) > _MOST_NOTES else ""
            return [Note(f"{plural(count, noun)} arrived, but {outcome}.", f"Sent by {names}{others}. {advice}")]
    return []


def why_no_words(reader: Reader, conversation_ids: Sequence[str]) -> list[Note]:
    if not conversation_ids:
        return []
    ids = joined(", ", [value(each) for each in conversation_ids[:_MOST_CONVERSATIONS]])
    rows = sql(_WORDLESS, ids=ids).run(reader).to_pylist()
    reasons = Counter(
        (sender(row["service_name"], row["producer"]), json.loads(row["hints"])[0]) for row in rows if row["hints"]
    )
    return [
        Note(f"Turns from {name} have no words.", one_line(hint))
        for (name, hint), _ in reasons.most_common(_MOST_NOTES)
    ]
