"""Keeps long text out of the columns, in `facts.pieces`.

DuckDB reads 2,048 values of a column at once, and writes a table's unfinished row group again at each checkpoint. So
values of a megabyte would make time quadratic, and then pass the memory limit in one allocation.

A long value is split into texts: each run of base64, and whatever lies between. Each distinct text is stored once, so
an image is shared by every span and message that holds it, however they wrap it. The value's cell then holds a
reference: `[size in bytes, text key, text key, ...]` between two MARKs, followed by the start of the value.
"""

from __future__ import annotations

import string
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext
from turnscope_schemas.errors import DatabaseError

# Workers import this, and have no use for DuckDB.
if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MARK = b"\x02"
LONGEST_BYTES = 4000
"""Of a piece, and of a value that stays in its column. DuckDB stores a string of over 4,096 bytes apart, and slowly."""

_PREVIEW_CHARACTERS = 1000
_SHORTENED_CHARACTERS = 200
# Keeps a reference short. Any further media in the same value stay within its last text.
_MOST_MEDIA = 100
_BASE64 = (string.ascii_letters + string.digits + "+/=-_").encode()
_IS_BASE64 = bytes(byte in _BASE64 for byte in range(256))


def store_long_values(
    connection: DuckDBPyConnection, rows: pa.Table, columns: Sequence[str], *, with_previews: bool
) -> pa.Table:
    """Store the long values in these columns as pieces. Returns the rows with references in their place."""
    cells = pa.chunked_array([chunk for name in columns for chunk in rows[name].chunks], pa.large_string())
    if not (len(cells) and pc.any(_is_long(cells)).as_py()):
        return rows
    long_rows = {name: is_long for name in columns if pc.any(is_long := _is_long(rows[name])).as_py()}
    values = {name: list(_values(rows[name], is_long)) for name, is_long in long_rows.items()}
    texts: dict[int, memoryview] = {}
    digests = {name: [_split(value, texts) for value in column] for name, column in values.items()}
    keys = _store_texts(connection, texts)
    for name, is_long in long_rows.items():
        references = [
            _reference(value, [keys[digest] for digest in its_digests], with_previews)
            for value, its_digests in zip(values[name], digests[name], strict=True)
        ]
        cells = pc.replace_with_mask(rows[name], is_long.combine_chunks(), pa.array(references, rows[name].type))
        rows = rows.set_column(rows.schema.get_field_index(name), name, cells)
    return rows


def read_long_values(connection: DuckDBPyConnection, cells: Iterable[bytes | None]) -> dict[bytes, bytes]:
    """The whole value for each of the cells that holds a reference."""
    keys = {cell: _numbers(cell)[1:] for cell in cells if cell and cell.startswith(MARK)}
    pieces = _read_pieces(connection, {key for its_keys in keys.values() for key in its_keys}) if keys else {}
    return {cell: b"".join([piece for key in its_keys for piece in pieces[key]]) for cell, its_keys in keys.items()}


def fragment_cells(connection: DuckDBPyConnection, keys: Collection[int]) -> dict[int, bytes]:
    query = "SELECT content_key, encode(fragment) FROM facts.contents"
    return dict(_select_by_keys(connection, query, "content_key", keys)) if keys else {}


def whole_fragments(connection: DuckDBPyConnection, cells: Mapping[int, bytes]) -> dict[int, bytes]:
    values = read_long_values(connection, cells.values())
    return {key: values.get(cell, cell) for key, cell in cells.items()}


def delete_unused_texts(connection: DuckDBPyConnection, columns: Mapping[str, Iterable[str]]) -> None:
    """Delete the texts that no cell in these tables' columns refers to."""
    used = " UNION ".join(
        f'SELECT unnest(meta.reference("{name}")[2:]) FROM {table} WHERE meta.is_long("{name}")'
        for table, names in columns.items()
        for name in names
    )
    if connection.execute("FROM facts.texts LIMIT 1").fetchall():
        connection.execute(f"DELETE FROM facts.texts WHERE text_key NOT IN ({used})")
    connection.execute("DELETE FROM facts.pieces WHERE text_key NOT IN (SELECT text_key FROM facts.texts)")


def is_short(text: str) -> bool:
    """Whether the text and every stretch of it would stay in a column."""
    return len(text) <= LONGEST_BYTES and len(encoded := text.encode()) <= LONGEST_BYTES and MARK not in encoded


def shortened(name: str) -> str:
    """A derived name or id that fits in its column. The digest keeps two long ones apart."""
    if len(encoded := name.encode()) <= LONGEST_BYTES:
        return name
    return f"{name[:_SHORTENED_CHARACTERS]}…{xxh3_64_intdigest(encoded):016x}"


def whole_size(cell: bytes) -> int:
    return _numbers(cell)[0] if cell.startswith(MARK) else len(cell)


def _select_by_keys(
    connection: DuckDBPyConnection, query: str, key: str, wanted: Collection[int]
) -> list[tuple[Any, ...]]:
    """The rows of a query whose first column is `key`. A reader can find them gone, if a deletion overtakes it."""
    # Written as a join, DuckDB skips the row groups between distant keys. With a list of literals it reads them all.
    rows = connection.execute(f"{query} WHERE {key} IN (SELECT unnest('{list(wanted)}'::BIGINT[]))").fetchall()
    if len({row[0] for row in rows}) < len(wanted):
        raise DatabaseError("some of the content was deleted while it was being read; try again")
    return rows


def _is_long(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Short text that would be mistaken for a reference is stored in the same way."""
    # Typed, because each time Arrow infers a type it searches the whole path for `dateutil`.
    is_over = pc.greater(pc.binary_length(column), pa.scalar(LONGEST_BYTES, pa.int64()))
    return pc.or_(is_over, pc.starts_with(column, MARK.decode())).fill_null(pa.scalar(False, pa.bool_()))


def _values(column: pa.ChunkedArray, is_long: pa.ChunkedArray) -> Iterator[memoryview]:
    return (memoryview(column[index].as_buffer()).cast("B") for index in pc.indices_nonzero(is_long).to_pylist())


def _split(value: memoryview, texts: dict[int, memoryview]) -> list[int]:
    """Add the value's texts to `texts`, and return their digests in order."""
    is_base64 = bytes(value).translate(_IS_BASE64) + b"\0"
    cuts = [0]
    while len(cuts) < 2 * _MOST_MEDIA and (start := is_base64.find(b"\1" * LONGEST_BYTES, cuts[-1])) >= 0:
        cuts += start, is_base64.index(b"\0", start)
    found = [value[start:end] for start, end in zip(cuts, [*cuts[1:], len(value)], strict=True) if start < end]
    digests = list(map(xxh3_64_intdigest, found))
    texts.update(zip(digests, found, strict=True))
    return digests


def _store_texts(connection: DuckDBPyConnection, texts: Mapping[int, memoryview]) -> dict[int, int]:
    """The key for each digest."""
    stored = connection.execute(f"""
        SELECT digest, text_key FROM facts.texts WHERE digest IN (SELECT unnest('{list(texts)}'::UBIGINT[]))
        UNION ALL SELECT NULL, coalesce(max(text_key), 0) FROM facts.texts""")
    keys = dict(stored.fetchall())
    last_key = keys.pop(None)
    if new := dict(enumerate([digest for digest in texts if digest not in keys], last_key + 1)):
        digests = {"text_key": pa.array(list(new), pa.int64()), "digest": pa.array(new.values(), pa.uint64())}
        connection.from_arrow(pa.table(digests)).insert_into("facts.texts")
        connection.from_arrow(_piece_rows({key: texts[digest] for key, digest in new.items()})).insert_into(
            "facts.pieces"
        )
        keys.update(zip(new.values(), new, strict=True))
    return keys


def _piece_rows(texts: Mapping[int, memoryview]) -> pa.Table:
    keys, positions, offsets = [], [], array("q", [0])
    for key, text in texts.items():
        start = offsets[-1]
        for position, end in enumerate(_piece_ends(text), 1):
            keys.append(key)
            positions.append(position)
            offsets.append(start + end)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts.values()))]
    pieces = pa.Array.from_buffers(pa.large_string(), len(keys), buffers)
    return pa.table(
        {"text_key": pa.array(keys, pa.int64()), "position": pa.array(positions, pa.int32()), "piece": pieces}
    )


def _piece_ends(text: memoryview) -> Iterator[int]:
    end = LONGEST_BYTES
    while end < len(text):
        # A byte like 10xxxxxx is inside a UTF-8 character.
        while text[end] >> 6 == 0b10:
            end -= 1
        yield end
        end += LONGEST_BYTES
    yield len(text)


def _reference(value: memoryview, keys: Sequence[int], with_preview: bool) -> bytes:
    preview = str(value[: 4 * _PREVIEW_CHARACTERS], "utf-8", "ignore")[:_PREVIEW_CHARACTERS] if with_preview else ""
    return MARK + jsontext.encode([len(value), *keys]) + MARK + preview.encode()


def _numbers(reference: bytes) -> list[int]:
    numbers: list[int] = jsontext.parse(reference[1 : reference.index(MARK, 1)])
    return numbers


def _read_pieces(connection: DuckDBPyConnection, keys: Collection[int]) -> dict[int, list[bytes]]:
    rows = _select_by_keys(connection, "SELECT text_key, position, encode(piece) FROM facts.pieces", "text_key", keys)
    pieces = defaultdict(list)
    for key, _, piece in sorted(rows):
        pieces[key].append(piece)
    return pieces
