"""Tells a file's layout by its first bytes, never by its name, and cuts it into entries."""

import io
import re
from collections.abc import Iterator
from itertools import count

from turnscope_collector.importing.entries import MAX_ENTRY_BYTES, TOO_LARGE, Entry, Place, Problem
from turnscope_collector.importing.formats import chat, console
from turnscope_collector.importing.formats.registry import OTHER_KIND
from turnscope_collector.importing.json_values import GAP, OPENING, REQUEST, json_values
from turnscope_collector.importing.window import Window

_LENGTH_BYTES = 4
# The Collector's file exporter: a big-endian length, then protobuf, JSON or zstd.
_FRAMES = re.compile(rb'(?:\0{4})*+[\0-\x08]...(?:\n|\{"|\x28\xb5\x2f\xfd)', re.DOTALL)
# A request's first byte is also a newline. The tag of its second field is a control character, which JSON cannot hold.
_PROTOBUF = re.compile(rb"\n[\x80-\xff]{0,4}[\0-\x7f](?:\x12|\n[^\x12]*+\x12)")
_JSON = re.compile(GAP.pattern + b"(?:" + OPENING.pattern + rb"|\Z)")


def entries(stream: io.BufferedReader) -> Iterator[Entry | Problem]:
    window = Window(stream)
    head = window.data
    if _PROTOBUF.match(head):
        yield _whole(window, Place())
        return
    if _FRAMES.match(head):
        yield from _frames(window)
    elif console.PRINTED.search(head) and b"\0" not in head:
        yield from console.without_other_output(json_values(window))
    elif _JSON.match(head) or (REQUEST.search(head) and b"\0" not in head):
        yield from chat.gathered(json_values(window))
    else:
        yield Problem(Place(), OTHER_KIND)
    if window.damage:
        yield _damaged(window, Place())


def _frames(window: Window) -> Iterator[Entry | Problem]:
    for number in count(1):
        if not window.fill(1):
            return
        place = Place(frame=number)
        has_length = window.fill(_LENGTH_BYTES)
        size = int.from_bytes(window.take(_LENGTH_BYTES))
        if size > MAX_ENTRY_BYTES:
            yield Problem(place, f"its length is given as {size:,} bytes, so the rest of the file cannot be read")
            return
        if not (has_length and window.fill(size)):
            yield Problem(place, "the file ends in the middle of it")
            return
        frame = Window(io.BufferedReader(io.BytesIO(window.take(size))))
        if frame.fill(MAX_ENTRY_BYTES + 1):
            yield Problem(place, f"{TOO_LARGE}. The rest of the file was not read")
            return
        if size:
            yield _whole(frame, place)


def _whole(window: Window, place: Place) -> Entry | Problem:
    if window.fill(MAX_ENTRY_BYTES + 1):
        return Problem(place, TOO_LARGE)
    return _damaged(window, place) if window.damage else Entry(place, window.take(len(window.data)))


def _damaged(window: Window, place: Place) -> Problem:
    return Problem(place, f"it could not be read to its end: {window.damage}")
