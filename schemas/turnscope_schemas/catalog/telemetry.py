"""The views of what arrived, and of what made no turn."""

from turnscope_schemas.catalog.columns import ATTRIBUTES, ORIGIN, SERVICE, SHORT_ATTRIBUTES, SPAN, TIMING, TRACE, TURN
from turnscope_schemas.catalog.view import View

VIEWS = {
    "running_steps": View(
        "Steps of incomplete turns that were [announced](exporter.md#turns-while-they-run) and have not ended.",
        {
            **TURN,
            **SPAN,
            "kind": "`agent`, `llm`, `tool`, `embedding` or `retrieval`.",
            "name": "The agent, model or tool.",
            "tool_call_id": "The id that the model gave a tool call.",
            "arguments_preview": "The first 1,000 characters of a tool's arguments.",
            "started_at": TIMING["started_at"],
            "heard_at": "When it was last announced, by the sender's clock.",
        },
    ),
    "spans": View(
        "Every span that arrived, GenAI or not.",
        {
            **SPAN,
            "name": "The span's name.",
            "kind": "`internal`, `server`, `client`, `producer`, `consumer` or `unspecified`.",
            **TIMING,
            "status": "`unset`, `ok` or `error`.",
            "status_message": "The text that came with the status.",
            "service_name": SERVICE,
            "attributes": ATTRIBUTES,
            "events": "The span's events: `name`, `time_ns` and `attributes`.",
            **ORIGIN,
            "start_ns": "The exact start, in nanoseconds since 1970.",
            "end_ns": "The exact end.",
            "short_attributes": SHORT_ATTRIBUTES,
        },
    ),
    "logs": View(
        "Every log record that arrived.",
        {
            "trace_id": "The trace that it belongs to, if any.",
            "span_id": "The span that it belongs to, if any.",
            "logged_at": "Its time, else the time it was observed.",
            "event_name": "The name that makes it an event.",
            "severity_number": "1 (trace) to 24 (fatal); 0 if unset.",
            "severity_text": "The sender's word for the severity.",
            "service_name": SERVICE,
            "body": "The body: text or a structure.",
            "attributes": ATTRIBUTES,
            **ORIGIN,
            "time_ns": "The exact time, in nanoseconds since 1970; 0 if unset.",
            "observed_ns": "The exact time it was observed; 0 if unset.",
            "ordinal": "Its place in the request that brought it, which orders records with the same time.",
            "short_attributes": SHORT_ATTRIBUTES,
            "log_id": "A digest of the record, since OTLP gives it no id.",
            "session_id": "The coding assistant's session or sub-agent whose turns it is part of, if any.",
        },
    ),
    "unread_traces": View(
        "Traces that look like LLM traffic but gave no turn.",
        {
            **TRACE,
            "span_id": "The span that looks most like it.",
            "service_name": SERVICE,
            "scope_name": "The instrumentation that made it.",
            "hint": "What is missing, and what to do.",
        },
    ),
    "problems": View(
        "Spans and traces that are stored but could not be read as conversations.",
        {
            **TRACE,
            "span_id": "The span; NULL if the whole trace was affected.",
            "problem": "What went wrong.",
        },
    ),
}
