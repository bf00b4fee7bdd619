"""Reads the tools that a call was offered."""

from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.normalised.message import Message

# Where OpenAI, Bedrock and Gemini put a tool's name and schema.
_WRAPPERS = ("function", "toolSpec", "function_declarations", "functionDeclarations")


def tools_by_name(definitions: Message) -> dict[str, Any] | None:
    """In their order. None unless every one can be named."""
    listed = jsontext.structured(definitions.text)
    if type(listed) is not list:
        return None
    tools: dict[str, Any] = {}
    for entry in map(jsontext.structured, listed):
        inner = next((entry[key] for key in _WRAPPERS if key in entry), entry) if type(entry) is dict else None
        for tool in inner if type(inner) is list else [inner]:
            if type(tool) is not dict or type(name := tool.get("name") or tool.get("type")) is not str:
                return None
            tools[name] = {key: value for key, value in tool.items() if key != "cache_control"}
    return tools
