"""Every status has a glyph as well as a colour."""

from collections.abc import Sequence

from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.queries.listing import StepSummary
from turnscope_reader.transcript.code import Command
from turnscope_reader.transcript.entries import FindingNote, ToolUse
from turnscope_reader.transcript.marks import mark_glyph
from turnscope_reader.transcript.previews import omitted_bytes_of
from turnscope_schemas.parts import MediaPart

FORK = "↳"
FINDING = FindingNote.glyph

DIFF_STYLES = {"+": "success", "-": "error", " ": "muted", "@": "faint"}


def status(state: str, error_count: int = 0, has_failed_check: bool = False) -> Text:
    if state == "error" or has_failed_check:
        return Text("✗", "error")
    if state == "incomplete":
        return Text("◌", "warning")
    return Text("!", "warning") if error_count else Text("✓", "success")


def findings(count: int) -> Text:
    """It goes before a title."""
    return Text(f"{FINDING}{count:,} " if count else "", "warning")


def steps(calls: Sequence[StepSummary], width: int) -> Text:
    shown = calls if len(calls) <= width else calls[1 - width :]
    return Text.assemble(
        ("…" if shown is not calls else "", "muted"),
        *[("✗", "error") if step.has_failed else ("◆", "tool") if step.is_tool else ("●", "model") for step in shown],
    )


def tool_state(use: ToolUse) -> tuple[Text, str]:
    """A glyph, and a word for whatever is out of the ordinary."""
    match use.outcome:
        case "retry":
            return Text("↻", "warning"), "retry"
        case "deferred":
            return Text("◌", "warning"), "deferred"
        case "denied":
            return Text("⊘", "error"), "denied"
    if isinstance(use.code, Command) and use.code.exit_code:
        return Text("✗", "error"), f"exit {use.code.exit_code}"
    if use.error:
        return Text("✗", "error"), use.outcome or ""
    if use.call or use.is_answered:
        return Text("✓", "success"), use.outcome or ""
    if use.running:
        return Text("◌", "warning"), use.running.state
    return Text("◌", "muted"), "result in a later turn" if use.continues_later else "no result"


def media(part: MediaPart) -> str:
    """Its type, and its size or where it is."""
    where, encoded = part.uri or part.file_id, (part.content or "").rstrip("=")
    if where and where.startswith("data:"):
        encoded, where = where.partition(",")[2], None
    length = len(encoded) + (0 if where else omitted_bytes_of(part))
    size = formatting.size(length * 3 // 4) if length else None
    return formatting.dotted(part.mime_type or part.modality or "file", size or (where or "not recorded")[:200])


def mark(label: str | None) -> Text:
    glyph, style = mark_glyph(label)
    return Text(glyph, style)
