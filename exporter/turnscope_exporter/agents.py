"""Agent runs: a turn, and a sub-agent within one. Both are `invoke_agent` spans."""

import os
from datetime import datetime
from typing import Any, ClassVar, Self

from opentelemetry.context import Context, get_current
from opentelemetry.trace import INVALID_SPAN, set_span_in_context
from pydantic import ConfigDict, Field

from turnscope_exporter import serialization
from turnscope_exporter.calls import LLM, Tool
from turnscope_exporter.messages import JsonText, Message
from turnscope_exporter.scopes import ConversationSettings, open_scopes
from turnscope_exporter.step import Step, now
from turnscope_schemas import attributes as names


class AgentRun(Step):
    _OPERATION: ClassVar[str] = "invoke_agent"

    model: str = ""
    agent_id: str = ""
    agent_description: str = ""
    agent_version: str = ""
    system_instructions: list[str] = Field(default_factory=list)
    output_messages: list[Message] = Field(default_factory=list)

    def start_llm(
        self, *, model: str = "", provider_name: str = "", system_instructions: list[str] | None = None
    ) -> LLM:
        llm = LLM(model=model or self.model, provider_name=provider_name, system_instructions=system_instructions or [])
        return llm._place_under(self)._begin()

    def start_tool(self, *, name: str, arguments: Any = "", tool_call_id: str = "") -> Tool:
        return Tool(name=name, arguments=arguments, tool_call_id=tool_call_id)._place_under(self)._begin()

    def start_subagent(self, *, name: str, model: str = "", system_instructions: list[str] | None = None) -> "SubAgent":
        subagent = SubAgent(name=name, model=model or self.model, system_instructions=system_instructions or [])
        return subagent._place_under(self)._begin()

    # Weave's older names.
    llm: ClassVar = start_llm
    tool: ClassVar = start_tool
    subagent: ClassVar = start_subagent

    def _place(self, conversation: ConversationSettings | None, parent: Step | None, context: Context) -> None:
        super()._place(conversation, parent, context)
        # Its steps carry these too, so that they are shown in their place before this span has ended.
        self._state.agent_attributes = {names.AGENT_CALL_ID: os.urandom(16).hex()}
        if name := self._subject():
            self._state.agent_attributes[names.AGENT_NAME] = name

    def _metadata(self) -> dict[str, Any]:
        return {
            names.AGENT_NAME: self._subject(),
            names.REQUEST_MODEL: self.model,
            names.AGENT_ID: self.agent_id,
            names.AGENT_VERSION: self.agent_version,
            "gen_ai.agent.description": self.agent_description,
        }

    def _content(self) -> dict[str, Any]:
        return {
            names.SYSTEM_INSTRUCTIONS: serialization.instructions(self.system_instructions),
            names.OUTPUT_MESSAGES: serialization.outputs(self.output_messages),
        }

    def _has_outcome(self) -> bool:
        return bool(self.output_messages)


class SubAgent(AgentRun):
    """An agent that another has delegated to."""

    model_config = ConfigDict(validate_assignment=True)

    name: str = ""
    input_messages: list[Message] = Field(default_factory=list)
    tool_name: str = ""
    tool_call_id: str = ""
    tool_call_arguments: JsonText = ""
    tool_call_result: JsonText = ""

    def record(
        self,
        *,
        name: str | None = None,
        model: str | None = None,
        system_instructions: list[str] | None = None,
        input_messages: list[Message] | None = None,
        output_messages: list[Message] | None = None,
        tool_name: str | None = None,
        tool_call_id: str | None = None,
        tool_call_arguments: Any = None,
        tool_call_result: Any = None,
        agent_id: str | None = None,
        agent_description: str | None = None,
        agent_version: str | None = None,
    ) -> Self:
        """Replace the fields that are given."""
        return self._update(
            name=name,
            model=model,
            system_instructions=system_instructions,
            input_messages=input_messages,
            output_messages=output_messages,
            tool_name=tool_name,
            tool_call_id=tool_call_id,
            tool_call_arguments=tool_call_arguments,
            tool_call_result=tool_call_result,
            agent_id=agent_id,
            agent_description=agent_description,
            agent_version=agent_version,
        )

    def _subject(self) -> str:
        return self.name

    def _metadata(self) -> dict[str, Any]:
        return super()._metadata() | {names.TOOL_NAME: self.tool_name, names.TOOL_CALL_ID: self.tool_call_id}

    def _content(self) -> dict[str, Any]:
        return super()._content() | {
            names.INPUT_MESSAGES: serialization.inputs(self.input_messages),
            names.TOOL_ARGUMENTS: serialization.encodable(self.tool_call_arguments),
            names.TOOL_RESULT: serialization.encodable(self.tool_call_result),
        }

    def _has_outcome(self) -> bool:
        return bool(self.output_messages or self.tool_call_result or self._state.has_children)


class Turn(AgentRun):
    """From the user's message to the answer."""

    agent_name: str = ""
    messages: list[Message] = Field(default_factory=list)
    spans: list[LLM | Tool | SubAgent] = Field(default_factory=list)
    """Finished steps, for `log_conversation`."""
    continue_parent_trace: bool = False
    started_at: datetime | None = Field(default_factory=now)

    @property
    def turn_id(self) -> str:
        """Its id in turnscope, which `log_feedback` takes. Blank until it has started."""
        return self._state.agent_attributes.get(names.AGENT_CALL_ID, "")

    def user(self, content: str) -> Self:
        """Add a user message."""
        self.messages.append(Message.user(content))
        return self

    def record(
        self,
        *,
        messages: list[Message] | None = None,
        output_messages: list[Message] | None = None,
        system_instructions: list[str] | None = None,
        agent_name: str | None = None,
        model: str | None = None,
        agent_id: str | None = None,
        agent_description: str | None = None,
        agent_version: str | None = None,
    ) -> Self:
        """Replace the fields that are given."""
        return self._update(
            messages=messages,
            output_messages=output_messages,
            system_instructions=system_instructions,
            agent_name=agent_name,
            model=model,
            agent_id=agent_id,
            agent_description=agent_description,
            agent_version=agent_version,
        )

    def _place_here(self) -> Self:
        scopes = open_scopes()
        return self._place_in(scopes[0].conversation if scopes else None)

    def _place_in(self, conversation: ConversationSettings | None) -> Self:
        context = get_current()
        if self.continue_parent_trace:
            # A step that is open without a `with` runs beside this turn, and must not become its parent.
            for scope in open_scopes():
                if scope.step and scope.is_entered:
                    break
                context = scope.outer if scope.step else context
        else:
            context = set_span_in_context(INVALID_SPAN, context)
        self._place(conversation, None, context)
        return self

    def _subject(self) -> str:
        return self.agent_name

    def _content(self) -> dict[str, Any]:
        return super()._content() | {names.INPUT_MESSAGES: serialization.inputs(self.messages)}
