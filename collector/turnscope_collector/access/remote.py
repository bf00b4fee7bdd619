"""Reads through a receiver's HTTP API."""

import json
import ssl
import threading
from collections.abc import Sequence
from http import HTTPStatus
from urllib.parse import quote

import pyarrow as pa

from turnscope_collector.access.http_client import HttpClient
from turnscope_collector.access.suspension import is_suspended
from turnscope_schemas.errors import InvalidInputError, QueryError, TurnscopeError, UnavailableError
from turnscope_schemas.reader import Endpoints, Engine

ARROW = "application/vnd.apache.arrow.stream"

_REVISION_SECONDS = 5
# A working receiver answers `/healthz` however long its queries take. The second try is for a machine under load.
_HEALTH_SECONDS = (2, 20)


class UnreachableError(UnavailableError):
    pass


class RemoteReader:
    engine: Engine = "duckdb"

    def __init__(self, url: str, token: str, certificate: str | None = None, pid: int | None = None) -> None:
        """`certificate` is the SHA-256 of the only one to trust. Without it, the system's authorities decide.

        `pid` is the receiver's, if it runs on this machine.
        """
        self._pid = pid
        self.url = url.rstrip("/")
        self._token = token
        try:
            self._client = HttpClient(self.url, certificate)
        except ValueError:
            raise InvalidInputError(
                f"{url} is not a receiver's address; one looks like http://localhost:4318"
            ) from None
        if not (token.isascii() and token.isprintable()):
            raise InvalidInputError("a token can hold printable ASCII characters only")

    def sql(self, query: str, params: Sequence[object] = (), *, cancel: threading.Event | None = None) -> pa.Table:
        body = json.dumps({"sql": query, "params": list(params)}, default=str).encode()
        reply = self._send("POST", "/api/sql", body, {"Content-Type": "application/json", "Accept": ARROW}, cancel)
        try:
            return pa.ipc.open_stream(reply).read_all()
        except (pa.ArrowException, OSError):
            raise self._not_turnscope() from None

    def revision(self, known: str | None = None) -> str:
        return self._state(known)[0]

    def endpoints(self) -> Endpoints | None:
        return self._state()[1]

    def request(self, method: str, path: str, body: bytes, headers: dict[str, str] | None = None) -> bytes:
        """For a request that changes the database. A suspended receiver would carry it out on waking, so gets none."""
        if not self._is_alive():
            raise self._unresponsive()
        return self._send(method, path, body, headers)

    def _send(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
        cancel: threading.Event | None = None,
    ) -> bytes:
        headers = {**(headers or {}), "Authorization": f"Bearer {self._token}"}
        try:
            status, reply = self._client.request(
                method,
                self._client.address.path + path,
                body,
                headers,
                timeout=_REVISION_SECONDS if method == "GET" else None,
                cancel=cancel,
                is_alive=None if method == "GET" else self._is_alive,
            )
        except TimeoutError:
            raise self._unresponsive() from None
        except ssl.SSLCertVerificationError as error:
            raise InvalidInputError(
                f"{self.url} has a certificate that is not trusted ({error.verify_message}); "
                "SSL_CERT_FILE can name the authority that signed it"
            ) from None
        except OSError as error:
            raise UnreachableError(f"no receiver answers at {self.url}: {error}") from None
        if status != HTTPStatus.OK:
            raise self._refusal(status, reply)
        return reply

    def _is_alive(self) -> bool:
        """A refused connection does not count against it: a receiver that is shutting down finishes its requests."""
        target = f"{self._client.address.path}/healthz"
        for seconds in _HEALTH_SECONDS:
            try:
                self._client.request("GET", target, timeout=seconds, connect_timeout=seconds)
            except TimeoutError:
                if self._pid and is_suspended(self._pid):
                    break
                continue
            except OSError:
                pass
            return True
        return False

    def _state(self, known: str | None = None) -> tuple[str, Endpoints]:
        path = f"/api/revision?known={quote(known)}" if known else "/api/revision"
        try:
            state = json.loads(self._send("GET", path))
            return state["revision"], Endpoints(self.url, state["grpc_url"], tuple(state.get("warnings", ())))
        except (ValueError, KeyError, TypeError):
            raise self._not_turnscope() from None

    def _refusal(self, status: int, reply: bytes) -> TurnscopeError:
        if status == HTTPStatus.UNAUTHORIZED:
            return InvalidInputError(f"{self.url} refused the token; set TURNSCOPE_TOKEN to the receiver's")
        try:
            message = json.loads(reply)["message"]
        except (ValueError, KeyError, TypeError):
            return self._not_turnscope()
        return UnavailableError(message) if status == HTTPStatus.SERVICE_UNAVAILABLE else QueryError(message)

    def _not_turnscope(self) -> TurnscopeError:
        return InvalidInputError(f"what answers at {self.url} is not turnscope")

    def _unresponsive(self) -> TurnscopeError:
        return UnreachableError(f"the receiver at {self.url} does not answer; it may be suspended")
