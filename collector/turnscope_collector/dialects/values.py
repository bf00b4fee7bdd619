"""Attribute values of the type that a dialect expects, whatever type they were sent as."""

import math
from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.dialects import reprs

_MAX_COUNT = 2**40
_MAX_AMOUNT = 1e12
SESSION_NAMES = tuple(
    noun + ending for noun in ("conversation", "session", "thread", "chat") for ending in ("_id", "Id")
)


def text(value: Any) -> str | None:
    if type(value) is str:
        return value or None
    return None if value is None else jsontext.dumps(value)


def amount(value: Any) -> float | None:
    """A number that is not negative and is small enough to be added up safely."""
    if value is None or type(value) not in (int, float, str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and 0 <= number < _MAX_AMOUNT else None


def count(value: Any) -> int | None:
    if type(value) is int:
        return value if 0 <= value < _MAX_COUNT else None
    number = amount(value)
    return int(number) if number is not None and number.is_integer() else None


def first(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def decoded(value: Any) -> Any:
    """A tool's arguments or result, which may be a structure, JSON text or plain text."""
    if type(value) is str and value.startswith('"'):
        try:
            return jsontext.loads(value)
        except ValueError:
            return value
    return jsontext.structured(value)


def unquoted(value: Any) -> Any:
    """The string that a JSON string spells, else the value as it is."""
    return decoded(value) if type(value) is str and value.startswith('"') else value


def structure(value: Any) -> Any:
    """The list or dict that a string spells, as JSON or as a Python repr, else the value as it is."""
    return reprs.structured(value) if type(value := jsontext.structured(value)) is str else value


def mapping(value: Any) -> dict[str, Any]:
    return value if type(value) is dict else {}


def json_mapping(value: Any) -> dict[str, Any]:
    """The object that a value is or spells, else an empty one."""
    return mapping(jsontext.structured(value))


def listed(value: Any) -> list[Any]:
    return value if type(value) is list else [] if value is None else [value]


def session_id(properties: dict[str, Any], prefix: str = "") -> str | None:
    """The id among properties that the application chose itself, under any of the names that people give it."""
    for name in SESSION_NAMES:
        if found := text(properties.get(prefix + name)):
            return found
    return None
