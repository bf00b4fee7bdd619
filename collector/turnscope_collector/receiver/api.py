"""The routes under `/api/` that read."""

import asyncio
import io
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Executor
from typing import Any

import msgspec
import pyarrow as pa
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from turnscope_collector.access.local import StoreReader
from turnscope_collector.access.remote import ARROW
from turnscope_collector.access.results import ResultLimit
from turnscope_collector.decode.body import JSON
from turnscope_collector.receiver.otlp_http import read_body
from turnscope_schemas.cells import json_rows
from turnscope_schemas.errors import InvalidInputError, QueryError, TooLargeError

# JSON takes many times the memory of Arrow, which is how turnscope's own commands read.
_JSON_LIMIT = ResultLimit(rows=100_000, mebibytes=64)
_ARROW_LIMIT = ResultLimit(rows=10_000_000, mebibytes=512)
_MAX_QUERY_MIB = 4
_ROWS_AT_ONCE = 2048
_BYTES_AT_ONCE = 2**20


class _Query(msgspec.Struct):
    sql: str
    params: list[Any] | None = None


def routes(reader: StoreReader, threads: Executor, timeout_seconds: float) -> list[Route]:
    async def sql(request: Request) -> Response:
        try:
            query = msgspec.json.decode(await read_body(request, _check_size), type=_Query)
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f'the body must be JSON like {{"sql": "...", "params": []}}: {error}') from None
        cancel = threading.Event()
        answer = _as_arrow if ARROW in request.headers.get("Accept", "") else _as_json
        work = asyncio.get_running_loop().run_in_executor(threads, answer, reader, query, cancel)
        # The body has been read, so the only message still to come is the disconnection.
        hung_up = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([work, hung_up], timeout=timeout_seconds, return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                return work.result()
            raise QueryError(f"the query passed the time limit of {timeout_seconds:g} s (`serve --query-timeout`)")
        finally:
            cancel.set()
            work.cancel()
            hung_up.cancel()

    async def revision(request: Request) -> Response:
        endpoints = reader.endpoints()
        return JSONResponse({"revision": reader.revision(), "grpc_url": endpoints and endpoints.grpc_url})

    return [Route("/sql", sql, methods=["POST"]), Route("/revision", revision)]


def _check_size(size: int) -> None:
    if size > _MAX_QUERY_MIB * 2**20:
        raise TooLargeError(f"a query and its parameters can hold {_MAX_QUERY_MIB} MiB")


def _as_json(reader: StoreReader, query: _Query, cancel: threading.Event) -> Response:
    table = reader.sql(query.sql, query.params or (), cancel=cancel, limit=_JSON_LIMIT)
    rows = [
        msgspec.Raw(msgspec.json.encode(row))
        for start in range(0, table.num_rows, _ROWS_AT_ONCE)
        for row in json_rows(table.slice(start, _ROWS_AT_ONCE))
    ]
    return Response(msgspec.json.encode({"columns": table.column_names, "rows": rows}), media_type=JSON)


def _as_arrow(reader: StoreReader, query: _Query, cancel: threading.Event) -> Response:
    table = reader.sql(query.sql, query.params or (), cancel=cancel, limit=_ARROW_LIMIT)
    return StreamingResponse(_arrow_stream(table.schema, table.to_batches()), media_type=ARROW)


async def _arrow_stream(schema: pa.Schema, batches: list[pa.RecordBatch]) -> AsyncIterator[bytes]:
    """A batch at a time, so that a large result is in memory once."""
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, schema) as stream:
        for batch in batches:
            stream.write_batch(batch)
            if sink.tell() > _BYTES_AT_ONCE:
                yield sink.getvalue()
                sink.seek(0)
                sink.truncate()
    yield sink.getvalue()
