"""Sends what a user thought of a turn, as the GenAI conventions' evaluation event."""

import logging

from opentelemetry.trace import INVALID_SPAN, ProxyTracerProvider, Span, get_current_span, get_tracer_provider

from turnscope_exporter.current import get_current_conversation, get_current_turn
from turnscope_exporter.events import emit_event
from turnscope_exporter.serialization import encodable
from turnscope_schemas import attributes as names

_log = logging.getLogger("turnscope")


def log_feedback(
    value: bool | float | str, *, name: str = "feedback", comment: str = "", turn_id: str | None = None
) -> None:
    """Score a turn: true or false is a pass or a fail, a number is a rating, and text is a label.

    Without `turn_id`, it is the turn that is running, whichever instrumentation records it.
    """
    span: Span = INVALID_SPAN
    if not turn_id:
        turn = get_current_turn()
        turn_id, span = (turn.turn_id, turn._span()) if turn else (None, get_current_span())
    if not (turn_id or span.get_span_context().is_valid or isinstance(get_tracer_provider(), ProxyTracerProvider)):
        _log.warning("The feedback `%s` belongs to no turn, because none is running. Give it a turn_id.", name)
    conversation = get_current_conversation()
    attributes = {
        names.EVALUATION_NAME: encodable(name),
        names.AGENT_CALL_ID: turn_id and str(turn_id),
        names.EVALUATION_EXPLANATION: encodable(comment) if not conversation or conversation.include_content else None,
    }
    emit_event(names.EVALUATION_EVENT, {key: each for key, each in attributes.items() if each} | _score(value), span)


def _score(value: bool | float | str) -> dict[str, float | str]:
    if isinstance(value, bool):
        return {names.EVALUATION_VALUE: float(value), names.EVALUATION_LABEL: "pass" if value else "fail"}
    return (
        {names.EVALUATION_LABEL: encodable(value)} if isinstance(value, str) else {names.EVALUATION_VALUE: float(value)}
    )
