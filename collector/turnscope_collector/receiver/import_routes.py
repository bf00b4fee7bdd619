"""The routes through which `turnscope import` writes while this receiver owns the database."""

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from turnscope_collector.decode.body import JSON
from turnscope_collector.importing.bundles import Bundle, store_bundle
from turnscope_collector.receiver.otlp_http import read_body
from turnscope_collector.store.sessions import read_cursors
from turnscope_collector.store.store import Store
from turnscope_schemas.errors import InvalidInputError


def routes(store: Store) -> list[Route]:
    async def import_bundle(request: Request) -> Response:
        try:
            bundle = msgspec.msgpack.decode(await read_body(request), type=Bundle)
        except msgspec.DecodeError as error:
            raise InvalidInputError(f"this route is for `turnscope import`; send OTLP to /v1/traces: {error}") from None
        return Response(msgspec.json.encode(await run_in_threadpool(store_bundle, store, bundle)), media_type=JSON)

    async def cursors(request: Request) -> Response:
        return Response(msgspec.json.encode(await run_in_threadpool(store.run, read_cursors)), media_type=JSON)

    return [Route("/import", import_bundle, methods=["POST"]), Route("/import/cursors", cursors)]
