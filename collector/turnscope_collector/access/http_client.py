"""The HTTP client for receivers and for ClickHouse.

Each request has a connection of its own, so that another thread can cancel it by closing the socket. It is sent once,
straight to the address that the user gave: no proxy, redirect or retry. The standard library does that, and importing
urllib3 would add 6% to the time of a short command.
"""

import hashlib
import socket
import ssl
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from turnscope_collector.access.cancelling import interrupting, polling

if TYPE_CHECKING:
    from http.client import HTTPConnection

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
        self._tls = _tls_context(bool(fingerprint)) if address.scheme == "https" else None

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
        # Imported here because a command that reads the file itself never needs it.
        from http.client import HTTPException

        timed_out = threading.Event()
        try:
            with closing(self._connection(connect_timeout)) as connection:
                connection.connect()
                self._check_certificate(sock := connection.sock)
                sock.settimeout(timeout)

                def check_server() -> None:
                    if is_alive and not is_alive():
                        timed_out.set()
                        _shut_down(sock)

                with interrupting(cancel, lambda: _shut_down(sock)), polling(_SECONDS_BETWEEN_CHECKS, check_server):
                    # A server that refuses may say so and close the connection before it has read everything.
                    with suppress(ConnectionError):
                        connection.request(method, target, body, headers or {})
                    response = connection.getresponse()
                    return Reply(response.status, response.read())
        except (OSError, HTTPException, UnicodeError) as error:
            if timed_out.is_set():
                raise TimeoutError("timed out") from None
            raise error if isinstance(error, OSError) else OSError(str(error)) from None

    def _connection(self, timeout: float) -> "HTTPConnection":
        from http.client import HTTPConnection, HTTPSConnection

        if self._tls:
            return HTTPSConnection(self._host, self._port, timeout=timeout, context=self._tls)
        return HTTPConnection(self._host, self._port, timeout=timeout)

    def _check_certificate(self, sock: socket.socket) -> None:
        if not (self._fingerprint and isinstance(sock, ssl.SSLSocket)):
            return
        if hashlib.sha256(sock.getpeercert(binary_form=True) or b"").hexdigest() != self._fingerprint:
            raise OSError("what listens there has another certificate")


def _tls_context(is_pinned: bool) -> ssl.SSLContext:
    if not is_pinned:
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _shut_down(sock: socket.socket) -> None:
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)
