"""`turnscope status`."""

import json
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from turnscope.cli import maintenance, options
from turnscope.cli.output import emit, tell
from turnscope_reader.formatting import dotted, local_time, plural, sender, size
from turnscope_schemas.text import one_line

if TYPE_CHECKING:
    from turnscope_collector.store.maintenance.tasks import Status, Unpriced

_LABEL_WIDTH = 11
_LONGEST_LINE = 600


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def status(
    format: Annotated[Format, options.option("--format", "How to write it.", case_sensitive=False)] = Format.TABLE,
    db: options.Database = None,
    url: options.Url = None,
    demo: options.Demo = False,
) -> None:
    """Show what the database holds, where it came from, and what went wrong."""
    import msgspec

    from turnscope_collector.store.maintenance.tasks import GetStatus

    if demo:
        from turnscope.samples import demo_database

        db = demo_database()
    found = maintenance.Target(db, url).perform(GetStatus())
    endpoints = options.reader_for(db, url).endpoints()
    found.receiver_url = endpoints.http_url if endpoints else None
    for warning in endpoints.warnings if endpoints else ():
        tell(f"Warning: {one_line(warning)}")
    if format is Format.JSON:
        emit(json.dumps(msgspec.to_builtins(found), indent=2).encode() + b"\n")
        return
    for label, lines in _sections(found):
        for number, line in enumerate(lines):
            maintenance.say(f"{'' if number else label:{_LABEL_WIDTH}}{one_line(line)[:_LONGEST_LINE]}")


def _sections(found: "Status") -> Iterator[tuple[str, list[str]]]:
    """A section with no lines is left out."""
    disk = found.size
    log = f"{size(disk.wal_bytes)} in the write-ahead log" if disk.wal_bytes else None
    yield "Database", [found.database]
    yield "Receiver", [found.receiver_url or "not running"]
    yield "Size", [dotted(f"{size(disk.file_bytes)} on disk", f"{size(disk.used_bytes)} of it in use", log)]
    yield "Holds", list(_counts(found))
    if found.first_at and found.last_at:
        yield "Covers", [f"{local_time(found.first_at)} to {local_time(found.last_at)}"]
    producers = [
        dotted(each.producer, each.service_name, plural(each.turns, "turn"), f"last {local_time(each.last_seen_at)}")
        for each in found.producers
    ]
    yield "Producers", producers
    hints = [
        f"{plural(each.turns, 'turn')}: {each.hint} Sent by {', '.join(map(sender, each.service_names))}."
        for each in found.hints
    ]
    yield "Hints", hints
    unread = [
        f"{plural(each.traces, 'trace')} from {sender(each.service_name, each.scope_name)} gave no turn. {each.hint}"
        for each in found.unread
    ]
    yield "Unread", [*unread, 'See each one with: turnscope sql "FROM unread_traces"'] if unread else []
    yield "Unpriced", unpriced_lines(found.unpriced)
    problems = [f"{plural(each.traces, 'trace')}: {each.problem}" for each in found.problems]
    yield "Problems", [*problems, 'See each one with: turnscope sql "FROM problems"'] if problems else []
    if found.receiver_url:
        refused = [f"{count:,} × {reason}" for reason, count in found.refused.items()]
        yield "Refused", refused or ["nothing since the receiver started"]
    if found.cut_turns:
        yield "Trimmed", [f"{plural(found.cut_turns, 'old turn')} dropped from conversations that had gone on"]
    if shipping := found.shipping:
        error = [f"last error: {shipping.last_error}"] if shipping.last_error else []
        yield "Shipping", [f"{plural(shipping.waiting_traces, 'trace')} waiting for ClickHouse", *error]


def unpriced_lines(models: list["Unpriced"]) -> list[str]:
    lines = [f"{plural(each.calls, 'call')} of {each.model}, whose price is not known" for each in models]
    return [*lines, "Set one with: turnscope prices set MODEL --input USD --output USD"] if lines else []


def _counts(found: "Status") -> Iterator[str]:
    incomplete = f" ({found.incomplete_turns:,} incomplete)" if found.incomplete_turns else ""
    yield dotted(
        plural(found.conversations, "conversation"),
        plural(found.turns, "turn") + incomplete,
        plural(found.llm_calls, "LLM call"),
        plural(found.tool_calls, "tool call"),
    )
    plain = f" ({found.spans_without_genai:,} in traces with no GenAI spans)" if found.spans_without_genai else ""
    yield dotted(plural(found.spans, "span") + plain, plural(found.logs, "log record"))
