"""Writes any number of conversations in one format, a piece at a time."""

from collections.abc import Iterator, Sequence

from turnscope_reader.exports import Export, ExportFormat
from turnscope_reader.exports.dialogue import NoContentError
from turnscope_reader.exports.document import as_document
from turnscope_reader.exports.loading import Recorded, load_one, load_recorded, place_of
from turnscope_reader.exports.markdown import as_markdown
from turnscope_reader.exports.openai import as_chat, first_call
from turnscope_reader.exports.otlp import otlp_lines
from turnscope_reader.exports.pydantic_ai.history import export_history
from turnscope_reader.tabular import safe_json
from turnscope_reader.transcript.context import fetch_contexts
from turnscope_schemas.reader import Reader


def export_one(
    reader: Reader,
    conversation_id: str,
    format: ExportFormat,
    *,
    until: str | None = None,
    turn: str | None = None,
    fork: str | None = None,
) -> Iterator[Export]:
    """It ends with the turn `until`, or has only `turn`; OTLP is always whole. Only a history takes `fork`."""
    last = next((each for each in (turn, until) if each is not None), -1)
    if format is ExportFormat.PYDANTIC_AI:
        yield export_history(reader, conversation_id, last, only_new=turn is not None, fork=fork)
    elif format is ExportFormat.OTLP:
        yield from map(Export, otlp_lines(reader, [conversation_id]))
    else:
        recorded = load_one(reader, conversation_id)
        end = place_of(recorded, last)
        chosen = recorded._replace(turns=recorded.turns[0 if turn is None else end : end + 1])
        yield from _written(reader, [chosen], format, is_alone=True)


def export_many(reader: Reader, conversation_ids: Sequence[str], format: ExportFormat) -> Iterator[Export]:
    """JSON becomes JSON Lines. A conversation that the format cannot hold is left out, with a note."""
    assert format is not ExportFormat.PYDANTIC_AI, "a history holds one conversation"
    if format is ExportFormat.OTLP:
        yield from map(Export, otlp_lines(reader, conversation_ids))
    else:
        for batch in load_recorded(reader, conversation_ids):
            yield from _written(reader, batch, format, is_alone=False)


def written(recorded: Recorded, format: ExportFormat, *, is_alone: bool = True) -> Export:
    """Markdown or JSON, which need nothing more from the database."""
    if format is ExportFormat.MARKDOWN:
        return Export((as_markdown(recorded) + ("" if is_alone else "\n")).encode())
    return Export(f"{safe_json(as_document(recorded), 2 if is_alone else None)}\n".encode())


def _written(reader: Reader, batch: list[Recorded], format: ExportFormat, is_alone: bool) -> Iterator[Export]:
    if format is not ExportFormat.OPENAI:
        yield from (written(recorded, format, is_alone=is_alone) for recorded in batch)
        return
    contexts = fetch_contexts(reader, list(filter(None, map(first_call, batch))))
    for recorded in batch:
        notes: list[str] = []
        try:
            line = f"{safe_json(as_chat(recorded, contexts, notes))}\n"
        except NoContentError as error:
            if is_alone:
                raise
            line, notes = "", [f"Left out: {error}"]
        where = "" if is_alone else f"{recorded.conversation.conversation_id}: "
        yield Export(line.encode(), tuple(where + note for note in dict.fromkeys(notes)))
