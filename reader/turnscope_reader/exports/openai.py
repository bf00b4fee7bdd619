"""A conversation as the `messages` and `tools` of OpenAI's Chat Completions, which is also how data sets are kept."""

from collections.abc import Iterator, Sequence
from typing import Any

from turnscope_reader.exports.dialogue import Utterance, dialogue_of, own_calls
from turnscope_reader.exports.repair import repaired
from turnscope_reader.transcript.context import Contexts, tools_of
from turnscope_reader.transcript.rows import ConversationRows
from turnscope_reader.transcript.values import as_text
from turnscope_schemas.parts import MediaPart, Part, TextPart, ToolCallPart, ToolResultPart
from turnscope_schemas.records import ContextMessage, LlmCall

Json = dict[str, Any]

_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}


def first_call(conversation: ConversationRows) -> LlmCall | None:
    return next((call for rows in conversation.turns for call in own_calls(rows)), None)


def as_chat(conversation: ConversationRows, contexts: Contexts, notes: list[str]) -> Json:
    """`contexts` holds what the conversation's `first_call` was given."""
    messages = chat_messages(repaired(dialogue_of(conversation.turns), notes), notes)
    if call := first_call(conversation):
        messages[:0] = _system_messages(call, contexts[call.trace_id, call.span_id])
    offered = {
        name: tool for rows in conversation.turns for each in own_calls(rows) for name, tool in tools_of(each).items()
    }
    tools = [chat_tool(tool) for tool in offered.values() if isinstance(tool, dict) and tool.get("name")]
    return {"messages": messages, "tools": tools} if tools else {"messages": messages}


def chat_messages(utterances: Sequence[Utterance], notes: list[str]) -> list[Json]:
    return [message for utterance in utterances for message in _messages(utterance, notes)]


def _system_messages(call: LlmCall, context: Sequence[ContextMessage]) -> list[Json]:
    prompt = "\n\n".join(message.text for message in context if message.role == "system" and message.text)
    return [{"role": "system", "content": text} for text in dict.fromkeys([prompt, call.system_instructions]) if text]


def _messages(utterance: Utterance, notes: list[str]) -> Iterator[Json]:
    parts = utterance.parts
    if utterance.role == "assistant":
        text = "".join(part.content or "" for part in parts if isinstance(part, TextPart))
        if any(isinstance(part, MediaPart) for part in parts):
            notes.append("Left out a file that the model made, because an assistant's message cannot hold one.")
        if calls := [_call(part) for part in parts if isinstance(part, ToolCallPart)]:
            yield {"role": "assistant", "content": text or None, "tool_calls": calls}
        elif text:
            yield {"role": "assistant", "content": text}
    elif isinstance(result := parts[0], ToolResultPart):
        yield {"role": "tool", "tool_call_id": result.id, "content": as_text(result.response)}
    elif content := [item for part in parts if (item := _content(part, notes))]:
        role = "system" if utterance.role == "system" else "user"
        yield {"role": role, "content": content[0]["text"] if len(content) == 1 and "text" in content[0] else content}


def _call(part: ToolCallPart) -> Json:
    function = {"name": part.name, "arguments": as_text(part.arguments) or "{}"}
    return {"id": part.id, "type": "function", "function": function}


def _content(part: Part, notes: list[str]) -> Json | None:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.content}
    if not isinstance(part, MediaPart):
        return None
    mime_type = part.mime_type or "application/octet-stream"
    data = part.content and f"data:{mime_type};base64,{part.content}"
    if (part.modality == "image" or mime_type.startswith("image/")) and (url := data or part.uri):
        return {"type": "image_url", "image_url": {"url": url}}
    if part.content and mime_type in _AUDIO_FORMATS:
        return {"type": "input_audio", "input_audio": {"data": part.content, "format": _AUDIO_FORMATS[mime_type]}}
    if data or part.file_id:
        return {"type": "file", "file": {"file_data": data} if data else {"file_id": part.file_id}}
    notes.append(f"Left out an attachment ({part.mime_type or part.type}), because its content was not recorded.")
    return None


def chat_tool(definition: Json) -> Json:
    # Anthropic's name for the schema, and those of MCP and the Vercel AI SDK.
    definition = {"parameters": definition.get("input_schema") or definition.get("inputSchema")} | definition
    fields = ("name", "description", "parameters", "strict")
    function = {field: definition[field] for field in fields if definition.get(field)}
    return {"type": "function", "function": function}
