"""Runs the rules. One that raises is logged and skipped, since no finding is worth a lost turn."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from turnscope_collector import error_log
from turnscope_collector.assembly.segment import Segment
from turnscope_collector.findings.conversations import Call, Content, Turn
from turnscope_collector.findings.finding import Finding
from turnscope_collector.findings.rules import (
    cache_miss,
    empty_answer,
    large_result,
    loop,
    missing_instructions,
    never_cached,
    repeated_failure,
    shared_id,
    truncated,
    unfinished_stream,
    unknown_tool,
    unpaired_tool_call,
)
from turnscope_collector.findings.runs import runs_of

Found = TypeVar("Found")

_OF_RUNS = (
    loop.find,
    repeated_failure.find,
    large_result.find,
    unpaired_tool_call.find,
    truncated.find,
    unfinished_stream.find,
    empty_answer.find,
    unknown_tool.find,
)
_OF_CALLS = (cache_miss.find, never_cached.find, missing_instructions.find)
_OF_TURNS = (shared_id.find,)
# What odd content can make a rule raise. A failure of the database must reach the caller.
_MISREADINGS = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError)


def within_turn(segment: Segment) -> list[Finding]:
    return [finding for run in runs_of(segment) for finding in _apply(_OF_RUNS, run)]


def between_calls(calls: Sequence[Call], content: Content) -> list[tuple[Turn, Finding]]:
    """The calls may be of any conversations."""
    return _apply(_OF_CALLS, calls, content)


def between_turns(turns: Sequence[Turn]) -> list[tuple[Turn, Finding]]:
    """The turns are all those of one conversation, in order."""
    return [(turn, finding) for turn, finding in _apply(_OF_TURNS, turns) if turn.is_new]


def _apply(rules: Iterable[Callable[..., Iterable[Found]]], *evidence: object) -> list[Found]:
    found: list[Found] = []
    for rule in rules:
        try:
            found += rule(*evidence)
        except _MISREADINGS as error:
            error_log.record(error)
    return found
