"""The HTTP port."""

import socket
import threading
from http import HTTPStatus

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from turnscope_collector.receiver import api, otlp_http
from turnscope_collector.receiver.failures import failure_of
from turnscope_collector.receiver.intake import Intake
from turnscope_collector.receiver.otlp_http import error_response
from turnscope_schemas.errors import TurnscopeError
from turnscope_schemas.reader import Reader

GRACE_SECONDS = 10
"""How long requests in flight get to finish at shutdown."""


def application(intake: Intake, reader: Reader, token: str, more: list[Route]) -> Starlette:
    return Starlette(
        routes=[*otlp_http.routes(intake), Route("/healthz", _health), api.mount(reader, token, more)],
        exception_handlers={HTTPException: _refuse, TurnscopeError: _refuse, ClientDisconnect: _refuse},
    )


class HttpServer:
    """Serves from a thread of its own, on sockets that are already listening."""

    def __init__(self, app: Starlette, sockets: list[socket.socket]) -> None:
        config = uvicorn.Config(
            app,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            # Longer than the exporters' five seconds between batches, or each would race the closing of its socket.
            timeout_keep_alive=120,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[sockets], name="turnscope-http", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, TurnscopeError):
        return error_response(request, failure_of(error).http, str(error))
    if not isinstance(error, HTTPException):
        return Response(status_code=HTTPStatus.BAD_REQUEST)
    is_lost = error.status_code == HTTPStatus.NOT_FOUND
    message = "no such route; traces go to /v1/traces, and logs to /v1/logs" if is_lost else error.detail
    return error_response(request, error.status_code, message, dict(error.headers or {}))
