"""The `attr.` filter, which reads a turn's attributes, else its resource's, and reaches into those that hold JSON.

Names have dots of their own, so `attr.a.b.c` may be the attribute `a.b.c`, or `c` within `a.b`, or `b.c` within `a`.
"""

import re
from collections.abc import Iterator

from turnscope_reader.queries.sql import Sql, either, joined, sql, value

# Each dot is another place to try, and so more SQL.
_MOST_DOTS = 8
_JSON_VALUE = r'("(?:[^"\\]|\\.)*"|\[[^\]]*\]|[^,}\s]+)'


def attribute(name: str) -> Sql:
    """A turn's value as text, without the quotes of a string. NULL if it has none."""
    places = [_read(column, key, path) for column in ("attributes", "resource") for key, path in _readings(name)]
    return sql("coalesce({places})", places=joined(", ", places))


def or_in_a_list(pattern: str, text: str) -> str:
    """Widens the pattern for some text, so that it also finds that among the items of a JSON array."""
    item = f'"?{pattern}"?' if re.fullmatch(r"[-\d.]+|true|false", text) else f'"{pattern}"'
    return rf"({pattern}|\[(.*,)?\s*{item}\s*(,.*)?\])"


def _readings(name: str) -> Iterator[tuple[str, list[str]]]:
    yield name, []
    words = name.rsplit(".", _MOST_DOTS)
    for count in range(len(words) - 1, 0, -1):
        key, path = ".".join(words[:count]), words[count:]
        yield key, path
        if path[1:]:
            yield key, [".".join(path)]


def _read(column: str, key: str, path: list[str]) -> Sql:
    found = sql("json_extract_string({column}, {key})", column=column, key=_pointer([key]))
    if path:
        found = sql("json_extract_string(TRY_CAST({found} AS JSON), {path})", found=found, path=_pointer(path))
    # Looking for the name takes a tenth of the time of parsing.
    template = "CASE WHEN contains({column}, {name}) THEN {found} END"
    duckdb = sql(template, column=column, name=value(f'"{key}":'), found=found)
    return either(duckdb, _read_in_clickhouse(column, key, path))


def _pointer(path: list[str]) -> Sql:
    return value("".join(f"/{key.replace('/', '~1')}" for key in path))


def _read_in_clickhouse(column: str, key: str, path: list[str]) -> Sql:
    """Old servers cannot parse JSON, so this takes the first place where the names follow each other."""
    found = _unquoted(sql("ifNull({column}, '')", column=column), key)
    if path:
        pattern = r"\{.*?".join(rf'"{re.escape(each)}"\s*:\s*' for each in path) + _JSON_VALUE
        template = """concat('{{"value":', extract({found}, {pattern}), '}}')"""
        found = _unquoted(sql(template, found=found, pattern=value(pattern)), "value")
    return sql("nullIf({found}, '')", found=found)


def _unquoted(json: Sql, key: str) -> Sql:
    raw = sql("visitParamExtractRaw({json}, {key})", json=json, key=value(key))
    template = """if(startsWith({raw}, '"'), visitParamExtractString({json}, {key}), {raw})"""
    return sql(template, raw=raw, json=json, key=value(key))
