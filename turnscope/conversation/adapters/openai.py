"""OpenAI's Responses API."""

from itertools import groupby
from typing import Any

from turnscope_exporter.messages import MediaAttachment, Message, Reasoning, ToolCallPart, Usage

Item = dict[str, Any]

_ROLES = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}


def message_from_openai_responses_input(items: list[Item]) -> tuple[list[Message], list[MediaAttachment]]:
    """A request's `input`, as an LLM call's `input_messages` and `media_attachments`."""
    messages: list[Message] = []
    for are_calls, run in groupby(items, lambda item: item.get("type") == "function_call"):
        if are_calls:
            messages.append(Message.assistant(tool_calls=list(map(_call, run))))
        else:
            messages += filter(None, map(_message, run))
    blocks = [block for item in items if item.get("role") == "user" for block in _blocks(item)]
    urls = dict.fromkeys(filter(None, map(_image_url, blocks)))
    return messages, [MediaAttachment(ref=url, modality="image") for url in urls]


def reasoning_from_openai_responses(part: Item | None) -> Reasoning | None:
    """The summary of a `reasoning` item, if it has one."""
    text = _text((part or {}).get("summary") or [])
    return Reasoning(content=text) if text else None


def usage_from_openai_responses(response: Any) -> Usage:
    """A response that is still streaming has no counts, or only some."""

    def count(*path: str) -> int:
        value = response.usage
        for name in path:
            value = getattr(value, name, None)
        return value or 0

    return Usage(
        input_tokens=count("input_tokens"),
        output_tokens=count("output_tokens"),
        reasoning_tokens=count("output_tokens_details", "reasoning_tokens"),
        cache_read_input_tokens=count("input_tokens_details", "cached_tokens"),
        cache_creation_input_tokens=count("input_tokens_details", "cache_write_tokens"),
    )


def _call(item: Item) -> ToolCallPart:
    return ToolCallPart(id=item.get("call_id", ""), name=item.get("name", ""), arguments=item.get("arguments"))


def _message(item: Item) -> Message | None:
    if item.get("type") == "function_call_output":
        return Message.tool_result(item.get("call_id", ""), item.get("output"))
    role, text = _ROLES.get(item.get("role", "")), _text(_blocks(item))
    # A user message with no text is where its images go.
    return Message.model_validate({"role": role, "content": text}) if role == "user" or (role and text) else None


def _blocks(item: Item) -> list[Item]:
    content = item.get("content") or []
    return [{"text": content}] if isinstance(content, str) else content


def _text(blocks: list[Item]) -> str:
    return "\n".join(block["text"] for block in blocks if block.get("text"))


def _image_url(block: Item) -> str | None:
    url = block.get("image_url")
    return url.get("url") if isinstance(url, dict) else url
