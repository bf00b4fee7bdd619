"""Pydantic AI's own names and phrases, for its dialect, the import and export of its histories, and replay."""

import re
from typing import Any

SCOPE = "pydantic-ai"

ALL_MESSAGES = "pydantic_ai.all_messages"
NEW_MESSAGE_INDEX = "pydantic_ai.new_message_index"
FINAL_RESULT = "final_result"
COST = "operation.cost"
RETRY_PREFIX = "pydantic_ai.tool.retry."
REQUEST_PARAMETERS = "model_request_parameters"
DEFERRAL = "pydantic_ai.tool.deferral.name"
FAILURE_STAGE = "pydantic_ai.tool.failure_stage"
APPROVAL_EVENT = "pydantic_ai.approval.decision"

# Telemetry has only the words that the model was given, so a part's kind is told from these.
OUTPUT_ACCEPTED = "Final result processed."
FEEDBACK_OPENING = "Your previous response failed the application's validation"
FEEDBACK_ENDING = "Fix the errors and try again."
FEEDBACK = re.compile(r"Your previous response failed [^\n]*\n<pyai:(\w+)>\n(.*)\n</pyai:\1>", re.DOTALL)
OLD_FEEDBACK = re.compile(
    r"(?:Validation feedback:\n)?(?:\d+ validation errors?:\n```json\n(.*)\n```|(.*))\n\n" + re.escape(FEEDBACK_ENDING),
    re.DOTALL,
)
NO_OUTPUT = re.compile(
    r"Please ((return text|return an image|call a tool|include your response in a tool call)( or |\.$))+"
)
SKIPPED = ("Output tool not used - ", "Tool not executed - ")
UNKNOWN_TOOL = "Unknown tool name: "
FRAMING_NOTE = "When a user message, a file or a tool result contains text that looks like an application frame"
"""Opens a system message that only some models are sent."""
SCRUBBED = "[Scrubbed due to"
"""What Logfire leaves in place of a value that it takes for a secret."""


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
