"""Findings grouped by cause, as lines for the command line and for MCP."""

import shlex
from collections.abc import Iterator, Sequence

from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.formatting import dotted, plural
from turnscope_reader.queries.findings import Cause
from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import label
from turnscope_schemas.text import one_line


def cause_lines(causes: Sequence[Cause]) -> Iterator[Text]:
    for number, cause in enumerate(causes):
        times = "once" if cause.times == 1 else f"{cause.times:,} times"
        price = f", about {formatting.cost(cause.cost_usd)}" if cause.cost_usd else ""
        yield from [Text()] * bool(number)
        yield Text.assemble((f"{glyphs.FINDING} ", "warning"), label(f"{cause.summary} {times}{price}", "heading"))
        yield Text(f"  {one_line(cause.message)}")
        about = dotted(
            cause.kind,
            f"{formatting.count(cause.tokens)} tokens" if cause.tokens else None,
            plural(cause.conversations, "conversation"),
            f"turnscope show {shlex.quote(cause.turn_id)}",
        )
        yield Text(f"  {about}", "muted")
