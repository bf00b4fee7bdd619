"""A span and its logs, as they arrived."""

from collections.abc import Sequence
from datetime import datetime

from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.terminal.canvas import Block, heading, label, row, wrapped
from turnscope_reader.transcript.spans import Json
from turnscope_reader.transcript.values import as_text
from turnscope_viewer.rendering import content

_LONGEST_INLINE = 60


def raw_blocks(span: Json | None, logs: Sequence[Json], inherited: Sequence[tuple[str, Json]]) -> list[Block]:
    if span is None:
        return [row(Text("This span has not arrived yet, or its sender makes none.", "warning")), *_logs(logs)]
    about = {
        "Kind": span["kind"],
        "Status": formatting.dotted(span["status"], span["status_message"]),
        "Started": _instant(span["started_at"]),
        "Took": formatting.duration(span["duration_ms"]),
        "Trace": span["trace_id"],
        "Span": span["span_id"],
        "Parent": span["parent_span_id"],
    }
    blocks = [row(label(span["name"], "heading")), content.fields(about), *_section("Attributes", span["attributes"])]
    for event in span["events"]:
        after = formatting.duration(max(0, event["time_ns"] - span["start_ns"]) / 1e6)
        blocks += [*heading(f"Event {event['name']}", f"after {after}"), *_attributes(event.get("attributes") or {})]
    blocks += _logs(logs)
    for name, attributes in inherited:
        blocks += _section(f"Inherited from {name}", attributes)
    for title, column in (("Resource", "resource"), ("Scope", "scope"), ("Other fields", "details")):
        blocks += _section(title, span[column])
    return blocks


def _logs(logs: Sequence[Json]) -> list[Block]:
    blocks = [] if logs else heading("Logs", "none")
    for log in logs:
        blocks += heading("Log", formatting.dotted(log["event_name"], log["severity_text"], _instant(log["logged_at"])))
        blocks += [*(block.indented("  ") for block in content.data(log["body"])), *_attributes(log["attributes"])]
    return blocks


def _section(title: str, attributes: Json) -> list[Block]:
    return [*heading(title), *_attributes(attributes)] if attributes else []


def _attributes(attributes: Json) -> list[Block]:
    blocks: list[Block] = []
    for name, value in attributes.items():
        text = "null" if value is None else as_text(value)
        if len(text) <= _LONGEST_INLINE and "\n" not in text:
            blocks.append(wrapped(Text.assemble(label(name, "json.key"), "  ", label(text))))
        else:
            blocks += [row(label(name, "json.key")), *(block.indented("  ") for block in content.data(value))]
    return [block.indented("  ") for block in blocks]


def _instant(moment: datetime | None) -> str | None:
    return f"{formatting.local_time(moment)}.{moment.microsecond // 1000:03}" if moment else None
