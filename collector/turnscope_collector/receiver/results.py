"""Writes a query's result out a batch at a time, and stops as soon as it is too large."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import msgspec
import pyarrow as pa
from starlette.responses import Response, StreamingResponse

from turnscope_collector.access.remote import ARROW
from turnscope_collector.decode.body import JSON
from turnscope_schemas.cells import json_rows
from turnscope_schemas.errors import QueryError

_IN_MEMORY_BYTES = 32 * 2**20
_CHUNK_BYTES = 2**20


def as_json(result: pa.RecordBatchReader) -> Response:
    rows = [
        msgspec.Raw(msgspec.json.encode(row))
        for batch in _limited(result, max_rows=100_000, max_mib=64)
        for row in json_rows(pa.Table.from_batches([batch]))
    ]
    return Response(msgspec.json.encode({"columns": result.schema.names, "rows": rows}), media_type=JSON)


def as_arrow(folder: Path, result: pa.RecordBatchReader) -> Response:
    """A large result waits in a nameless file in `folder`, so a slow client holds neither memory nor a transaction."""
    with ExitStack() as stack:
        spool = stack.enter_context(SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(folder)))
        with pa.ipc.new_stream(spool, result.schema) as stream:
            for batch in _limited(result, max_rows=10_000_000, max_mib=512):
                stream.write_batch(batch)
        size = spool.tell()
        spool.seek(0)
        if size <= _CHUNK_BYTES:
            return Response(spool.read(), media_type=ARROW)
        stack.pop_all()
        return StreamingResponse(_chunks(spool), headers={"Content-Length": str(size)}, media_type=ARROW)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while piece := file.read(_CHUNK_BYTES):
            yield piece


def _limited(result: pa.RecordBatchReader, max_rows: int, max_mib: int) -> Iterator[pa.RecordBatch]:
    rows = size = 0
    for batch in result:
        rows += batch.num_rows
        size += batch.nbytes
        if rows > max_rows:
            raise QueryError(f"the result passed the limit of {max_rows:,} rows; add a LIMIT or a WHERE")
        if size > max_mib * 2**20:
            raise QueryError(f"the result passed the limit of {max_mib} MiB; select fewer rows or columns")
        yield batch
