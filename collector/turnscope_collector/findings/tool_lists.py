"""Reads the tools that a call was offered, and tells those that the provider runs itself."""

import re
from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.normalised.message import TOOL_CALL, Message, Part

# Where OpenAI, Bedrock and Gemini put a tool's name and schema.
_WRAPPERS = ("function", "toolSpec", "function_declarations", "functionDeclarations")
# Some producers record a call of the provider's own tool like any other, and only its id tells.
_PROVIDERS_IDS = ("srvtoolu_", "mcptoolu_", "mcp_", "ws_", "fs_", "ci_", "ig_")
_PROVIDERS_TOOLS = re.compile("web_search|web_fetch|file_search|code_execution|code_interpreter|mcp(_toolset)?$")


def is_providers_call(part: Part) -> bool:
    kind: str = part["type"]
    return str(part.get("id")).startswith(_PROVIDERS_IDS) if kind == TOOL_CALL else kind.startswith("server_tool")


def offers_providers_tool(definitions: Message) -> bool:
    """An application's tool may have the same name, but it has a schema."""
    tools = tools_by_name(definitions) or {}
    return any(
        _PROVIDERS_TOOLS.match(name) and tool.keys().isdisjoint(("parameters", "input_schema", "description"))
        for name, tool in tools.items()
    )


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
