"""How each entry looks in the transcript."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.formatting import dotted, plural
from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import Block, Canvas, Line, around_hit, label
from turnscope_reader.transcript import entries
from turnscope_reader.transcript.code import Code, Command, Edit, FileRead, Script
from turnscope_reader.transcript.entries import Entry
from turnscope_reader.transcript.load import title_of
from turnscope_reader.transcript.values import as_text, structure
from turnscope_schemas.attributes import CODING_ASSISTANTS
from turnscope_schemas.records import Turn
from turnscope_viewer.rendering import content, tool_code

_FOLDED_LINES = 14
_UNFOLDED_LINES = 400
_FOLDED_CODE_LINES = {Command: 4, Edit: 10, FileRead: 0, Script: 0}
_SPEAKERS = {"user": ("User", "user"), "retry": ("↻ Retry asked by the framework", "warning")}


@dataclass(frozen=True)
class EntryRenderer:
    """How one entry is drawn just now."""

    entry: Entry
    previous: Entry | None
    is_unfolded: bool = False
    pattern: re.Pattern[str] | None = None

    def block(self) -> Block:
        entry = self.entry
        height = 1 + min(content.guess_height(entry.text), _FOLDED_LINES) if isinstance(entry, entries.Said) else 1
        return Block(self._draw, 2 if isinstance(entry, entries.TurnStart) else height)

    def _draw(self, canvas: Canvas) -> list[Line]:
        levels = self.entry.depth - isinstance(self.entry, entries.SubAgent)
        margin = Text("  │ " * min(levels, canvas.width // 12), "faint")
        return canvas.indented(margin, self._structure)

    def _structure(self, canvas: Canvas) -> list[Line]:
        match entry := self.entry:
            case entries.TurnStart():
                return [*([[]] if self.previous else []), _turn_rule(canvas, entry)]
            case entries.ModelCall():
                return [_model_call(canvas, entry), *self._text(canvas, content.plain(entry.text, "error"), 3)]
            case entries.Said():
                return self._said(canvas, entry)
            case entries.Media():
                shown = Text.assemble("  ", ("▣ ", "tool"), label(glyphs.media(entry.part)))
                return [*([] if entry.role == "tool" else self._speaker(canvas, entry.role)), canvas.line(shown)]
            case entries.ToolUse():
                return canvas.indented("  ", lambda inner: self._tool(inner, entry))
            case entries.Retrieved():
                return canvas.indented("  ", lambda inner: self._retrieval(inner, entry))
            case entries.SubAgent():
                return [self._sub_agent(canvas, entry)]
            case entries.Thinking():
                return canvas.indented("  ", lambda inner: self._foldable(inner, "thinking", "muted"))
            case entries.AddedContext():
                return canvas.indented("  ", lambda inner: self._foldable(inner, "context", "muted"))
            case entries.Instructions():
                change = "missing" if not entry.content else "changed" if entry.previous else ""
                return self._foldable(canvas, f"system instructions {change}".strip(), "warning" if change else "muted")
        return self._notice(canvas)

    def _notice(self, canvas: Canvas) -> list[Line]:
        match entry := self.entry:
            case entries.Running():
                given = label(f"({entry.content})" if entry.content else "", "muted")
                text = Text.assemble("  ", (f"{entry.glyph} ", entry.style), label(entry.title, "tool"), given)
                return [canvas.line(text, Text(entry.step.state, entry.style))]
            case entries.ScoreNote():
                text = Text.assemble(label(f"{entry.glyph} {entry.title}", entry.style), "  ", label(entry.remark))
                hint = Text("enter opens the judge", "muted") if entry.score.judge_turn_id else None
                return [canvas.line(text, hint), *self._text(canvas, content.plain(entry.content or "", "muted"), 3)]
            case entries.Annotation():
                heading = f"{entry.glyph} {entry.title[:1].lower()}{entry.title[1:]}"
                text = label(": ".join(filter(None, [heading, entry.remark])), entry.style)
                if isinstance(entry, entries.HistoryChange):
                    return [canvas.line(text, Text("c shows what", "muted"), "┄")]
                style, lines = ("", _FOLDED_LINES) if isinstance(entry, entries.FindingNote) else ("muted", 3)
                return [canvas.line(text), *self._text(canvas, content.plain(entry.content or "", style), lines)]
            case entries.Fork():
                verb = "forked from" if entry.direction == "from" else "forked into"
                text = Text.assemble((f"{glyphs.FORK} {verb} ", "fork"), label(title_of(entry.other)))
                return [[], canvas.line(text, Text("enter jumps", "muted"), "┄")]
            case entries.Hint():
                return canvas.lines(Text.assemble(("! ", "warning"), label(entry.text, "warning")))
        return [
            canvas.line(Text("✗ The turn failed", "failure")),
            *self._text(canvas, content.plain(entry.text, "error"), 3),
        ]

    def _said(self, canvas: Canvas, said: entries.Said) -> list[Line]:
        text = said.text
        if not text:
            body = [Block(lambda inner: [inner.line(content.NOT_RECORDED if said.content is None else Text())])]
        elif said.role == "assistant" and not said.is_cut:
            body = content.prose(text)
        else:
            body = content.data(text) if said.role == "user" else content.plain(text, "muted")
        cut = [canvas.line(Text("  ✂ the sender cut this short", "warning"))] if said.is_cut else []
        return [
            *self._speaker(canvas, said.role),
            *self._text(canvas, body, _FOLDED_LINES),
            *self._omission(canvas),
            *cut,
        ]

    def _speaker(self, canvas: Canvas, role: str) -> list[Line]:
        entry, previous = self.entry, self.previous
        if role == "assistant":
            if entry.llm_call:
                return []
            name = entry.agent_name if isinstance(entry, entries.Said) else None
            return [canvas.line(Text.assemble(("● ", "model"), label(name or "assistant", "agent")))]
        if isinstance(previous, entries.Said | entries.Media) and (previous.role, previous.depth) == (
            role,
            entry.depth,
        ):
            return []
        name, style = ("Prompt", "user") if role == "user" and entry.depth else _SPEAKERS.get(role, (role, "heading"))
        return [canvas.line(label(name, style))]

    def _foldable(self, canvas: Canvas, name: str, style: str) -> list[Line]:
        text = self.entry.text
        if not text:
            return [canvas.line(Text(f"· {name}", style))]
        if self.is_unfolded:
            return [
                canvas.line(Text(f"▾ {name}", style)),
                *self._text(canvas, content.plain(text, "thought"), 0),
                *self._omission(canvas),
            ]
        return [canvas.line(Text.assemble((f"▸ {name}  ", style), label(around_hit(text, self.pattern), "thought")))]

    def _tool(self, canvas: Canvas, use: entries.ToolUse) -> list[Line]:
        glyph, word = glyphs.tool_state(use)
        took = formatting.duration(use.call.duration_ms) if use.call else ""
        right = Text.assemble((word, glyph.style), " " if word and took else "", (took, "muted"))
        head = Text.assemble(glyph, " ", label(use.name or "tool", "tool"))
        if use.code:
            headline = Text.assemble(glyph, " ", tool_code.headline(use.name, use.code))
            return [canvas.line(headline, right), *self._code(canvas, use, use.code)]
        if self.is_unfolded:
            lines = [canvas.line(head, right)]
            lines += self._text(canvas, content.data(use.arguments), 0)
            lines += self._text(canvas, content.data(use.result), 0, margin=Text("→ ", "muted"))
            return lines + self._text(canvas, content.plain(use.error or "", "error"), 0) + self._omission(canvas)
        outcome = (use.result_text or use.error) if use.outcome == "retry" else (use.error or use.result_text)
        is_trouble = use.error or use.outcome in ("retry", "denied")
        arguments, style = label(_signature(use)), str(glyph.style) if is_trouble else "muted"
        shown = label(around_hit(outcome or "", self.pattern, canvas.width // 4), style)
        room = canvas.width - head.cell_len - right.cell_len - len("() →  ")
        # An error that does not fit beside the call gets a line of its own.
        needs_second_line = is_trouble and arguments.cell_len + shown.cell_len > room
        if outcome and not needs_second_line:
            arguments.truncate(max(12, room // 2, room - shown.cell_len), overflow="ellipsis")
        head += Text.assemble(("(", "muted"), arguments, (")", "muted"))
        tail = Text.assemble((" → ", "muted"), shown) if outcome else Text()
        if needs_second_line:
            return [canvas.line(head, right), canvas.line(Text(" ") + tail)]
        return [canvas.line(head + tail, right)]

    def _retrieval(self, canvas: Canvas, entry: entries.Retrieved) -> list[Line]:
        step = entry.step
        head = Text.assemble(glyphs.status(step.status), (f" {step.kind}  ", "tool"))
        took = Text(formatting.duration(step.duration_ms), "muted")
        outcome = label(step.error, "error") if step.error else label(entry.summary, "muted")
        if self.is_unfolded:
            blocks = [*content.plain(step.query or ""), *content.documents(entry.documents)]
            return [canvas.line(head + outcome, took), *self._text(canvas, blocks, 0), *self._omission(canvas)]
        has_hit = self.pattern and self.pattern.search(entry.text)
        query = label(around_hit(entry.text if has_hit else step.query or "", self.pattern))
        room = canvas.width - head.cell_len - took.cell_len - len(" →  ")
        query.truncate(max(room // 2, room - outcome.cell_len), overflow="ellipsis")
        return [canvas.line(Text.assemble(head, query, (" → " if query and outcome else "", "muted"), outcome), took)]

    def _code(self, canvas: Canvas, use: entries.ToolUse, code: Code) -> list[Line]:
        is_explained = use.outcome == "denied" or (isinstance(code, Command) and code.exit_code)
        error = [] if is_explained else self._text(canvas, content.plain(use.error or "", "error"), 3)
        if not ((folded := _FOLDED_CODE_LINES[type(code)]) or self.is_unfolded):
            return error
        is_long = isinstance(code, Command) and ("\n" in code.command or len(code.command) > canvas.width - 20)
        body = tool_code.body(code, with_command=self.is_unfolded and is_long)
        return self._text(canvas, body, folded) + error + self._omission(canvas)

    def _sub_agent(self, canvas: Canvas, entry: entries.SubAgent) -> Line:
        summary = dotted(
            "sub-agent",
            plural(entry.llm_call_count + entry.tool_call_count, "call"),
            None if entry.tokens is None else f"{formatting.count(entry.tokens)} tokens",
        )
        left = Text.assemble(
            ("  ▾ " if self.is_unfolded else "  ▸ ", "muted"),
            label(entry.run.agent_name or "agent", "agent"),
            (f"  {summary}", "muted"),
        )
        if entry.error or entry.error_count:
            left += Text.assemble(("  ✗ ", "error"), label(entry.error or plural(entry.error_count, "error"), "error"))
        return canvas.line(left, Text(formatting.duration(entry.run.duration_ms), "muted"))

    def _text(self, canvas: Canvas, blocks: Iterable[Block], folded: int, margin: Text | None = None) -> list[Line]:
        """At most `folded` lines, unless the entry is unfolded, and then a hint on how to see the rest."""
        most = _UNFOLDED_LINES if self.is_unfolded else folded
        lines: list[Line] = []
        is_whole = True
        for block in blocks:
            lines += canvas.indented("  ", block.draw)
            if len(lines) > most + 1:
                lines, is_whole = lines[:most], False
                break
        if margin and lines:
            lines[0] = [*canvas.segments(margin), *lines[0][1:]]
        if is_whole or self.entry.omitted_bytes:
            return lines
        hint = "enter shows all" if self.is_unfolded else "l unfolds, enter shows all"
        return [*lines, canvas.line(Text(f"  … {len(self.entry.text):,} characters: {hint}", "muted"))]

    def _omission(self, canvas: Canvas) -> list[Line]:
        """The last line of an entry that holds only the start of a large value."""
        if not (omitted := self.entry.omitted_bytes):
            return []
        size = formatting.size(len(self.entry.text.encode(errors="replace")) + omitted)
        return [canvas.line(Text(f"  … {size}: enter shows all", "muted"))]


def _turn_rule(canvas: Canvas, start: entries.TurnStart) -> Line:
    turn = start.turn
    summary = dotted(
        "a judge" if turn.purpose == "evaluation" else None,
        "inherited" if start.is_inherited else None,
        "in the background" if turn.purpose == "background" else None,
        _unfinished(turn) if turn.status == "incomplete" and not start.running else None,
        formatting.usage(turn.input_tokens, turn.output_tokens),
        formatting.cost(turn.cost_usd, turn.unpriced_call_count),
        formatting.labels(turn.user_id, turn.environment, turn.version),
    )
    glyph = glyphs.status(turn.status, turn.error_count, start.has_failed_check)
    left = Text.assemble((f"Turn {turn.turn_index} ", "heading"), glyph, (f" {summary}".rstrip(), "muted"))
    took = (
        Text(start.running.state, "warning") if start.running else Text(formatting.duration(turn.duration_ms), "muted")
    )
    return canvas.line(left, took, "─")


def _unfinished(turn: Turn) -> str:
    """A coding assistant's turn has no span to wait for, and may have been interrupted."""
    return "not finished" if turn.producer in CODING_ASSISTANTS else "waiting for its agent span"


def _model_call(canvas: Canvas, entry: entries.ModelCall) -> Line:
    call = entry.call
    left = Text.assemble(
        ("✗ ", "error") if call.error else ("● ", "model"),
        label(call.agent_name or "assistant", "agent"),
        "  ",
        label(dotted(call.model, formatting.usage(call.input_tokens, call.output_tokens)), "muted"),
    )
    if call.purpose:
        left.append(f" · {call.purpose}", "muted")
    if call.finish_reason in ("length", "max_tokens", "content_filter"):
        left.append(f" · stopped by {call.finish_reason}", "warning")
    return canvas.line(left, Text(formatting.duration(call.duration_ms), "muted"))


def _signature(use: entries.ToolUse) -> str:
    arguments = structure(use.arguments)
    if not isinstance(arguments, dict):
        return use.arguments_text
    values = (f'"{value[:200]}"' if isinstance(value, str) else as_text([value])[1:-1] for value in arguments.values())
    return ", ".join(f"{name}={value[:200]}" for name, value in zip(arguments, values, strict=True))
