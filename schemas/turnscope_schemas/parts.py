"""The parts of a message, in the shape of the GenAI conventions, whichever way their producer spelled them.

Content is None where the producer withheld it. Fields that a producer added are kept as extras.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, JsonValue, Tag

Outcome = Literal["retry", "deferred", "approved", "denied"]


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class TextPart(_Part):
    type: Literal["text"] = "text"
    content: str | None = None
    cut: bool = False
    """The sender cut a list of messages short, and this is the raw text that was left."""


class ReasoningPart(_Part):
    type: Literal["reasoning"] = "reasoning"
    content: str | None = None


class ToolCallPart(_Part):
    type: Literal["tool_call"] = "tool_call"
    id: str | None = None
    name: str | None = None
    arguments: JsonValue = None
    outcome: Outcome | None = None


class ToolResultPart(_Part):
    type: Literal["tool_call_response"] = "tool_call_response"
    id: str | None = None
    name: str | None = None
    response: JsonValue = None
    outcome: Outcome | None = None


class MediaPart(_Part):
    type: Literal["blob", "uri", "file"]
    modality: str | None = None
    mime_type: str | None = None
    content: str | None = None
    """A blob's bytes, in base64."""
    uri: str | None = None
    file_id: str | None = None


class OtherPart(_Part):
    type: str


def _tag(part: Any) -> str:
    kind = part.get("type") if isinstance(part, dict) else part.type
    if kind in ("blob", "uri", "file"):
        return "media"
    return str(kind) if kind in ("text", "reasoning", "tool_call", "tool_call_response") else "other"


Part = Annotated[
    Annotated[TextPart, Tag("text")]
    | Annotated[ReasoningPart, Tag("reasoning")]
    | Annotated[ToolCallPart, Tag("tool_call")]
    | Annotated[ToolResultPart, Tag("tool_call_response")]
    | Annotated[MediaPart, Tag("media")]
    | Annotated[OtherPart, Tag("other")],
    Discriminator(_tag),
]
