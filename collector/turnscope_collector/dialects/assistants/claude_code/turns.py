"""Finds the turn that a record of Claude Code's telemetry belongs to, and settles how each turn ended."""

import re
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Mapping
from operator import attrgetter

from turnscope_collector.decode.records import Log, Span
from turnscope_collector.dialects.assistants.claude_code import common
from turnscope_collector.dialects.assistants.runs import Call, Run
from turnscope_collector.dialects.values import text
from turnscope_schemas.attributes import SESSION_ID

ABORTED = "aborted"

_MAIN_SOURCE = re.compile(r"sdk|repl_main_thread|agent\b|$")
_BACKGROUND_SOURCE = re.compile(r"compact|title|summary|suggestion|quota")
_START = attrgetter("start_ns")


def session_id(record: Span | Log) -> str:
    """A setting leaves the session's id out."""
    stated = text(record.attributes.get(SESSION_ID) or record.origin.resource.get(SESSION_ID))
    return stated or record.trace_id or "claude-code"


class Turns:
    def __init__(self) -> None:
        self.in_order: list[Run] = []
        self.named: dict[str | None, Run | None] = {}
        """By their own id, their span's and their trace's."""

    def start(self, record: Span | Log, at_ns: int, span_id: str | None) -> Run:
        get = record.attributes.get
        turn = Run(
            session_id=session_id(record),
            start_ns=at_ns,
            turn_id=text(get("prompt.id")),
            trace_id=record.trace_id or None,
            span_id=span_id if span_id not in self.named else None,
            user_id=text(get("user.email")),
            resource=record.origin.resource,
        )
        insort(self.in_order, turn, key=_START)
        for name in filter(None, (turn.turn_id, turn.span_id, turn.trace_id)):
            # A trace that the caller began may hold several turns. Then it names none.
            self.named[name] = turn if name not in self.named else None
        return turn

    def sort(self) -> None:
        """Call this after moving a turn's start."""
        self.in_order.sort(key=_START)

    def of(self, record: Span | Log, at_ns: int) -> Run:
        turn_id = text(record.attributes.get("prompt.id"))
        if turn := self.named.get(turn_id) or (None if turn_id else self.named.get(record.trace_id)):
            return turn
        if turn_id and (turn := self.named.get(record.trace_id)) and not turn.turn_id:
            # A shell command has a span and no record of its prompt.
            turn.turn_id, self.named[turn_id] = turn_id, turn
            return turn
        is_new = bool(turn_id or (record.trace_id and record.trace_id not in self.named and isinstance(record, Span)))
        if self.in_order and not is_new:
            return self.in_order[max(bisect_right(self.in_order, at_ns, key=_START) - 1, 0)]
        return self.start(record, at_ns, None)


def mark_background(run: Run, sources: Mapping[Call, str]) -> None:
    """Sources come and go with versions. Where none is known to be the main one, the busiest is."""
    tokens: dict[str, int] = defaultdict(int)
    for call in run.calls:
        if not _BACKGROUND_SOURCE.search(source := sources[call]):
            tokens[source] += call.usage.input_tokens or 0
    main = set(filter(_MAIN_SOURCE.match, tokens)) or set(sorted(tokens, key=tokens.__getitem__)[-1:])
    for call in run.calls:
        call.is_background = sources[call] not in main


def settle(run: Run) -> None:
    if run.error and run.calls and run.calls[-1].error:
        run.error = run.calls[-1].error
    run.is_background = not (run.prompt or run.asides) and all(call.is_background for call in run.calls)
    run.is_background &= bool(run.calls)
    if run.is_background or (run.end_ns and not run.calls):
        run.is_finished = True
    elif run.calls and run.calls[-1].finish_reason == ABORTED:
        run.is_finished = False
    common.settle_command(run)
