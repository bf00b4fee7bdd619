"""The two built-in themes, and the named styles that any theme gives to what `rendering` draws."""

import io
from functools import lru_cache
from typing import Any

from rich.console import Console
from rich.style import Style
from rich.theme import Theme as RichTheme
from textual.app import App
from textual.color import Color
from textual.theme import Theme

DARK = Theme(
    "turnscope-dark",
    primary="#7aa2f7",
    secondary="#56c7c0",
    accent="#c3a0f5",
    success="#8fce7c",
    warning="#e5b567",
    error="#f7768e",
    foreground="#d5d9e6",
    background="#14161d",
    surface="#1b1e28",
    panel="#232735",
)
LIGHT = Theme(
    "turnscope-light",
    primary="#2a5bd0",
    secondary="#0b7a75",
    accent="#7c3fc4",
    success="#2b7a2f",
    warning="#96600a",
    error="#c42b47",
    foreground="#23262f",
    background="#fbfbfd",
    surface="#f1f2f6",
    panel="#e4e6ee",
    dark=False,
)

_COLOURS = ("primary", "secondary", "accent", "success", "warning", "error", "foreground", "background")


def console_of(app: App[Any]) -> Console:
    """A console that knows the named styles in the app's current theme. It is the same object until that changes."""
    return _console(*(app.theme_variables[name] for name in _COLOURS))


@lru_cache(maxsize=4)
def _console(*colours: str) -> Console:
    primary, secondary, accent, success, warning, error, ink, paper = map(Color.parse, colours)

    def text(colour: Color, **attributes: Any) -> Style:
        return Style(color=colour.rich_color, **attributes)

    def faded(amount: float) -> Style:
        return Style(dim=True) if ink.ansi is not None else text(ink.blend(paper, amount))

    def tinted(colour: Color, amount: float) -> Style:
        return Style(underline=True) if ink.ansi is not None else Style(bgcolor=paper.blend(colour, amount).rich_color)

    styles = {
        "muted": faded(0.38),
        "faint": faded(0.72),
        "absent": faded(0.45) + Style(italic=True),
        "inherited": faded(0.5),
        "thought": faded(0.38) + Style(italic=True),
        "heading": Style(bold=True),
        "key": text(primary, bold=True),
        "user": text(success, bold=True),
        "agent": text(primary, bold=True),
        "model": text(primary),
        "tool": text(secondary),
        "fork": text(accent),
        "other": faded(0.38),
        "success": text(success),
        "warning": text(warning),
        "error": text(error),
        "failure": text(error, bold=True),
        "hit": text(warning, reverse=True, bold=True),
        "removed": text(error, strike=True),
        "inserted": text(success, underline=True),
        "different": text(warning, underline=True),
        "code": tinted(ink, 0.06) + Style(underline=False),
        "cursor": tinted(primary, 0.2),
        "resting_cursor": tinted(ink, 0.07),
        "json.key": text(primary),
        "json.str": text(success),
        "json.brace": faded(0.38),
        **dict.fromkeys(("json.number", "json.bool_true", "json.bool_false", "json.null"), text(warning)),
        **{f"markdown.h{level}": text(accent, bold=True) for level in range(1, 7)},
        **dict.fromkeys(("markdown.item.bullet", "markdown.item.number", "markdown.link"), text(primary)),
        **dict.fromkeys(("markdown.block_quote", "markdown.link_url", "markdown.hr"), faded(0.38)),
        "markdown.code": text(secondary),
        "markdown.code_block": Style(),
        "markdown.table.border": faded(0.72),
        "markdown.table.header": Style(bold=True),
    }
    return Console(
        file=io.StringIO(), theme=RichTheme(styles), width=80, height=25, markup=False, emoji=False, highlight=False
    )
