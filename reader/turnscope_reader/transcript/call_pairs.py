"""Pairs each LLM call with the one before it, and with what was said in between."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from turnscope_reader.transcript.rows import SpanKey, TurnRows, span_key
from turnscope_schemas.records import LlmCall, Message


class CallPair(NamedTuple):
    call: LlmCall
    previous: LlmCall | None
    """The same agent's last call, else the last call of the agent that handed over. A sub-agent starts afresh."""
    between: Sequence[Message]
    """What was said from `previous` to `call`, starting with its reply."""
    is_trimmed: bool = False


def call_pairs(turns: Iterable[TurnRows]) -> dict[SpanKey, CallPair]:
    pairs: dict[SpanKey, CallPair] = {}
    said: dict[SpanKey | None, list[Message]] = {}
    latest: dict[object, tuple[LlmCall, int]] = {}
    for rows in turns:
        for row in rows.in_order():
            thread = (row.trace_id, row.run_span_id or row.span_id) if row.depth else None
            messages = said.setdefault(thread, [])
            if isinstance(row, Message):
                messages.append(row)
            elif isinstance(row, LlmCall):
                previous, start = latest.get((thread, row.agent_name)) or latest.get(thread) or (None, len(messages))
                pairs[span_key(row)] = CallPair(row, previous, messages[start:])
                if row.context_length:
                    latest[thread] = latest[thread, row.agent_name] = row, len(messages)
    return pairs
