"""What the attributes of Claude Code's log records and spans say of a call or a tool."""

from typing import Any

from turnscope_collector.decode.records import Attributes
from turnscope_collector.dialects.assistants.claude_code import common
from turnscope_collector.dialects.assistants.runs import Call, Tool, is_false
from turnscope_collector.dialects.common import messages
from turnscope_collector.dialects.values import amount, count, json_mapping, text
from turnscope_schemas import attributes as names

_MESSAGES = messages.MessageReader(placeholder="<REDACTED>")


def describe(call: Call, attributes: Attributes) -> None:
    get = attributes.get
    if "input_tokens" in attributes:
        figures = common.usage(
            *map(get, ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens"))
        )
        cost = amount(get("cost_usd")) or call.usage.cost_usd
        call.usage = figures._replace(reasoning_tokens=count(get(names.REASONING_TOKENS)), cost_usd=cost)
    call.model = text(get("model")) or call.model
    call.time_to_first_chunk_ms = amount(get("ttft_ms")) or call.time_to_first_chunk_ms
    call.response_id, call.finish_reason = text(get(names.RESPONSE_ID)), text(get("stop_reason"))
    call.tool_definitions = messages.tool_definitions(get(names.TOOL_DEFINITIONS))


def add_request_body(call: Call, body: Attributes) -> None:
    """A long body is cut short, and then says nothing."""
    if "messages" in body:
        call.context, call.instructions = _MESSAGES.value(body["messages"]), messages.instructions(body.get("system"))
        call.tool_definitions = messages.tool_definitions(body.get("tools"))


def judge(tool: Tool, attributes: Attributes) -> None:
    if attributes.get("decision") == "reject":
        tool.refuse()
    elif is_false(attributes.get("success")):
        tool.error = tool.error or text(attributes.get("error") or attributes.get("error_type")) or "failed"


def tool_name(attributes: Attributes) -> str | None:
    """Every MCP tool is logged as `mcp_tool`. Its details, if they are sent, give the name that the model used."""
    details = json_mapping(attributes.get("tool_parameters"))
    server, tool = text(details.get("mcp_server_name")), text(details.get("mcp_tool_name"))
    return f"mcp__{server}__{tool}" if server and tool else text(attributes.get("tool_name"))


def parameters(summary: Any) -> dict[str, Any] | None:
    """The few arguments that are reported before a tool runs, under their own names."""
    known = {"full_command": "command", "file_path": "file_path", "subagent_type": "subagent_type"}
    found = json_mapping(summary)
    return {name: found[key] for key, name in known.items() if key in found} or None
