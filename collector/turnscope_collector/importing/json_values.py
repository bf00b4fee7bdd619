"""Cuts text into its JSON values, however they are laid out: a line each, indented, run together or in an array."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from turnscope_collector.importing.entries import MAX_ENTRY_BYTES, TOO_LARGE, Entry, Place, Problem
from turnscope_collector.importing.window import VIEW_BYTES, Window

REQUEST = re.compile(
    rb'\{\s*+(?:"(?:trace|result)"\s*+:\s*+\{\s*+)?"(?:resource(?:Spans|Logs|Metrics|_spans|_logs|_metrics)|batches)"\s*+:'
)
# A byte order mark is in mid-file when files were joined.
GAP = re.compile(rb"(?:\s++|\xef\xbb\xbf)*+")
OPENING = re.compile(rb'\{\s*+["}]|\[\s*+[{\]]')

_GAP_IN_ARRAY = re.compile(rb"[\s,]*+")
_ARRAY_OF_REQUESTS = re.compile(rb"\[\s*+" + REQUEST.pattern)
_UNINDENTED_LINE = re.compile(rb"\n(?=[^\s\]}])")

_validate = msgspec.json.Decoder(msgspec.Raw).decode
_parse_first = json.JSONDecoder().raw_decode


def json_values(window: Window) -> Iterator[Entry | Problem]:
    data, line, in_array = window.data, 1, False
    while window.fill(VIEW_BYTES) or data:
        gap = (_GAP_IN_ARRAY if in_array else GAP).match(data)
        if gap and gap.end():
            line += window.take(gap.end()).count(b"\n")
        elif data.startswith(b"]") if in_array else _ARRAY_OF_REQUESTS.match(data):
            window.take(1)
            in_array = not in_array
        elif (end := _end_of_value(window)) and end <= MAX_ENTRY_BYTES:
            body = window.take(end)
            yield Entry(Place(line), body)
            line += body.count(b"\n")
        elif data.find(b"\n", 0, MAX_ENTRY_BYTES) < 0 and not in_array:
            window.skip_line()
            yield Problem(Place(line), TOO_LARGE)
        else:
            yield Problem(Place(line), f"{TOO_LARGE}. The rest of the file was not read")
            return
    if in_array and not window.damage:
        yield Problem(Place(line), "the file ends before its array does")


def _end_of_value(window: Window) -> int | None:
    """A broken value runs to the next line that is not indented, so it costs only itself. None if it is too large."""
    data, size = window.data, 4096
    # A value on a line of its own is the usual case, and is checked without building it.
    with suppress(ValueError, RecursionError):
        _validate(data[: (end := data.index(b"\n"))])
        return end
    while size <= 2 * MAX_ENTRY_BYTES:
        is_all = not window.fill(size)
        try:
            # In Latin-1, a character's position is its byte's.
            return _parse_first(data[:size].decode("latin-1") if OPENING.match(data) else "")[1]
        except (ValueError, RecursionError) as error:
            # No token spans lines, so an error on a finished line is not for want of more text.
            is_broken = is_all or data.find(b"\n", getattr(error, "pos", 0), size) >= 0
        if is_broken and ((following := _UNINDENTED_LINE.search(data)) or is_all):
            return following.start() if following else len(data)
        size *= 2
    return None
