"""Makes one step of two records of the same event, with what either knows."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnscope_collector.normalised.message import Message
from turnscope_collector.normalised.step import Kind, Step

_OF_A_MODEL = ("provider", "model", "previous_response_id", "instructions", "tool_definitions")
_OF_A_RETRIEVAL = (*_OF_A_MODEL, "query", "documents", "data_source")
_FIELDS = {
    Kind.LLM: (*_OF_A_MODEL, "response_id", "finish_reason", "time_to_first_chunk_ms"),
    Kind.AGENT: (*_OF_A_MODEL, "agent_id", "agent_version", "history", "history_start", "structured_output"),
    Kind.TOOL: ("tool_call_id", "tool_name", "arguments", "result", "outcome", "hands_off_to", "decisions"),
    Kind.EMBEDDING: _OF_A_RETRIEVAL,
    Kind.RETRIEVAL: _OF_A_RETRIEVAL,
}


def merged(kept: Step, copy: Step, conversation_id: str | None = None) -> Step:
    """Where they differ, `kept` is believed. `conversation_id` is that of the turn that `copy` was in."""
    step = replace(kept, session_id=kept.session_id or conversation_id)
    for name in _FIELDS[kept.kind]:
        if getattr(step, name) is None:
            setattr(step, name, getattr(copy, name))
    step.billing = (
        kept.billing.completed(copy.billing) if kept.billing and copy.billing else kept.billing or copy.billing
    )
    # Hints mean that the sender dropped or cut something, such as the newest messages.
    is_damaged = bool(kept.hints and not copy.hints)
    if _worth(copy.inputs or ()) > _worth(kept.inputs or ()) or (is_damaged and copy.inputs):
        step.inputs = copy.inputs
    if _worth(copy.outputs) > _worth(kept.outputs):
        step.outputs = copy.outputs
    # A record with no response id may be a layer that adds up other calls too, such as a sub-agent's.
    is_nearer = copy.response_id and not kept.response_id and copy.usage.input_tokens and copy.usage.output_tokens
    step.usage = copy.usage.completed(kept.usage) if is_nearer else kept.usage.completed(copy.usage)
    return step


def _worth(messages: Sequence[Message]) -> tuple[bool, ...]:
    return (
        bool(messages),
        any(message.text or message.calls_tools for message in messages),
        not any(message.is_cut for message in messages),
        any(message.calls_tools for message in messages),
    )
