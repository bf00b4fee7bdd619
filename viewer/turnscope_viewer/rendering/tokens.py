"""Where input tokens went, and how a context grew."""

from collections.abc import Sequence
from math import ceil

from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.formatting import plural
from turnscope_reader.queries.growth import CallSize
from turnscope_reader.terminal.canvas import Block, Canvas, Line, heading, label, row
from turnscope_reader.terminal.table import ColumnShape, table_line
from turnscope_reader.token_split import Piece, TokenSplit
from turnscope_viewer.rendering import plots

_MOST_PIECES = 8
_PLOT_ROWS = 6
_WIDEST_BAR = 50


def estimate_note(split: TokenSplit) -> str:
    calls = f" in {plural(split.calls, 'call')}" if split.calls > 1 else ""
    sample = f" from {split.calls_read:,} of them" if split.calls_read < split.calls else ""
    return f"{formatting.count(split.total)} tokens{calls}, split by estimate{sample}" if split.calls else ""


def share_bar(piece: Piece, share: float, width: int) -> Text:
    return plots.span_bar(0, share, width, "tool" if piece.name == "results" else "model")


def split_blocks(title: str, split: TokenSplit) -> list[Block]:
    pieces = list(split.tokens.items())
    if len(pieces) > _MOST_PIECES:
        rest = pieces[_MOST_PIECES - 1 :]
        pieces[_MOST_PIECES - 1 :] = [(Piece(f"{len(rest)} others"), sum(tokens for _, tokens in rest))]

    def draw(canvas: Canvas) -> list[Line]:
        room = max(1, min(_WIDEST_BAR, canvas.width - 48))
        shapes = [ColumnShape(28), ColumnShape(6, True), ColumnShape(5, True), ColumnShape(room)]
        cells = [
            (
                label(str(piece)),
                formatting.count(n),
                formatting.share(n, split.total),
                share_bar(piece, n / split.total, room),
            )
            for piece, n in pieces
        ]
        return [canvas.line(table_line(each, shapes)) for each in cells]

    body = Block(draw, len(pieces)).indented("  ") if pieces else row(Text("  No tokens were counted.", "absent"))
    return [*heading(title, estimate_note(split)), body]


def growth_blocks(calls: Sequence[CallSize]) -> list[Block]:
    if len(calls) < 2:
        return []
    compactions = sum(call.is_compacted for call in calls)
    note = formatting.dotted("input of each call", f"✂ {plural(compactions, 'compaction')}" if compactions else None)
    return [*heading("Growth of the context", note), Block(lambda canvas: _plot(canvas, calls), _PLOT_ROWS + 2)]


def _plot(canvas: Canvas, calls: Sequence[CallSize]) -> list[Line]:
    """Where there is no room for every call, a bar shows the largest of several."""
    step = ceil(len(calls) / max(1, canvas.width - plots.AXIS_WIDTH))
    groups = [calls[start : start + step] for start in range(0, len(calls), step)]
    figures = [max(call.input_tokens for call in group) for group in groups]
    chart, pitch = plots.bars(figures, formatting.count, "model", canvas.width, _PLOT_ROWS)
    margin = " " * plots.AXIS_WIDTH
    if any(marks := [any(call.is_compacted for call in group) for group in groups]):
        chart.append(margin + "".join(("✂" if mark else "").ljust(pitch) for mark in marks) + "\n", "warning")
    chart.append(f"{margin}call 1{f' {len(calls):,}':>{max(0, pitch * len(groups) - 7)}}", "muted")
    return canvas.lines(chart)
