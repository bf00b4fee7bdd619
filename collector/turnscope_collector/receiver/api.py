"""The routes under `/api/` that read."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from turnscope_collector.access.local import StoreReader
from turnscope_collector.access.remote import ARROW
from turnscope_collector.receiver.otlp_http import read_body
from turnscope_collector.receiver.results import as_arrow, as_json
from turnscope_schemas.errors import InvalidInputError, QueryError, TooLargeError

_MAX_QUERY_MIB = 4
# A long poll saves requests. It lasts only a second, because a shutdown has to wait for it.
_REVISION_PAUSES = [0.2] * 5


class _Query(msgspec.Struct):
    sql: str
    params: list[Any] | None = None


def routes(reader: StoreReader, folder: Path, threads: Executor, timeout_seconds: float) -> list[Route]:
    async def sql(request: Request) -> Response:
        try:
            query = msgspec.json.decode(await read_body(request, _check_size), type=_Query)
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f'the body must be JSON like {{"sql": "...", "params": []}}: {error}') from None
        cancel = threading.Event()
        write = partial(as_arrow, folder) if ARROW in request.headers.get("Accept", "") else as_json
        work = asyncio.get_running_loop().run_in_executor(threads, _answer, reader, query, cancel, write)
        # The body has been read, so the only message still to come is the disconnection.
        disconnected: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([work, disconnected], timeout=timeout_seconds, return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                return work.result()
            raise QueryError(f"the query passed the time limit of {timeout_seconds:g} s (`serve --query-timeout`)")
        finally:
            cancel.set()
            work.cancel()
            disconnected.cancel()

    async def revision(request: Request) -> Response:
        for pause in _REVISION_PAUSES:
            if reader.revision() != request.query_params.get("known"):
                break
            await asyncio.sleep(pause)
        endpoints = reader.endpoints()
        grpc_url, warnings = (endpoints.grpc_url, endpoints.warnings) if endpoints else (None, ())
        return JSONResponse({"revision": reader.revision(), "grpc_url": grpc_url, "warnings": warnings})

    return [Route("/sql", sql, methods=["POST"]), Route("/revision", revision)]


def _check_size(size: int) -> None:
    if size > _MAX_QUERY_MIB * 2**20:
        raise TooLargeError(f"a query and its parameters can hold {_MAX_QUERY_MIB} MiB")


def _answer(
    reader: StoreReader, query: _Query, cancel: threading.Event, write: Callable[[pa.RecordBatchReader], Response]
) -> Response:
    with reader.batches(query.sql, query.params or (), cancel) as result:
        return write(result)
