"""The OTLP routes. A reply has its request's encoding, even when it is an error."""

from functools import partial
from http import HTTPStatus
from typing import get_args

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from turnscope_collector.decode.body import COMPRESSIONS, JSON, MAX_REQUEST_BYTES, PROTOBUF, TOO_LARGE, decode_body
from turnscope_collector.decode.records import Signal
from turnscope_collector.receiver.failures import report
from turnscope_collector.receiver.intake import Intake
from turnscope_schemas.errors import TooLargeError, TurnscopeError


def routes(intake: Intake) -> list[Route]:
    return [Route(f"/v1/{signal}", partial(_export, intake, signal), methods=["POST"]) for signal in get_args(Signal)]


def error_response(request: Request, status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        # Python's exporter drops the batch if this is longer than the time it has left.
        headers = {"Retry-After": "1"}
    return _response(request, Status(message=message.encode(errors="replace").decode()), status, headers)


async def read_body(request: Request) -> bytes:
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > MAX_REQUEST_BYTES:
            raise TooLargeError(TOO_LARGE)
        chunks.append(chunk)
    return b"".join(chunks)


async def _export(intake: Intake, signal: Signal, request: Request) -> Response:
    media_type = _media_type(request)
    compression = request.headers.get("Content-Encoding", "").strip().lower() or "identity"
    if media_type not in (PROTOBUF, JSON):
        raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Content-Type must be {PROTOBUF} or {JSON}")
    if compression not in COMPRESSIONS:
        raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Content-Encoding must be gzip or deflate, or absent")
    try:
        body = await read_body(request)
        reply = await run_in_threadpool(
            intake.export, partial(decode_body, body, compression, media_type, signal), len(body)
        )
    except TurnscopeError as error:
        report(error)
        raise
    return _response(request, reply)


def _media_type(request: Request) -> str:
    return request.headers.get("Content-Type", "").partition(";")[0].strip().lower()


def _response(
    request: Request, message: Message, status: int = HTTPStatus.OK, headers: dict[str, str] | None = None
) -> Response:
    if _media_type(request) == PROTOBUF:
        return Response(message.SerializeToString(), status, headers, PROTOBUF)
    return Response(MessageToJson(message, indent=None), status, headers, JSON)
