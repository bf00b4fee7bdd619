"""The HTTP port."""

import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from turnscope_collector.receiver.tls import Tls

GRACE_SECONDS = 10
"""How long requests in flight get to finish at shutdown."""


class HttpServer:
    """Serves from a thread of its own, on sockets that are already listening."""

    def __init__(self, app: ASGIApp, sockets: list[socket.socket], tls: Tls | None) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            # Longer than the exporters' five seconds between batches, or each would race the closing of its socket.
            timeout_keep_alive=120,
            timeout_graceful_shutdown=GRACE_SECONDS,
            ssl_certfile=tls.certificate if tls else None,
            ssl_keyfile=tls.key if tls else None,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[sockets], name="turnscope-http", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()
