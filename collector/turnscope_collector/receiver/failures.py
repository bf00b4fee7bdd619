"""Tells a sender whether to try again.

https://opentelemetry.io/docs/specs/otlp/#failures lists the codes that it retries. Any other loses the batch.
"""

import logging
from http import HTTPStatus
from typing import NamedTuple

from grpc import StatusCode

from turnscope_schemas.errors import InvalidInputError, QueryError, TooLargeError, TurnscopeError
from turnscope_schemas.text import one_line

_log = logging.getLogger(__name__)


class Failure(NamedTuple):
    http: HTTPStatus
    grpc: StatusCode


def failure_of(error: TurnscopeError) -> Failure:
    if isinstance(error, TooLargeError):
        return Failure(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, StatusCode.RESOURCE_EXHAUSTED)
    if isinstance(error, InvalidInputError | QueryError):
        return Failure(HTTPStatus.BAD_REQUEST, StatusCode.INVALID_ARGUMENT)
    return Failure(HTTPStatus.SERVICE_UNAVAILABLE, StatusCode.UNAVAILABLE)


def report(error: TurnscopeError) -> None:
    """Most exporters never show the reply, so the cause is logged here too."""
    _log.warning("Refused an export: %s", one_line(str(error)))
