"""Tells a sender whether to try again, and keeps count of what was refused.

https://opentelemetry.io/docs/specs/otlp/#failures lists the codes that it retries. Any other loses the batch.
"""

import logging
import threading
import time
import traceback
from collections import Counter
from http import HTTPStatus
from typing import NamedTuple

from grpc import StatusCode

from turnscope_collector import error_log
from turnscope_schemas.errors import InvalidInputError, QueryError, TooLargeError, TurnscopeError, UnavailableError
from turnscope_schemas.text import one_line

_SECONDS_BETWEEN_LINES = 10

_log = logging.getLogger(__name__)


class UnauthorizedError(InvalidInputError):
    pass


class ForbiddenError(InvalidInputError):
    pass


class NoRouteError(InvalidInputError):
    pass


class UnsupportedError(InvalidInputError):
    pass


class BusyError(UnavailableError):
    pass


class StalledError(UnavailableError):
    pass


class Failure(NamedTuple):
    http: HTTPStatus
    grpc: StatusCode
    reason: str


_FAILURES: dict[type, Failure] = {
    UnauthorizedError: Failure(HTTPStatus.UNAUTHORIZED, StatusCode.UNAUTHENTICATED, "wrong token"),
    ForbiddenError: Failure(HTTPStatus.FORBIDDEN, StatusCode.PERMISSION_DENIED, "foreign origin or host"),
    NoRouteError: Failure(HTTPStatus.NOT_FOUND, StatusCode.UNIMPLEMENTED, "wrong path"),
    UnsupportedError: Failure(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, StatusCode.UNIMPLEMENTED, "unsupported encoding"),
    TooLargeError: Failure(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, StatusCode.RESOURCE_EXHAUSTED, "too large"),
    InvalidInputError: Failure(HTTPStatus.BAD_REQUEST, StatusCode.INVALID_ARGUMENT, "not valid OTLP"),
    QueryError: Failure(HTTPStatus.BAD_REQUEST, StatusCode.INVALID_ARGUMENT, "bad query"),
    BusyError: Failure(HTTPStatus.SERVICE_UNAVAILABLE, StatusCode.UNAVAILABLE, "queue full"),
    StalledError: Failure(HTTPStatus.SERVICE_UNAVAILABLE, StatusCode.UNAVAILABLE, "sender stalled"),
    TurnscopeError: Failure(HTTPStatus.SERVICE_UNAVAILABLE, StatusCode.UNAVAILABLE, "could not be stored"),
}


def failure_of(error: TurnscopeError) -> Failure:
    return next(_FAILURES[kind] for kind in type(error).__mro__ if kind in _FAILURES)


def as_turnscope_error(error: BaseException) -> TurnscopeError:
    """A bug becomes an UnavailableError, because senders retry after a 503 and drop their batch after a 500."""
    _clear_frames(error)
    if isinstance(error, TurnscopeError):
        return error
    see_log = error_log.record(error)
    return UnavailableError(f"turnscope could not finish this request: {type(error).__name__}: {error}{see_log}")


def _clear_frames(error: BaseException | None) -> None:
    """An error from another thread forms a reference cycle with its frames, which hold whole requests."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


class Refusals:
    """Most exporters never show the reply, so the cause is logged here too."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._quiet_until: dict[str, float] = {}
        self._lock = threading.Lock()

    def note_request(self, error: TurnscopeError) -> None:
        self.note(failure_of(error).reason, f"an export: {error}")

    def note(self, reason: str, what: str, count: int = 1) -> None:
        with self._lock:
            self._counts[reason] += count
            if (now := time.monotonic()) < self._quiet_until.get(reason, 0):
                return
            self._quiet_until[reason] = now + _SECONDS_BETWEEN_LINES
        _log.warning("Refused %s", one_line(what))

    def counts(self) -> dict[str, int]:
        with self._lock:
            return dict(self._counts)
