"""Every key, glyph and filter, on one page."""

from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.binding import Binding, BindingType

from turnscope_reader.queries.filters import ATTRIBUTE, KEYS
from turnscope_reader.terminal.canvas import Block, heading, wrapped
from turnscope_viewer.screens.base import InnerScreen
from turnscope_viewer.widgets.document import Document

_SECTIONS = {
    "Everywhere": {
        "↑ ↓  j k  g G": "move; first and last",
        "enter  esc  tab": "in, back, next pane",
        "1 2 3 4 5": "Conversations, Turns, Insights, SQL, Experiments",
        "F": "follow new data",
        "ctrl+p": "every command that applies here, and more themes",
        "T": "light or dark",
        "?  q": "help, quit",
    },
    "Lists": {
        "/": "search, filter, or paste an id; tab completes, esc in the list clears",
        "s  S": "sort by the next column; reverse (or click a title)",
        "e  E": "next and previous row with an error",
        "d": "in Turns: pick a turn, then compare another with it",
        "y  x  B": "copy the id; export the conversation; open it in the browser",
        "!": "spans that could not be read",
        "o": "open or close the samples",
    },
    "A conversation": {
        "h l  space": "fold and unfold thinking, tools, sub-agents and long text",
        "[ ]": "previous and next turn",
        "e  E": "next and previous error or retry",
        "m  M": "next and previous fork or trimmed history",
        "/  n N": "find; next and previous hit",
        "c": "context: what this LLM call was given, and what changed",
        "t": "the turn's timeline",
        "r": "raw span attributes, events and logs",
        "d": "pick this turn, then compare another with it",
        "y  Y": "copy the whole text; copy a tool's arguments or the conversation's id",
        "v  B": "view a picture; open the conversation in the browser",
        "s": "save this attachment or text",
        "x": "export the conversation to a file that `turnscope import` reads",
    },
    "Marks": {
        "+  -": "good; bad. A list moves on, and marked:no leaves what is still to do",
        "a": "add a note, tags and the answer that was expected",
        "X": "in Turns: export the list as a data set",
        "delete  u": "remove the mark; undo the last change",
    },
    "Experiments": {
        "enter": "compare it with the run before; then one case, side by side; then its turn",
        "d": "make it the baseline that the others are compared with",
        "t": "list its turns",
        "B": "in a comparison: open its report in the browser",
    },
    "SQL": {
        "ctrl+r  f5": "run the query, or the selection",
        "esc": "cancel the query, or leave the editor",
        "ctrl+s": "save the result as CSV, JSON, Markdown or Parquet",
        "enter": "on a result: open its conversation or turn",
        "v": "on a result: show the whole row",
    },
    "Filters": {
        'refund "two words"': "text in messages, thinking, tool calls, errors, instructions and marks",
        **{
            f"{'attr.user.id' if key == ATTRIBUTE else key}:{kind.examples[0]}": kind.meaning
            for key, kind in KEYS.items()
        },
        "-tool:get_*": "a minus turns a filter round; * stands for anything",
    },
    "Glyphs": {
        "✓  !  ✗": "fine; recovered from an error; failed, or failed a check",
        "◌  ↻  ⊘": "unfinished or deferred; sent back for a retry; denied",
        "●  ◆  ◇": "LLM call; tool call; score",
        "+  -  ✎": "marked good; marked bad; has only a note, tags or an answer",
        "↳  ✂": "fork; trimmed history",
    },
}


class HelpScreen(InnerScreen):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "back", "Back", show=False)]

    def on_mount(self) -> None:
        self.top_bar.show("Help")
        blocks = [block for title, keys in _SECTIONS.items() for block in (*heading(title), _table(keys))]
        self.query_one(Document).show(blocks[1:])


def _table(keys: dict[str, str]) -> Block:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="key", width=20)
    for key, meaning in keys.items():
        table.add_row(Text(key), Text(meaning))
    return wrapped(table).indented("  ")
