"""`turnscope export`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from turnscope.cli import options
from turnscope.cli.output import tell
from turnscope.cli.reading import NOTHING_FOUND, complete_id, exit_codes
from turnscope.cli.saving import cleaned, cleaned_otlp, save
from turnscope_reader.exports import Export, ExportFormat, format_of
from turnscope_schemas.reader import Reader


class _WithBareFork(TyperGroup):
    """Typer has no options whose value is optional."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        following = [*args[1:], "-"]
        filled = [
            "--fork=new" if word == "--fork" and after.startswith("-") else word
            for word, after in zip(args, following, strict=False)
        ]
        return super().parse_args(ctx, filled)


export = typer.Typer(cls=_WithBareFork, subcommand_metavar="", context_settings={"allow_interspersed_args": True})


@export.callback(invoke_without_command=True)
def _export(
    ids: Annotated[
        list[str] | None,
        typer.Argument(help="Conversations' ids, or unique ends of them.", metavar="ID", autocompletion=complete_id),
    ] = None,
    format: Annotated[
        ExportFormat | None,
        options.option(
            "--format", "What to write.", case_sensitive=False, show_default="by --output's suffix, else markdown"
        ),
    ] = None,
    filter: Annotated[
        str | None,
        options.option(
            "--filter", "Export the conversations that pass this; for a data set, the turns.", metavar="FILTER"
        ),
    ] = None,
    everything: Annotated[bool, options.option("--all", "Export every conversation.")] = False,
    until: Annotated[
        str | None, options.option("--until", "End with this turn: its number (-1 is the last) or id.", metavar="TURN")
    ] = None,
    turn: Annotated[str | None, options.option("--turn", "Only this turn's own messages.", metavar="TURN")] = None,
    call: Annotated[
        str | None,
        options.option(
            "--call", "One LLM call of the turn, as a Chat Completions request: its number or span id.", metavar="CALL"
        ),
    ] = None,
    fork: Annotated[
        str | None,
        options.option("--fork", "Make a pydantic-ai history start a new conversation, with this id.", metavar="[ID]"),
    ] = None,
    output: options.Output = None,
    redact: options.Redact = None,
    redact_secrets: options.RedactSecrets = False,
    no_content: options.NoContent = False,
    db: options.Database = None,
    url: options.Url = None,
    clickhouse: options.ClickHouse = None,
    demo: options.Demo = False,
) -> None:
    """Write a web page, a transcript, a data set, OTLP or a history."""
    privacy = options.privacy(redact, redact_secrets, no_content)
    if call is not None:
        if len(ids or ()) != 1 or filter or everything or until or fork or format not in (None, ExportFormat.OPENAI):
            raise typer.BadParameter("--call takes one id, with at most --turn and --output")
        reader = cleaned(options.reader_for(db, url, clickhouse, demo), privacy)
        _write_call(reader, "".join(ids or ()), turn, call, output)
        return
    format = format or _suggested_by(output)
    is_one = len(ids or ()) == 1
    if [bool(ids), filter is not None, everything].count(True) != 1:
        raise typer.BadParameter("give ids, --filter or --all, and only one of those")
    if until is not None and turn is not None:
        raise typer.BadParameter("give --until or --turn, not both")
    if (until, turn) != (None, None) and (format is ExportFormat.OTLP or not is_one):
        raise typer.BadParameter("--until and --turn take one conversation, in a format other than otlp")
    if fork is not None and format is not ExportFormat.PYDANTIC_AI:
        raise typer.BadParameter("--fork needs --format pydantic-ai")
    if no_content and (format.is_dataset or format in (ExportFormat.OPENAI, ExportFormat.PYDANTIC_AI)):
        raise typer.BadParameter(f"--no-content would leave nothing to write as {format}")
    if format is ExportFormat.PYDANTIC_AI and not is_one:
        raise typer.BadParameter("a Pydantic AI history holds one conversation; give one id")

    from turnscope_reader.exports.writing import export_many, export_one
    from turnscope_reader.ids import find

    reader = options.reader_for(db, url, clickhouse, demo)
    if format is not ExportFormat.OTLP:
        reader = cleaned(reader, privacy)
    with exit_codes():
        if format.is_dataset and (until, turn) == (None, None):
            save(_dataset(reader, ids or [], filter or "", format), output)
            return
        found = [find(reader, each).conversation_id for each in ids] if ids else _passing(reader, filter or "")
        if is_one:
            pieces = export_one(reader, found[0], format, until=until, turn=turn, fork=fork)
        else:
            pieces = export_many(reader, list(dict.fromkeys(found)), format)
        save(cleaned_otlp(pieces, privacy) if format is ExportFormat.OTLP and privacy.is_set else pieces, output)


def _write_call(reader: Reader, identifier: str, turn: str | None, call: str, output: Path | None) -> None:
    from turnscope_reader.exports.request import export_call
    from turnscope_reader.ids import find
    from turnscope_reader.transcript.lineage import Window

    with exit_codes():
        location = find(reader, identifier)
        save([export_call(reader, location.conversation_id, Window.at(location, turn) or Window(), call)], output)


def _suggested_by(output: Path | None) -> ExportFormat:
    format = format_of(output.name) if output else None
    if output and not format and output.suffix.lower() == ".jsonl":
        raise typer.BadParameter(f"{output.name} could be json, openai, otlp or cases; say which with --format")
    if output and not format and output.suffix:
        advice = " For a PDF, write .html and print it." if output.suffix.lower() == ".pdf" else ""
        tell(f"turnscope has no {output.suffix} format, so it is writing Markdown to {output.name}.{advice}")
    return format or ExportFormat.MARKDOWN


def _dataset(reader: Reader, ids: list[str], text: str, format: ExportFormat) -> Iterator[Export]:
    from turnscope_reader.chosen_turns import choose_turns, turns_at
    from turnscope_reader.exports.datasets.cases import export_cases
    from turnscope_reader.ids import find
    from turnscope_reader.queries.filters import Filter

    keys = turns_at(reader, [find(reader, each) for each in ids], Filter()) if ids else choose_turns(reader, text)
    return export_cases(reader, keys, format)


def _passing(reader: Reader, text: str) -> list[str]:
    from turnscope_reader.queries.filters import Filter, parse_filter
    from turnscope_reader.queries.listing import Order, list_conversations

    filter = parse_filter(text) if text else Filter(keeps_judges=True)
    ids: list[str] = list_conversations(reader, filter, Order(is_descending=False)).table[0].to_pylist()
    if not ids:
        tell("Nothing passes that filter." if text else "Nothing has been recorded here yet.")
        raise typer.Exit(NOTHING_FOUND)
    return ids
