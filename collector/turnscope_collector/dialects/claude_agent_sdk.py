"""The Claude Agent SDK under OpenInference. Another process calls the model, so only a run's span has its replies."""

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import openinference
from turnscope_collector.dialects.common.exchange import MESSAGES
from turnscope_collector.dialects.values import text
from turnscope_collector.normalised.message import ASSISTANT, Message, merged
from turnscope_collector.normalised.step import Kind, Step


def _read(span: Span) -> Step:
    get = span.attributes.get
    step = openinference.read(span)
    if step.kind is Kind.AGENT:
        step.agent_name = "claude" if (step.agent_name or "").startswith("ClaudeAgent") else step.agent_name
        step.provider, step.model = text(get("llm.provider") or get("llm.system")), text(get("llm.model_name"))
        blocks = MESSAGES.value(openinference.flat_messages(span.attributes, "llm.output_messages."), ASSISTANT)
        if blocks and step.inputs:
            step.history = (*step.inputs, *_replies(blocks))
    return step


def _replies(blocks: tuple[Message, ...]) -> list[Message]:
    """Each block of a reply comes as a message of its own. Words after a tool call begin the next reply."""
    replies: list[list[Message]] = []
    for block in blocks:
        if not replies or (replies[-1][-1].calls_tools and not block.calls_tools):
            replies.append([])
        replies[-1].append(block)
    return [*map(merged, replies)]


DIALECT = openinference.instrumentor("claude_agent_sdk", _read)
