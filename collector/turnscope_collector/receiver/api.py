"""The routes under `/api/`, which read. Each needs the receiver's token."""

import asyncio
import hmac
import threading
from http import HTTPStatus
from typing import Any

import msgspec
import pyarrow as pa
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from turnscope_collector.access.remote import ARROW
from turnscope_collector.decode.body import JSON
from turnscope_collector.receiver.otlp_http import read_body
from turnscope_schemas.cells import json_rows
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.reader import Reader


class _Query(msgspec.Struct):
    sql: str
    params: list[Any] | None = None


class _RequireToken:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = Request(scope).headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode("latin-1"), self._token):
            raise HTTPException(
                HTTPStatus.UNAUTHORIZED,
                "send `Authorization: Bearer TOKEN`, with the token from TURNSCOPE_TOKEN or the database's .owner file",
                {"WWW-Authenticate": "Bearer"},
            )
        await self._app(scope, receive, send)


def mount(reader: Reader, token: str, more: list[Route]) -> Mount:
    async def sql(request: Request) -> Response:
        try:
            query = msgspec.json.decode(await read_body(request), type=_Query)
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f'the body must be JSON like {{"sql": "...", "params": []}}: {error}') from None
        cancel = threading.Event()
        watcher = asyncio.create_task(_cancel_on_disconnect(request, cancel))
        try:
            return await run_in_threadpool(_answer, reader, query, ARROW in request.headers.get("Accept", ""), cancel)
        finally:
            watcher.cancel()

    async def revision(request: Request) -> Response:
        endpoints = reader.endpoints()
        return JSONResponse({"revision": reader.revision(), "grpc_url": endpoints and endpoints.grpc_url})

    routes = [Route("/sql", sql, methods=["POST"]), Route("/revision", revision), *more]
    return Mount("/api", routes=routes, middleware=[Middleware(_RequireToken, token)])


async def _cancel_on_disconnect(request: Request, cancel: threading.Event) -> None:
    # The body has been read, so the only message still to come is the disconnection.
    await request.receive()
    cancel.set()


def _answer(reader: Reader, query: _Query, as_arrow: bool, cancel: threading.Event) -> Response:
    table = reader.sql(query.sql, query.params or (), cancel=cancel)
    if not as_arrow:
        return Response(msgspec.json.encode({"columns": table.column_names, "rows": json_rows(table)}), media_type=JSON)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return Response(memoryview(sink.getvalue()), media_type=ARROW)
