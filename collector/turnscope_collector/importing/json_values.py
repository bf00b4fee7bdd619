"""Cuts text into its JSON values, however they are laid out: a line each, indented, run together or in an array.

A broken value ends where the next one can be recognised, so it costs only itself.
"""

import re
from collections.abc import Iterator

import msgspec

from turnscope_collector.importing.entries import MAX_ENTRY_BYTES, TOO_LARGE, Entry, Place, Problem
from turnscope_collector.importing.window import VIEW_BYTES, Window

_REQUEST_START = rb'\{\s*+(?:"(?:trace|result)"\s*+:\s*+\{\s*+)?"(?:resource(?:Spans|Logs|Metrics)|batches)"\s*+:'
REQUEST = re.compile(_REQUEST_START)
# A byte order mark is in mid-file when files were joined.
GAP = re.compile(rb"(?:\s++|\xef\xbb\xbf)*+")
OPENING = re.compile(rb'\{\s*+["}]|\[\s*+[{\]]')

_GAP_IN_ARRAY = re.compile(rb"[\s,]*+")
_ARRAY_OF_REQUESTS = re.compile(rb"\[\s*+" + _REQUEST_START)
# Runs to the next bracket, or to the quote of a string that its line does not close.
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\\n]++|\\.)*+")*+(?:([\[{])|([\]}])|(")|\Z)')
_OPENS, _CLOSES = 1, 2

_check = msgspec.json.Decoder(msgspec.Raw).decode


def json_values(window: Window) -> Iterator[Entry | Problem]:
    data, line, in_array, last_value_line = window.data, 1, False, 0
    while window.fill(VIEW_BYTES) or data:
        gap = (_GAP_IN_ARRAY if in_array else GAP).match(data)
        if gap and gap.end():
            line += window.take(gap.end()).count(b"\n")
        elif data.startswith(b"]") if in_array else _ARRAY_OF_REQUESTS.match(data):
            window.take(1)
            in_array = not in_array
        elif body := _take_value(window, may_be_whole_line=line > last_value_line and not in_array):
            yield Entry(Place(line), body)
            last_value_line = line = line + body.count(b"\n")
        elif data.find(b"\n", 0, MAX_ENTRY_BYTES) < 0 and not in_array:
            _skip_line(window)
            yield Problem(Place(line), TOO_LARGE)
        else:
            yield Problem(Place(line), f"{TOO_LARGE}. The rest of the file was not read")
            return
    if in_array and not window.damage:
        yield Problem(Place(line), "the file ends before its array does")


def _take_value(window: Window, may_be_whole_line: bool) -> bytes | None:
    """None if it is too large."""
    data = window.data
    while (end := (may_be_whole_line and _end_of_valid_line(data)) or _end_of_value(data)) is None:
        if window.has_ended or len(data) > MAX_ENTRY_BYTES:
            end = len(data)
            break
        window.fill(min(2 * len(data), MAX_ENTRY_BYTES + 1))
    return window.take(end) if end <= MAX_ENTRY_BYTES else None


def _end_of_valid_line(data: bytearray) -> int | None:
    """The usual case, and fifty times as quick as counting brackets."""
    if (end := _end_of_line(data)) is not None:
        try:
            _check(data[:end])
        except (ValueError, RecursionError):
            return None
    return end


def _end_of_value(data: bytearray) -> int | None:
    """None if it is not in view."""
    if not OPENING.match(data):
        return _end_of_line(data)
    # Only a message history is an array here, and what a tool said in one may look like a request.
    may_be_cut = data.startswith(b"{")
    own_start = request.end() if (request := REQUEST.match(data)) else 1
    depth = 0
    for token in _TO_BRACKET.finditer(data):
        at = token.end() - 1
        if token.lastindex == _OPENS:
            if may_be_cut and at >= own_start and REQUEST.match(data, at):
                return at
            depth += 1
        elif token.lastindex == _CLOSES:
            depth -= 1
            if not depth:
                return token.end()
        else:
            return _end_of_broken_value(data, at) if token.lastindex else None
    return None


def _end_of_broken_value(data: bytearray, broken_at: int) -> int | None:
    end = _end_of_line(data)
    if end is None or end > broken_at:
        return end
    following = REQUEST.search(data, broken_at)
    return following.start() if following else None


def _end_of_line(data: bytearray) -> int | None:
    end = data.find(b"\n")
    return None if end < 0 else end


def _skip_line(window: Window) -> None:
    while (end := _end_of_line(window.data)) is None and not window.has_ended:
        window.data.clear()
        window.fill(VIEW_BYTES)
    del window.data[:end]
