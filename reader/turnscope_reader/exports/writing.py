"""Writes any number of conversations in one format, a piece at a time."""

from collections.abc import Iterator, Sequence

from turnscope_reader.exports import Export, ExportFormat
from turnscope_reader.exports.datasets.cases import export_cases
from turnscope_reader.exports.dialogue import NoContentError
from turnscope_reader.exports.document import as_document
from turnscope_reader.exports.markdown import as_markdown
from turnscope_reader.exports.openai import as_chat, first_call
from turnscope_reader.exports.otlp import otlp_lines
from turnscope_reader.exports.pydantic_ai.history import export_history
from turnscope_reader.transcript.context import fetch_contexts
from turnscope_reader.transcript.lineage import Window, load_lineages
from turnscope_reader.transcript.load import Transcript, load_transcript, load_transcripts
from turnscope_reader.transcript.rows import ConversationRows, load_in_batches, load_rows
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import safe_json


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
    window = Window(last, before=None if turn is None else 0)
    if format is ExportFormat.PYDANTIC_AI:
        yield export_history(reader, conversation_id, last, only_new=turn is not None, fork=fork)
    elif format.is_dataset:
        [lineage] = load_lineages(reader, [conversation_id], are_whole=False)
        yield from export_cases(reader, list(lineage.numbered(lineage.places(window))), format)
    elif format is ExportFormat.OTLP:
        yield from map(Export, otlp_lines(reader, [conversation_id]))
    elif format is ExportFormat.OPENAI:
        yield from _chats(reader, [load_rows(reader, conversation_id, window)], is_alone=True)
    else:
        yield written(load_transcript(reader, conversation_id, window), format)


def export_many(reader: Reader, conversation_ids: Sequence[str], format: ExportFormat) -> Iterator[Export]:
    """JSON becomes JSON Lines. A conversation that the format cannot hold is left out, with a note."""
    assert format is not ExportFormat.PYDANTIC_AI, "a history holds one conversation"
    assert not format.is_dataset, "a data set is made of turns"
    if format is ExportFormat.OTLP:
        yield from map(Export, otlp_lines(reader, conversation_ids))
    elif format is ExportFormat.OPENAI:
        for lineages, turns in load_in_batches(reader, conversation_ids):
            batch = [
                ConversationRows(each.conversation, [turns[key] for key in each.turns if key in turns])
                for each in lineages
            ]
            yield from _chats(reader, batch, is_alone=False)
    elif format is ExportFormat.HTML:
        yield _page(list(load_transcripts(reader, conversation_ids)))
    else:
        yield from (written(each, format, is_alone=False) for each in load_transcripts(reader, conversation_ids))


def written(transcript: Transcript, format: ExportFormat, *, is_alone: bool = True) -> Export:
    """Markdown, HTML or JSON, which need nothing more from the database."""
    if format is ExportFormat.HTML:
        return _page([transcript])
    if format is ExportFormat.MARKDOWN:
        return Export((as_markdown(transcript) + ("" if is_alone else "\n")).encode())
    return Export(f"{safe_json(as_document(transcript), 2 if is_alone else None)}\n".encode())


def _page(transcripts: Sequence[Transcript]) -> Export:
    # The other formats need not wait for Jinja and Pygments to load.
    from turnscope_reader.exports.html.conversations import conversations_page

    return conversations_page(transcripts)


def _chats(reader: Reader, batch: list[ConversationRows], is_alone: bool) -> Iterator[Export]:
    contexts = fetch_contexts(reader, list(filter(None, map(first_call, batch))))
    for rows in batch:
        notes: list[str] = []
        try:
            line = f"{safe_json(as_chat(rows, contexts, notes))}\n"
        except NoContentError as error:
            if is_alone:
                raise
            line, notes = "", [f"Left out: {error}"]
        where = "" if is_alone else f"{rows.conversation.conversation_id}: "
        yield Export(line.encode(), tuple(where + note for note in dict.fromkeys(notes)))
