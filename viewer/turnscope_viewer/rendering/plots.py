"""Bars, drawn with block characters."""

from collections.abc import Callable, Sequence
from datetime import datetime

from rich.text import Text

from turnscope_reader import formatting

_RISING = " ▁▂▃▄▅▆▇█"
AXIS_WIDTH = 9
_WIDEST_BAR = 6


def span_bar(start: float, end: float, width: int, style: str) -> Text:
    """`start` and `end` run from 0 to 1. It is exact to half a cell, and never vanishes."""
    first = min(round(start * width * 2), width * 2 - 1)
    last = max(round(end * width * 2), first + 1)
    halves = ((first <= 2 * cell < last, first <= 2 * cell + 1 < last) for cell in range(width))
    return Text("".join(" ╺╸━"[2 * left + right] for left, right in halves), style)


def ruler(total_ms: float, width: int) -> Text:
    end = formatting.duration(total_ms)
    ticks = max(1, min(4, width // 16))
    marks = [f"▏{formatting.duration(total_ms * tick / ticks) if tick else 0}" for tick in range(ticks)]
    spread = "".join(mark.ljust((i + 1) * width // ticks - i * width // ticks) for i, mark in enumerate(marks))
    return Text(spread[: max(0, width - len(end))] + end)


def bars(
    figures: Sequence[float | None], as_text: Callable[[float | None], str], style: str, width: int, rows: int
) -> tuple[Text, int]:
    """Bars beside an axis, and the cells from one bar to the next. Some figure must be above 0."""
    top = max(figure or 0 for figure in figures)
    pitch = max(1, min(_WIDEST_BAR, (width - AXIS_WIDTH) // len(figures)))
    eighths = [max(1, round(figure / top * rows * 8)) if figure and figure > 0 else 0 for figure in figures]
    chart = Text(no_wrap=True, overflow="crop")
    for level in reversed(range(rows)):
        tick = as_text(top) if level == rows - 1 else "0" if level == 0 else ""
        chart.append(f"{tick:>{AXIS_WIDTH - 1}}{'┤' if tick else '│'}", "muted")
        cells = (_RISING[max(0, min(8, value - level * 8))] for value in eighths)
        chart.append("".join((cell * max(1, pitch - 1)).ljust(pitch) for cell in cells) + "\n", style)
    return chart, pitch


def bar_chart(
    points: Sequence[tuple[datetime, float | None]],
    as_text: Callable[[float | None], str],
    style: str,
    width: int,
    height: int,
) -> Text:
    """Bars over time, above a line with the first and last moment."""
    if max((figure or 0 for _, figure in points), default=0) <= 0:
        return Text("not recorded" if points else "", "absent")
    chart, pitch = bars([figure for _, figure in points], as_text, style, width, max(1, height - 1))
    return chart.append(_time_axis(points, pitch), "muted")


def dot_chart(
    points: Sequence[tuple[datetime, float | None]],
    as_text: Callable[[float | None], str],
    bounds: Sequence[float],
    width: int,
    height: int,
) -> Text:
    """For figures where 0 is not the same as none, and that may be negative. The axis takes in `bounds`."""
    known = [figure for _, figure in points if figure is not None]
    if not known:
        return Text("not recorded", "absent")
    rows, low, high = max(2, height - 1), min([*known, *bounds]), max([*known, *bounds])
    if low == high:
        low, high = min(low, 0), max(high, 0) if high else 1
    pitch = max(1, min(_WIDEST_BAR, (width - AXIS_WIDTH) // len(points)))
    levels = [None if each is None else round((each - low) / (high - low) * (rows - 1)) for _, each in points]
    chart = Text(no_wrap=True, overflow="crop")
    for level in reversed(range(rows)):
        tick = as_text(low) if level == 0 else as_text(high) if level == rows - 1 else ""
        chart.append(f"{tick:>{AXIS_WIDTH - 1}}{'┤' if tick else '│'}", "muted")
        chart.append("".join(("●" if each == level else "").ljust(pitch) for each in levels) + "\n", "tool")
    return chart.append(_time_axis(points, pitch), "muted")


def _time_axis(points: Sequence[tuple[datetime, float | None]], pitch: int) -> str:
    first, last = points[0][0].astimezone(), points[-1][0].astimezone()
    seconds = (last - first).total_seconds()
    spelling = "%b %d" if seconds > 4 * 86_400 else "%a %H:%M" if first.date() != last.date() else "%H:%M"
    start, end = (moment.strftime("%H:%M:%S" if 0 < seconds < 600 else spelling) for moment in (first, last))
    end = end.rjust(pitch * len(points) - len(start)) if pitch * len(points) > len(start + end) else ""
    return " " * AXIS_WIDTH + start + end
