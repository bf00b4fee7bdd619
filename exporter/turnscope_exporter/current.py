"""The same steps without passing objects around: these act on whatever is current in this thread or task."""

from collections.abc import Iterator, Mapping
from typing import Any

from turnscope_exporter.agents import AgentRun, SubAgent, Turn
from turnscope_exporter.calls import LLM, Tool
from turnscope_exporter.conversation import Conversation
from turnscope_exporter.scopes import open_scopes
from turnscope_exporter.step import Step


def start_conversation(
    *,
    agent_name: str = "",
    model: str = "",
    conversation_id: str = "",
    conversation_name: str = "",
    include_content: bool = True,
    continue_parent_trace: bool = False,
    attributes: Mapping[str, Any] | None = None,
) -> Conversation:
    return Conversation(
        agent_name=agent_name,
        model=model,
        conversation_id=conversation_id,
        conversation_name=conversation_name,
        include_content=include_content,
        continue_parent_trace=continue_parent_trace,
        attributes=dict(attributes or {}),
    ).__enter__()


def start_turn(
    *, user_message: str = "", model: str = "", agent_name: str = "", system_instructions: list[str] | None = None
) -> Turn:
    if conversation := get_current_conversation():
        return conversation.start_turn(
            user_message=user_message, model=model, agent_name=agent_name, system_instructions=system_instructions
        )
    turn = Turn(model=model, agent_name=agent_name, system_instructions=system_instructions or [])
    return (turn.user(user_message) if user_message else turn)._place_here()._begin()


def start_llm(*, model: str = "", provider_name: str = "", system_instructions: list[str] | None = None) -> LLM:
    llm = LLM(model=model, provider_name=provider_name, system_instructions=system_instructions or [])._place_here()
    models = (step.model for step in _with_ancestors(llm) if isinstance(step, AgentRun))
    llm.model = model or next(filter(None, models), "")
    return llm._begin()


def start_tool(*, name: str, arguments: Any = "", tool_call_id: str = "") -> Tool:
    return Tool(name=name, arguments=arguments, tool_call_id=tool_call_id)._place_here()._begin()


def start_subagent(*, name: str, model: str = "", system_instructions: list[str] | None = None) -> SubAgent:
    return SubAgent(name=name, model=model, system_instructions=system_instructions or [])._place_here()._begin()


def get_current_conversation() -> Conversation | None:
    conversation = next((scope.conversation for scope in open_scopes()), None)
    return conversation if isinstance(conversation, Conversation) else None


def get_current_turn() -> Turn | None:
    return next((step for step in _open_steps() if isinstance(step, Turn)), None)


def get_current_llm() -> LLM | None:
    return next((step for step in _open_steps() if isinstance(step, LLM)), None)


def end_conversation() -> None:
    if conversation := get_current_conversation():
        conversation.end()


def end_turn() -> None:
    if turn := get_current_turn():
        turn.end()


def end_llm() -> None:
    if llm := get_current_llm():
        llm.end()


def _open_steps() -> Iterator[Step]:
    """Innermost first. A step that was handed to another thread brings the steps above it."""
    return (step for scope in open_scopes() for step in _with_ancestors(scope.step) if not step._state.has_ended)


def _with_ancestors(step: object) -> Iterator[Step]:
    while isinstance(step, Step):
        yield step
        step = step._state.parent
