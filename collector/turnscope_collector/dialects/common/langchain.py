"""LangChain's runs and messages, which reach the wire through more than one instrumentation."""

from typing import Any

from turnscope_collector.dialects.common import limits, providers
from turnscope_collector.dialects.common.messages import MessageReader, Messages
from turnscope_collector.dialects.values import listed, mapping, text
from turnscope_collector.normalised.message import ASSISTANT, USER
from turnscope_collector.normalised.step import Kind

_UNNAMED_GRAPH = "LangGraph"
_PROMPT_KEYS = ("input", "question", "query")
_ANSWER_KEYS = ("output", "answer")
_PAIR_ROLES = ("user", "human", "assistant", "ai", "system")
_MESSAGES = MessageReader()


def kind_of_chain(name: str | None, metadata: dict[str, Any]) -> Kind:
    """A chain's metadata is inherited by all that it runs, so it takes the name to tell an agent from its parts."""
    is_in_a_graph = "langgraph_step" in metadata
    if name == metadata.get("lc_agent_name"):
        return Kind.AGENT
    if name == _UNNAMED_GRAPH and (is_in_a_graph or metadata.get("ls_integration") == "langchain_create_agent"):
        return Kind.AGENT
    return Kind.OTHER if is_in_a_graph else Kind.WRAPPER


def corrected_kind(kind: Kind, name: str, metadata: dict[str, Any]) -> Kind:
    """Tracers call an agent's graph a chain, or call a node an agent because of its name."""
    is_langchains = not metadata.keys().isdisjoint(("langgraph_step", "lc_agent_name", "ls_integration"))
    return kind_of_chain(name, metadata) if is_langchains and kind in (Kind.AGENT, Kind.WRAPPER) else kind


def asked(state: Any) -> Messages | None:
    """What a chain was invoked with, if that is recognisably a prompt."""
    return _said(state, _PROMPT_KEYS, USER, slice(None)) or None


def answered(state: Any) -> Messages:
    """A graph returns its whole thread, which ends in the answer unless the run was interrupted."""
    return tuple(
        said
        for said in _said(state, _ANSWER_KEYS, ASSISTANT, slice(-1, None))
        if said.role == ASSISTANT and not said.calls_tools
    )


def tool_output(output: Any) -> tuple[str | None, Any]:
    """The call id and the result, from a ToolMessage, from a Command that holds one, or from a plain value."""
    updates = listed(mapping(mapping(output).get("update")).get("messages"))
    fields = _fields(updates[-1] if updates else output)
    if "tool_call_id" in fields:
        return text(fields["tool_call_id"]), providers.plain_result(fields.get("content"))
    return None, output


def _said(state: Any, keys: tuple[str, ...], role: str, wanted: slice) -> Messages:
    fields = mapping(state)
    words = next((fields[key] for key in keys if key in fields), state)
    if "messages" in fields:
        return _MESSAGES.value([chat_message(raw) for raw in listed(fields["messages"])[wanted]], role)
    return _MESSAGES.value([words], role) if words and type(words) is str and not limits.is_cut(words) else ()


def _fields(raw: Any) -> dict[str, Any]:
    """Messages are serialised as `{"lc": 1, "kwargs": ...}`, as `{"type": ..., "data": ...}`, or bare."""
    fields = mapping(raw)
    return mapping(fields.get("kwargs" if "lc" in fields else "data")) or fields


def chat_message(raw: Any) -> Any:
    if type(raw) is list and len(raw) == 2 and raw[0] in _PAIR_ROLES:
        return {"role": raw[0], "content": raw[1]}
    if type(raw) is not dict:
        return raw
    fields = _fields(raw)
    role = text(fields.get("role") or fields.get("type")) or USER
    kept = {key: fields[key] for key in ("content", "tool_calls", "tool_call_id") if key in fields}
    return {"role": role.removesuffix("MessageChunk"), **kept}
