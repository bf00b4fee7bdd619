"""Two turns, side by side."""

from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import TypeVar

from rich.segment import Segment
from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.differences import LONGEST_COMPARED
from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import BLANK, Block, Canvas, Line, heading, label, row, wrapped
from turnscope_reader.transcript.comparison import Side
from turnscope_reader.transcript.context import fingerprint
from turnscope_reader.transcript.entries import ToolUse
from turnscope_schemas.records import ContextMessage, Turn
from turnscope_viewer.rendering import content, differences
from turnscope_viewer.rendering.context import one_line_summary

Item = TypeVar("Item")

_NONE = row(Text("none", "absent"))
_LONGEST_SHARED_RUN = 4
_FIGURES: dict[str, tuple[Callable[[Turn], float | None], Callable[[float | None], str]]] = {
    "Time": (lambda turn: turn.duration_ms, formatting.duration),
    "Tokens in": (lambda turn: turn.input_tokens, formatting.count),
    "Tokens out": (lambda turn: turn.output_tokens, formatting.count),
    "Cost": (lambda turn: turn.cost_usd, formatting.cost),
    "LLM calls": (lambda turn: turn.llm_call_count, formatting.count),
}


def comparison_blocks(left: Side, right: Side) -> list[Block]:
    blocks = [
        pair(_title(left), _title(right)),
        pair(figures(left.turn, None), figures(right.turn, left.turn)),
        *texts("Prompt", left.turn.user_text, right.turn.user_text),
        *steps(left, right),
        *texts("Answer", left.turn.assistant_text, right.turn.assistant_text),
    ]
    return blocks + texts("Error", left.turn.error, right.turn.error) if left.turn.error or right.turn.error else blocks


def steps(left: Side, right: Side) -> list[Block]:
    """What lies between the prompt and the answer."""
    instructions = [side.first_call.system_instructions if side.first_call else None for side in (left, right)]
    return [
        *texts("System instructions", *instructions),
        *_aligned("Context", left.context, right.context, fingerprint, _message),
        *_aligned("Tool calls", left.tools, right.tools, lambda use: use.text, _tool),
    ]


def pair(left: Block, right: Block, is_different: bool = False) -> Block:
    def draw(canvas: Canvas) -> list[Line]:
        half = canvas._replace(width=max(1, (canvas.width - 3) // 2))
        divider = canvas.segments(Text(" ≠ ", "warning") if is_different else Text(" │ ", "faint"))
        return [
            [*Segment.adjust_line_length(first or [], half.width), *divider, *(second or [])]
            for first, second in zip_longest(left.draw(half), right.draw(half))
        ]

    return Block(draw, max(left.height, right.height))


def _title(side: Side) -> Block:
    turn = side.turn
    status = glyphs.status(turn.status, turn.error_count)
    title = Text.assemble(status, (f" Turn {turn.turn_index} of ", "heading"), label(side.title, "heading"))
    # Two runs of one prompt have the same title.
    about = label(formatting.dotted(formatting.local_time(turn.started_at), formatting.short_id(turn.turn_id)), "muted")
    return Block(lambda canvas: [canvas.line(title), canvas.line(about)], 2)


def figures(turn: Turn, baseline: Turn | None) -> Block:
    shown = {"Agent": turn.agent_name or formatting.UNKNOWN, "Model": turn.model or formatting.UNKNOWN}
    for name, (read, as_text) in _FIGURES.items():
        figure, before = read(turn), read(baseline) if baseline else None
        change = f"  ({figure / before - 1:+.0%})" if figure is not None and before and figure != before else ""
        shown[name] = as_text(figure) + change
    if turn.unpriced_call_count or (baseline and baseline.unpriced_call_count):
        # A lower bound cannot say how much the cost changed.
        shown["Cost"] = formatting.cost(turn.cost_usd, turn.unpriced_call_count)
    return content.fields(shown)


def texts(title: str, left: str | None, right: str | None) -> list[Block]:
    if not (left or right):
        return heading(title, "none")
    if left and right and max(len(left), len(right)) <= LONGEST_COMPARED:
        first, second = differences.apart(left, right)
        pairs = [pair(wrapped(first), wrapped(second))]
    else:
        sides = [content.plain(text or "") or [_NONE] for text in (left, right)]
        pairs = [pair(one, other) for one, other in zip_longest(*sides, fillvalue=BLANK)]
    return [*heading(title, "same" if left == right else "differs"), *pairs]


def _aligned(
    title: str,
    left: Sequence[Item],
    right: Sequence[Item],
    key: Callable[[Item], Hashable],
    draw: Callable[[Item], Block],
) -> list[Block]:
    if not (left or right):
        return heading(title, "none")
    opcodes = SequenceMatcher(None, list(map(key, left)), list(map(key, right)), autojunk=False).get_opcodes()
    blocks = heading(title, "same" if [opcode[0] for opcode in opcodes] == ["equal"] else "differs")
    for operation, left_start, left_end, start, end in opcodes:
        if operation == "equal" and end - start > _LONGEST_SHARED_RUN:
            shared = row(Text(f"⋮ {end - start - 2:,} the same", "absent"))
            blocks.append(pair(shared, shared))
            left_start, start = left_end - 2, end - 2
        pairs = zip_longest(map(draw, left[left_start:left_end]), map(draw, right[start:end]), fillvalue=BLANK)
        blocks += [pair(first, second, operation != "equal") for first, second in pairs]
    return blocks


def _message(message: ContextMessage) -> Block:
    return row(Text.assemble(label(message.role, "muted"), "  ", label(one_line_summary(message))))


def _tool(use: ToolUse) -> Block:
    call = Text.assemble(glyphs.tool_state(use)[0], " ", label(use.name, "tool"), " ", label(use.arguments_text))
    outcome = Text.assemble(("  → ", "muted"), label(use.result_text or use.error, "muted"))
    return Block(lambda canvas: [*canvas.lines(call), canvas.line(outcome)], 2)
