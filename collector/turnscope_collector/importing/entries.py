"""What a file is cut into: requests that are still encoded, and stretches that could not be read."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from turnscope_collector.decode.body import MAX_REQUEST_BYTES

# What is left over holds the options that go with an entry to a receiver.
MAX_ENTRY_BYTES = MAX_REQUEST_BYTES - 2**16
TOO_LARGE = (
    f"one request can hold {MAX_REQUEST_BYTES // 2**20} MiB, after decompression; write smaller ones, a line each"
)


class Place(NamedTuple):
    """Neither number is set for a file as a whole."""

    line: int = 0
    frame: int = 0


class Entry(NamedTuple):
    place: Place
    body: bytes
    cursors: Mapping[int, str] = MappingProxyType({})
    """How far a session file has been read, once this entry and all before it are stored."""


class Problem(NamedTuple):
    place: Place
    message: str
