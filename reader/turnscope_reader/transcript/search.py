"""The places in a transcript that a reader wants to get to."""

import re

from turnscope_reader.ids import Location
from turnscope_reader.transcript.entries import (
    Entry,
    FindingNote,
    Fork,
    Hint,
    HistoryChange,
    ModelCall,
    Said,
    ScoreNote,
    ToolUse,
)
from turnscope_reader.transcript.load import Transcript
from turnscope_schemas.records import LlmCall


def has_hit(entry: Entry, pattern: re.Pattern[str] | None) -> bool:
    return bool(pattern and not isinstance(entry, Hint) and pattern.search(entry.text))


def is_trouble(entry: Entry) -> bool:
    is_retry = (
        entry.outcome == "retry" if isinstance(entry, ToolUse) else isinstance(entry, Said) and entry.role == "retry"
    )
    has_failed_check = isinstance(entry, ScoreNote) and entry.score.passed is False
    return bool(entry.error or is_retry or has_failed_check or isinstance(entry, FindingNote))


def is_fork_or_trim(entry: Entry) -> bool:
    return isinstance(entry, HistoryChange | Fork)


def opening(
    transcript: Transcript, location: Location, pattern: re.Pattern[str] | None, key: str | None = None
) -> Entry | None:
    """The entry with that key, else the first hit from that turn on, else the turn, else its own first."""
    entries = transcript.entries
    own = [entry for entry in entries if not transcript.is_inherited(entry.turn) or entry.key == "fork"]
    start = next((index for index, entry in enumerate(own) if location.names(entry.turn)), 0)
    hits = (entry for entry in own[start:] + own[:start] if has_hit(entry, pattern))
    named = (entry for entry in entries if entry.key == key)
    return next(named, None) or next(hits, None) or next(iter(own[start:]), None)


def call_for(transcript: Transcript, entry: Entry) -> LlmCall | None:
    """The entry's own LLM call, else the turn's next one at its depth, else the turn's last."""
    if entry.llm_call:
        return entry.llm_call
    in_turn = [other for other in transcript.entries if other.turn is entry.turn]
    here = next((index for index, other in enumerate(in_turn) if other is entry), 0)
    nearest = [other for other in in_turn[here:] + in_turn[:here][::-1] if isinstance(other, ModelCall)]
    return next((other.call for other in nearest if other.depth == entry.depth), nearest[0].call if nearest else None)
