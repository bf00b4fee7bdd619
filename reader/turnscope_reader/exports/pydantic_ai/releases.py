"""A history has to load in the release of Pydantic AI that made it, which refuses values that were added later."""

import re

from pydantic_core import from_json

from turnscope_reader.exports.pydantic_ai.parts import Json
from turnscope_schemas.pydantic_ai import SCOPE
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Turn

_ADDED_IN = {("tool_kind", "output"): (2, 78), ("outcome", "skipped"): (2, 80)}


def drop_later_values(reader: Reader, turn: Turn, messages: list[Json]) -> None:
    query = "SELECT scope FROM spans WHERE trace_id = ? AND span_id = ?"
    scopes = map(from_json, reader.sql(query, [turn.trace_id, turn.span_id])[0].to_pylist())
    version = next((scope.get("version", "") for scope in scopes if scope.get("name") == SCOPE), "")
    if not (numbers := re.match(r"(\d{1,6})\.(\d{1,6})", version)):
        return
    later = [pair for pair, release in _ADDED_IN.items() if release > tuple(map(int, numbers.groups()))]
    for part in (part for message in messages for part in message["parts"]):
        for field, value in later:
            if part.get(field) == value:
                del part[field]
