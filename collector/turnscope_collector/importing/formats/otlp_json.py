"""Helps a format to respell its spans as OTLP JSON, so that they meet the same checks and limits as a request."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from turnscope_schemas.errors import InvalidInputError

Json = dict[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SCALARS = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}


def key_values(attributes: Mapping[str, Any] | None) -> list[Json]:
    return [{"key": key, "value": any_value(value)} for key, value in (attributes or {}).items()]


def any_value(value: Any) -> Json:
    if type(value) is list:
        return {"arrayValue": {"values": list(map(any_value, value))}}
    if type(value) is dict:
        return {"kvlistValue": {"values": key_values(value)}}
    return {} if value is None else {_SCALARS[type(value)]: value}


def nanoseconds(moment: datetime | None) -> int | None:
    """A time with no zone is in UTC."""
    if moment is None:
        return None
    return max(0, (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1_000)


@contextmanager
def reading(description: str) -> Iterator[None]:
    """Turns msgspec's complaint, which names the field, into an error for the user."""
    try:
        yield
    except RecursionError:
        raise InvalidInputError(f"this is not {description}: it is nested too deeply") from None
    except ValueError as error:
        raise InvalidInputError(f"this is not {description}: {error}") from None
