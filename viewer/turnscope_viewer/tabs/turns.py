"""Every turn, across conversations."""

from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from turnscope_reader.formatting import UNKNOWN, short_id
from turnscope_reader.ids import Location
from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.listing import Listing, Order, TurnRow, list_turns
from turnscope_reader.queries.lookups import Counts
from turnscope_reader.terminal.canvas import label
from turnscope_schemas.reader import Reader
from turnscope_viewer.messages import CompareTurn, ExportCases
from turnscope_viewer.tabs.list_columns import place_of
from turnscope_viewer.tabs.list_tab import ListTab
from turnscope_viewer.widgets.grid import Column


class TurnsTab(ListTab[TurnRow]):
    TITLE = "Turns"
    NOUN = "turn"
    ID_FIELD = "turn_id"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d", "compare", "Diff", tooltip="Pick this turn, or compare it with the picked one", id="compare"),
        Binding("X", "export_cases", "Export these turns as a data set", show=False, id="export-cases"),
    ]

    def __init__(self) -> None:
        super().__init__(
            [
                Column("Prompt", _prompt, 12, grows=7, field="title"),
                Column("Agent", lambda row: row.agent_name or UNKNOWN, 9, grows=1, hide_below=70, field="agent_name"),
                Column("Model", lambda row: row.model or UNKNOWN, 14, grows=1, hide_below=125, field="model"),
            ]
        )

    def load(self, reader: Reader, filter: Filter, order: Order) -> Listing[TurnRow]:
        return list_turns(reader, filter, order)

    def location(self, row: TurnRow) -> Location:
        return place_of(row)

    def total(self, counts: Counts) -> int:
        return counts.turns

    def action_compare(self) -> None:
        if row := self.grid.current:
            self.post_message(CompareTurn(self.location(row)))

    def action_export_cases(self) -> None:
        self.post_message(ExportCases(self._filter))


def _prompt(row: TurnRow) -> Text:
    prompt = label(row.title) if row.title else Text(f"no text · {short_id(row.turn_id)}", "absent")
    return Text.assemble((f"{row.turn_index:>2} ", "muted"), prompt)
