"""The public views: their columns, in order, and what those mean.

Both databases build their views from this, and the SQL reference is generated from it. Add new columns at the end,
so that `SELECT *` keeps its order.
"""

from collections.abc import Mapping
from typing import NamedTuple

from turnscope_schemas.findings import KINDS


class Aggregate(NamedTuple):
    """A column of `turns` or `conversations` that both databases work out from the segments in the same way."""

    sql: str
    """SQL that both accept, plus `first(x)` and `last(x)`, which skip NULLs, and `total(x)` for whole numbers."""
    description: str


class View:
    def __init__(self, description: str, columns: Mapping[str, str | Aggregate]) -> None:
        self.description = description
        self.columns = {name: each if isinstance(each, str) else each.description for name, each in columns.items()}
        self.aggregates = {name: each.sql for name, each in columns.items() if isinstance(each, Aggregate)}


_TURN = {
    "conversation_id": "The conversation that the turn belongs to.",
    "turn_id": "The turn's `gen_ai.agent.call.id`, else its span id.",
}
_TRACE = {"trace_id": "The trace's id, in lowercase hex."}
_SPAN = {
    **_TRACE,
    "span_id": "The span's id, in lowercase hex.",
    "parent_span_id": "The parent span's id; NULL on a root.",
}
_TIMING = {
    "started_at": "When it started.",
    "ended_at": "When it ended.",
    "duration_ms": "Milliseconds from start to end; NULL if it ends before it starts.",
}
_PLACE = {
    "depth": "0 for the turn's own agents, 1 for their sub-agents, and so on.",
    "agent_name": "The agent that it belongs to.",
    "run_span_id": "The span of the agent run that it is part of; NULL outside any.",
}
_STEP = {
    **_TURN,
    **_SPAN,
    **_TIMING,
    "status": "`ok` or `error`.",
    "error": "Why it failed.",
    "step_index": "Order among the turn's agent runs, LLM calls, tool calls and retrievals, from 1.",
    "message_position": "Where it falls in the transcript: just before the message with this `position`.",
    **_PLACE,
}
_USAGE = {
    "input_tokens": "Tokens given to models, cached ones included. NULL is unknown, here and below.",
    "output_tokens": "Tokens produced, reasoning included.",
    "cache_read_tokens": "Input tokens read from the provider's cache.",
    "cache_write_tokens": "Input tokens written to the provider's cache.",
    "reasoning_tokens": "Output tokens spent on reasoning.",
    "cost_usd": "By your own price, else the producer's figure, else the list bundled with genai-prices.",
}
_COUNTS = {
    "llm_call_count": "LLM calls, sub-agents' included.",
    "tool_call_count": "Tool calls, sub-agents' included.",
    "error_count": "Failed LLM calls and tool calls, and agent runs that failed on their own account.",
}
_TOTALS = {
    name: Aggregate(f"round(sum({name}), 12)" if name.endswith("_usd") else f"total({name})", description)
    for name, description in (_USAGE | _COUNTS).items()
}
_UNPRICED = Aggregate("total(unpriced_call_count)", "Calls of unknown cost. Above 0, `cost_usd` is only a lower bound.")
_CONTENT = {
    "role": "`user`, `assistant`, `tool` (a result), `retry` (a framework's feedback), `system`, or as it was sent.",
    "text": "The text parts, or a tool message's results, one after another.",
    "reasoning": "The model's thinking.",
    "parts": "Every part, in the shape of the GenAI conventions.",
}
_CONTENT_PREVIEWS = {
    "text_preview": "The first 1,000 characters of `text`.",
    "text_bytes": "The size of `text`.",
    "parts_preview": "`parts`, but in a message of over 64 kB each long field is cut and its part has `omitted_bytes`.",
    "parts_bytes": "The size of `parts`.",
}
_PURPOSE = {
    "purpose": Aggregate(
        "if(count(purpose) = count(*), min(purpose), NULL)",
        "NULL for the application's own work; `evaluation` for a judge; or `background`.",
    ),
    "experiment_id": Aggregate("first(experiment_id)", "The experiment that it ran in."),
    "case_name": Aggregate("first(case_name)", "The case that it ran for."),
}
_SHORT_ATTRIBUTES = "`attributes` with null in place of messages and other long values. Much faster to filter on."
_SERVICE = "The `service.name` of the process that sent it."
_ATTRIBUTES = "All attributes, as they arrived."
_ORIGIN = {
    "resource": "The attributes of the process that sent it.",
    "scope": "The instrumentation's name, version and attributes, and any schema URLs.",
    "details": "OTLP's remaining fields, where set: flags, trace state, links and counts of dropped data.",
}

VIEWS = {
    "conversations": View(
        "One row for each conversation.",
        {
            "conversation_id": "The producer's id, else one derived from the first turn.",
            "name": Aggregate("last(conversation_name)", "The latest `gen_ai.conversation.name`."),
            "agent_name": Aggregate("first(agent_name)", "The first turn's agent."),
            "service_name": Aggregate("first(service_name)", _SERVICE),
            "started_at": Aggregate("min(started_at)", "When the first turn started."),
            "ended_at": Aggregate("max(ended_at)", "When the last turn ended."),
            "active_ms": "Milliseconds spent in turns, without the pauses between them.",
            "turn_count": "Its own turns; those that a fork inherits are not counted.",
            "last_status": Aggregate("last(status)", "The last turn's status."),
            "first_user_text": Aggregate("first(user_text)", "What the user said first."),
            "last_assistant_text": Aggregate("last(assistant_text)", "The latest answer."),
            "forked_from": "The conversation whose history this one started with.",
            "forked_at_turn_id": "The last turn that it took from there.",
            **_TOTALS,
            "first_user_preview": "The first 1,000 characters of `first_user_text`.",
            "last_assistant_preview": "The first 1,000 characters of `last_assistant_text`.",
            "user_id": Aggregate("first(user_id)", "The first user that a turn names."),
            "environment": Aggregate("last(environment)", "The latest environment that a turn names."),
            "version": Aggregate("last(app_version)", "The latest version that a turn names."),
            "project": Aggregate("first(project)", "The folder that a coding assistant worked in."),
            "branch": Aggregate("last(branch)", "The latest git branch that a turn names."),
            **_PURPOSE,
            "unpriced_call_count": _UNPRICED,
        },
    ),
    "turns": View(
        "One row for each outermost agent run, from the user's message to the answer.",
        {
            "turn_id": _TURN["turn_id"],
            "conversation_id": _TURN["conversation_id"],
            "turn_index": "Order within the conversation, from 1.",
            **_TRACE,
            "span_id": "The turn's outermost span, which an incomplete turn is still waiting for.",
            "agent_name": Aggregate("first(agent_name)", "The agent that took the prompt."),
            "model": Aggregate("last(model)", "The model of the turn's own last LLM call."),
            "service_name": Aggregate("first(service_name)", _SERVICE),
            "producer": Aggregate("first(producer)", "The dialect that the turn was read in."),
            **_TIMING,
            "status": "`ok`; `error` if its agent or last LLM call failed; `incomplete` until its agent span arrives.",
            "error": "Why it failed.",
            "user_text": Aggregate("first(user_text)", "What the user said."),
            "assistant_text": Aggregate("last(assistant_text)", "The answer; structured output appears as JSON."),
            "attributes": "Attributes of the turn's span and those above it, without message content.",
            "hints": "What the producer left out and the setting that brings it back, as a list of sentences.",
            **_TOTALS,
            "user_preview": "The first 1,000 characters of `user_text`.",
            "assistant_preview": "The first 1,000 characters of `assistant_text`.",
            "user_id": Aggregate("first(user_id)", "Whom it served: `user.id`, or the like."),
            "environment": Aggregate("first(environment)", "Where it ran: `deployment.environment.name`, or the like."),
            "version": Aggregate("first(app_version)", "What ran: `service.version`, or the like."),
            "project": Aggregate(
                "first(project)", "The folder that a coding assistant worked in: `turnscope.project`."
            ),
            "branch": Aggregate("first(branch)", "The git branch there: `vcs.ref.head.name`."),
            "resource": Aggregate("first(resource)", _ORIGIN["resource"]),
            **_PURPOSE,
            "unpriced_call_count": _UNPRICED,
        },
    ),
    "messages": View(
        "Everything that was said, once, in the turn where it was said.",
        {
            **_TURN,
            "position": "Order within the turn, from 1.",
            "depth": _PLACE["depth"],
            "agent_name": _PLACE["agent_name"],
            **_CONTENT,
            "tool_requests": "The tool calls that it asks for, one `name(arguments)` a line.",
            **_TRACE,
            "span_id": "The step that it came from: for a model's reply, its LLM call.",
            "run_span_id": _PLACE["run_span_id"],
            **_CONTENT_PREVIEWS,
        },
    ),
    "agent_runs": View(
        "One row for each run of an agent or sub-agent.",
        {
            **_STEP,
            "agent_name": "The agent's name.",
            "caller_span_id": "The tool call or LLM call that it ran inside.",
            "agent_id": "The agent's id, which is the same in every run.",
            "agent_version": "The agent's version.",
        },
    ),
    "llm_calls": View(
        "One row for each real call to a model.",
        {
            **_STEP,
            "provider": "Who serves the model.",
            "model": "The model that answered, else the one requested.",
            "response_id": "The provider's id for the response.",
            "finish_reason": "Why the model stopped.",
            "purpose": "`background` if it served the application, as a summary does, and said nothing to the user.",
            "time_to_first_chunk_ms": "Milliseconds until a streamed response began.",
            "system_instructions": "The call's instructions, else the system messages in its context.",
            "tool_definitions": "The tools on offer.",
            "context_length": "How many messages it was given.",
            **_USAGE,
        },
    ),
    "tool_calls": View(
        "One row for each tool call that has a span.",
        {
            **_STEP,
            "llm_span_id": "The LLM call that asked for it, if that was in the same turn.",
            "tool_call_id": "The id that the model gave the call.",
            "tool_name": "The tool's name.",
            "arguments": "The arguments.",
            "result": "The result, as decoded text.",
            "outcome": "`retry` (the model must try again), `deferred` (awaits approval or a result), or `approved`.",
            "arguments_preview": "The first 1,000 characters of `arguments`, as text.",
            "arguments_bytes": "The size of `arguments`.",
            "result_preview": "The first 1,000 characters of `result`.",
            "result_bytes": "The size of `result`.",
        },
    ),
    "retrievals": View(
        "One row for each search for documents, and each call to an embedding model, that is part of a turn.",
        {
            **_STEP,
            "kind": "`retrieval` or `embedding`.",
            "query": "What was searched for, or embedded.",
            "documents": "What was found: a list, each with what it has of `id`, `score`, `content` and `metadata`.",
            "document_count": "How many were found; NULL if they were not recorded.",
            "data_source": "The index or store that was searched.",
            "provider": "Who serves the model.",
            "model": "The embedding model.",
            "input_tokens": "Tokens embedded. They are not in the turn's `input_tokens`.",
            "cost_usd": "What an embedding cost. This is in the turn's `cost_usd`.",
            "query_preview": "The first 1,000 characters of `query`.",
            "content_bytes": "The size of `query` and `documents` together.",
        },
    ),
    "contexts": View(
        "What each LLM call was given, one row for each message. Filter it by conversation: it repeats the history.",
        {
            **_TURN,
            **_TRACE,
            "span_id": "The LLM call.",
            "position": "Order within the context, from 1.",
            **_CONTENT,
            **_CONTENT_PREVIEWS,
        },
    ),
    "scores": View(
        "One row for each judgement of a turn or a conversation: by an evaluator, a user or a reviewer.",
        {
            "conversation_id": "The conversation that it is about; NULL until that arrives.",
            "turn_id": "The turn that it is about; NULL until that arrives, or if it is about a whole conversation.",
            "span_id": "The span that it was aimed at.",
            "experiment_id": "The experiment that it was given in.",
            "case_name": "The case that it was given for.",
            "name": "What it measures.",
            "value": "The result as a number; true is 1 and false is 0.",
            "label": "The result as a word.",
            "passed": "NULL unless it is a pass or a fail.",
            "comment": "The reason that was given.",
            "error": "Why the evaluator gave no result.",
            "source": "`telemetry`, or `mark` for one made in turnscope.",
            "scored_at": "When it was given.",
            "trace_id": "The trace that it was aimed at.",
            "trial": "Which run of the case it was given for, from 1.",
            "judge_turn_id": "The turn of the judge that gave it.",
            "tags": "A mark's tags, as a list.",
            "expected_output": "The answer that a mark says should have been given.",
            "carrier_trace_id": "The trace that brought it; a made-up id for a log record that has none.",
            "carrier_span_id": "The span that brought it; NULL if a log record did.",
            "log_id": "The log record that brought it; NULL if a span did.",
        },
    ),
    "experiments": View(
        "One row for each run of a data set.",
        {
            "experiment_id": "The sender's id, else one derived from its span.",
            "name": "Its name. Until a run of pydantic-evals ends, the name of its task.",
            "dataset": "The data set's name.",
            "started_at": "When its first case started.",
            "case_count": "Its cases; one that is repeated counts once for each trial.",
            "passed_count": "The trials that passed.",
            "failed_count": "The trials that failed or raised.",
            "metadata": "What the sender said about it, usually as JSON.",
        },
    ),
    "experiment_cases": View(
        "One row for each trial of each case of an experiment.",
        {
            "experiment_id": "The experiment.",
            "experiment_name": "The experiment's name.",
            "case_name": "The case's name, which is the same in every trial.",
            "trial": "Which run of the case it is, from 1.",
            "input": "What the task was given: plain text, or JSON.",
            "expected_output": "What it should have given.",
            "output": "What it gave.",
            "error": "What it raised.",
            "turn_ids": "The turns that the task ran, in order, without the judges'.",
            "passed": "False if it raised or an assertion failed; NULL if nothing was checked.",
            "started_at": "When it started.",
            "duration_ms": "Milliseconds that the task took, without its evaluators.",
            **_TRACE,
            "span_id": "The case's span.",
            "replayed_turn_id": "In a replay, the recorded turn that it ran again.",
            "outcome": "In a replay, how it compares with the recording.",
        },
    ),
    "findings": View(
        "What went wrong or was wasted, as found by [rule](findings.md).",
        {
            **_TURN,
            "span_id": "The step where it shows. A fault that lasts is reported once, where it began.",
            "kind": f"One of {', '.join(f'`{kind}`' for kind in KINDS)}.",
            "cause": "Tells apart the findings of a kind; for `cache_miss`, what changed, `expired` or `unknown`.",
            "message": "One sentence, with the evidence.",
            "tokens": "The tokens that it wasted, or that were billed at more than the cache's price.",
            "cost_usd": "About what that cost. Findings can overlap, so a sum over kinds may count a token twice.",
            **_TRACE,
            "summary": "The cause in a few words, which are the same each time that it strikes. Group by it.",
        },
    ),
    "running_steps": View(
        "Steps of incomplete turns that were [announced](exporter.md#turns-while-they-run) and have not ended.",
        {
            **_TURN,
            **_SPAN,
            "kind": "`agent`, `llm`, `tool`, `embedding` or `retrieval`.",
            "name": "The agent, model or tool.",
            "tool_call_id": "The id that the model gave a tool call.",
            "arguments_preview": "The first 1,000 characters of a tool's arguments.",
            "started_at": _TIMING["started_at"],
            "heard_at": "When it was last announced, by the sender's clock.",
        },
    ),
    "spans": View(
        "Every span that arrived, GenAI or not.",
        {
            **_SPAN,
            "name": "The span's name.",
            "kind": "`internal`, `server`, `client`, `producer`, `consumer` or `unspecified`.",
            **_TIMING,
            "status": "`unset`, `ok` or `error`.",
            "status_message": "The text that came with the status.",
            "service_name": _SERVICE,
            "attributes": _ATTRIBUTES,
            "events": "The span's events: `name`, `time_ns` and `attributes`.",
            **_ORIGIN,
            "start_ns": "The exact start, in nanoseconds since 1970.",
            "end_ns": "The exact end.",
            "short_attributes": _SHORT_ATTRIBUTES,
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
            "service_name": _SERVICE,
            "body": "The body: text or a structure.",
            "attributes": _ATTRIBUTES,
            **_ORIGIN,
            "time_ns": "The exact time, in nanoseconds since 1970; 0 if unset.",
            "observed_ns": "The exact time it was observed; 0 if unset.",
            "ordinal": "Its place in the request that brought it, which orders records with the same time.",
            "short_attributes": _SHORT_ATTRIBUTES,
            "log_id": "A digest of the record, since OTLP gives it no id.",
            "session_id": "The coding assistant's session or sub-agent whose turns it is part of, if any.",
        },
    ),
    "unread_traces": View(
        "Traces that look like LLM traffic but gave no turn.",
        {
            **_TRACE,
            "span_id": "The span that looks most like it.",
            "service_name": _SERVICE,
            "scope_name": "The instrumentation that made it.",
            "hint": "What is missing, and what to do.",
        },
    ),
    "problems": View(
        "Spans and traces that are stored but could not be read as conversations.",
        {
            **_TRACE,
            "span_id": "The span; NULL if the whole trace was affected.",
            "problem": "What went wrong.",
        },
    ),
}
