"""The Conversation API, under the names that `weave.conversation` has."""

from turnscope_exporter.agents import SubAgent, Turn
from turnscope_exporter.calls import LLM, Tool
from turnscope_exporter.conversation import Conversation
from turnscope_exporter.current import (
    end_conversation,
    end_llm,
    end_turn,
    get_current_conversation,
    get_current_llm,
    get_current_turn,
    start_conversation,
    start_llm,
    start_subagent,
    start_tool,
    start_turn,
)
from turnscope_exporter.finished_turns import LogResult, log_conversation, log_turn
from turnscope_exporter.labelling import agent_name_override
from turnscope_exporter.messages import (
    BlobPart,
    FilePart,
    MediaAttachment,
    Message,
    MessagePart,
    Reasoning,
    ReasoningPart,
    TextPart,
    ToolCallPart,
    ToolCallResponsePart,
    UriPart,
    Usage,
)

__all__ = [
    "LLM",
    "BlobPart",
    "Conversation",
    "FilePart",
    "LogResult",
    "MediaAttachment",
    "Message",
    "MessagePart",
    "Reasoning",
    "ReasoningPart",
    "SubAgent",
    "TextPart",
    "Tool",
    "ToolCallPart",
    "ToolCallResponsePart",
    "Turn",
    "UriPart",
    "Usage",
    "agent_name_override",
    "end_conversation",
    "end_llm",
    "end_turn",
    "get_current_conversation",
    "get_current_llm",
    "get_current_turn",
    "log_conversation",
    "log_turn",
    "start_conversation",
    "start_llm",
    "start_subagent",
    "start_tool",
    "start_turn",
]
