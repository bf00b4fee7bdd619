"""What is said in a conversation, and what it cost. The names and fields are Weave's."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return _encode(value)
    except (TypeError, ValueError):
        # A cycle, or a key that JSON cannot have. Recording a value must not fail the program that made it.
        return repr(value)


JsonText = Annotated[Any, BeforeValidator(_as_text)]
"""Takes any value, and holds a string: text as it is, and anything else as JSON."""


class TextPart(BaseModel):
    content: str = ""
    type: Literal["text"] = "text"


class ReasoningPart(BaseModel):
    content: str = ""
    type: Literal["reasoning"] = "reasoning"


class ToolCallPart(BaseModel):
    model_config = ConfigDict(validate_assignment=True)

    id: str = ""
    name: str = ""
    arguments: JsonText = ""
    type: Literal["tool_call"] = "tool_call"


class ToolCallResponsePart(BaseModel):
    model_config = ConfigDict(validate_assignment=True)

    id: str = ""
    response: JsonText = ""
    type: Literal["tool_call_response"] = "tool_call_response"


class _Media(BaseModel):
    mime_type: str = ""
    modality: str = ""


class BlobPart(_Media):
    content: str = ""
    """Base64."""
    type: Literal["blob"] = "blob"


class UriPart(_Media):
    uri: str = ""
    type: Literal["uri"] = "uri"


class FilePart(_Media):
    file_id: str = ""
    type: Literal["file"] = "file"


MessagePart = Annotated[
    TextPart | ReasoningPart | ToolCallPart | ToolCallResponsePart | BlobPart | UriPart | FilePart,
    Field(discriminator="type"),
]


class Message(BaseModel):
    """Plain `content`, or `parts`, which win if there are any."""

    role: Literal["user", "assistant", "system", "tool"]
    content: str = ""
    tool_call_id: str = ""
    tool_name: str = ""
    parts: list[MessagePart] = Field(default_factory=list)

    @classmethod
    def user(cls, text: str) -> Self:
        return cls(role="user", content=text)

    @classmethod
    def system(cls, text: str) -> Self:
        return cls(role="system", content=text)

    @classmethod
    def assistant(cls, text: str = "", *, tool_calls: list[ToolCallPart] | None = None) -> Self:
        if tool_calls:
            return cls(role="assistant", parts=[TextPart(content=text), *tool_calls] if text else [*tool_calls])
        return cls(role="assistant", content=text)

    @classmethod
    def tool_result(cls, call_id: str, output: Any) -> Self:
        return cls(role="tool", parts=[ToolCallResponsePart(id=call_id, response=output)])


class Usage(BaseModel):
    """Input includes cached tokens, and output includes reasoning. A count of 0 is taken as unknown."""

    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int | None = None
    reasoning_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    cost_usd: float | None = None
    """What the call cost, if you know better than the price list. 0 is free. Weave has no such field."""


class Reasoning(BaseModel):
    content: str = ""


class MediaAttachment(_Media):
    ref: str
    """A URL, a `data:` URL or, with no scheme, a provider's file id."""
