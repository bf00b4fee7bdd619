"""Finds the spans and log records that name a conversation in their own attributes, whatever their dialect.

The database looks for the id as text. The dialects then say whether that text is the record's conversation id.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes
from turnscope_collector.dialects.registry import stated_conversation_id
from turnscope_collector.dialects.values import text
from turnscope_collector.store.content.packing import unpacked
from turnscope_collector.store.maintenance.source import Source, Trace

# Fills the gaps of all other fragments, which need not be read. It is valid both as a value and inside a string.
_FILLER = "[]"


class Record(NamedTuple):
    trace: Trace
    span_id: str
    digest: int


class Labels:
    def __init__(self, source: Source, conversation_id: str, own_traces: Collection[Trace]) -> None:
        self._source = source
        self._id = conversation_id
        self._escaped = jsontext.encode(conversation_id).decode()[1:-1]
        # A long id is kept as a fragment, like any long text.
        self._fragment = source.fragment_key(xxh3_64_intdigest(conversation_id.encode()))
        # As a string, as a string in JSON that is itself in a string, and as a number.
        self._spellings = [f'"{self._escaped}"', f'"{self._escaped}\\"', f":{self._escaped},", f":{self._escaped}}}"]
        self._attribute = source.conversation_attribute() or self._infer_attribute(own_traces)

    def matching(self, table: str, condition: str) -> list[Record]:
        found = self._read(table, condition, self._spellings)
        return [record for record, attributes in found if self._label(attributes) == self._id]

    def of_others(self, table: str, condition: str) -> list[Record]:
        found = self._read(table, condition)
        return [record for record, attributes in found if self._label(attributes) not in (None, self._id)]

    def _label(self, attributes: Attributes) -> str | None:
        return stated_conversation_id(attributes, self._attribute)

    def _infer_attribute(self, own_traces: Collection[Trace]) -> str | None:
        """ClickHouse is not told of `--conversation-attribute`, but one of the conversation's traces shows it."""
        source = self._source
        first_trace = source.among(source.trace, sorted(own_traces)[:1])
        own = [attributes for _, attributes in self._read(source.spans, first_trace, self._spellings)]
        if self._id in map(stated_conversation_id, own):
            return None
        return next((key for attributes in own for key, value in attributes.items() if text(value) == self._id), None)

    def _read(self, table: str, condition: str, holding: Sequence[str] = ()) -> Iterator[tuple[Record, Attributes]]:
        rows = self._source.templates(table, condition, holding, self._fragment if holding else None)
        for trace, span_id, digest, resource, template, keys in rows:
            own = unpacked(template, (self._escaped if key == self._fragment else _FILLER for key in keys))
            yield Record(trace, span_id, digest), jsontext.parse(resource) | own
