"""Reads a view's rows with the start of each large value in its place, so that megabytes are read only when opened."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from turnscope_reader.queries.inventory import LARGE_BYTES
from turnscope_reader.queries.selection import holds
from turnscope_reader.queries.sql import Sql, joined, sql, values
from turnscope_schemas.parts import Part
from turnscope_schemas.reader import Reader

Row = dict[str, Any]

_OF_MESSAGES = {"text": "text_preview", "parts": "parts_preview", "reasoning": None, "tool_requests": None}
# For each view: the size of a row, and the column to read in place of each that may be large.
_PREVIEWS: dict[str, tuple[str, dict[str, str | None]]] = {
    "messages": ("parts_bytes", _OF_MESSAGES),
    "contexts": ("parts_bytes", _OF_MESSAGES),
    "tool_calls": (
        "coalesce(arguments_bytes, 0) + coalesce(result_bytes, 0)",
        {"arguments": "arguments_preview", "result": "result_preview"},
    ),
    "retrievals": ("content_bytes", {"query": "query_preview", "documents": None}),
}


def omitted_bytes_of(part: Part) -> int:
    """A producer may have given the part a field of this name too."""
    omitted = getattr(part, "omitted_bytes", 0)
    return omitted if isinstance(omitted, int) else 0


def spans_with_large_hits(reader: Reader, scope: Sql, pattern: re.Pattern[str]) -> set[tuple[str, str]]:
    """The trace and span ids of the rows whose previews may leave out a hit."""
    searched = {
        "messages": ("text", "reasoning", "tool_requests"),
        "tool_calls": ("arguments", "result"),
        "retrievals": ("query", "documents"),
    }
    queries = [
        sql(
            f"SELECT trace_id, span_id FROM {view} WHERE {{scope}} AND {{size}} > {LARGE_BYTES} AND {{hit}}",
            size=_PREVIEWS[view][0],
            scope=scope,
            hit=holds(pattern, *columns),
        )
        for view, columns in searched.items()
    ]
    return {(row["trace_id"], row["span_id"]) for row in joined(" UNION ALL ", queries).run(reader).to_pylist()}


def select_rows(
    reader: Reader, view: str, columns: Collection[str], scope: Sql, whole_span_ids: Collection[str] | None
) -> Iterator[Row]:
    """A row that holds previews also has `whole_bytes`. If `whole_span_ids` is None, every row is whole."""

    def select(chosen: str, condition: Sql | str) -> list[Row]:
        query = sql(f"SELECT {chosen} FROM {view} WHERE {{scope}} AND {{condition}}", scope=scope, condition=condition)
        return list(query.run(reader).to_pylist())

    if whole_span_ids is None or view not in _PREVIEWS:
        yield from select(", ".join(columns), "1 = 1")
        return
    size, previews = _PREVIEWS[view]
    is_whole = sql(f"({size} <= {LARGE_BYTES} OR span_id IN ({{ids}}))", ids=values(whole_span_ids or [""]))
    yield from select(", ".join(columns), is_whole)
    sources = {name: previews.get(name, name) for name in columns}
    chosen = ", ".join([*filter(None, sources.values()), f"{size} AS whole_bytes"])
    for row in select(chosen, sql("NOT {is_whole}", is_whole=is_whole)):
        yield {name: source and row[source] for name, source in sources.items()} | {"whole_bytes": row["whole_bytes"]}
