"""Columns that several views have."""

from turnscope_schemas.catalog.view import Aggregate

TURN = {
    "conversation_id": "The conversation that the turn belongs to.",
    "turn_id": "The turn's `gen_ai.agent.call.id`, else its span id.",
}
TRACE = {"trace_id": "The trace's id, in lowercase hex."}
SPAN = {
    **TRACE,
    "span_id": "The span's id, in lowercase hex.",
    "parent_span_id": "The parent span's id; NULL on a root.",
}
TIMING = {
    "started_at": "When it started.",
    "ended_at": "When it ended.",
    "duration_ms": "Milliseconds from start to end; NULL if it ends before it starts.",
}
PLACE = {
    "depth": "0 for the turn's own agents, 1 for their sub-agents, and so on.",
    "agent_name": "The agent that it belongs to.",
    "run_span_id": "The span of the agent run that it is part of; NULL outside any.",
}
STEP = {
    **TURN,
    **SPAN,
    **TIMING,
    "status": "`ok` or `error`.",
    "error": "Why it failed.",
    "step_index": "Order among the turn's agent runs, LLM calls, tool calls and retrievals, from 1.",
    "message_position": "Where it falls in the transcript: just before the message with this `position`.",
    **PLACE,
}
USAGE = {
    "input_tokens": "Tokens given to models, cached ones included. NULL is unknown, here and below.",
    "output_tokens": "Tokens produced, reasoning included.",
    "cache_read_tokens": "Input tokens read from the provider's cache.",
    "cache_write_tokens": "Input tokens written to the provider's cache.",
    "reasoning_tokens": "Output tokens spent on reasoning.",
    "cost_usd": "By your own price, else the producer's figure, else the list bundled with genai-prices.",
}
COUNTS = {
    "llm_call_count": "LLM calls, sub-agents' included.",
    "tool_call_count": "Tool calls, sub-agents' included.",
    "error_count": "Failed LLM calls and tool calls, and agent runs that failed on their own account.",
}
TOTALS = {
    name: Aggregate(f"round(sum({name}), 12)" if name.endswith("_usd") else f"total({name})", description)
    for name, description in (USAGE | COUNTS).items()
}
UNPRICED = Aggregate("total(unpriced_call_count)", "Calls of unknown cost. Above 0, `cost_usd` is only a lower bound.")
CONTENT = {
    "role": "`user`, `assistant`, `tool` (a result), `retry` (a framework's feedback), `system`, or as it was sent.",
    "text": "The text parts, or a tool message's results, one after another.",
    "reasoning": "The model's thinking.",
    "parts": "Every part, in the shape of the GenAI conventions.",
}
CONTENT_PREVIEWS = {
    "text_preview": "The first 1,000 characters of `text`.",
    "text_bytes": "The size of `text`.",
    "parts_preview": "`parts`, but in a message of over 64 kB each long field is cut and its part has `omitted_bytes`.",
    "parts_bytes": "The size of `parts`.",
}
PURPOSE = {
    "purpose": Aggregate(
        "if(count(purpose) = count(*), min(purpose), NULL)",
        "NULL for the application's own work; `evaluation` for a judge; or `background`.",
    ),
    "experiment_id": Aggregate("first(experiment_id)", "The experiment that it ran in."),
    "case_name": Aggregate("first(case_name)", "The case that it ran for."),
}
SHORT_ATTRIBUTES = "`attributes` with null in place of messages and other long values. Much faster to filter on."
SERVICE = "The `service.name` of the process that sent it."
ATTRIBUTES = "All attributes, as they arrived."
ORIGIN = {
    "resource": "The attributes of the process that sent it.",
    "scope": "The instrumentation's name, version and attributes, and any schema URLs.",
    "details": "OTLP's remaining fields, where set: flags, trace state, links and counts of dropped data.",
}
