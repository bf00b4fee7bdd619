"""Notices that a span ran into a limit of the OpenTelemetry SDK that sent it."""

from typing import Any

from turnscope_collector.decode.records import Span
from turnscope_collector.normalised.step import Step

_DROPPED = {
    "dropped_attributes_count": "The sender dropped attributes from spans that had too many, so messages or token "
    "counts may be missing. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, for instance to 100000.",
    "dropped_events_count": "The sender dropped events from spans that had too many, so messages may be missing. "
    "Raise OTEL_SPAN_EVENT_COUNT_LIMIT, for instance to 100000.",
}
_CUT = (
    "The sender cut long attribute values short, so messages may be missing or shown as the raw text that was left. "
    "Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT."
)


def is_cut(json_text: Any) -> bool:
    return type(json_text) is str and json_text.startswith(('{"', "[{")) and not json_text.rstrip().endswith(("}", "]"))


def hints_on(*json_texts: Any) -> tuple[str, ...]:
    """For attributes that hold JSON and that the dialect takes apart itself."""
    return (_CUT,) if any(map(is_cut, json_texts)) else ()


def hints(span: Span, step: Step) -> tuple[str, ...]:
    found = step.hints
    if not span.details.keys().isdisjoint(_DROPPED):
        found += tuple(hint for field, hint in _DROPPED.items() if field in span.details)
    if (step.inputs and step.inputs[-1].is_cut) or (step.outputs and step.outputs[-1].is_cut):
        found += (_CUT,)
    return found
