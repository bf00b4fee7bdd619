"""Reads through a receiver's HTTP API."""

import http.client
import json
import socket
import ssl
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from hashlib import sha256
from typing import cast
from urllib.parse import quote, urlsplit

import pyarrow as pa

from turnscope_collector.access.cancelling import interrupting
from turnscope_schemas.errors import InvalidInputError, QueryError, TurnscopeError, UnavailableError
from turnscope_schemas.reader import Endpoints

ARROW = "application/vnd.apache.arrow.stream"

_CONNECT_SECONDS = 5


class UnreachableError(UnavailableError):
    pass


class RemoteReader:
    def __init__(self, url: str, token: str, certificate: str | None = None) -> None:
        """`certificate` is the SHA-256 of the only one to trust. Without it, the system's authorities decide."""
        self._certificate = certificate
        self.url = url.rstrip("/")
        self._token = token
        try:
            self._address = urlsplit(self.url)
            is_valid = self._address.scheme in ("http", "https") and self._address.hostname and self._address.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InvalidInputError(f"{url} is not a receiver's address; one looks like http://localhost:4318")
        if not (token.isascii() and token.isprintable()):
            raise InvalidInputError("a token can hold printable ASCII characters only")

    def sql(self, query: str, params: Sequence[object] = (), *, cancel: threading.Event | None = None) -> pa.Table:
        body = json.dumps({"sql": query, "params": list(params)}, default=str).encode()
        reply = self.request("POST", "/api/sql", body, {"Content-Type": "application/json", "Accept": ARROW}, cancel)
        try:
            return pa.ipc.open_stream(reply).read_all()
        except (pa.ArrowException, OSError):
            raise self._stranger() from None

    def revision(self, known: str | None = None) -> str:
        return self._state(known)["revision"]

    def endpoints(self) -> Endpoints | None:
        return Endpoints(self.url, self._state()["grpc_url"])

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
        cancel: threading.Event | None = None,
    ) -> bytes:
        headers = {**(headers or {}), "Authorization": f"Bearer {self._token}"}
        try:
            with closing(self._connection()) as connection:
                connection.connect()
                wire = connection.sock
                if self._certificate and _fingerprint(wire) != self._certificate:
                    raise OSError("what listens there has another certificate")
                if method != "GET":
                    wire.settimeout(None)
                with interrupting(cancel, lambda: _hang_up(wire)):
                    connection.request(method, self._address.path + path, body, headers)
                    response = connection.getresponse()
                    reply = response.read()
        except ssl.SSLCertVerificationError as error:
            raise InvalidInputError(
                f"{self.url} has a certificate that is not trusted ({error.verify_message}); "
                "SSL_CERT_FILE can name the authority that signed it"
            ) from None
        except (OSError, http.client.HTTPException) as error:
            raise UnreachableError(f"no receiver answers at {self.url}: {error}") from None
        if response.status != http.client.OK:
            raise self._refusal(response.status, reply)
        return reply

    def _connection(self) -> http.client.HTTPConnection:
        if self._address.scheme == "http":
            return http.client.HTTPConnection(self._address.netloc, timeout=_CONNECT_SECONDS)
        context = None
        if self._certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return http.client.HTTPSConnection(self._address.netloc, timeout=_CONNECT_SECONDS, context=context)

    def _state(self, known: str | None = None) -> dict[str, str]:
        path = f"/api/revision?known={quote(known)}" if known else "/api/revision"
        try:
            state = json.loads(self.request("GET", path))
            return {name: state[name] for name in ("revision", "grpc_url")}
        except (ValueError, KeyError, TypeError):
            raise self._stranger() from None

    def _refusal(self, status: int, reply: bytes) -> TurnscopeError:
        if status == http.client.UNAUTHORIZED:
            return InvalidInputError(f"{self.url} refused the token; set TURNSCOPE_TOKEN to the receiver's")
        try:
            message = json.loads(reply)["message"]
        except (ValueError, KeyError, TypeError):
            return self._stranger()
        return UnavailableError(message) if status == http.client.SERVICE_UNAVAILABLE else QueryError(message)

    def _stranger(self) -> TurnscopeError:
        return InvalidInputError(f"what answers at {self.url} is not turnscope")


def _fingerprint(wire: socket.socket) -> str:
    return sha256(cast(ssl.SSLSocket, wire).getpeercert(binary_form=True) or b"").hexdigest()


def _hang_up(wire: socket.socket) -> None:
    with suppress(OSError):
        wire.shutdown(socket.SHUT_RDWR)
