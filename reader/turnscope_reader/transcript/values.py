"""JSON values as text."""

from pydantic import JsonValue
from pydantic_core import from_json, to_json


def as_text(value: JsonValue) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value).decode()


def structure(value: JsonValue) -> JsonValue:
    """The object or array that a value is, or that its text spells; else None."""
    if isinstance(value, str) and value[:100].lstrip().startswith(("{", "[")):
        try:
            value = from_json(value)
        except ValueError:
            return None
    return value if isinstance(value, dict | list) else None


def pretty(value: JsonValue) -> str:
    return to_json(value, indent=2).decode()
