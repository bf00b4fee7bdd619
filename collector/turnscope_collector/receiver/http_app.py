"""Puts the HTTP routes together, behind the checks that every request meets."""

import asyncio
from concurrent.futures import Executor
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnscope_collector import error_log
from turnscope_collector.receiver import otlp_http
from turnscope_collector.receiver.export_service import ExportService
from turnscope_collector.receiver.failures import NoRouteError, as_turnscope_error, failure_of
from turnscope_collector.receiver.otlp_http import error_response
from turnscope_schemas.errors import TurnscopeError, UnavailableError

_API = "/api"
_NO_ROUTE = "no such route; traces go to /v1/traces, and logs to /v1/logs"
_ABOUT = """\
This is a turnscope receiver. It stores OpenTelemetry from LLM agents, to be read as conversations.

To send to it, start your application with

    OTEL_EXPORTER_OTLP_ENDPOINT={url}
    OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf
{token}
or POST OTLP, as protobuf or JSON, to /v1/traces and /v1/logs.

To read what it holds, run `turnscope view` on its machine, or elsewhere with its token in TURNSCOPE_TOKEN:

    turnscope view --url {url}
"""
_INGEST_TOKEN_LINE = "    OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20THE_INGEST_TOKEN\n"


class HttpApp:
    def __init__(self, service: ExportService, export_threads: Executor, api_routes: list[Route]) -> None:
        self._service = service
        self._router = Router(
            [
                *otlp_http.routes(service, export_threads),
                Route("/", self._about, methods=["GET", "POST"]),
                Route("/healthz", _health),
                Mount(_API, Router(api_routes, default=_not_found)),
            ],
            default=_not_found,
        )
        self._with_cors: ASGIApp = CORSMiddleware(
            self._answer,
            allow_origins=service.auth.origins,
            allow_methods=["POST"],
            allow_headers=["*"],
            # `navigator.sendBeacon` always sends credentials. The receiver ignores cookies.
            allow_credentials=True,
            allow_private_network=True,
            expose_headers=["Retry-After"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # With this set, Starlette's router raises HTTPException and does not write its own error replies.
        scope["app"] = self
        request, auth = Request(scope), self._service.auth
        origin, path = request.headers.get("Origin"), scope["path"]
        try:
            auth.check_host(request.headers.get("Host"))
            auth.check_origin(origin, is_export=path.startswith(otlp_http.PREFIXES))
            if _is_for_readers(path):
                auth.check_reader(request.headers.get("Authorization", ""))
        except TurnscopeError as error:
            await self._refusal(request, error)(scope, receive, send)
        else:
            await (self._with_cors if origin else self._answer)(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_replied = False

        async def reply(message: Message) -> None:
            nonlocal has_replied
            has_replied = True
            await send(message)

        try:
            await self._router(scope, receive, reply)
        except (Exception, asyncio.CancelledError) as error:
            if has_replied:
                if not isinstance(error, asyncio.CancelledError | ClientDisconnect):
                    error_log.record(error)
                raise
            await self._refusal(Request(scope), error)(scope, receive, send)

    async def _about(self, request: Request) -> Response:
        if request.method == "POST":
            raise NoRouteError(_NO_ROUTE)
        token = _INGEST_TOKEN_LINE if self._service.auth.needs_ingest_token else ""
        return PlainTextResponse(_ABOUT.format(url=str(request.base_url).rstrip("/"), token=token))

    def _refusal(self, request: Request, error: BaseException) -> Response:
        match error:
            case HTTPException():
                return error_response(request, error.status_code, error.detail, dict(error.headers or {}))
            case ClientDisconnect():
                return Response(status_code=HTTPStatus.BAD_REQUEST)
            case asyncio.CancelledError():
                error = UnavailableError("turnscope is shutting down")
        refusal = as_turnscope_error(error)
        if request.method in ("POST", "OPTIONS") and not _is_for_readers(request.scope["path"]):
            self._service.refusals.note_request(refusal)
        return error_response(request, failure_of(refusal).http, str(refusal))


def _is_for_readers(path: str) -> bool:
    return path.startswith(_API) and not path.startswith(otlp_http.PREFIXES)


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def _not_found(scope: Scope, receive: Receive, send: Send) -> None:
    raise NoRouteError(_NO_ROUTE)
