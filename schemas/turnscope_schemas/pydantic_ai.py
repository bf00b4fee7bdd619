"""Pydantic AI's own names and phrases, for its dialect and for the import and export of its histories."""

from typing import Any

SCOPE = "pydantic-ai"

ALL_MESSAGES = "pydantic_ai.all_messages"
NEW_MESSAGE_INDEX = "pydantic_ai.new_message_index"
FINAL_RESULT = "final_result"
COST = "operation.cost"
RETRY_PREFIX = "pydantic_ai.tool.retry."
APPROVAL_EVENT = "pydantic_ai.approval.decision"

# Telemetry has only the words that the model was given, so a part's kind is told from these.
OUTPUT_ACCEPTED = "Final result processed."
FEEDBACK_OPENING = "Your previous response failed the application's validation"
FEEDBACK_ENDING = "Fix the errors and try again."


def standard_part(part: dict[str, Any]) -> dict[str, Any]:
    """A part in Pydantic AI's telemetry, with the type and fields that the conventions give it."""
    match part:
        case {"type": "thinking"}:
            return part | {"type": "reasoning"}
        case {"type": "binary"}:
            mime_type = part.get("media_type") if type(part.get("media_type")) is str else None
            modality = mime_type and mime_type.partition("/")[0]
            return {"type": "blob", "modality": modality, "mime_type": mime_type, "content": part.get("content")}
        case {"type": "image-url" | "audio-url" | "video-url" | "document-url" as kind}:
            return {"type": "uri", "modality": kind.removesuffix("-url"), "uri": part.get("url")}
    return part
