"""Drives the viewer through the sample conversations and writes the pictures in docs/images/."""

import asyncio
import html
import os
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from rich.cells import cell_len, split_graphemes
from rich.segment import Segment
from rich.style import Style
from textual.pilot import Pilot

from turnscope.samples import add_samples, open_samples, throwaway_database
from turnscope_collector.access.local import StoreReader
from turnscope_collector.importing.writing import write_otlp
from turnscope_collector.store.store import Store
from turnscope_schemas.reader import Endpoints, Reader
from turnscope_viewer.app import TurnscopeApp

IMAGES = Path(__file__).parents[1] / "docs" / "images"
ENDPOINTS = Endpoints("http://localhost:4318", "http://localhost:4317")

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 12
FONTS = "'DejaVu Sans Mono', Menlo, Consolas, 'Noto Sans Mono CJK JP', monospace"
# Fonts leave gaps between these, so they are drawn as rectangles: left, top, right and bottom, as shares of a cell.
UP, DOWN = (0.45, 0, 0.56, 0.53), (0.45, 0.48, 0.56, 1)
LEFT, RIGHT = (0, 0.48, 0.56, 0.53), (0.45, 0.48, 1, 0.53)
SHAPES = {
    **{block: [(0, 1 - (eighths + 1) / 8, 1, 1)] for eighths, block in enumerate("▁▂▃▄▅▆▇█")},
    "▌": [(0, 0, 0.4, 1)],
    "│": [(0.45, 0, 0.56, 1)],
    "─": [(0, 0.48, 1, 0.53)],
    "┤": [UP, DOWN, LEFT],
    "╭": [DOWN, RIGHT],
    "╮": [DOWN, LEFT],
    "╰": [UP, RIGHT],
    "╯": [UP, LEFT],
    "━": [(0, 0.3, 1, 0.7)],
    "╸": [(0, 0.3, 0.5, 0.7)],
    "╺": [(0.5, 0.3, 1, 0.7)],
}


class Shot(NamedTuple):
    name: str
    keys: str
    """Separated by spaces. What follows a slash is typed into the search box."""
    size: tuple[int, int] = (132, 28)


SHOTS = [
    Shot("conversations", ""),
    Shot("conversation", "enter e j l k", (140, 32)),
    Shot("search", "/東京", (132, 18)),
    Shot("trimmed", "/forgetful enter m", (132, 26)),
    Shot("context", "/forgetful enter m c", (100, 24)),
    Shot("fork", "/is:fork enter", (132, 26)),
    Shot("comparison", "2 /agent:support j d k d", (132, 37)),
    Shot("timeline", "enter t", (132, 17)),
    Shot("turns", "2 s", (132, 20)),
    Shot("insights", "3 /-agent:helpdesk", (140, 36)),
    Shot("sql", "4 escape j j j j enter", (132, 28)),
    Shot("light", "T /agent:support enter e", (80, 24)),
]


async def take(shot: Shot, reader: Reader, preferences: Path) -> None:
    app = TurnscopeApp(reader, open_samples, write_otlp, preferences)
    async with app.run_test(size=shot.size) as pilot:
        await settle(pilot)
        for key in shot.keys.split():
            await pilot.press(*(["slash", *key[1:], "enter"] if key.startswith("/") else [key]))
            await settle(pilot)
        lines = [list(strip) for strip in app.screen._compositor.render_strips()]
        picture = svg(lines, shot.size, app.theme_variables["background"])
    (IMAGES / f"{shot.name}.svg").write_text(picture, encoding="utf-8")


async def settle(pilot: Pilot[None]) -> None:
    await pilot.pause(0.2)
    while any(not worker.is_finished for worker in pilot.app.workers):
        await pilot.pause(0.2)


def svg(lines: list[list[Segment]], size: tuple[int, int], background: str) -> str:
    """Rich's own export loads a font from the network and misplaces wide characters."""
    width, height = size[0] * CELL_WIDTH + 2 * MARGIN, size[1] * CELL_HEIGHT + 2 * MARGIN
    paper, ink = [], []
    for row, line in enumerate(lines):
        column = 0
        for text, style, _ in Segment.simplify(line):
            style = style or Style()
            front, back = (
                colour.get_truecolor().hex if colour else background for colour in (style.color, style.bgcolor)
            )
            front, back = (back, front) if style.reverse else (front, back)
            if back != background.lower():
                paper.append(rectangle(column, row, column + cell_len(text), row + 1, back))
            ink += drawn(text, column, row, style, front)
            column += cell_len(text)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}"'
            f' font-family="{FONTS}" font-size="14.95">',
            f'<rect width="{width}" height="{height}" rx="8" fill="{background}"/>',
            *paper,
            *ink,
            "</svg>\n",
        ]
    )


def drawn(text: str, column: int, row: int, style: Style, colour: str) -> list[str]:
    """Runs of ASCII are stretched to their cells, and any other character is placed alone, so that any font aligns."""
    runs: list[tuple[int, str]] = []
    for start, end, cells in split_graphemes(text)[0]:
        character, last = text[start:end], runs[-1][1] if runs else ""
        if last and ((character.isascii() and last.isascii()) or (character in "─━█" and last[-1] == character)):
            runs[-1] = runs[-1][0], last + character
        else:
            runs.append((column, character))
        column += cells
    looks = ' font-weight="bold"' * bool(style.bold) + ' font-style="italic"' * bool(style.italic)
    looks += ' text-decoration="underline"' * bool(style.underline)
    elements = []
    for start, run in runs:
        if shape := SHAPES.get(run[0]):
            for left, top, right, bottom in shape:
                elements.append(rectangle(start + left, row + top, start + len(run) - 1 + right, row + bottom, colour))
        elif word := run.strip():
            x, y = MARGIN + (start + run.index(word)) * CELL_WIDTH, MARGIN + row * CELL_HEIGHT + 14
            fit = f' textLength="{len(word) * CELL_WIDTH}"' if len(word) > 1 and word.isascii() else ""
            # Browsers collapse a run of ordinary spaces, and would then stretch the letters to fit.
            text = html.escape(word).replace(" ", "\N{NO-BREAK SPACE}")
            elements.append(f'<text x="{x}" y="{y}" fill="{colour}"{looks}{fit}>{text}</text>')
    return elements


def rectangle(left: float, top: float, right: float, bottom: float, colour: str) -> str:
    x, y = MARGIN + left * CELL_WIDTH, MARGIN + top * CELL_HEIGHT
    size = f'width="{(right - left) * CELL_WIDTH:.4g}" height="{(bottom - top) * CELL_HEIGHT:.4g}"'
    return f'<rect x="{x:.5g}" y="{y:.5g}" {size} fill="{colour}" shape-rendering="crispEdges"/>'


async def main() -> None:
    os.environ["TZ"] = "UTC"
    os.environ.pop("NO_COLOR", None)
    time.tzset()
    IMAGES.mkdir(parents=True, exist_ok=True)
    with throwaway_database() as path, closing(Store(path)) as store:
        reader = StoreReader(store, ENDPOINTS)
        await take(Shot("empty", "", (90, 26)), reader, path.with_name("empty.json"))
        add_samples(store)
        latest: datetime = reader.sql("SELECT max(ended_at) FROM turns").column(0)[0].as_py()
        with patch("turnscope_reader.formatting.now", return_value=latest + timedelta(seconds=30)):
            for shot in SHOTS:
                await take(shot, reader, path.with_name(f"{shot.name}.json"))


if __name__ == "__main__":
    asyncio.run(main())
