"""Some rows of a session file, as `importing.sessions` hands them over. Each becomes a log record."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from turnscope_collector.decode.records import Attributes, Batch, Log, Origin
from turnscope_collector.dialects.assistants import rows
from turnscope_collector.dialects.assistants.registry import ASSISTANTS
from turnscope_collector.importing.formats.format import Format
from turnscope_schemas.attributes import SERVICE_NAME, SESSION_ID
from turnscope_schemas.errors import InvalidInputError

OPENING = b'{"sessionRowsOf"'


class SessionRows(Struct, rename={"assistant": "sessionRowsOf"}):
    assistant: str
    attributes: dict[str, str]
    rows: list[tuple[Annotated[int, Meta(ge=0, lt=2**31)], Annotated[int, Meta(ge=0, le=2**63 - 1)], Any]]
    """Each with its line's number and its time."""


def _read(document: Any) -> Batch:
    try:
        entry = msgspec.convert(document, SessionRows)
        assistant = ASSISTANTS[entry.assistant]
    except (msgspec.ValidationError, KeyError) as error:
        raise InvalidInputError(f"these are not rows of a session file: {error}") from None
    attributes: Attributes = entry.attributes
    turn_id = attributes.get(rows.TURN_ID)
    trace_id = assistant.trace_id(attributes.get(SESSION_ID, ""), turn_id) if turn_id else ""
    origin = Origin.of({SERVICE_NAME: assistant.name}, {"name": rows.SCOPE})
    return Batch(
        logs=[
            Log(trace_id, None, at_ns, 0, line, "", 0, "", row, attributes, {}, origin)
            for line, at_ns, row in entry.rows
        ]
    )


FORMAT = Format(
    description="a session file of Claude Code, Codex or Gemini CLI",
    claims=lambda document: type(document) is dict and "sessionRowsOf" in document,
    read=_read,
)
