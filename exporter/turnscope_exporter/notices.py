"""Announces steps that are still running, since a span is sent only when it ends.

A notice is a log record, so a backend that does not know it gets no false span. It is repeated, so that silence means
that the process has gone.
"""

import logging
import os
import sys
import threading
import time
from functools import cache
from typing import Any

from opentelemetry.trace import format_span_id

from turnscope_exporter import open_spans
from turnscope_exporter.events import emit_event
from turnscope_schemas import attributes as names

FIRST_AFTER_SECONDS = 0.5
_POLL_SECONDS = 0.1
# Longer values, such as a history, wait for the span itself.
_LONGEST_VALUE = 4_000
# The SDK keeps 128 attributes of a log record.
_MOST_ATTRIBUTES = 100

_log = logging.getLogger("turnscope")


@cache
def start_announcing() -> None:
    _start()
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_start)


def announce_due(now: float) -> None:
    """`now` is on the monotonic clock."""
    for span_id, each in open_spans.by_id.copy().items():
        if (span := each.span()) is None:
            open_spans.by_id.pop(span_id, None)
        elif now >= (
            each.announced_at + names.NOTICE_SECONDS if each.announced_at else each.opened_at + FIRST_AFTER_SECONDS
        ):
            each.announced_at = now
            try:
                _announce(span, each.describe)
            except Exception as error:
                # Another thread may be changing the step. The next notice, or the span, makes up for this one.
                _log.debug("A running step was not announced: %r", error)


def _start() -> None:
    """A forked child has no thread, and its parent announces the spans that were open."""
    open_spans.by_id.clear()
    open_spans.are_announced, open_spans.has_any = True, threading.Event()
    threading.Thread(target=_work, name="turnscope-notices", daemon=True).start()


def _work() -> None:
    while open_spans.has_any.wait():
        time.sleep(_POLL_SECONDS)
        announce_due(time.monotonic())
        if not open_spans.by_id:
            open_spans.has_any.clear()
            if open_spans.by_id:
                open_spans.has_any.set()


def _announce(span: Any, describe: open_spans.Describe | None) -> None:
    attributes = {**span.attributes, **(describe() if describe else {})}
    if not (span.is_recording() and any(key.startswith("gen_ai.") or key.endswith("span.kind") for key in attributes)):
        return
    short = [(key, value) for key, value in attributes.items() if len(str(value)) <= _LONGEST_VALUE]
    own = {
        names.NOTICE_SPAN_NAME: span.name,
        names.NOTICE_SCOPE: span.instrumentation_scope.name,
        names.NOTICE_PARENT_ID: format_span_id(span.parent.span_id) if span.parent else "",
        names.NOTICE_DURATION: time.time_ns() - span.start_time,
    }
    emit_event(names.NOTICE_EVENT, dict(short[:_MOST_ATTRIBUTES]) | own, span)
