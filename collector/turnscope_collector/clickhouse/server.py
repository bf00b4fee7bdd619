"""ClickHouse's HTTP interface: send a statement, get the reply or an error that says what to do."""

import base64
import json
import os
import re
import threading
from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import urlencode

from turnscope_collector.access.http_client import HttpClient
from turnscope_schemas.errors import InvalidInputError, QueryError, TurnscopeError, UnavailableError

USER_VARIABLE = "TURNSCOPE_CLICKHOUSE_USER"
PASSWORD_VARIABLE = "TURNSCOPE_CLICKHOUSE_PASSWORD"

_SILENT_SECONDS = 600
_EXCEPTION = re.compile(r"Code: (\d+)[.,] (?:e\.displayText\(\) = )?(?:DB::\w+: )?(.*?)(?:, e\.what\(\).*)?", re.DOTALL)

# Asked for JSON, ClickHouse 23.9 to 25.10 end the reply with the error as a field, after any rows they had found.
_JSON_EXCEPTION = re.compile(rb'"exception": *("Code: (?:[^"\\]|\\.)*+")\s*}\s*\Z')

# The numbers are those of ClickHouse's ErrorCodes.cpp.
_LOGIN_FAILED = {192, 193, 194, 195, 516}
_NOT_ALLOWED = {291, 497}
_SHARD_AWAY = {32, 209, 210, 279}
_NOT_THERE = {60, 81}


class RefusedError(TurnscopeError):
    title = "ClickHouse refused"


class NotThereError(QueryError):
    """A statement names a database or table that does not exist."""


class Server:
    """Safe to use from several threads. Credentials come from the environment, and appear in no message."""

    def __init__(self, url: str) -> None:
        if "@" in url or "?" in url:
            raise InvalidInputError(
                f"a ClickHouse address takes no credentials or parameters; set {USER_VARIABLE} and {PASSWORD_VARIABLE}"
            )
        try:
            self._client = HttpClient(url.strip())
            address = self._client.address
            self.database = address.path.strip("/") or "turnscope"
            is_valid = bool(re.fullmatch(r"[A-Za-z_]\w*", self.database, re.ASCII))
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InvalidInputError(
                f"{url} is not the address of a ClickHouse database; one looks like http://localhost:8123/turnscope"
            )
        self.url = f"{address.scheme}://{address.netloc}/{self.database}"
        login = f"{os.environ.get(USER_VARIABLE) or 'default'}:{os.environ.get(PASSWORD_VARIABLE, '')}"
        self._headers = {"Authorization": f"Basic {base64.b64encode(os.fsencode(login)).decode()}"}

    def post(self, body: bytes, settings: Mapping[str, object], cancel: threading.Event | None = None) -> bytes:
        # Without `wait_end_of_query`, a failure midway would follow a status that says all is well.
        target = "/?" + urlencode({"database": self.database, "wait_end_of_query": 1, **settings})
        try:
            status, reply = self._client.request(
                "POST", target, body, self._headers, timeout=_SILENT_SECONDS, cancel=cancel
            )
        except OSError as error:
            raise UnavailableError(f"ClickHouse cannot be reached at {self.url}: {error}") from None
        if in_json := _JSON_EXCEPTION.search(reply):
            raise self._failure(status, json.loads(in_json[1].decode(errors="replace"), strict=False).strip())
        if status != HTTPStatus.OK:
            raise self._failure(status, reply.decode(errors="replace").strip())
        return reply

    def stranger(self) -> TurnscopeError:
        return InvalidInputError(f"what answers at {self.url} is not ClickHouse's HTTP interface (port 8123 or 8443)")

    def _failure(self, status: int, reply: str) -> TurnscopeError:
        found = _EXCEPTION.fullmatch(reply)
        code, message = (int(found[1]), found[2]) if found else (None, "")
        if code in _LOGIN_FAILED or (not found and status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)):
            return RefusedError(
                f"ClickHouse at {self.url} refused the login; check {USER_VARIABLE} and {PASSWORD_VARIABLE}"
            )
        if code in _NOT_ALLOWED:
            return RefusedError(f"ClickHouse at {self.url} does not let this user do that: {message}")
        if code in _SHARD_AWAY:
            return UnavailableError(f"ClickHouse at {self.url} cannot reach one of its shards: {message}")
        if found:
            return NotThereError(message) if code in _NOT_THERE else QueryError(message)
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return UnavailableError(f"ClickHouse cannot be reached at {self.url}: HTTP status {status}")
        return self.stranger()
