"""The entry under the cursor, whole."""

import re

from turnscope_reader.transcript.entries import Entry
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

    def show_entry(self, entry: Entry, pattern: re.Pattern[str] | None) -> None:
        before, self._entry = self._entry, entry
        if entry == before and pattern == self.pattern:
            return
        is_same = before is not None and entry.key == before.key and pattern == self.pattern
        self._raised = self._raised if is_same else []
        self.show(detail(entry, self._raised), self.top if is_same else None, pattern)
        self._fetch.cancel()
        if entry.error and (span := entry.span):
            self._fetch.start(lambda reader: exceptions(reader, *span))

    def _add_exceptions(self, raised: list[RaisedException]) -> None:
        if self._entry and raised != self._raised:
            self._raised = raised
            self.show(detail(self._entry, raised), self.top, self.pattern)
