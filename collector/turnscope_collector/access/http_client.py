"""The HTTP client for receivers and for ClickHouse.

Each request has a connection of its own, so that another thread can cancel it by closing the socket. It is sent once,
straight to the address that the user gave: no proxy, redirect or retry.
"""

import socket
import ssl
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from turnscope_collector.access.cancelling import interrupting, polling

if TYPE_CHECKING:
    from urllib3.connection import HTTPConnection

_CONNECT_SECONDS = 5
_SECONDS_BETWEEN_CHECKS = 2
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Reply(NamedTuple):
    status: int
    body: bytes


class HttpClient:
    """Safe to use from several threads."""

    def __init__(self, url: str, fingerprint: str | None = None) -> None:
        """Raises ValueError unless `url` is an HTTP or HTTPS address.

        `fingerprint` is the SHA-256 of the only certificate to trust. Without it, the system's authorities decide.
        """
        self.address = address = urlsplit(url)
        if address.scheme not in _DEFAULT_PORTS or not address.hostname or address.port == 0:
            raise ValueError(url)
        self._host, self._port = address.hostname, address.port or _DEFAULT_PORTS[address.scheme]
        self._fingerprint = fingerprint
        self._tls = ssl.create_default_context() if address.scheme == "https" and not fingerprint else None

    def request(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        timeout: float | None,
        connect_timeout: float = _CONNECT_SECONDS,
        cancel: threading.Event | None = None,
        is_alive: Callable[[], bool] | None = None,
    ) -> Reply:
        """Raises OSError if no whole reply comes.

        That is a TimeoutError if the server is silent for `timeout` seconds, or if `is_alive`, which is asked every
        few seconds while the reply is awaited, says no.
        """
        # Imported here because a command that reads the file itself never needs them.
        from http.client import HTTPException

        import urllib3  # Not a submodule: two threads that begin with one can see the package half imported.

        timed_out = threading.Event()
        try:
            with closing(self._connection(connect_timeout)) as connection:
                connection.connect()
                connection.timeout, sock = timeout, connection.sock

                def check_server() -> None:
                    if is_alive and not is_alive():
                        timed_out.set()
                        _shut_down(sock)

                with interrupting(cancel, lambda: _shut_down(sock)), polling(_SECONDS_BETWEEN_CHECKS, check_server):
                    # A server that refuses may say so and close the connection before it has read everything.
                    with suppress(ConnectionError):
                        connection.request(method, target, body, headers, decode_content=False)
                    response = connection.getresponse()
                    return Reply(response.status, response.data)
        except (OSError, urllib3.exceptions.HTTPError, HTTPException, UnicodeError) as error:
            raise TimeoutError("timed out") if timed_out.is_set() else _as_os_error(error) from None

    def _connection(self, timeout: float) -> "HTTPConnection":
        from urllib3.connection import HTTPConnection, HTTPSConnection

        if self.address.scheme == "http":
            return HTTPConnection(self._host, self._port, timeout=timeout)
        return HTTPSConnection(
            self._host,
            self._port,
            timeout=timeout,
            ssl_context=self._tls,
            cert_reqs=ssl.CERT_NONE if self._fingerprint else ssl.CERT_REQUIRED,
            assert_fingerprint=self._fingerprint,
        )


def _as_os_error(error: Exception) -> OSError:
    """urllib3 wraps the system's error, which is the plainer one."""
    return next((each for each in (error, error.__cause__) if isinstance(each, OSError)), OSError(str(error)))


def _shut_down(sock: socket.socket) -> None:
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)
