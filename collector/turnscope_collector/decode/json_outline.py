"""Parses a large JSON request around its spans, which stay text until they are asked for.

Parsed whole, a request of many small attributes takes ten times its size.
"""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import Raw

UNREAD = "unreadSpans"

_WAY_TO_SPANS = ("resourceSpans", "scopeSpans", "spans")
_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode


class UnreadSpans:
    def __init__(self, texts: list[Raw], read: Callable[[bytes], list[Any]]) -> None:
        self._texts = texts
        self._read = read

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, some: slice) -> list[Any]:
        return self._read(b"[%b]" % b",".join(self._texts[some]))


def outline(text: bytes | Raw, read: Callable[[bytes], list[Any]], way: Sequence[str] = _WAY_TO_SPANS) -> Any:
    """`read` makes messages of an array of spans. Raises ValueError unless the request is strictly well-formed."""
    fields = _fields(text)
    name, *further = way
    inner = fields.pop(name, None)
    document = {key: msgspec.json.decode(value) for key, value in fields.items()}
    if inner is not None and further:
        document[name] = [outline(item, read, further) for item in _items(inner)]
    elif inner is not None:
        document[UNREAD] = UnreadSpans(_items(inner), read)
    return document
