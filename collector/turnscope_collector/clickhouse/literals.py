"""Writes values into ClickHouse's SQL, which has no `?` parameters of its own."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from turnscope_schemas.errors import QueryError

# Strings, quoted names and comments are passed over: what is in one of them is only text.
_TEXT = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`|(\$\w*\$).*?\1|(?:--|#[ !])[^\n]*|/\*.*?\*/"""
_TOKEN = re.compile(rf"{_TEXT}|\?", re.DOTALL)
_FUNCTIONS = {
    "contains(": "0 < position(",
    "ends_with(": "endsWith(",
    "regexp_matches(": "match(",
    "starts_with(": "startsWith(",
}
_CALL = re.compile(rf"{_TEXT}|\w+\(", re.DOTALL)
_UNSAFE = re.compile(rb"[^\w .:/-]")


def literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case int():
            return f"{value:d}" if value >= 0 else f"({value:d})"
        case float():
            return f"({value!r})"
        case str():
            # Even a quote is written in hex, so that the text cannot end whatever it finds itself inside.
            escaped = _UNSAFE.sub(lambda byte: b"\\x%02x" % byte[0][0], value.encode(errors="replace"))
            return f"'{escaped.decode()}'"
        case datetime():
            return literal(value.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "microseconds"))
        case list() | tuple():
            return f"[{', '.join(map(literal, value))}]"
    raise QueryError(f"a parameter of type {type(value).__name__} cannot be sent to ClickHouse")


def listed(values: Sequence[object]) -> str:
    """What follows `IN`."""
    return f"({','.join(map(literal, values))})"


def bound(query: str, params: Sequence[object]) -> str:
    """With no parameters, a question mark keeps the meaning that ClickHouse gives it: `a ? b : c`."""
    if not params:
        return query
    places = sum(token[0] == "?" for token in _TOKEN.finditer(query))
    if places != len(params):
        raise QueryError(f"the query has {places} places for parameters, but {len(params)} were given")
    values = map(literal, params)
    return _TOKEN.sub(lambda token: f" {next(values)} " if token[0] == "?" else token[0], query)


def respelled(query: str) -> str:
    """Gives DuckDB's tests on text their names in ClickHouse, so that a simple query can be the same for both."""
    return _CALL.sub(lambda token: _FUNCTIONS.get(token[0], token[0]), query)
