"""Every format that `import` reads. The first that claims a document reads it."""

from typing import Any

from turnscope_collector.decode.records import Batch
from turnscope_collector.importing.formats import chat, console, jaeger, otlp, session_rows
from turnscope_collector.importing.formats.pydantic_ai import spans as pydantic_ai
from turnscope_schemas.errors import InvalidInputError

FORMATS = (otlp.FORMAT, session_rows.FORMAT, jaeger.FORMAT, console.FORMAT, chat.FORMAT, pydantic_ai.FORMAT)

OTHER_KIND = f"expected {', or '.join(each.description for each in FORMATS)}; plain, gzip or zstd"


def read_document(document: Any) -> Batch:
    """An array that no format claims whole may hold documents."""
    is_claimed = any(each.claims(document) for each in FORMATS)
    return Batch.joined(map(_read, document if type(document) is list and not is_claimed else [document]))


def _read(document: Any) -> Batch:
    for each in FORMATS:
        if each.claims(document):
            return each.read(document)
    if document == {}:
        return Batch()
    raise InvalidInputError(OTHER_KIND)
