"""Writes Arrow columns in ClickHouse's Native format, which every version reads and none has to parse.

https://clickhouse.com/docs/interfaces/formats/Native
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

_NO_BYTES = pa.scalar(b"", pa.large_binary())


def block(rows: pa.Table, types: Mapping[str, str]) -> list[bytes | pa.Buffer]:
    """The pieces of one block. `types` has ClickHouse's type for each column; where that has no NULL, it is a blank."""
    pieces = [_varint(len(types)), _varint(rows.num_rows)]
    for name, kind in types.items():
        pieces += [_varint(len(name)), name.encode(), _varint(len(kind)), kind.encode()]
        pieces += _column(rows[name].combine_chunks(), kind)
    return pieces


def _column(values: pa.Array, kind: str) -> Iterator[pa.Buffer]:
    if not len(values):
        return
    wrapper, _, inner = kind.removesuffix(")").partition("(")
    if wrapper == "Nullable":
        yield _numbers(values.is_null(), pa.uint8())
        yield from _column(values, inner)
    elif wrapper == "Array":
        yield _numbers(pc.cumulative_sum(pc.list_value_length(values).fill_null(0)), pa.uint64())
        yield from _column(values.flatten(), inner)
    elif kind == "String":
        yield _strings(values.cast(pa.large_binary()).fill_null(_NO_BYTES))
    else:
        yield _numbers(values, pa.type_for_alias(kind.lower()))


def _numbers(values: pa.Array, kind: pa.DataType) -> pa.Buffer:
    values = values.cast(kind).fill_null(0)
    return values.buffers()[1].slice(values.offset * kind.byte_width, len(values) * kind.byte_width)


def _strings(values: pa.Array) -> pa.Buffer:
    """Each follows its length."""
    lengths = pc.binary_length(values).dictionary_encode()
    prefixes = pa.array(map(_varint, lengths.dictionary.to_pylist()), pa.large_binary()).take(lengths.indices)
    joined = pc.binary_join_element_wise(prefixes, values, _NO_BYTES)
    return joined.buffers()[2].slice(0, pc.sum(pc.binary_length(joined)).as_py())


@lru_cache(maxsize=2**14)
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
