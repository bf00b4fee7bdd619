"""Exactly what an LLM call was given, marked with how that differs from the call before."""

from collections import Counter

from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.formatting import dotted, plural
from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import Block, heading, label, row, wrapped
from turnscope_reader.transcript.context import Change, Context, tools_of
from turnscope_reader.transcript.values import as_text
from turnscope_schemas.parts import MediaPart, Part, ReasoningPart, TextPart, ToolCallPart, ToolResultPart
from turnscope_schemas.records import ContextMessage
from turnscope_viewer.rendering import content, differences

_SIGNS = {
    "kept": (" ", "muted"),
    "added": ("+", "success"),
    "dropped": ("−", "error"),
    "rewritten": ("~", "warning"),
    "summarised": ("−", "error"),
    "summary": ("≈", "warning"),
}
_KEPT_NEIGHBOURS = 2


def context_blocks(context: Context, *, is_whole: bool) -> list[Block]:
    """Unless `is_whole`, long runs of unchanged messages and the tools' definitions are left out."""
    call = context.call
    size = dotted(
        plural(len(context.messages), "message"),
        plural(len(tools_of(call)), "tool"),
        None if call.input_tokens is None else f"{call.input_tokens:,} tokens",
        call.model,
    )
    blocks = [row(Text.assemble(("Given  ", "heading"), size)), wrapped(_differences(context))]
    blocks += [*_instructions(context, is_whole), *_tools(context, is_whole), *heading("Messages")]
    if not context.changes:
        return [*blocks, row(content.NOT_RECORDED)]
    changed = {index for index, change in enumerate(context.changes) if change.fate != "kept"}
    near = {index + step for index in changed for step in range(-_KEPT_NEIGHBOURS, _KEPT_NEIGHBOURS + 1)}
    is_whole = is_whole or not changed or len(context.changes) - len(near) < 6
    skipped = 0
    for index, change in enumerate(context.changes):
        if is_whole or index in near:
            blocks += [*_skipped(skipped), *change_blocks(change)]
            skipped = 0
        else:
            skipped += 1
    return blocks + _skipped(skipped)


def one_line_summary(message: ContextMessage) -> str:
    calls = [
        f"{part.name}({as_text(part.arguments)[:200]})" for part in message.parts if isinstance(part, ToolCallPart)
    ]
    media = [glyphs.media(part) for part in message.parts if isinstance(part, MediaPart)]
    return " ".join([(message.text or "")[:400], *calls, *media]).strip()


def _differences(context: Context) -> Text:
    if context.previous is None:
        return Text("There is no earlier call to compare it with.", "muted")
    fates, tools = Counter(change.fate for change in context.changes), context.tools
    notes = [Text(f"{n} {fate}", _SIGNS[fate][1]) for fate, n in fates.items() if fate != "summary"]
    if context.is_continued:
        notes.append(Text("the provider holds the earlier history", "muted"))
    if context.instructions != "same":
        notes.append(Text(f"system instructions {context.instructions}", "warning"))
    if any(tools):
        notes.append(Text("tools changed", "warning"))
    before, now = context.previous.input_tokens, context.call.input_tokens
    if before is not None and now is not None:
        notes.append(Text(f"{now - before:+,} tokens", "muted"))
    return Text.assemble(("Since the call before  ", "heading"), Text(" · ", "muted").join(notes))


def _instructions(context: Context, is_whole: bool) -> list[Block]:
    now, state = context.call.system_instructions or "", context.instructions
    if state in ("changed", "missing") and context.previous:
        body = differences.between(context.previous.system_instructions or "", now)
    elif not now:
        return heading("System instructions", "none")
    elif state == "same" and context.previous and not is_whole and content.guess_height(now) > 4:
        body = [row(label(now), Text(f"{formatting.count(len(now))} characters: a shows all", "absent"))]
    else:
        body = content.plain(now)
    note = "" if context.previous is None else "unchanged" if state == "same" else state
    return [*heading("System instructions", note), *(block.indented("  ") for block in body)]


def _tools(context: Context, is_whole: bool) -> list[Block]:
    tools, changes = tools_of(context.call), context.tools
    before = tools_of(context.previous) if context.previous else {}
    if not (tools or before):
        return heading("Tools", "none")
    blocks = heading("Tools", "" if context.previous is None else "changed" if any(changes) else "unchanged")
    unchanged = [name for name in tools if name not in (*changes.added, *changes.changed)]
    if unchanged and not is_whole:
        blocks += [block.indented("  ") for block in content.plain(", ".join(unchanged), "tool")]
    for name in (*(unchanged if is_whole else ()), *changes.added, *changes.changed, *changes.removed):
        fate = "kept" if name in unchanged else "dropped" if name not in tools else "rewritten"
        sign, style = _SIGNS["added" if name in changes.added else fate]
        blocks.append(row(Text.assemble((f"{sign} ", style), label(name, "tool"))))
        if name in changes.changed:
            body = differences.between(as_text(before[name]), as_text(tools[name]))
        else:
            body = content.json(tools[name]) if is_whole and name in tools else []
        blocks += [block.indented("    ") for block in body]
    return blocks


def change_blocks(change: Change) -> list[Block]:
    fate, message, before = change
    sign, style = _SIGNS[fate]
    number = "" if fate in ("dropped", "summarised") else str(message.position)
    title = Text.assemble(
        (f"{sign} {number:>3} ", style),
        label(message.role, {"user": "user", "assistant": "agent", "tool": "tool"}.get(message.role, "heading")),
        (f"  {fate}" if fate != "kept" else "", style),
    )
    if before and before.text != message.text:
        body = differences.between(before.text or "", message.text or "")
    else:
        body = [block for part in message.parts for block in _part(part)]
    return [row(title), *(block.indented(Text(f"{sign}       ", style)) for block in body)]


def _part(part: Part) -> list[Block]:
    match part:
        case TextPart():
            return [row(content.NOT_RECORDED)] if part.content is None else content.plain(part.content)
        case ReasoningPart():
            return content.plain(f"thinking: {part.content or ''}", "thought")
        case ToolCallPart():
            return content.plain(f"{part.name}({as_text(part.arguments)})", "tool")
        case ToolResultPart():
            return content.plain(f"{part.name or ''} → {as_text(part.response)}".lstrip())
        case MediaPart():
            return [row(label(f"▣ {glyphs.media(part)}"))]
    return content.plain(part.model_dump_json(), "muted")


def _skipped(count: int) -> list[Block]:
    return [row(Text(f"    ⋮ {plural(count, 'unchanged message')}: a shows all", "absent"))] if count else []
