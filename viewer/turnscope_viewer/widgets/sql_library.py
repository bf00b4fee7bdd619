"""Beside the editor: ready-made queries, earlier ones, and the views with their columns."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Tree

from turnscope_reader.queries.examples import EXAMPLES
from turnscope_reader.terminal.canvas import label
from turnscope_schemas.catalog import VIEWS


class LibraryItem(NamedTuple):
    sql: str
    is_query: bool
    """A whole query is run; a name is inserted."""
    meaning: str


class SqlLibrary(Tree[LibraryItem]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
        Binding("l,h,right,left", "toggle_node", "Fold or unfold", show=False),
    ]
    ICON_NODE = "▸ "
    ICON_NODE_EXPANDED = "▾ "

    def __init__(self) -> None:
        super().__init__("")
        self.show_root, self.show_guides, self.guide_depth = False, False, 2
        examples = self.root.add(Text("Ready-made", "bold"), expand=True)
        for title, query in EXAMPLES.items():
            examples.add_leaf(Text(title), LibraryItem(query, True, query))
        views = self.root.add(Text("Views", "bold"), expand=True)
        for name, view in VIEWS.items():
            node = views.add(Text(name), LibraryItem("", False, view.description))
            for column, meaning in view.columns.items():
                node.add_leaf(Text(column), LibraryItem(column, False, meaning))
        self._history = self.root.add(Text("History", "bold"), expand=True)

    def show_history(self, queries: Sequence[str]) -> None:
        self._history.remove_children()
        for query in queries:
            self._history.add_leaf(label(query), LibraryItem(query, True, query))
