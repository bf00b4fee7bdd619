"""Cuts what spans repeat out of their JSON, so that it can be stored once.

What is left is a template: JSON text with a gap in place of each fragment. Valid JSON never holds that byte.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from msgspec import Raw, Struct, field
from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes, Event, Span

GAP = b"\x01"

_SHORTEST_ARRAY = 64
_SHORTEST_TEXT = 128
_WHOLE_TEXT = Raw(b'"%b"' % GAP)
_WHOLE_VALUE = Raw(GAP)
# The same bytes are a different fragment inside a string than outside one.
_VALUE_SEED = 1


class Fragments(Struct, gc=False):
    """What is cut out of one record."""

    texts: dict[int, bytes]
    """What fills each gap, by digest. Records may share this."""
    digests: list[int] = field(default_factory=list)
    """One for each gap, in order."""

    def attributes(self, attributes: Attributes, span: Span | None = None) -> bytes:
        """`span` is the one these attributes belong to, and may have split their arrays already."""
        return jsontext.encode(self._mapping(attributes, span))

    def events(self, events: list[Event]) -> bytes:
        return jsontext.encode(
            [
                Event(each.name, each.time_ns, self._mapping(each.attributes), each.dropped_attributes_count)
                for each in events
            ]
        )

    def body(self, value: Any) -> bytes:
        return jsontext.encode(self._mapping(value) if type(value) is dict else self._mapping({"": value})[""])

    def size(self) -> int:
        """Bytes in all the gaps."""
        return sum(map(len, map(self.texts.__getitem__, self.digests)))

    def _mapping(self, attributes: Attributes, span: Span | None = None) -> Attributes:
        template = attributes.copy()
        for key, value in attributes.items():
            if type(value) is str:
                if len(value) < _SHORTEST_ARRAY:
                    continue
                items = (span.items(key) if span else jsontext.split(value)) if value.startswith("[{") else None
                if items and items.separator:
                    self._cut_items(items)
                    template[key] = Raw(b'"[%b]"' % items.separator.join([GAP] * len(items.texts)))
                elif len(value) >= _SHORTEST_TEXT:
                    self.digests.append(digest := xxh3_64_intdigest(value.encode()))
                    self.texts[digest] = _escaped(value)
                    template[key] = _WHOLE_TEXT
            elif type(value) is list:
                template[key] = [self._value(item) for item in value]
            elif type(value) is dict:
                template[key] = self._value(value)
        return template

    def _value(self, value: Any) -> Any:
        text = jsontext.encode(value)
        if len(text) < _SHORTEST_ARRAY:
            return value
        self.digests.append(digest := xxh3_64_intdigest(text, _VALUE_SEED))
        self.texts[digest] = text
        return _WHOLE_VALUE

    def _cut_items(self, items: jsontext.Items) -> None:
        self.digests += items.digests
        texts = self.texts
        for digest, text in zip(items.digests, items.texts, strict=False):
            if digest not in texts:
                texts[digest] = _escaped(str(text, "utf-8"))


def _escaped(text: str) -> bytes:
    return jsontext.encode(text)[1:-1]


def filled(template: bytes, fragments: Iterable[bytes]) -> bytes:
    """The JSON that a template stands for. Takes as many fragments as it has gaps."""
    stretches = template.split(GAP)
    joined = [b""] * (2 * len(stretches) - 1)
    joined[::2], joined[1::2] = stretches, islice(fragments, len(stretches) - 1)
    return b"".join(joined)


def unpacked(template: str | None, fragments: Iterator[bytes]) -> Any:
    return None if template is None else jsontext.parse(filled(template.encode(), fragments))
