"""Finds the calls whose history was trimmed, without reading every context: together they are quadratic in size."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from turnscope_reader.formatting import plural
from turnscope_reader.transcript.calls import Succession
from turnscope_reader.transcript.context import Change, compared, fetch_contexts
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import LlmCall

# Reading and comparing this many messages takes about a tenth of a second.
_MOST_MESSAGES = 3_000


class Loss(NamedTuple):
    description: str
    changes: Sequence[Change] = ()
    """Empty if there was too much to compare."""


def trimmed(reader: Reader, successions: Iterable[Succession]) -> dict[str, Loss]:
    """What each such call lost, by its span id."""
    losses: dict[str, Loss] = {}
    checked: list[Succession] = []
    calls: list[LlmCall] = []
    budget = _MOST_MESSAGES
    for succession in successions:
        call, previous, between = succession
        if previous is None or not call.context_length:
            continue
        has_shrunk = (call.input_tokens or 0) < (previous.input_tokens or 0) and call.input_tokens is not None
        if call.context_length >= previous.context_length + len(between) and not has_shrunk:
            continue
        sends_only_news = call.context_length < len(between)
        budget -= call.context_length + previous.context_length
        if budget >= 0:
            checked.append(succession)
            calls += [call, previous]
        elif between and call.context_length <= previous.context_length and (has_shrunk or not sends_only_news):
            losses[call.span_id] = Loss(f"from {previous.context_length:,} to {plural(call.context_length, 'message')}")
    contexts = fetch_contexts(reader, calls)
    for succession in checked:
        if (context := compared(succession, contexts)).losses:
            changes = [change for change in context.changes if change.fate not in ("kept", "added")]
            losses[succession.call.span_id] = Loss(context.losses, changes)
    return losses
