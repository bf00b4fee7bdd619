"""Calls to a model and to a tool."""

import base64
from datetime import datetime
from typing import Any, ClassVar, Self

from opentelemetry.trace import SpanKind
from pydantic import ConfigDict, Field

from turnscope_exporter import serialization
from turnscope_exporter.messages import JsonText, MediaAttachment, Message, Reasoning, Usage
from turnscope_exporter.step import Step, now
from turnscope_schemas import attributes as names


class LLM(Step):
    """One request to a model: a `chat` span."""

    _OPERATION: ClassVar[str] = "chat"
    _KIND: ClassVar[SpanKind] = SpanKind.CLIENT

    model: str = ""
    provider_name: str = ""
    response_id: str = ""
    response_model: str = ""
    output_type: str = ""
    system_instructions: list[str] = Field(default_factory=list)
    input_messages: list[Message] = Field(default_factory=list)
    output_messages: list[Message] = Field(default_factory=list)
    media_attachments: list[MediaAttachment] = Field(default_factory=list)
    reasoning: Reasoning = Field(default_factory=Reasoning)
    usage: Usage = Field(default_factory=Usage)
    finish_reasons: list[str] = Field(default_factory=list)
    request_temperature: float | None = None
    request_max_tokens: int | None = None
    request_top_p: float | None = None
    request_frequency_penalty: float | None = None
    request_presence_penalty: float | None = None
    request_seed: int | None = None
    request_stop_sequences: list[str] = Field(default_factory=list)
    request_choice_count: int | None = None
    started_at: datetime | None = Field(default_factory=now)

    def output(self, content: str) -> Self:
        """Add an assistant message."""
        self.output_messages.append(Message.assistant(content))
        return self

    def think(self, content: str) -> Self:
        self.reasoning = Reasoning(content=content)
        return self

    def attach_media(
        self, *, content: bytes | str = "", uri: str = "", file_id: str = "", mime_type: str = "", modality: str = ""
    ) -> Self:
        """Add bytes (or their base64), a URI or a file id to the last user message. A URI is never fetched."""
        if [bool(content), bool(uri), bool(file_id)].count(True) != 1:
            raise ValueError("attach_media takes exactly one of content, uri and file_id")
        encoded = content if isinstance(content, str) else base64.b64encode(content).decode()
        ref = uri or file_id or f"data:{mime_type};base64,{encoded}"
        self.media_attachments.append(MediaAttachment(ref=ref, mime_type=mime_type, modality=modality))
        return self

    def attach_media_url(self, url: str, *, modality: str = "") -> Self:
        return self.attach_media(uri=url, modality=modality) if url else self

    def record(
        self,
        *,
        input_messages: list[Message] | None = None,
        output_messages: list[Message] | None = None,
        media_attachments: list[MediaAttachment] | None = None,
        usage: Usage | None = None,
        reasoning: Reasoning | str | None = None,
        response_id: str | None = None,
        response_model: str | None = None,
        finish_reasons: list[str] | None = None,
        output_type: str | None = None,
    ) -> Self:
        """Replace the fields that are given."""
        return self._update(
            input_messages=input_messages,
            output_messages=output_messages,
            media_attachments=media_attachments,
            usage=usage,
            reasoning=Reasoning(content=reasoning) if isinstance(reasoning, str) else reasoning,
            response_id=response_id,
            response_model=response_model,
            finish_reasons=finish_reasons,
            output_type=output_type,
        )

    def _subject(self) -> str:
        return self.model

    def _metadata(self) -> dict[str, Any]:
        usage = self.usage or Usage()
        return {
            names.REQUEST_MODEL: self.model,
            names.PROVIDER: self.provider_name,
            names.RESPONSE_ID: self.response_id,
            names.RESPONSE_MODEL: self.response_model,
            names.FINISH_REASONS: self.finish_reasons or None,
            names.INPUT_TOKENS: usage.input_tokens or None,
            names.OUTPUT_TOKENS: usage.output_tokens or None,
            names.REASONING_TOKENS: usage.reasoning_tokens or None,
            names.CACHE_READ_TOKENS: usage.cache_read_input_tokens or None,
            names.CACHE_WRITE_TOKENS: usage.cache_creation_input_tokens or None,
            "gen_ai.usage.total_tokens": usage.total_tokens,
            "gen_ai.usage.cost": usage.cost_usd,
            "gen_ai.output.type": self.output_type,
            "gen_ai.request.temperature": self.request_temperature,
            "gen_ai.request.max_tokens": self.request_max_tokens,
            "gen_ai.request.top_p": self.request_top_p,
            "gen_ai.request.frequency_penalty": self.request_frequency_penalty,
            "gen_ai.request.presence_penalty": self.request_presence_penalty,
            "gen_ai.request.seed": self.request_seed,
            "gen_ai.request.stop_sequences": self.request_stop_sequences or None,
            "gen_ai.request.choice.count": self.request_choice_count,
        }

    def _content(self) -> dict[str, Any]:
        return {
            names.SYSTEM_INSTRUCTIONS: serialization.instructions(self.system_instructions),
            names.INPUT_MESSAGES: serialization.inputs(self.input_messages, self.media_attachments),
            names.OUTPUT_MESSAGES: serialization.outputs(
                self.output_messages, self.reasoning.content if self.reasoning else ""
            ),
        }

    def _has_outcome(self) -> bool:
        return bool(self.output_messages) or self.usage != Usage()


class Tool(Step):
    """One run of a tool: an `execute_tool` span."""

    model_config = ConfigDict(validate_assignment=True)
    _OPERATION: ClassVar[str] = "execute_tool"

    name: str = ""
    arguments: JsonText = ""
    result: JsonText = ""
    tool_call_id: str = ""
    tool_type: str = ""
    tool_description: str = ""
    tool_definitions: str = ""
    duration_ms: int = 0
    """Set by `end()`."""

    def end(self) -> None:
        super().end()
        if self.started_at and self.ended_at:
            self.__dict__["duration_ms"] = int((self.ended_at.timestamp() - self.started_at.timestamp()) * 1000)

    def _subject(self) -> str:
        return self.name

    def _metadata(self) -> dict[str, Any]:
        return {
            names.TOOL_NAME: self.name,
            names.TOOL_CALL_ID: self.tool_call_id,
            "gen_ai.tool.type": self.tool_type,
            "gen_ai.tool.description": self.tool_description,
        }

    def _content(self) -> dict[str, Any]:
        return {
            names.TOOL_ARGUMENTS: serialization.encodable(self.arguments),
            names.TOOL_RESULT: serialization.encodable(self.result),
            names.TOOL_DEFINITIONS: self.tool_definitions,
        }

    def _has_outcome(self) -> bool:
        return "result" in self.model_fields_set
