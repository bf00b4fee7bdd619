"""Two tables of Insights: the findings by cause, and where the input went."""

from turnscope_reader import formatting, token_split
from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.findings import Cause
from turnscope_reader.terminal.canvas import label
from turnscope_reader.token_split import Piece, TokenSplit
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.rendering.tokens import estimate_note, share_bar
from turnscope_viewer.widgets.grid import Cell, Column, Grid

_MOST_ROWS = 6


class CauseTable(Grid[Cause]):
    """It is hidden while there are no findings."""

    def __init__(self) -> None:
        super().__init__(
            [
                Column("Wasted", lambda cause: formatting.cost(cause.cost_usd), 8, is_number=True),
                Column("Times", lambda cause: formatting.count(cause.times), 5, is_number=True),
                Column("Tokens", lambda cause: formatting.count(cause.tokens), 6, is_number=True, hide_below=90),
                Column("Cause", lambda cause: label(cause.summary), 20, grows=1),
                Column("Kind", lambda cause: label(cause.kind, "muted"), 17, hide_below=110),
            ],
            id="findings",
        )
        self.border_title, self.border_subtitle = "Findings, the dearest first", "enter shows the evidence"
        self.display = False

    def show_causes(self, found: list[Cause]) -> None:
        summaries, current = [cause.summary for cause in found], self.current
        self.display = bool(found)
        self.styles.height = min(len(found), _MOST_ROWS) + 3
        self.show(found, summaries.index(current.summary) if current and current.summary in summaries else None)


class InputTable(Grid[tuple[Piece, int]]):
    """It reads messages, so it loads by itself and does not hold up the other tables."""

    def __init__(self) -> None:
        super().__init__(
            [
                Column("Input", lambda row: str(row[0]), 14, grows=2),
                Column("Tokens", lambda row: formatting.count(row[1]), 6, is_number=True),
                Column("Share", lambda row: formatting.share(row[1], self._total), 5, is_number=True),
                Column("", self._bar, 8, grows=1),
            ],
            id="input",
        )
        self._total = 0
        self.fetch = Fetch(self, self._show)

    def apply(self, filter: Filter) -> None:
        self.fetch.start(lambda reader: token_split.of_filter(reader, filter))

    def _show(self, split: TokenSplit) -> None:
        self._total, self.border_subtitle = split.total, estimate_note(split)
        self.show(list(split.tokens.items()), self.cursor)

    def _bar(self, row: tuple[Piece, int]) -> Cell:
        return lambda width: share_bar(row[0], row[1] / self._total, width)
