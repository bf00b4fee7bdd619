"""Finds the spans and log records that name a conversation in their own attributes, whatever their dialect.

The database looks for the id as text. The dialects then say whether that text is the record's conversation id.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes
from turnscope_collector.dialects.registry import stated_conversation_id
from turnscope_collector.dialects.values import text
from turnscope_collector.store.content.packing import unpacked
from turnscope_collector.store.maintenance.source import Source, Trace

# Fills the gaps of all other fragments, which need not be read. It is valid both as a value and inside a string.
_FILLER = b"[]"


class Record(NamedTuple):
    trace: Trace
    span_id: str
    digest: int


class Labels:
    def __init__(self, source: Source, conversation_id: str, attribute: str | None) -> None:
        """`attribute` is the one that `--conversation-attribute` names."""
        self._source = source
        self._id = conversation_id
        self._escaped = jsontext.encode(conversation_id)[1:-1]
        # A long id is kept as a fragment, like any long text.
        self._fragment = source.fragment_key(xxh3_64_intdigest(conversation_id.encode()))
        # As a string, as a string in JSON that is itself in a string, and as a number.
        self._spellings = [each % self._escaped.decode() for each in ('"%s"', '"%s\\"', ":%s,", ":%s}")]
        self._attribute = attribute

    def matching(self, table: str, condition: str) -> list[Record]:
        found = self._read(table, condition, self._spellings)
        return [record for record, attributes in found if self._label(attributes) == self._id]

    def of_others(self, table: str, condition: str) -> list[Record]:
        found = self._read(table, condition)
        return [record for record, attributes in found if self._label(attributes) not in (None, self._id)]

    def infer_attribute(self, trace: Trace) -> str | None:
        """The one attribute that can have given this trace the id, if no dialect did."""
        keys: set[str] = set()
        for _, attributes in self._read(self._source.spans, self._source.among(self._source.trace, [trace])):
            if self._label(attributes) == self._id:
                return None
            keys.update(key for key, value in attributes.items() if text(value) == self._id)
        return keys.pop() if len(keys) == 1 else None

    def _label(self, attributes: Attributes) -> str | None:
        return stated_conversation_id(attributes, self._attribute)

    def _read(self, table: str, condition: str, holding: Sequence[str] = ()) -> Iterator[tuple[Record, Attributes]]:
        rows = self._source.templates(table, condition, holding, self._fragment if holding else None)
        for trace, span_id, digest, resource, template, keys in rows:
            own = unpacked(template, (self._escaped if key == self._fragment else _FILLER for key in keys))
            yield Record(trace, span_id, digest), jsontext.parse(resource) | own
