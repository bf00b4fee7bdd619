"""The entry under the cursor, whole."""

import re

from turnscope_reader.transcript.entries import Entry
from turnscope_reader.transcript.load import load_whole
from turnscope_reader.transcript.spans import RaisedException, exceptions
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.rendering.detail import detail
from turnscope_viewer.widgets.document import Document


class DetailPane(Document):
    def __init__(self) -> None:
        super().__init__()
        self._entry: Entry | None = None
        self._raised: list[RaisedException] = []
        self._fetch = Fetch(self, self._add_exceptions)
        self._fetch_whole = Fetch(self, self._show_whole)
        self._whole: Entry | None = None
        """The entry with its large values, which are read only when this pane has the focus."""

    def show_entry(self, entry: Entry, pattern: re.Pattern[str] | None) -> None:
        before, self._entry = self._entry, entry
        if entry == before and pattern == self.pattern:
            return
        is_same = before is not None and entry.key == before.key and pattern == self.pattern
        self._raised = self._raised if is_same else []
        self._whole = self._whole if is_same and entry.omitted_bytes else None
        self.show(detail(self._whole or entry, self._raised), self.top if is_same else None, pattern)
        self._fetch.cancel()
        self._fetch_whole.cancel()
        if self.has_focus or self._whole:
            self._load_whole()
        if entry.error and (span := entry.span):
            self._fetch.start(lambda reader: exceptions(reader, *span))

    def on_focus(self) -> None:
        if not self._whole:
            self._load_whole()

    def _load_whole(self) -> None:
        if (entry := self._entry) and entry.omitted_bytes:
            self._fetch_whole.start(lambda reader: load_whole(reader, entry))

    def _show_whole(self, whole: Entry) -> None:
        self._whole = whole
        self.show(detail(whole, self._raised), self.top, self.pattern)

    def _add_exceptions(self, raised: list[RaisedException]) -> None:
        if self._entry and raised != self._raised:
            self._raised = raised
            self.show(detail(self._whole or self._entry, raised), self.top, self.pattern)
