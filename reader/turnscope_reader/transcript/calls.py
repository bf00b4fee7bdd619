"""Which LLM call came before which, and what was said in between."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnscope_reader.transcript.rows import TurnRows
from turnscope_schemas.records import LlmCall, Message


class Succession(NamedTuple):
    call: LlmCall
    previous: LlmCall | None
    """The same agent's last call, else the last call of the agent that handed over. A sub-agent starts afresh."""
    between: Sequence[Message]
    """What was said from `previous` to `call`, starting with its reply."""


def successions(turns: Sequence[TurnRows]) -> Iterator[Succession]:
    said: dict[str | None, list[Message]] = {}
    latest: dict[object, tuple[LlmCall, int]] = {}
    for rows in turns:
        for row in rows.in_order():
            thread = (row.run_span_id or row.span_id) if row.depth else None
            messages = said.setdefault(thread, [])
            if isinstance(row, Message):
                messages.append(row)
            elif isinstance(row, LlmCall):
                previous, start = latest.get((thread, row.agent_name)) or latest.get(thread) or (None, 0)
                yield Succession(row, previous, messages[start:])
                if row.context_length:
                    latest[thread] = latest[thread, row.agent_name] = row, len(messages)
