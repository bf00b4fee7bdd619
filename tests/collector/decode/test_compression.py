import zlib
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnscope_collector.decode.body import MAX_REQUEST_BYTES
from turnscope_collector.decode.compression import COMPRESSIONS, inflated
from turnscope_schemas.errors import InvalidInputError, TooLargeError

BODY = b"".join(b"span %d " % number for number in range(20_000))
SNAPPY_STREAM = b"\xff\x06\0\0sNaPpY"


def arrow(codec, data):
    return pa.compress(data, codec, asbytes=True)


def framed_snappy(data):
    def chunk(kind, content):
        return bytes([kind]) + len(content).to_bytes(3, "little") + content

    blocks = [chunk(0, bytes(4) + arrow("snappy", data[at : at + 2**16])) for at in range(9, len(data), 2**16)]
    return b"".join([SNAPPY_STREAM, chunk(1, bytes(4) + data[:9]), chunk(0xFE, b"padding"), *blocks])


ENCODERS = [
    ("zlib", partial(zlib.compress, level=1)),
    *((codec, partial(arrow, codec)) for codec in ("zstd", "lz4", "snappy")),
    ("snappy", framed_snappy),
    ("x-snappy-framed", framed_snappy),
]


@pytest.mark.parametrize(("name", "compress"), ENCODERS)
def test_a_body_comes_back_whole_or_is_refused(name, compress):
    assert inflated(compress(BODY), name) == BODY
    with pytest.raises(InvalidInputError, match=f"not valid {name}"):
        inflated(compress(BODY)[:-5], name)


@pytest.mark.parametrize(("name", "compress"), ENCODERS[1:5])
def test_inflating_stops_at_the_limit(name, compress):
    with pytest.raises(TooLargeError):
        inflated(compress(bytes(MAX_REQUEST_BYTES + 1)), name)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(list(COMPRESSIONS)), st.sampled_from([b"", SNAPPY_STREAM]), st.binary(max_size=20))
def test_any_bytes_are_inflated_or_refused(name, start, rest):
    with suppress(InvalidInputError, TooLargeError):
        assert len(inflated(start + rest, name)) <= MAX_REQUEST_BYTES


def test_a_snappy_block_that_overstates_its_size_is_refused():
    with pytest.raises(InvalidInputError):
        inflated(b"\x7f" + arrow("snappy", b"abc")[1:], "snappy")
