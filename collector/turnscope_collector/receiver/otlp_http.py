"""The OTLP routes. A reply has its request's encoding, even when it is an error."""

import asyncio
import io
from concurrent.futures import Executor
from functools import partial
from http import HTTPStatus
from typing import get_args

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from turnscope_collector.decode.body import JSON, MAX_REQUEST_BYTES, PROTOBUF, TOO_LARGE
from turnscope_collector.decode.compression import COMPRESSIONS, inflated
from turnscope_collector.decode.records import Signal
from turnscope_collector.receiver.backlog import Reserve
from turnscope_collector.receiver.export_service import STALL_SECONDS, ExportService
from turnscope_collector.receiver.failures import StalledError, UnsupportedError
from turnscope_schemas.errors import TooLargeError

# Langfuse's SDKs take only a host, and add the second path themselves.
PREFIXES = ("/v1/", "/api/public/otel/v1/")

_HEADERS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    # Python's exporter drops the batch if this is longer than the time it has left.
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


def routes(service: ExportService, threads: Executor) -> list[Route]:
    """`threads` are for exports alone, so that nothing else can keep them waiting."""
    return [
        Route(prefix + signal, partial(_export, service, threads, signal), methods=["POST"])
        for prefix in PREFIXES
        for signal in get_args(Signal)
    ]


def error_response(request: Request, status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    status_message = Status(message=message.encode(errors="replace").decode())
    return _response(request, status_message, status, headers or _HEADERS.get(status))


async def read_body(request: Request, reserve: Reserve = lambda size: None) -> bytes:
    if int(request.headers.get("Content-Length", 0)) > MAX_REQUEST_BYTES:
        raise TooLargeError(TOO_LARGE)
    body, clock = io.BytesIO(), asyncio.get_running_loop().time
    try:
        async with asyncio.timeout(STALL_SECONDS) as timeout:
            async for chunk in request.stream():
                if (size := body.tell() + len(chunk)) > MAX_REQUEST_BYTES:
                    raise TooLargeError(TOO_LARGE)
                reserve(size)
                body.write(chunk)
                timeout.reschedule(clock() + STALL_SECONDS)
    except TimeoutError:
        raise StalledError(f"the rest of the request did not come within {STALL_SECONDS} seconds") from None
    return body.getvalue()


async def _export(service: ExportService, threads: Executor, signal: Signal, request: Request) -> Response:
    service.auth.check_sender(request.headers.get("Authorization", ""))
    media_type = _media_type(request)
    compression = request.headers.get("Content-Encoding", "").strip().lower() or "identity"
    if media_type not in (PROTOBUF, JSON):
        raise UnsupportedError(f"Content-Type must be {PROTOBUF} or {JSON}")
    if compression != "identity" and compression not in COMPRESSIONS:
        raise UnsupportedError(f"Content-Encoding must be one of {', '.join(COMPRESSIONS)}, or absent")
    with service.backlog.reservation() as reserve:
        body = await read_body(request, reserve)
        reply = await asyncio.get_running_loop().run_in_executor(
            threads, lambda: service.export(inflated(body, compression, reserve), media_type, signal)
        )
    return _response(request, reply)


def _media_type(request: Request) -> str:
    return request.headers.get("Content-Type", "").partition(";")[0].strip().lower()


def _response(
    request: Request, message: Message, status: int = HTTPStatus.OK, headers: dict[str, str] | None = None
) -> Response:
    if _media_type(request) == PROTOBUF:
        return Response(message.SerializeToString(), status, headers, PROTOBUF)
    return Response(MessageToJson(message, indent=None), status, headers, JSON)
