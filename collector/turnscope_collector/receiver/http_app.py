"""Puts the HTTP routes together, behind the checks that every request meets."""

import asyncio
from concurrent.futures import Executor
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnscope_collector.receiver import otlp_http
from turnscope_collector.receiver.failures import NoRouteError, explained, failure_of
from turnscope_collector.receiver.intake import Intake
from turnscope_collector.receiver.otlp_http import error_response
from turnscope_schemas.errors import TurnscopeError, UnavailableError

_API = "/api"


class HttpApp:
    def __init__(self, intake: Intake, export_threads: Executor, api_routes: list[Route]) -> None:
        self._intake = intake
        self._router = Router(
            [
                *otlp_http.routes(intake, export_threads),
                Route("/healthz", _health),
                Mount(_API, Router(api_routes, default=_lost)),
            ],
            default=_lost,
        )
        self._for_pages: ASGIApp = CORSMiddleware(
            self._answer,
            allow_origins=intake.admission.origins,
            allow_methods=["POST"],
            allow_headers=["*"],
            # `sendBeacon` always sends them. No cookie means anything here.
            allow_credentials=True,
            allow_private_network=True,
            expose_headers=["Retry-After"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Told that it has an app around it, Starlette raises its refusals and leaves their wording to that.
        scope["app"] = self
        request, admission = Request(scope), self._intake.admission
        origin, path = request.headers.get("Origin"), scope["path"]
        try:
            admission.check_host(request.headers.get("Host"))
            admission.check_origin(origin, is_export=path.startswith(otlp_http.PREFIX))
            if path.startswith(_API):
                admission.check_reader(request.headers.get("Authorization", ""))
        except TurnscopeError as error:
            await self._refusal(request, error)(scope, receive, send)
        else:
            await (self._for_pages if origin else self._answer)(scope, receive, send)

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
                raise
            await self._refusal(Request(scope), error)(scope, receive, send)

    def _refusal(self, request: Request, error: BaseException) -> Response:
        match error:
            case HTTPException():
                return error_response(request, error.status_code, error.detail, dict(error.headers or {}))
            case ClientDisconnect():
                return Response(status_code=HTTPStatus.BAD_REQUEST)
            case asyncio.CancelledError():
                error = UnavailableError("turnscope is shutting down")
        refusal = explained(error)
        if request.method in ("POST", "OPTIONS") and not request.scope["path"].startswith(_API):
            self._intake.refusals.note_request(refusal)
        return error_response(request, failure_of(refusal).http, str(refusal))


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def _lost(scope: Scope, receive: Receive, send: Send) -> None:
    raise NoRouteError("no such route; traces go to /v1/traces, and logs to /v1/logs")
